// Layer, instance, RMS and L2 normalisation. See operators.h for the two stages.
#pragma once

#include "acl/acl.h"
#include "aclnn/acl_meta.h"

#pragma GCC visibility push(default)
#ifdef __cplusplus
extern "C" {
#endif

enum {
  ACLNN_OPS_STANDARDIZE_STANDARD = 0,  // (self - mean) / sqrt(var + eps), with correction 0.
  ACLNN_OPS_STANDARDIZE_RMS = 1,       // self / sqrt(mean(self^2) + eps)
  ACLNN_OPS_STANDARDIZE_L2 = 2,        // self / max(sqrt(sum(self^2)), eps)
};

// Measures self along dim, applies the result as `mode` says, and then computes * weight + bias. A
// null or empty dim means every axis. The types, the parameters and out are as in
// aclnnOpsNormalize.
aclnnStatus aclnnOpsStandardizeGetWorkspaceSize(const aclTensor* self, const aclIntArray* dim,
                                                int64_t mode, double eps, const aclTensor* weight,
                                                const aclScalar* weightValue, const aclTensor* bias,
                                                const aclScalar* biasValue, aclTensor* out,
                                                uint64_t* workspaceSize, aclOpExecutor** executor);
aclnnStatus aclnnOpsStandardize(void* workspace, uint64_t workspaceSize, aclOpExecutor* executor,
                                aclrtStream stream);

#ifdef __cplusplus
}
#endif
#pragma GCC visibility pop
