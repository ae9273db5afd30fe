// The sweeps that take no vectors, and so are built for one instruction set only.
#include "cpu/simd/sweep.h"

namespace aclnn_ops::cpu {
namespace {

using namespace ACLNN_OPS_ISA;

// Only asks for the slots. Prefetches retire at once, so more are in flight than loads could be.
template <class T>
struct Request : Access<T, T> {
  static constexpr bool kUsesValues = false;

  ACLNN_OPS_INLINE static void one(const T& slot, const T&) { prefetch(&slot); }

  template <class Find>
  ACLNN_OPS_INLINE static bool step(const Find& find, const T* values) {
    return step_by<4, Request>(find, values);
  }
};

}  // namespace

Sweeper scalar_update(const SweepKind& kind, aclDataType type, Reduction reduction) {
  return with_reduction(type, element_size(type), reduction, [&](auto value, auto op) {
    return sweeper<Update<decltype(value), decltype(op)>>(kind);
  });
}

Sweeper request_slots(const SweepKind& kind, int size) {
  return with_bits(size, [&](auto bits) { return sweeper<Request<decltype(bits)>>(kind); });
}

}  // namespace aclnn_ops::cpu
