// Cuts a reduction into blocks. The cuts fix the order of the arithmetic, so they follow from the
// shape and strides alone: never from the number of threads or the size of a cache.
#pragma once

#include "api/problem.h"
#include "cpu/arithmetic.h"
#include "cpu/statistics_kernels.h"

namespace aclnn_ops::cpu {

// In elements of each operand.
struct StatisticsOffsets {
  int64_t input = 0, spread = 0, mean = 0;

  void advance(const StatisticsAxis& axis, int64_t steps) {
    input += steps * axis.input;
    spread += steps * axis.spread;
    mean += steps * axis.mean;
  }
};

// The most elements in a block that has to be copied before a kernel can read it.
inline constexpr int64_t kStagedElements = 8192;

struct StatisticsTiling {
  explicit StatisticsTiling(const StatisticsProblem& problem);

  // For tests: the summation, and the first of its special cases that applies.
  const char* name() const;

  Summation summation;
  bool mean_varies = false;  // A given mean changes along a reduced axis.
  bool staged;  // Blocks are copied first: they have gaps, are few integers, or mean_varies.
  StatisticsOffsets origin;  // Of the input's lowest address; reversed axes are read forwards.
  int64_t extent = 1;        // Elements from there to just past its highest.

  // The axes, by their role in a Block. A role that no axis has is of size 1.
  StatisticsAxis across, run, repeat;
  Axes<StatisticsAxis> rows;
  Axes<StatisticsAxis> others;  // Kept, like `across`.

  // A batch is a piece of `across` at one position of `others`.
  Split outputs;
  int64_t batches;
  // A block is a piece of `rows` by a slice: of `run` in Summation::kRuns, otherwise of `repeat`.
  Split row_pieces, slices;
  // Where batches are too few to share out, their blocks are dealt into parts, merged afterwards.
  Split parts;

 private:
  Axes<StatisticsAxis> forwards(Axes<StatisticsAxis> axes);
  void assign_roles(Axes<StatisticsAxis> axes, const StatisticsProblem& problem);
  void cut_blocks(const StatisticsProblem& problem);
};

}  // namespace aclnn_ops::cpu
