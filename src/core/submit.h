// The path of one call, on every device: arrange, allocate, plan, book, launch.
#pragma once

#include "core/stream.h"

namespace aclnn_ops::core {

// Runs a call on cpu whose arrays are all NumPy's. No books are kept of those, so it takes no lock.
aclnnCoreResult run_on_numpy(Call& call);

// Enqueues on the call's stream, or records in its graph.
aclnnCoreResult run(Lock& lock, Call& call);
// Launches nothing, but books what the kernel would have reported.
void blame(Call& call, aclnnOpsIndexFault found);

// Finds a device array's buffer and address. A new buffer is ready in the order of `stream`.
// Returns whether it is new.
bool locate(Device& device, Tensor& tensor, const Stream* stream);

}  // namespace aclnn_ops::core
