// CANN's other entry points for a scatter: in place, of one value, and adding.
#include "aclnn_ops/operators.h"
#include "api/indexing.h"
#include "api/scalar.h"

using namespace aclnn_ops;

aclnnStatus aclnnInplaceScatterGetWorkspaceSize(aclTensor* selfRef, int64_t dim,
                                                const aclTensor* index, const aclTensor* src,
                                                int64_t reduce, uint64_t* workspaceSize,
                                                aclOpExecutor** executor) {
  return stage_one(workspaceSize, executor, [&] {
    require_non_null(src, "src");
    const Reduction reduction = read_reduction(reduce, Reduction::kMultiply);
    return prepare_scatter(selfRef, dim, index, src, 0, {reduction}, selfRef);
  });
}

aclnnStatus aclnnInplaceScatter(void* workspace, uint64_t workspaceSize, aclOpExecutor* executor,
                                aclrtStream stream) {
  return stage_two(workspace, workspaceSize, executor, stream);
}

aclnnStatus aclnnScatterValueGetWorkspaceSize(const aclTensor* self, int64_t dim,
                                              const aclTensor* index, const aclScalar* value,
                                              int64_t reduce, aclTensor* out,
                                              uint64_t* workspaceSize, aclOpExecutor** executor) {
  return stage_one(workspaceSize, executor, [&] {
    const uint64_t bits = convert_scalar(value, read_input(self, "self").type, "value");
    const Reduction reduction = read_reduction(reduce, Reduction::kMultiply);
    return prepare_scatter(self, dim, index, nullptr, bits, {reduction}, out);
  });
}

aclnnStatus aclnnScatterValue(void* workspace, uint64_t workspaceSize, aclOpExecutor* executor,
                              aclrtStream stream) {
  return stage_two(workspace, workspaceSize, executor, stream);
}

aclnnStatus aclnnInplaceScatterValueGetWorkspaceSize(aclTensor* selfRef, int64_t dim,
                                                     const aclTensor* index, const aclScalar* value,
                                                     int64_t reduce, uint64_t* workspaceSize,
                                                     aclOpExecutor** executor) {
  return aclnnScatterValueGetWorkspaceSize(selfRef, dim, index, value, reduce, selfRef,
                                           workspaceSize, executor);
}

aclnnStatus aclnnInplaceScatterValue(void* workspace, uint64_t workspaceSize,
                                     aclOpExecutor* executor, aclrtStream stream) {
  return stage_two(workspace, workspaceSize, executor, stream);
}

aclnnStatus aclnnScatterAddGetWorkspaceSize(const aclTensor* self, int64_t dim,
                                            const aclTensor* index, const aclTensor* src,
                                            aclTensor* out, uint64_t* workspaceSize,
                                            aclOpExecutor** executor) {
  return stage_one(workspaceSize, executor, [&] {
    require_non_null(src, "src");
    return prepare_scatter(self, dim, index, src, 0, {Reduction::kAdd}, out);
  });
}

aclnnStatus aclnnScatterAdd(void* workspace, uint64_t workspaceSize, aclOpExecutor* executor,
                            aclrtStream stream) {
  return stage_two(workspace, workspaceSize, executor, stream);
}
