// Entry points of cast, fill, normalize and standardize.
#include "api/elementwise.h"

#include <cfloat>
#include <cmath>

#include "aclnn_ops/elementwise.h"
#include "api/executor.h"
#include "api/scalar.h"

namespace aclnn_ops {
namespace {

using Views = std::array<View, kOperands>;  // Empty for a parameter that is no tensor.

Views read_input_and_out(const View& input, const aclTensor* out) {
  Views views{};
  views[kSelf] = input;
  views[kOut] = read_output(out, "out");
  require(views[kOut].shape == input.shape, "out has shape ", views[kOut].shape, "; expected ",
          input.shape);
  return views;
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
      if (views[i].count > 0) axes.back().strides[i] = views[i].strides[at.dim];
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

// Collects the arguments of a normalize or a standardize, in stage one's order, into a problem and
// its bindings.
class NormalizeCall {
 public:
  NormalizeCall(const aclTensor* self, double eps, const aclTensor* out)
      : views_(read_input_and_out(read_numbers(self, "self"), out)),
        real_(real_type(input().type)),
        eps_(eps) {
    const aclDataType result = views_[kOut].type;
    require(result == real_ || result == ACL_FLOAT || is_half(result), "out is ", type_name(result),
            " for an input of ", type_name(input().type));
    require(eps >= 0 && eps <= (real_ == ACL_DOUBLE ? DBL_MAX : FLT_MAX), "eps is ", eps,
            "; it must be 0 or more, and fit ", type_name(real_));
    for (Parameter& parameter : problem_.parameters) parameter = {Parameter::kAbsent, real_};
    bindings_.reserve(kOperands);
    bindings_.push_back({input(), &Operands::input, Binding::kInput});
  }

  void bind(Operand which, const char* name, const aclTensor* tensor, const aclScalar* number) {
    require(tensor == nullptr || number == nullptr, name, " is both a tensor and a scalar");
    if (number != nullptr) {
      problem_.parameters[which].kind = Parameter::kNumber;
      bindings_.push_back(Binding::number(read_bits(number, real_, name), kNumberFields[which]));
    } else if (tensor != nullptr) {
      views_[which] = read_parameter(tensor, name, input());
      problem_.parameters[which] = {Parameter::kTensor, views_[which].type};
      bindings_.push_back({views_[which], kOperandFields[which], Binding::kInput});
    }
  }

  std::unique_ptr<Executor> normalize(bool scale_is_std) {
    require(scale_is_std || eps_ == 0, "eps applies only with scaleIsStd");
    require(!scale_is_std || problem_.parameters[kScale].kind == Parameter::kTensor,
            "scaleIsStd needs a tensor scale");
    problem_.scale_is_std = scale_is_std;
    problem_.root_eps = std::sqrt(eps_);
    return finish([&] { return plan_normalize(problem_); });
  }

  std::unique_ptr<Executor> standardize(const aclIntArray* dims, int64_t code) {
    require(code >= ACLNN_OPS_STANDARDIZE_STANDARD && code <= ACLNN_OPS_STANDARDIZE_L2, "mode is ",
            code, "; it must be 0, 1 or 2");
    const auto mode = static_cast<Standardization>(code);
    const DimSet reduced = read_dims(dims, input().rank());
    add_statistic(kScale, reduced);
    if (mode == Standardization::kStandard) add_statistic(kMean, reduced);
    return finish([&] { return plan_standardize({problem_, mode, eps_}); });
  }

 private:
  const View& input() const { return views_[kSelf]; }

  // A parameter that the plan measures, and so has only a layout.
  void add_statistic(Operand which, DimSet reduced) {
    View& view = views_[which];
    view.strides = input().shape;
    view.count = 1;
    for (int i = input().rank() - 1; i >= 0; --i) {
      view.strides[i] = reduced[i] ? 0 : view.count;
      if (!reduced[i]) view.count *= input().shape[i];
    }
    problem_.parameters[which].kind = Parameter::kTensor;
  }

  template <class MakePlan>
  std::unique_ptr<Executor> finish(const MakePlan& make_plan) {
    const View& out = views_[kOut];
    problem_.in_place = out.type == input().type && is_same_memory(input(), out);
    bindings_.push_back(
        {out, &Operands::out, problem_.in_place ? Binding::kOutputInPlace : Binding::kOutput});
    if (out.count == 0) return std::make_unique<Executor>(nullptr, std::move(bindings_));
    static_cast<CastProblem&>(problem_) = describe(views_);
    return std::make_unique<Executor>(make_plan(), std::move(bindings_));
  }

  Views views_;
  const aclDataType real_;
  const double eps_;
  NormalizeProblem problem_{};
  std::vector<Binding> bindings_;
};

}  // namespace
}  // namespace aclnn_ops

using namespace aclnn_ops;

aclnnStatus aclnnOpsCastGetWorkspaceSize(const aclTensor* self, aclTensor* out,
                                         uint64_t* workspaceSize, aclOpExecutor** executor) {
  return stage_one(workspaceSize, executor, [&] {
    const Views views = read_input_and_out(read_input(self, "self"), out);
    const View &from = views[kSelf], &to = views[kOut];
    require(from.type == to.type ||
                (from.type != ACL_COMPLEX64 && !is_float8(from.type) && is_float(to.type)),
            "cannot cast ", type_name(from.type), " to ", type_name(to.type),
            "; only real numbers convert, and only to a floating-point type");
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
    NormalizeCall call(self, eps, out);
    call.bind(kMean, "mean", mean, meanValue);
    call.bind(kScale, "scale", scale, scaleValue);
    call.bind(kWeight, "weight", weight, weightValue);
    call.bind(kBias, "bias", bias, biasValue);
    return call.normalize(scaleIsStd);
  });
}

aclnnStatus aclnnOpsNormalize(void* workspace, uint64_t workspaceSize, aclOpExecutor* executor,
                              aclrtStream stream) {
  return stage_two(workspace, workspaceSize, executor, stream);
}

aclnnStatus aclnnOpsStandardizeGetWorkspaceSize(const aclTensor* self, const aclIntArray* dim,
                                                int64_t mode, double eps, const aclTensor* weight,
                                                const aclScalar* weightValue, const aclTensor* bias,
                                                const aclScalar* biasValue, aclTensor* out,
                                                uint64_t* workspaceSize, aclOpExecutor** executor) {
  return stage_one(workspaceSize, executor, [&] {
    NormalizeCall call(self, eps, out);
    call.bind(kWeight, "weight", weight, weightValue);
    call.bind(kBias, "bias", bias, biasValue);
    return call.standardize(dim, mode);
  });
}

aclnnStatus aclnnOpsStandardize(void* workspace, uint64_t workspaceSize, aclOpExecutor* executor,
                                aclrtStream stream) {
  return stage_two(workspace, workspaceSize, executor, stream);
}
