// The one place that reads NumPy's structures. Asking NumPy itself would cost more than a kernel.
#pragma once

#include "core/call.h"

namespace aclnn_ops::core {

// Returns false for an array that kernels cannot use where it is: unaligned, byte-swapped, or of a
// type that aclnnCoreSetNumpyType has not named.
bool read_numpy(uintptr_t array, Tensor& tensor);

}  // namespace aclnn_ops::core
