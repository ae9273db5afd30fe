// Entry points of cast, fill and normalize.
#include "api/elementwise.h"

#include <cfloat>
#include <cmath>

#include "aclnn_ops/elementwise.h"
#include "api/executor.h"
#include "api/scalar.h"

namespace aclnn_ops {
namespace {

using Views = std::array<View, kOperands>;  // Empty for a parameter that is no tensor.

void read_input_and_out(Views& views, const aclTensor* self, const aclTensor* out) {
  views[kSelf] = read_input(self, "self");
  views[kOut] = read_output(out, "out");
  require(views[kOut].shape == views[kSelf].shape, "out has shape ", views[kOut].shape,
          "; expected ", views[kSelf].shape);
}

CastProblem describe(const Views& views) {
  const View& out = views[kOut];
  struct Dim {
    int dim;
    int64_t stride;
  };
  Axes<Dim> dims;
  for (int i = 0; i < out.rank(); ++i) {
    if (out.shape[i] > 1) dims.push_back({i, out.strides[i]});
  }
  Axes<ElementAxis> axes;
  for (const Dim& at : in_memory_order(dims, &Dim::stride)) {
    axes.push_back({out.shape[at.dim], {}});
    for (int i = 0; i < kOperands; ++i) {
      if (views[i].tensor != nullptr) axes.back().strides[i] = views[i].strides[at.dim];
    }
  }
  if (axes.empty()) axes.push_back({1, {0, 0, 0, 0, 1, 1}});
  return {views[kSelf].type, out.type, out.count, merged(axes)};
}

View read_parameter(const aclTensor* tensor, const char* name, const View& input) {
  const View view = read_input(tensor, name);
  require(view.type == input.type || view.type == ACL_FLOAT, name, " is ", type_name(view.type),
          " for an input of ", type_name(input.type));
  const auto broadcasts = [](int64_t from, int64_t to) { return from == 1 || from == to; };
  require(std::equal(view.shape.begin(), view.shape.end(), input.shape.begin(), input.shape.end(),
                     broadcasts),
          name, " of shape ", view.shape, " does not broadcast to ", input.shape);
  return view;
}

struct Argument {
  const char* name;
  const aclTensor* tensor;
  const aclScalar* number;
};

std::unique_ptr<Executor> prepare_normalize(const aclTensor* self,
                                            const Argument (&arguments)[kParameters],
                                            bool scale_is_std, double eps, const aclTensor* out) {
  Views views{};
  read_input_and_out(views, self, out);
  const View &input = views[kSelf], &result = views[kOut];
  require(is_float(input.type), "self is ", type_name(input.type), "; it must be floating-point");
  require(result.type == input.type || result.type == ACL_FLOAT || is_half(result.type), "out is ",
          type_name(result.type), " for an input of ", type_name(input.type));
  const aclDataType real = input.type == ACL_DOUBLE ? ACL_DOUBLE : ACL_FLOAT;
  require(eps >= 0 && eps <= (real == ACL_DOUBLE ? DBL_MAX : FLT_MAX), "eps is ", eps,
          "; it must be 0 or more, and fit ", type_name(real));
  require(scale_is_std || eps == 0, "eps applies only with scaleIsStd");
  require(!scale_is_std || arguments[kScale].tensor != nullptr, "scaleIsStd needs a tensor scale");

  NormalizeProblem problem{};
  problem.root_eps = std::sqrt(eps);
  problem.scale_is_std = scale_is_std;
  std::vector<Binding> bindings{{input, &Operands::input, Binding::kInput}};
  for (int i = 0; i < kParameters; ++i) {
    const auto [name, tensor, number] = arguments[i];
    require(tensor == nullptr || number == nullptr, name, " is both a tensor and a scalar");
    problem.parameters[i] = {number ? Parameter::kNumber : Parameter::kAbsent, real};
    if (number)
      bindings.push_back(Binding::number(read_bits(number, real, name), kNumberFields[i]));
    if (tensor == nullptr) continue;
    views[i] = read_parameter(tensor, name, input);
    problem.parameters[i] = {Parameter::kTensor, views[i].type};
    bindings.push_back({views[i], kOperandFields[i], Binding::kInput});
  }
  problem.in_place = result.type == input.type && is_same_memory(input, result);
  bindings.push_back(
      {result, &Operands::out, problem.in_place ? Binding::kOutputInPlace : Binding::kOutput});
  if (input.count == 0) return std::make_unique<Executor>(nullptr, std::move(bindings));
  static_cast<CastProblem&>(problem) = describe(views);
  return std::make_unique<Executor>(plan_normalize(problem), std::move(bindings));
}

}  // namespace
}  // namespace aclnn_ops

using namespace aclnn_ops;

aclnnStatus aclnnOpsCastGetWorkspaceSize(const aclTensor* self, aclTensor* out,
                                         uint64_t* workspaceSize, aclOpExecutor** executor) {
  return stage_one(workspaceSize, executor, [&] {
    Views views{};
    read_input_and_out(views, self, out);
    const View &from = views[kSelf], &to = views[kOut];
    require(from.type == to.type || (is_float(from.type) && is_float(to.type)), "cannot cast ",
            type_name(from.type), " to ", type_name(to.type), "; both must be floating-point");
    return make_executor(to.count > 0 ? plan_cast(describe(views)) : nullptr,
                         Binding{from, &Operands::input, Binding::kInput},
                         Binding{to, &Operands::out, Binding::kOutput});
  });
}

aclnnStatus aclnnOpsCast(void* workspace, uint64_t workspaceSize, aclOpExecutor* executor,
                         aclrtStream stream) {
  return stage_two(workspace, workspaceSize, executor, stream);
}

aclnnStatus aclnnOpsFillGetWorkspaceSize(aclTensor* out, const aclScalar* value,
                                         uint64_t* workspaceSize, aclOpExecutor** executor) {
  return stage_one(workspaceSize, executor, [&] {
    const View view = read_output(out, "out");
    require(view.is_contiguous(), "out must be contiguous");
    const uint64_t bits = read_bits(value, view.type, "value");
    return make_executor(
        view.count > 0 ? plan_fill({element_size(view.type), view.count}) : nullptr,
        Binding{view, &Operands::out, Binding::kOutput}, Binding::number(bits));
  });
}

aclnnStatus aclnnOpsFill(void* workspace, uint64_t workspaceSize, aclOpExecutor* executor,
                         aclrtStream stream) {
  return stage_two(workspace, workspaceSize, executor, stream);
}

aclnnStatus aclnnOpsNormalizeGetWorkspaceSize(const aclTensor* self, const aclTensor* mean,
                                              const aclScalar* meanValue, const aclTensor* scale,
                                              const aclScalar* scaleValue, const aclTensor* weight,
                                              const aclScalar* weightValue, const aclTensor* bias,
                                              const aclScalar* biasValue, bool scaleIsStd,
                                              double eps, aclTensor* out, uint64_t* workspaceSize,
                                              aclOpExecutor** executor) {
  return stage_one(workspaceSize, executor, [&] {
    return prepare_normalize(self,
                             {{"mean", mean, meanValue},
                              {"scale", scale, scaleValue},
                              {"weight", weight, weightValue},
                              {"bias", bias, biasValue}},
                             scaleIsStd, eps, out);
  });
}

aclnnStatus aclnnOpsNormalize(void* workspace, uint64_t workspaceSize, aclOpExecutor* executor,
                              aclrtStream stream) {
  return stage_two(workspace, workspaceSize, executor, stream);
}
