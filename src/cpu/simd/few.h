// Outputs of at most kFew elements each, kLanes of them at a time with one to a lane. Among so few
// elements the mean often dwarfs the spread by chance, so they are centred at once, in registers.
#pragma once

#include "cpu/simd/sums.h"

namespace aclnn_ops::cpu::ACLNN_OPS_ISA {

// Interleaves groups of kWidth lanes from the low or high half of each four.
template <int kWidth, int kHigh>
struct Unpack {
  static constexpr int lane(int i) {
    return i / 4 * 4 + 2 * kHigh + (kWidth == 1 ? i % 4 / 2 : i % 2) + i / kWidth % 2 * kLanes;
  }
};

// Reads four elements from each of kLanes runs, as four packs with one run to a lane.
template <class T>
ACLNN_OPS_INLINE void transpose_four(const T* x, int64_t stride, Floats* to) {
  Floats in[4];
  ACLNN_OPS_UNROLL
  for (int i = 0; i < 4; ++i, x += stride) {
    asm("" : "+r"(x));  // Otherwise the compiler keeps, and spills, a pointer for every run.
    if constexpr (kIsHalf<T>) {
      Vec<uint64_t, kLanes / 4> quads{};
      for (int q = 0; q < kLanes / 4; ++q) quads[q] = load<uint64_t>(x + 4 * q * stride);
      in[i] = decode<T>((Shorts)quads);
    } else {
      in[i] = load_quads(x, 4 * stride);
    }
  }
  const Floats a = shuffle<Unpack<1, 0>>(in[0], in[1]), b = shuffle<Unpack<1, 0>>(in[2], in[3]);
  const Floats c = shuffle<Unpack<1, 1>>(in[0], in[1]), d = shuffle<Unpack<1, 1>>(in[2], in[3]);
  to[0] = shuffle<Unpack<2, 0>>(a, b);
  to[1] = shuffle<Unpack<2, 1>>(a, b);
  to[2] = shuffle<Unpack<2, 0>>(c, d);
  to[3] = shuffle<Unpack<2, 1>>(c, d);
}

// Arrays with an entry for each output. The sums are of deviations from the pivot.
template <class Sum>
struct CentredSums {
  Sum *pivot, *sum, *squares;
};

// Takes 4 * kQuads elements for each output, of which the last three may be padding.
template <class T, int kQuads, bool kTransposes>
struct Few {
  static constexpr int kCount = 4 * kQuads;
  using Sum = Real<T>;

  ACLNN_OPS_INLINE static void read(const Block& block, int64_t first, Pack<T>* to) {
    const int64_t outputs = min(kLanes, block.outputs - first);
    int64_t stride = block.output_stride;
    const T* x = static_cast<const T*>(block.x) + first * stride;
    if constexpr (kTransposes) {
      for (size_t byte = 0; byte < kLanes * kCount * sizeof(T); byte += kLine) {
        prefetch(x, kBytesAhead + byte);
      }
      T padded[kLanes * kCount];
      const int64_t reach = (kLanes - 1) * stride + kCount;
      if (__builtin_expect(outputs < kLanes || static_cast<const T*>(block.end) - x < reach,
                           false)) {
        std::memset(padded, 0, sizeof padded);
#pragma GCC unroll 1
        for (int64_t o = 0; o < outputs; ++o) {
          std::memcpy(padded + o * kCount, x + o * stride, block.run * sizeof(T));
        }
        x = padded;
        stride = kCount;
      }
      ACLNN_OPS_UNROLL
      for (int j = 0; j < kCount; j += 4) transpose_four(x + j, stride, to + j);
    } else {
      const auto row = [&](int r) {
        return x + block.row_offsets[r < kCount - 3 ? r : min(r, block.rows - 1)];
      };
      if (__builtin_expect(outputs == kLanes, true)) {
        ACLNN_OPS_UNROLL
        for (int r = 0; r < kCount; ++r) {
          prefetch(row(r), kBytesAhead / 4);
          to[r] = load_as<Sum>(row(r));
        }
      } else {
        Pack<T> partial[kCount];
#pragma GCC unroll 1
        for (int r = 0; r < kCount; ++r) partial[r] = load_as<Sum>(row(r), outputs, block.end);
        ACLNN_OPS_UNROLL
        for (int r = 0; r < kCount; ++r) to[r] = partial[r];
      }
    }
  }

  // A float32 sum of squares that has underflowed to 0 is left as the least subnormal.
  static void sum(const Block& shared, CentredSums<Sum> sums) {
    const Block block = shared;
    const int64_t count = block.rows * block.run;
    const Pack<T> reciprocal = spread(Sum{1} / count);
    const auto unless_padding = [count](int i, Pack<T> x) {
      return i < kCount - 3 ? x : keep_lanes(x, i < count ? kLanes : 0);
    };
    for (int64_t o = 0; o < block.outputs; o += kLanes) {
      Pack<T> x[kCount], partial[4];
      read(block, o, x);
      ACLNN_OPS_UNROLL
      for (int i = 0; i < kCount; ++i) {
        const Pack<T> term = unless_padding(i, x[i]);
        partial[i % 4] = i < 4 ? term * reciprocal : multiply_add(term, reciprocal, partial[i % 4]);
      }
      // Scaled first, the terms cannot overflow both ways, so this is NaN only if the mean is.
      const Pack<T> pivot = (partial[0] + partial[1]) + (partial[2] + partial[3]);
      Totals<Sum> chains[2];
      Words differences{};
      ACLNN_OPS_UNROLL
      for (int i = 0; i < kCount; ++i) {
        const Pack<T> deviation = unless_padding(i, x[i] - pivot);
        if (i < 2) chains[i] = {deviation, deviation * deviation};
        if (i >= 2) chains[i % 2].add(deviation);
        if constexpr (!kIsDouble<T>) differences |= (Words)deviation;
      }
      chains[0].add(chains[1]);
      Pack<T> squares = chains[0].squares;
      if constexpr (!kIsDouble<T>) {
        const Ints underflowed = (squares == 0) & (differences << 1 != 0);
        squares = underflowed ? splat(0x1p-149f) : squares;
      }
      store(sums.pivot + o, pivot);
      store(sums.sum + o, chains[0].sum);
      store(sums.squares + o, squares);
    }
  }
};

template <class T, bool kTransposes>
void sum_few(const Block& block, CentredSums<Real<T>> sums) {
  const int64_t count = block.rows * block.run;
  if (count <= 4) return Few<T, 1, kTransposes>::sum(block, sums);
  if (count <= 8) return Few<T, 2, kTransposes>::sum(block, sums);
  if (count <= 12) return Few<T, 3, kTransposes>::sum(block, sums);
  Few<T, 4, kTransposes>::sum(block, sums);
}

}  // namespace aclnn_ops::cpu::ACLNN_OPS_ISA
