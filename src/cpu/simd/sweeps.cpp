// The sweeps that gain from the instruction set: gathers, and sums and products of half types.
#include "cpu/simd/indexing.h"
#include "cpu/simd/sweep.h"

namespace aclnn_ops::cpu::ACLNN_OPS_ISA {
namespace {

template <class T>
struct Fetch : Access<T, T> {
  static constexpr bool kGathers = true;

  ACLNN_OPS_INLINE static void one(const T& slot, T& value) { value = slot; }

  // Filling a vector takes a quarter less time than storing the elements one by one.
  struct Step {
    static constexpr int kCount = 16 / sizeof(T), kPieces = kSweepStep / kCount;
    Vec<T, kCount> pieces[kPieces];

    template <class Find>
    ACLNN_OPS_INLINE bool fetch(const Find& find) {
      ACLNN_OPS_UNROLL
      for (int i = 0; i < kPieces; ++i) {
        Vec<T, kCount> piece{};
        ACLNN_OPS_UNROLL
        for (int j = 0; j < kCount; ++j) {
          T* slot;
          if (!find(i * kCount + j, slot)) return false;
          piece[j] = *slot;
        }
#if defined(__x86_64__)
        asm volatile("" : "+x"(piece));  // Or GCC parks the elements in scalar registers first.
#endif
        pieces[i] = piece;
      }
      return true;
    }
    ACLNN_OPS_INLINE void store_to(T* values) const {
      ACLNN_OPS_UNROLL
      for (int i = 0; i < kPieces; ++i) store(values + i * kCount, pieces[i]);
    }
    ACLNN_OPS_INLINE void stream_to(T* values) const {
      ACLNN_OPS_UNROLL
      for (int i = 0; i < kPieces; ++i) stream(values + i * kCount, pieces[i]);
    }
  };
};

template <class Half, class Op>
struct Accumulate : Access<float, Half> {
  ACLNN_OPS_INLINE static void one(float& slot, Half value) {
    slot = Op::apply(slot, decode_one(value));
  }

  template <class Find>
  ACLNN_OPS_INLINE static bool step(const Find& find, const Half* values) {
    return step_widened<Update<float, Op>>(find, values);
  }
};

}  // namespace

Sweeper choose_gather(const SweepKind& kind, int size) {
  return with_bits(size, [&](auto bits) { return sweeper<Fetch<decltype(bits)>>(kind); });
}

Sweeper choose_accumulate(const SweepKind& kind, aclDataType type, Reduction reduction) {
  const auto with_op = [&](auto op) {
    if (type == ACL_BF16) return sweeper<Accumulate<BFloat16, decltype(op)>>(kind);
    return sweeper<Accumulate<Float16, decltype(op)>>(kind);
  };
  return reduction == Reduction::kMultiply ? with_op(Multiply{}) : with_op(Add{});
}

}  // namespace aclnn_ops::cpu::ACLNN_OPS_ISA
