#include "cpu/row_statistics.h"

#include "cpu/box_plan.h"

namespace aclnn_ops::cpu {

// The statistics' own plan has faster loops for the shortest rows, and rescales float64.
bool RowStatistics::takes(const StandardizeProblem& problem) {
  const auto is_reduced = [](const ElementAxis& axis) { return axis.strides[kScale] == 0; };
  const ElementAxis& row = problem.axes.back();
  return problem.input_type != ACL_DOUBLE && is_reduced(row) &&
         std::count_if(problem.axes.begin(), problem.axes.end(), is_reduced) == 1 &&
         magnitude(row.strides[kSelf]) == 1 && row.size > kFew &&
         row.size <= kBoxBytes / element_size(ACL_FLOAT);
}

RowStatistics::RowStatistics(const StandardizeProblem& problem, aclDataType type)
    : problem_(problem.statistics()),
      kernels_(statistics_kernels()),
      measure_(kernels_.measure(type, Summation::kRuns)),
      row_bytes_(problem_.count * element_size(type)) {}

void RowStatistics::measure(const char* x, int64_t rows, void* means, void* scales,
                            Scratch& scratch) const {
  static constexpr int64_t kOnlyOffset = 0;
  const int64_t length = problem_.count;
  if (problem_.around_zero) std::fill_n(scratch.mean, round_up(rows, kPadding), 0.0);
  measure_({x, x + rows * row_bytes_, &kOnlyOffset, 1, 1, rows, length, length},
           problem_.around_zero, {scratch.mean, scratch.m2}, scratch.kernel);
  kernels_.finish(scratch.m2, rows, problem_);
  kernels_.write(means, ACL_FLOAT, 1, scratch.mean, rows);
  kernels_.write(scales, ACL_FLOAT, 1, scratch.m2, rows);
}

}  // namespace aclnn_ops::cpu
