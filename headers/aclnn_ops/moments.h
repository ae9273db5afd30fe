// Statistics that can be merged with those of other batches. See operators.h for the two stages.
#pragma once

#include "acl/acl.h"
#include "aclnn/acl_meta.h"

#pragma GCC visibility push(default)
#ifdef __cplusplus
extern "C" {
#endif

// aclnnStdMeanCorrection with correction 0 and without keepdim, for any of its types but float64.
// residualOut is what rounding took from meanOut, or anything if that is not finite. Both are
// float32, with equal strides. A merge needs it where the mean dwarfs the spread.
aclnnStatus aclnnOpsMomentsGetWorkspaceSize(const aclTensor* self, const aclIntArray* dim,
                                            aclTensor* stdOut, aclTensor* meanOut,
                                            aclTensor* residualOut, uint64_t* workspaceSize,
                                            aclOpExecutor** executor);
aclnnStatus aclnnOpsMoments(void* workspace, uint64_t workspaceSize, aclOpExecutor* executor,
                            aclrtStream stream);

#ifdef __cplusplus
}
#endif
#pragma GCC visibility pop
