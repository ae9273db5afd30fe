// Entry points of the statistics.
#include <cmath>

#include "aclnn_ops/moments.h"
#include "aclnn_ops/operators.h"
#include "api/executor.h"

namespace aclnn_ops {
namespace {

// Checks an output, and returns it with one stride for each axis of the input.
View read_statistic(const aclTensor* tensor, const char* name, const View& input, DimSet reduced,
                    bool keepdim) {
  View view = read_output(tensor, name);
  require(is_result_type(view.type, input.type), name, " is ", type_name(view.type),
          " for an input of ", type_name(input.type));
  Shape expected;
  for (int i = 0; i < input.rank(); ++i) {
    if (!reduced[i] || keepdim) expected.push_back(reduced[i] ? 1 : input.shape[i]);
  }
  // Like CANN, take any one-element shape for a reduction of everything.
  require(view.shape == expected || (reduced.all() && view.count == 1), name, " has shape ",
          view.shape, "; expected ", expected);
  Shape strides;
  for (int i = 0, next = 0; i < input.rank(); ++i) {
    strides.push_back(reduced[i] ? 0 : view.strides[next]);
    if (!reduced[i] || keepdim) ++next;
  }
  view.strides = strides;
  return view;
}

struct Formula {
  int64_t correction;
  bool invert;
  double eps;
  bool mean_is_given;
};

std::unique_ptr<Plan> plan(const View& input, const View& spread, const View& mean, DimSet reduced,
                           const Formula& formula) {
  require(formula.correction >= 0, "correction is ", formula.correction, "; it must be 0 or more");
  require(formula.eps >= 0 && std::isfinite(formula.eps), "eps is ", formula.eps,
          "; it must be finite, and 0 or more");
  require(formula.invert || formula.eps == 0, "eps applies only with invert");
  if (spread.count == 0) return nullptr;

  Axes<StatisticsAxis> axes;
  for (int i = 0; i < input.rank(); ++i) {
    if (input.shape[i] == 1 || (reduced[i] && input.count == 0)) continue;
    axes.push_back(
        {input.shape[i], reduced[i], input.strides[i], spread.strides[i], mean.strides[i]});
  }
  return plan_statistics({input.type, spread.type, mean.type, formula.mean_is_given, formula.invert,
                          formula.eps, formula.correction, input.count / spread.count, spread.count,
                          merged(in_memory_order(axes, &StatisticsAxis::input))});
}

}  // namespace
}  // namespace aclnn_ops

using namespace aclnn_ops;

aclnnStatus aclnnStdMeanCorrectionGetWorkspaceSize(const aclTensor* self, const aclIntArray* dim,
                                                   int64_t correction, bool keepdim,
                                                   aclTensor* stdOut, aclTensor* meanOut,
                                                   uint64_t* workspaceSize,
                                                   aclOpExecutor** executor) {
  return stage_one(workspaceSize, executor, [&] {
    const View input = read_numbers(self, "self");
    const DimSet reduced = read_dims(dim, input.rank());
    const View spread = read_statistic(stdOut, "stdOut", input, reduced, keepdim);
    const View mean = read_statistic(meanOut, "meanOut", input, reduced, keepdim);
    return make_executor(plan(input, spread, mean, reduced, {correction, false, 0.0, false}),
                         Binding{input, &Operands::input, Binding::kInput},
                         Binding{spread, &Operands::out, Binding::kOutput},
                         Binding{mean, &Operands::mean, Binding::kOutput});
  });
}

aclnnStatus aclnnStdMeanCorrection(void* workspace, uint64_t workspaceSize, aclOpExecutor* executor,
                                   aclrtStream stream) {
  return stage_two(workspace, workspaceSize, executor, stream);
}

aclnnStatus aclnnBatchNormStatsGetWorkspaceSize(const aclTensor* input, double eps, aclTensor* mean,
                                                aclTensor* invstd, uint64_t* workspaceSize,
                                                aclOpExecutor** executor) {
  return stage_one(workspaceSize, executor, [&] {
    const View batch = read_numbers(input, "input");
    require(batch.rank() >= 2, "input has rank ", batch.rank(), "; it needs a channel axis 1");
    const DimSet reduced = DimSet().set().reset(1);
    const View center = read_statistic(mean, "mean", batch, reduced, false);
    const View spread = read_statistic(invstd, "invstd", batch, reduced, false);
    return make_executor(plan(batch, spread, center, reduced, {0, true, eps, false}),
                         Binding{batch, &Operands::input, Binding::kInput},
                         Binding{center, &Operands::mean, Binding::kOutput},
                         Binding{spread, &Operands::out, Binding::kOutput});
  });
}

aclnnStatus aclnnBatchNormStats(void* workspace, uint64_t workspaceSize, aclOpExecutor* executor,
                                aclrtStream stream) {
  return stage_two(workspace, workspaceSize, executor, stream);
}

aclnnStatus aclnnReduceStdWithMeanGetWorkspaceSize(const aclTensor* self, const aclTensor* mean,
                                                   const aclIntArray* dim, int64_t correction,
                                                   bool keepdim, bool invert, double eps,
                                                   aclTensor* out, uint64_t* workspaceSize,
                                                   aclOpExecutor** executor) {
  return stage_one(workspaceSize, executor, [&] {
    const View input = read_numbers(self, "self");
    const View center = read_input(mean, "mean");
    require(center.type == input.type || center.type == ACL_FLOAT, "mean is ",
            type_name(center.type), " for an input of ", type_name(input.type));
    const auto broadcasts = [](int64_t from, int64_t to) { return from == 1 || from == to; };
    require(std::equal(center.shape.begin(), center.shape.end(), input.shape.begin(),
                       input.shape.end(), broadcasts),
            "mean of shape ", center.shape, " does not broadcast to ", input.shape);
    const DimSet reduced = read_dims(dim, input.rank());
    const View spread = read_statistic(out, "out", input, reduced, keepdim);
    return make_executor(plan(input, spread, center, reduced, {correction, invert, eps, true}),
                         Binding{input, &Operands::input, Binding::kInput},
                         Binding{center, &Operands::mean, Binding::kInput},
                         Binding{spread, &Operands::out, Binding::kOutput});
  });
}

aclnnStatus aclnnReduceStdWithMean(void* workspace, uint64_t workspaceSize, aclOpExecutor* executor,
                                   aclrtStream stream) {
  return stage_two(workspace, workspaceSize, executor, stream);
}

aclnnStatus aclnnOpsMomentsGetWorkspaceSize(const aclTensor* self, const aclIntArray* dim,
                                            aclTensor* stdOut, aclTensor* meanOut,
                                            aclTensor* residualOut, uint64_t* workspaceSize,
                                            aclOpExecutor** executor) {
  return stage_one(workspaceSize, executor, [&] {
    const View input = read_numbers(self, "self");
    const DimSet reduced = read_dims(dim, input.rank());
    const View spread = read_statistic(stdOut, "stdOut", input, reduced, false);
    const View mean = read_statistic(meanOut, "meanOut", input, reduced, false);
    const View residual = read_statistic(residualOut, "residualOut", input, reduced, false);
    require(
        mean.type == ACL_FLOAT && residual.type == ACL_FLOAT && residual.strides == mean.strides,
        "meanOut and residualOut must be float32, with equal strides");
    return make_executor(plan(input, spread, mean, reduced, {0, false, 0.0, false}),
                         Binding{input, &Operands::input, Binding::kInput},
                         Binding{spread, &Operands::out, Binding::kOutput},
                         Binding{mean, &Operands::mean, Binding::kOutput},
                         Binding{residual, &Operands::residual, Binding::kOutput});
  });
}

aclnnStatus aclnnOpsMoments(void* workspace, uint64_t workspaceSize, aclOpExecutor* executor,
                            aclrtStream stream) {
  return stage_two(workspace, workspaceSize, executor, stream);
}
