// The one place that reads Python's and NumPy's structures, where they lie and with no call of
// either. Taking the operands apart in Python would cost more than a small kernel does.
#pragma once

#include "core/call.h"

namespace aclnn_ops::core {

// These return false for a NumPy array that kernels cannot use where it is: unaligned,
// byte-swapped, or of a type that aclnnCoreSetNumpyType has not named.
bool read_numpy(uintptr_t array, Tensor& tensor);
bool read_operands(uintptr_t tuple, Call& call);

}  // namespace aclnn_ops::core
