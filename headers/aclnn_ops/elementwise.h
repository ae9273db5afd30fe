// Operators that compute each element on its own. See operators.h for the two stages.
//
// The cpu library takes any strides. The Ascend kernels have no float64 arithmetic, and take
// contiguous tensors, except in a copy between equal types.
#pragma once

#include "acl/acl.h"
#include "aclnn/acl_meta.h"

#pragma GCC visibility push(default)
#ifdef __cplusplus
extern "C" {
#endif

// Converts any real or bool type to a floating-point one, rounding once, to nearest even; only an
// integer reaches bfloat16 by way of float32. Between equal types of any kind it copies the bits.
// The shapes must be equal.
aclnnStatus aclnnOpsCastGetWorkspaceSize(const aclTensor* self, aclTensor* out,
                                         uint64_t* workspaceSize, aclOpExecutor** executor);
aclnnStatus aclnnOpsCast(void* workspace, uint64_t workspaceSize, aclOpExecutor* executor,
                         aclrtStream stream);

// Sets every element of a contiguous tensor to a value of the same type.
aclnnStatus aclnnOpsFillGetWorkspaceSize(aclTensor* out, const aclScalar* value,
                                         uint64_t* workspaceSize, aclOpExecutor** executor);
aclnnStatus aclnnOpsFill(void* workspace, uint64_t workspaceSize, aclOpExecutor* executor,
                         aclrtStream stream);

// out = (self - mean) * scale * weight + bias, in float32, or in float64 for a float64 self. self
// may also hold integers of 8 or 16 bits.
//
// Each parameter is a tensor, or a scalar, or absent if both are null. A tensor has self's rank,
// broadcasts to self, and has self's type or float32. A scalar has the type of the arithmetic, and
// is an operand of aclnnOpsRun. With scaleIsStd, 1 / sqrt(scale^2 + eps) takes the place of the
// tensor scale; otherwise eps must be 0. out has self's shape, and is float32, float16,
// bfloat16, or float64 like self. It may be self.
aclnnStatus aclnnOpsNormalizeGetWorkspaceSize(const aclTensor* self, const aclTensor* mean,
                                              const aclScalar* meanValue, const aclTensor* scale,
                                              const aclScalar* scaleValue, const aclTensor* weight,
                                              const aclScalar* weightValue, const aclTensor* bias,
                                              const aclScalar* biasValue, bool scaleIsStd,
                                              double eps, aclTensor* out, uint64_t* workspaceSize,
                                              aclOpExecutor** executor);
aclnnStatus aclnnOpsNormalize(void* workspace, uint64_t workspaceSize, aclOpExecutor* executor,
                              aclrtStream stream);

#ifdef __cplusplus
}
#endif
#pragma GCC visibility pop
