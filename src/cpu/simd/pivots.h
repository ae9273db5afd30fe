// Guesses from a few elements whether an output's mean dwarfs its spread, so that such data can be
// summed around a pivot at once. A wrong guess costs a second pass, and never precision.
#pragma once

#include "cpu/simd/floats.h"
#include "cpu/statistics_kernels.h"

namespace aclnn_ops::cpu::ACLNN_OPS_ISA {

inline constexpr int kSamples = 4;

// One of the samples if they all lie within a quarter of its size, and otherwise 0. An element as
// the pivot makes a constant exact. inf and NaN never become one.
template <class V>
ACLNN_OPS_INLINE V pivot_of(V a, V b, V c, V d) {
  const auto lesser = [](V x, V y) { return x < y ? x : y; };
  const auto greater = [](V x, V y) { return x > y ? x : y; };
  const V low[] = {lesser(a, b), lesser(c, d)}, high[] = {greater(a, b), greater(c, d)};
  const V inner = greater(low[0], low[1]);  // An outlier is unlikely to be second or third.
  const V range = greater(high[0], high[1]) - lesser(low[0], low[1]);
  return (range + (inner - inner)) * 4 < greater(inner, -inner) ? inner : V{};
}
ACLNN_OPS_INLINE Doubles pivot_of(Doubles a, Doubles b, Doubles c, Doubles d) {
  return {pivot_of(a.low, b.low, c.low, d.low), pivot_of(a.high, b.high, c.high, d.high)};
}

// Writes a pivot for each output, and returns whether any is not 0.
template <class T>
bool choose_pivots(const Block& shared, double* pivots) {
  const Block block = shared;
  // Apart, so that a smooth signal does not look constant, but within reach of the prefetches.
  constexpr int64_t kMostApart = 61;
  const T* samples[kSamples];
  for (int k = 0; k < kSamples; ++k) {
    const auto apart = [k](int64_t size) {
      return k * min((size - 1) / (kSamples - 1), kMostApart);
    };
    const int64_t row =
        block.run < kSamples && block.repeats < kSamples ? min(k, block.rows - 1) : 0;
    samples[k] = static_cast<const T*>(block.x) + block.row_offsets[row] + apart(block.run) +
                 apart(block.repeats) * block.outputs * block.run;
  }
  Words used{};
  for (int64_t o = 0; o < block.outputs; o += kLanes) {
    const int64_t count = min(kLanes, block.outputs - o);
    const auto sample = [&](int k) __attribute__((always_inline)) -> Pack<T> {
      const T* x = samples[k] + o * block.output_stride;
      if (block.output_stride == 1 && count == kLanes) return load_as<Real<T>>(x);
      return load_spaced(x, block.output_stride, count);
    };
    const Doubles chosen = to_doubles(pivot_of(sample(0), sample(1), sample(2), sample(3)));
    store(pivots + o, chosen);
    used |= (Words)chosen.low | (Words)chosen.high;
  }
  return any((Ints)used);
}

}  // namespace aclnn_ops::cpu::ACLNN_OPS_ISA
