// Reductions over segments of rows, such as embedding bags and the neighbourhoods of a graph.
//
// The rows are self[index], or self itself if index is null. Segment s is the rows from offsets[s]
// up to offsets[s + 1]. If offsets is null, index has rank 2 and each of its rows is a segment.
// Both are int32 or int64. An output has self's shape, but one row for each segment. The types are
// those of aclnnStdMeanCorrection. A segment without rows gives fillValue. `negative` is one of the
// ACLNN_OPS_NEGATIVE_ codes.
//
// aclnnOpsSetIndexCheck applies. An offset is bad if it is outside [0, rows] or below the one
// before it, and offsets[i] is reported at position i plus the number of elements in index. If both
// tensors hold a fault, the report may name either.
#pragma once

#include "acl/acl.h"
#include "aclnn/acl_meta.h"

#pragma GCC visibility push(default)
#ifdef __cplusplus
extern "C" {
#endif

// reduce: 1 add, 3 max, 4 min, 5 mean. Only add takes weights, which may be null: one for each row,
// in index's shape if there is one, of self's type or float32.
aclnnStatus aclnnOpsSegmentReduceGetWorkspaceSize(const aclTensor* self, const aclTensor* offsets,
                                                  const aclTensor* index, const aclTensor* weights,
                                                  int64_t reduce, int64_t negative,
                                                  double fillValue, aclTensor* out,
                                                  uint64_t* workspaceSize,
                                                  aclOpExecutor** executor);
aclnnStatus aclnnOpsSegmentReduce(void* workspace, uint64_t workspaceSize, aclOpExecutor* executor,
                                  aclrtStream stream);

// aclnnStdMeanCorrection over each segment's rows. Both outputs have the same type.
aclnnStatus aclnnOpsSegmentStdMeanGetWorkspaceSize(const aclTensor* self, const aclTensor* offsets,
                                                   const aclTensor* index, int64_t correction,
                                                   int64_t negative, double fillValue,
                                                   aclTensor* stdOut, aclTensor* meanOut,
                                                   uint64_t* workspaceSize,
                                                   aclOpExecutor** executor);
aclnnStatus aclnnOpsSegmentStdMean(void* workspace, uint64_t workspaceSize, aclOpExecutor* executor,
                                   aclrtStream stream);

// The same two, with the rows along `dim`, and for padded batches.
//
// `lengths`, an int32 or int64 list, may take the place of offsets. With an index, segment s is
// then the first lengths[s] entries of index[s]. Without one it is the first lengths[s] rows of
// self[s]: dim is not 0, an output lacks that axis, and weights has the sizes of axis 0 and of dim.
// Padding is neither used nor checked. A length outside [0, padded size] is reported at its own
// position, and an entry of index at its position plus the number of lengths.
aclnnStatus aclnnOpsSegmentReduceV2GetWorkspaceSize(
    const aclTensor* self, const aclTensor* offsets, const aclTensor* lengths,
    const aclTensor* index, const aclTensor* weights, int64_t dim, int64_t reduce, int64_t negative,
    double fillValue, aclTensor* out, uint64_t* workspaceSize, aclOpExecutor** executor);
aclnnStatus aclnnOpsSegmentReduceV2(void* workspace, uint64_t workspaceSize,
                                    aclOpExecutor* executor, aclrtStream stream);

aclnnStatus aclnnOpsSegmentStdMeanV2GetWorkspaceSize(
    const aclTensor* self, const aclTensor* offsets, const aclTensor* lengths,
    const aclTensor* index, int64_t dim, int64_t correction, int64_t negative, double fillValue,
    aclTensor* stdOut, aclTensor* meanOut, uint64_t* workspaceSize, aclOpExecutor** executor);
aclnnStatus aclnnOpsSegmentStdMeanV2(void* workspace, uint64_t workspaceSize,
                                     aclOpExecutor* executor, aclrtStream stream);

#ifdef __cplusplus
}
#endif
#pragma GCC visibility pop
