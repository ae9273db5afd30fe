// Guesses from a few elements whether an output's mean dwarfs its spread, so that such data can be
// summed around a pivot at once. A wrong guess costs a second pass, and never precision.
#pragma once

#include "cpu/simd/few.h"
#include "cpu/statistics_kernels.h"

namespace aclnn_ops::cpu::ACLNN_OPS_ISA {

// Four samples settle most outputs. Four more keep one lucky column in a thousand from putting all
// of its block on the slower loop.
inline constexpr int kSamples = 8;

template <class V>
ACLNN_OPS_INLINE V greater(V a, V b) {
  return a > b ? a : b;
}
template <class V>
ACLNN_OPS_INLINE V lesser(V a, V b) {
  return a < b ? a : b;
}

// The pivot if four samples all lie within a quarter of its size, and otherwise 0. The distance
// from inf or NaN is never less than anything, so they do not stay one.
template <class V>
ACLNN_OPS_INLINE V if_near(V pivot, V a, V b, V c, V d) {
  const V high = greater(greater(a, b), greater(c, d)), low = lesser(lesser(a, b), lesser(c, d));
  return greater(high - pivot, pivot - low) * 4 < greater(pivot, -pivot) ? pivot : V{};
}
ACLNN_OPS_INLINE Doubles if_near(Doubles pivot, Doubles a, Doubles b, Doubles c, Doubles d) {
  return {if_near(pivot.low, a.low, b.low, c.low, d.low),
          if_near(pivot.high, a.high, b.high, c.high, d.high)};
}

ACLNN_OPS_INLINE bool any_pivot(Floats pivots) { return any((Ints)pivots); }
ACLNN_OPS_INLINE bool any_pivot(Doubles pivots) {
  return any((Ints)pivots.low | (Ints)pivots.high);
}

// Writes a pivot for each output, and returns whether any is not 0. An element as the pivot makes a
// constant exact.
template <class T>
bool choose_pivots(const Block& shared, double* pivots) {
  const Block block = shared;
  // Samples lie apart, so that a smooth signal does not look constant, but within reach of the
  // prefetches. Beside the work on a short run, only neighbours are cheap enough.
  constexpr int64_t kMostApart = 61, kShortRun = 256;
  constexpr bool kTransposes = !kIsDouble<T> && !kIsInteger<T>;
  const bool adjacent = kTransposes && block.run >= kSamples && block.run < kShortRun;
  const bool by_rows = block.run < kSamples && block.repeats < kSamples;
  const int64_t stride = block.output_stride;
  const int64_t apart =
      min((block.run - 1) / (kSamples - 1), adjacent ? 1 : kMostApart) +
      min((block.repeats - 1) / (kSamples - 1), kMostApart) * block.outputs * block.run;
  const T* samples[kSamples];
  for (int k = 0; k < kSamples; ++k) {
    const int64_t row = by_rows ? min(k, block.rows - 1) : 0;
    samples[k] = static_cast<const T*>(block.x) + block.row_offsets[row] + k * apart;
  }

  bool used = false;
  // read(k, x) puts samples k to k + 3 of kLanes outputs into x.
  const auto choose = [&](int64_t o, const auto& read) __attribute__((always_inline)) {
    Pack<T> x[4];
    read(0, x);
    Pack<T> pivot = if_near(x[0], x[1], x[2], x[3], x[3]);
    if (any_pivot(pivot)) {
      read(4, x);
      pivot = if_near(pivot, x[0], x[1], x[2], x[3]);
      used |= any_pivot(pivot);
    }
    store(pivots + o, to_doubles(pivot));
  };
  int64_t o = 0;
  for (; stride == 1 && o + kLanes <= block.outputs; o += kLanes) {
    choose(o, [&](int first, Pack<T>* x) __attribute__((always_inline)) {
      for (int k = 0; k < 4; ++k) x[k] = load_as<Real<T>>(samples[first + k] + o);
    });
  }
  if constexpr (kTransposes) {
    for (; adjacent && o + kLanes <= block.outputs; o += kLanes) {
      choose(o, [&](int first, Floats* x) __attribute__((always_inline)) {
        transpose_four(samples[first] + o * stride, stride, x);
      });
    }
  }
  for (; o < block.outputs; o += kLanes) {
    choose(o, [&](int first, Pack<T>* x) {
#pragma GCC unroll 1
      for (int k = 0; k < 4; ++k) {
        x[k] = load_spaced(samples[first + k] + o * stride, stride, min(kLanes, block.outputs - o));
      }
    });
  }
  return used;
}

}  // namespace aclnn_ops::cpu::ACLNN_OPS_ISA
