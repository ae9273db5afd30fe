// The plans of normalize, standardize, cast and fill.
#include <cstring>

#include "api/error.h"
#include "kernels/index.h"
#include "tiling/copy.h"
#include "tiling/device.h"
#include "tiling/normalize_search.h"
#include "tiling/saturation.h"

namespace aclnn_ops::ascend::normalize {
namespace {

// Returns the bytes of all operands, or refuses what the kernels cannot address.
double check_operands(const NormalizeProblem& problem) {
  constexpr const char* kNames[kOperands] = {"mean", "scale", "weight", "bias", "self", "out"};
  double bytes = 0;
  for (int operand = 0; operand < kOperands; ++operand) {
    const bool is_parameter = operand < kParameters;
    if (is_parameter && problem.parameters[operand].kind != Parameter::kTensor) continue;
    int64_t count = 1;
    for (int i = problem.axes.size() - 1; i >= 0; --i) {
      const int64_t stride = problem.axes[i].strides[operand];
      if (is_parameter && stride == 0) continue;
      require(stride == count, kNames[operand], " must be contiguous on this device");
      count *= problem.axes[i].size;
    }
    const aclDataType type = is_parameter       ? problem.parameters[operand].type
                             : operand == kSelf ? problem.input_type
                                                : problem.out_type;
    bytes += static_cast<double>(count) * element_size(type);
  }
  return bytes;
}

// For tests: how the mean's table is made.
const char* variant_of(const Tiling& tiling) {
  const Table& table = tiling.tables[kMean];
  const bool gathered = table.offsets_of >= 0;
  if (table.form <= Form::kNumber) return "no table";
  if (table.span > 1) return gathered ? "spread, gathered" : "spread";
  if (table.form == Form::kByRow) return gathered ? "by row, gathered" : "by row";
  if (table.form == Form::kByColumn) return gathered ? "by column, gathered" : "by column";
  return gathered ? "by element, gathered" : "by element";
}

class NormalizePlan final : public Plan {
 public:
  explicit NormalizePlan(const NormalizeProblem& problem)
      : problem_(problem), choice_(choose_tiling(problem, check_operands(problem))) {}

  uint64_t workspace_size() const override { return 0; }

  void run(const Operands& operands, aclrtStream stream) const override {
    const Addresses addresses{operands.input,
                              {operands.mean, operands.scale, operands.weights, operands.bias},
                              operands.out};
    Tiling tiling = choice_.tiling;
    for (int i = 0; i < kTables; ++i) {
      if (problem_.parameters[i].kind != Parameter::kNumber) continue;
      std::memcpy(&tiling.tables[i].number, &(operands.*kNumberFields[i]), sizeof(float));
    }
    const auto is_absent = [](const Parameter& given) { return given.kind == Parameter::kAbsent; };
    if (std::all_of(problem_.parameters, problem_.parameters + kParameters, is_absent)) {
      allow_unwritten(operands.input);  // A cast.
    }
    name_variant(variant_of(tiling));
    launch_normalize(tiling, addresses, choice_.cores, stream);
  }

 private:
  const NormalizeProblem problem_;
  const Candidate choice_;
};

class FillPlan final : public Plan {
 public:
  explicit FillPlan(const FillProblem& problem)
      : problem_(problem),
        cores_(cores_for(travel_cycles(problem.count * problem.size), core_count())) {}

  uint64_t workspace_size() const override { return 0; }

  void run(const Operands& operands, aclrtStream stream) const override {
    launch_fill(operands.out, problem_.pattern(operands.value), problem_.count * problem_.size,
                cores_, stream);
  }

 private:
  const FillProblem problem_;
  const int cores_;
};

}  // namespace
}  // namespace aclnn_ops::ascend::normalize

namespace aclnn_ops {

std::unique_ptr<Plan> plan_normalize(const NormalizeProblem& problem) {
  require(problem.input_type != ACL_DOUBLE && problem.out_type != ACL_DOUBLE,
          "this device has no float64 arithmetic");
  return ascend::converting(is_half(problem.input_type) ? problem.input_type : problem.out_type,
                            std::make_unique<ascend::normalize::NormalizePlan>(problem));
}

std::unique_ptr<Plan> plan_standardize(const StandardizeProblem& problem) {
  return plan_in_two_steps(problem, plan_normalize(problem));
}

std::unique_ptr<Plan> plan_cast(const CastProblem& problem) {
  if (problem.input_type == problem.out_type) return ascend::plan_copy(problem);
  return plan_normalize({problem, {}, false, 0, false});
}

std::unique_ptr<Plan> plan_fill(const FillProblem& problem) {
  return std::make_unique<ascend::normalize::FillPlan>(problem);
}

}  // namespace aclnn_ops
