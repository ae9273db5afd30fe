// standardize as a back end's statistics, followed by its normalize.
#include "api/elementwise.h"

namespace aclnn_ops {
namespace {

class TwoStepPlan final : public Plan {
 public:
  TwoStepPlan(const StatisticsProblem& statistics, std::unique_ptr<Plan> normalize)
      : measuring_(plan_statistics(statistics)),
        applying_(std::move(normalize)),
        has_mean_(!statistics.around_zero),
        bytes_each_((statistics.outputs * element_size(statistics.spread_type) + kAlignment - 1) &
                    -kAlignment) {}

  // The scales, the means, and what the statistics need. normalize needs none.
  uint64_t workspace_size() const override {
    return static_cast<uint64_t>(2 * bytes_each_) + measuring_->workspace_size();
  }

  void run(const Operands& operands, aclrtStream stream) const override {
    char* const workspace = static_cast<char*>(operands.workspace);
    Operands applied = operands, measured;
    measured.input = operands.input;
    measured.out = applied.scale = workspace;
    measured.mean = applied.mean = has_mean_ ? workspace + bytes_each_ : nullptr;
    measured.workspace = workspace + 2 * bytes_each_;
    measuring_->run(measured, stream);
    applying_->run(applied, stream);
  }

 private:
  static constexpr int64_t kAlignment = 512;  // A line of an NPU's cache.

  const std::unique_ptr<Plan> measuring_, applying_;
  const bool has_mean_;
  const int64_t bytes_each_;
};

}  // namespace

StatisticsProblem StandardizeProblem::statistics() const {
  StatisticsProblem problem{};
  problem.input_type = input_type;
  problem.spread_type = problem.mean_type = real_type(input_type);
  problem.mean_is_given = problem.around_zero = mode != Standardization::kStandard;
  problem.invert = true;
  problem.count = problem.outputs = 1;
  for (const auto& [size, strides] : axes) {
    if (size == 1) continue;
    const bool reduced = strides[kScale] == 0;
    (reduced ? problem.count : problem.outputs) *= size;
    problem.axes.push_back({size, reduced, strides[kSelf], strides[kScale], strides[kMean]});
  }
  problem.axes = merged(in_memory_order(problem.axes, &StatisticsAxis::input));
  const bool is_norm = mode == Standardization::kL2;
  problem.correction = is_norm ? problem.count - 1 : 0;  // A norm divides its squares by 1.
  (is_norm ? problem.least_root : problem.eps) = eps;
  return problem;
}

std::unique_ptr<Plan> plan_in_two_steps(const StandardizeProblem& problem,
                                        std::unique_ptr<Plan> normalize) {
  return std::make_unique<TwoStepPlan>(problem.statistics(), std::move(normalize));
}

}  // namespace aclnn_ops
