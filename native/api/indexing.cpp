// Entry points of gather and scatter.
#include "api/indexing.h"

#include <functional>

#include "aclnn_ops/operators.h"
#include "api/scalar.h"

namespace aclnn_ops {
namespace {

struct Arguments {
  View data;
  View index;
  View out;
  int dim;
};

void require_type_of(const View& data, const View& other) {
  require(other.type == data.type, other.name, " is ", type_name(other.type), ", but self is ",
          type_name(data.type));
}

// The rules that gather and scatter share.
Arguments read_arguments(const aclTensor* self, int64_t dim, const aclTensor* indices,
                         const aclTensor* output) {
  Arguments arguments{read_input(self, "self"), read_input(indices, "index"),
                      read_output(output, "out"), 0};
  auto& [data, index, out, axis] = arguments;
  for (View* view : {&data, &index, &out}) view->make_rank_at_least_one();
  axis = normalize_dim(dim, data.rank());
  require_type_of(data, out);
  require(index.type == ACL_INT32 || index.type == ACL_INT64, "index is ", type_name(index.type),
          "; it must be int32 or int64");
  require(index.rank() == data.rank(), "index has rank ", index.rank(), ", but self has rank ",
          data.rank());
  for (int i = 0; i < data.rank(); ++i) {
    require(i == axis || index.shape[i] <= data.shape[i], "index of shape ", index.shape,
            " exceeds self of shape ", data.shape, " in dimension ", i);
  }
  require(index.count == 0 || data.shape[axis] > 0, "index is not empty, but dim has size 0");
  return arguments;
}

// `visits_all_lanes`: lanes beyond the index's extent matter too, because they must be copied.
IndexProblem describe(const Arguments& arguments, const View* updates, bool visits_all_lanes,
                      Negative negative) {
  const auto& [data, index, out, dim] = arguments;
  IndexAxis axes[kMaxRank];
  int64_t position = 1;
  for (int i = data.rank() - 1; i >= 0; --i) {
    const int64_t size = index.count > 0 ? index.shape[i] : (i == dim ? 0 : data.shape[i]);
    const int64_t data_size = i == dim || visits_all_lanes ? data.shape[i] : size;
    axes[i] = {size,
               data_size,
               data.strides[i],
               index.strides[i],
               updates ? updates->strides[i] : 0,
               out.strides[i],
               position};
    position *= size;
  }

  // Merged as they are added, since a copy of a list costs a small call more than all of this.
  IndexProblem problem{data.type, index.type, axes[dim], {}, {}, negative};
  for (int i = 0; i < data.rank(); ++i) {
    if (i == dim || axes[i].data_size <= 1) continue;
    Axes<IndexAxis>& side = i < dim ? problem.outer : problem.inner;
    if (side.empty() || !side.back().absorb(axes[i])) side.push_back(axes[i]);
  }
  return problem;
}

void require_reducible(aclDataType type, Reduction reduction) {
  if (reduction == Reduction::kOverwrite || is_float(type)) return;
  require(reduction != Reduction::kMean, "the mean needs a floating-point type, not ",
          type_name(type));
  require(type == ACL_INT8 || type == ACL_UINT8 || type == ACL_INT16 || type == ACL_INT32 ||
              type == ACL_INT64,
          type_name(type), " can only be overwritten, not reduced");
}

std::unique_ptr<Executor> prepare_gather(const aclTensor* self, int64_t dim, const aclTensor* index,
                                         Negative negative, const aclScalar* fill,
                                         const aclTensor* out, bool may_be_in_place) {
  const Arguments call = read_arguments(self, dim, index, out);
  require(call.out.shape == call.index.shape, "out has shape ", call.out.shape, "; expected ",
          call.index.shape);
  IndexProblem problem = describe(call, nullptr, false, negative);
  if (fill != nullptr) problem.fill = read_bits(fill, problem.type, "fill");
  std::unique_ptr<Plan> plan;
  if (may_be_in_place && call.out.shape == call.data.shape && is_same_memory(call.data, call.out)) {
    plan = plan_gather_in_place(problem);
  }
  const Binding::Role role = plan ? Binding::kOutputInPlace : Binding::kOutput;
  if (!plan && call.out.count > 0) plan = plan_gather(problem);
  return make_executor(std::move(plan), Binding{call.data, &Operands::input, Binding::kInput},
                       Binding{call.index, &Operands::index, Binding::kInput},
                       Binding{call.out, &Operands::out, role});
}

Binding bind_updates(const aclTensor* src, const Arguments& arguments) {
  Binding binding{read_input(src, "src"), &Operands::updates, Binding::kInput};
  View& updates = binding.view;
  updates.make_rank_at_least_one();
  const View& index = arguments.index;
  require_type_of(arguments.data, updates);
  require(std::equal(index.shape.begin(), index.shape.end(), updates.shape.begin(),
                     updates.shape.end(), std::less_equal<>()),
          "index of shape ", index.shape, " does not fit src of shape ", updates.shape);
  return binding;
}

}  // namespace

Reduction read_reduction(int64_t code, Reduction last) {
  require(code >= 0 && code <= static_cast<int>(last), "reduce is ", code, "; it must be 0 to ",
          static_cast<int>(last));
  return static_cast<Reduction>(code);
}

Negative read_negative(int64_t code) {
  require(code >= ACLNN_OPS_NEGATIVE_RAISE && code <= ACLNN_OPS_NEGATIVE_SKIP, "negative is ", code,
          "; it must be 0 to 2");
  return static_cast<Negative>(code);
}

std::unique_ptr<Executor> prepare_scatter(const aclTensor* self, int64_t dim,
                                          const aclTensor* indices, const aclTensor* src,
                                          uint64_t value, const ScatterOptions& options,
                                          const aclTensor* output) {
  const Arguments arguments = read_arguments(self, dim, indices, output);
  const View& data = arguments.data;
  const View& index = arguments.index;
  const View& out = arguments.out;
  const Binding updates = src != nullptr ? bind_updates(src, arguments) : Binding::number(value);
  require_reducible(data.type, options.reduction);
  const int64_t count = index.shape[arguments.dim];
  require(options.reduction != Reduction::kMean || index.count == 0 || count < UINT32_MAX,
          "a mean takes fewer than 2^32 - 1 updates along dim, not ", count);
  require(out.shape == data.shape, "out has shape ", out.shape, "; expected ", data.shape);

  const bool in_place = is_same_memory(data, out);
  std::unique_ptr<Plan> plan;
  if (out.count > 0) {  // Even with an empty index, a scatter in place passes on earlier faults.
    plan = plan_scatter(
        {describe(arguments, src != nullptr ? &updates.view : nullptr, !in_place, options.negative),
         options.reduction, options.include_self || options.reduction == Reduction::kOverwrite,
         in_place});
  }
  return make_executor(
      std::move(plan), Binding{data, &Operands::input, Binding::kInput},
      Binding{index, &Operands::index, Binding::kInput}, updates,
      Binding{out, &Operands::out, in_place ? Binding::kOutputInPlace : Binding::kOutput});
}

}  // namespace aclnn_ops

using namespace aclnn_ops;

aclnnStatus aclnnGatherGetWorkspaceSize(const aclTensor* self, int64_t dim, const aclTensor* index,
                                        aclTensor* out, uint64_t* workspaceSize,
                                        aclOpExecutor** executor) {
  return stage_one(workspaceSize, executor, [&] {
    return prepare_gather(self, dim, index, Negative::kRaise, nullptr, out, false);
  });
}

aclnnStatus aclnnGather(void* workspace, uint64_t workspaceSize, aclOpExecutor* executor,
                        aclrtStream stream) {
  return stage_two(workspace, workspaceSize, executor, stream);
}

aclnnStatus aclnnOpsGatherGetWorkspaceSize(const aclTensor* self, int64_t dim,
                                           const aclTensor* index, int64_t negative,
                                           const aclScalar* fill, aclTensor* out,
                                           uint64_t* workspaceSize, aclOpExecutor** executor) {
  return stage_one(workspaceSize, executor, [&] {
    return prepare_gather(self, dim, index, read_negative(negative), fill, out, true);
  });
}

aclnnStatus aclnnOpsGather(void* workspace, uint64_t workspaceSize, aclOpExecutor* executor,
                           aclrtStream stream) {
  return stage_two(workspace, workspaceSize, executor, stream);
}

aclnnStatus aclnnScatterGetWorkspaceSize(const aclTensor* self, int64_t dim, const aclTensor* index,
                                         const aclTensor* src, int64_t reduce, aclTensor* out,
                                         uint64_t* workspaceSize, aclOpExecutor** executor) {
  return stage_one(workspaceSize, executor, [&] {
    require_non_null(src, "src");
    return prepare_scatter(self, dim, index, src, 0, {read_reduction(reduce, Reduction::kMultiply)},
                           out);
  });
}

aclnnStatus aclnnScatter(void* workspace, uint64_t workspaceSize, aclOpExecutor* executor,
                         aclrtStream stream) {
  return stage_two(workspace, workspaceSize, executor, stream);
}

aclnnStatus aclnnScatterReduceGetWorkspaceSize(const aclTensor* self, int64_t dim,
                                               const aclTensor* index, const aclTensor* src,
                                               int64_t reduce, bool includeSelf, aclTensor* out,
                                               uint64_t* workspaceSize, aclOpExecutor** executor) {
  return stage_one(workspaceSize, executor, [&] {
    require_non_null(src, "src");
    return prepare_scatter(self, dim, index, src, 0, {read_reduction(reduce), includeSelf}, out);
  });
}

aclnnStatus aclnnScatterReduce(void* workspace, uint64_t workspaceSize, aclOpExecutor* executor,
                               aclrtStream stream) {
  return stage_two(workspace, workspaceSize, executor, stream);
}

aclnnStatus aclnnOpsScatterGetWorkspaceSize(const aclTensor* self, int64_t dim,
                                            const aclTensor* index, const aclTensor* src,
                                            const aclScalar* value, int64_t reduce,
                                            bool includeSelf, int64_t negative, aclTensor* out,
                                            uint64_t* workspaceSize, aclOpExecutor** executor) {
  return stage_one(workspaceSize, executor, [&] {
    require((src == nullptr) != (value == nullptr), "give either src or value");
    const uint64_t bits = value ? read_bits(value, read_input(self, "self").type, "value") : 0;
    return prepare_scatter(self, dim, index, src, bits,
                           {read_reduction(reduce), includeSelf, read_negative(negative)}, out);
  });
}

aclnnStatus aclnnOpsScatter(void* workspace, uint64_t workspaceSize, aclOpExecutor* executor,
                            aclrtStream stream) {
  return stage_two(workspace, workspaceSize, executor, stream);
}

aclnnStatus aclnnOpsWidenIndexGetWorkspaceSize(const aclTensor* index, aclTensor* out,
                                               uint64_t* workspaceSize, aclOpExecutor** executor) {
  return stage_one(workspaceSize, executor, [&] {
    const View narrow = read_input(index, "index");
    const View wide = read_output(out, "out");
    const aclDataType type = narrow.type;
    require(type == ACL_INT8 || type == ACL_UINT8 || type == ACL_INT16 || type == ACL_UINT16 ||
                type == ACL_UINT32,
            "an index of ", type_name(type), " cannot be widened");
    require(wide.type == ACL_INT64 && wide.shape == narrow.shape, "out must be int64, of shape ",
            narrow.shape);
    require(narrow.is_contiguous() && wide.is_contiguous(), "index and out must be contiguous");
    return make_executor(narrow.count > 0 ? plan_widen({type, narrow.count}) : nullptr,
                         Binding{narrow, &Operands::index, Binding::kInput},
                         Binding{wide, &Operands::out, Binding::kOutput});
  });
}

aclnnStatus aclnnOpsWidenIndex(void* workspace, uint64_t workspaceSize, aclOpExecutor* executor,
                               aclrtStream stream) {
  return stage_two(workspace, workspaceSize, executor, stream);
}
