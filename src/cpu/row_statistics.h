// The statistics of standardize, for a box of consecutive rows that stays in cache.
#pragma once

#include "api/elementwise.h"
#include "cpu/statistics_kernels.h"

namespace aclnn_ops::cpu {

class RowStatistics {
 public:
  static constexpr int64_t kMostRows = 256;

  struct Scratch {
    MomentScratch kernel;
    double mean[kMostRows], m2[kMostRows];
  };

  // Whether just the last axis is reduced, and its rows are consecutive and fit a box.
  static bool takes(const StandardizeProblem& problem);

  // The rows will have this type, which is the input's unless that has been widened.
  RowStatistics(const StandardizeProblem& problem, aclDataType type);

  // Writes the mean and the scale of each row.
  void measure(const char* x, int64_t rows, void* means, void* scales, Scratch& scratch) const;

 private:
  const StatisticsProblem problem_;
  const StatisticsKernels& kernels_;
  const Measure measure_;
  const int64_t row_bytes_;
};

}  // namespace aclnn_ops::cpu
