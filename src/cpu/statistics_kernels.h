// The inner loops of the statistics, which simd/statistics.cpp defines for each instruction set.
#pragma once

#include <cstdint>

#include "api/problem.h"

namespace aclnn_ops::cpu {

// A cache-sized piece of the reduction for `outputs` neighbouring outputs. Output o owns
//   x[row_offsets[r] + k * outputs * run + o * output_stride + j]
// for r < rows, k < repeats and j < run. Only Summation::kColumns has repeats.
struct Block {
  const void* x;
  const void* end;  // Of the whole array. A vector load may pass the block but not this.
  const int64_t* row_offsets;
  int64_t rows, repeats, outputs, output_stride, run;
};

enum class Summation {
  kRuns,     // Sums along each run, then across the vector.
  kColumns,  // Sums down the rows, then within each run. Needs output_stride == run.
  kFew,      // Takes two passes in registers. Needs at most kFew elements for each output, in one
             // run (not of float64), or in rows with an output_stride of 1.
};

inline constexpr int64_t kFew = 16;
inline constexpr int64_t kMaxRows = 128;
inline constexpr int64_t kMaxColumns = 2048;  // Bounds outputs, and outputs * run in kColumns.
inline constexpr int64_t kMinColumns = 512;   // Repeats are laid side by side to reach this.

// For each output, the mean and the sum of squared deviations from it. That sum is NaN only if the
// data holds inf or NaN, and inf after an overflow. Of float64, -0 marks a constant, whereas +0 may
// come from underflow.
struct Moments {
  double* mean;
  double* m2;
};

// Arrays of outputs are read and written in whole vectors, so their lengths are multiples of this.
inline constexpr int64_t kPadding = 16;

struct MomentScratch {
  static constexpr int64_t kLength = kMaxColumns + 3 * kPadding;  // Odd lines: no aliasing.
  double sum[kLength], squares[kLength], pivot[kLength];
  double column_sum[kLength], column_squares[kLength], column_pivot[kLength];
};

// With `mean_is_given`, moments.mean is an input.
using Measure = void (*)(const Block&, bool mean_is_given, Moments, MomentScratch&);

// Padded arrays of final results. The residual is what rounding took from the mean.
struct FloatResults {
  float *spread, *mean, *residual;
};

// Summation::kFew from start to finish, for all types but float64. The moments are scratch.
using ComputeFew = void (*)(const Block&, const StatisticsProblem&, FloatResults, Moments,
                            MomentScratch&);

struct StatisticsKernels {
  Measure (*measure)(aclDataType, Summation);  // Null where `few` does the work.
  ComputeFew (*few)(aclDataType);
  // Adds a later piece of `count` elements to the `total_count` before it.
  void (*merge)(Moments total, int64_t total_count, Moments piece, int64_t count, int64_t outputs,
                bool mean_is_given);
  // Turns m2 into the spread, in place.
  void (*finish)(double* m2, int64_t outputs, const StatisticsProblem&);
  // Strides count elements.
  void (*read)(double* to, const void* from, aclDataType, int64_t stride, int64_t count);
  void (*write)(void* to, aclDataType, int64_t stride, const double* from, int64_t count);
};

// Those of the instruction set now chosen.
const StatisticsKernels& statistics_kernels();

}  // namespace aclnn_ops::cpu
