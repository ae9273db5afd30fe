// The controls of sim's runtime. They hold for both of its devices.
#pragma once

#include "acl/acl.h"

#pragma GCC visibility push(default)
#ifdef __cplusplus
extern "C" {
#endif

// The vector cores that later plans may use; 48 at first.
aclError aclnnOpsSimSetCoreCount(int32_t count);

// The memory of each device; 0 restores the default, half of the host's.
aclError aclnnOpsSimSetMemoryCapacity(size_t bytes);

// Makes the nth call from now fail with status; 0 cancels. A stage one counts as a call, and so
// does each launch. A call that frees something still frees it.
aclError aclnnOpsSimFailCall(int64_t nth, aclError status);

// Queues a task that keeps the device busy.
aclError aclnnOpsSimDelay(aclrtStream stream, int32_t milliseconds);

// Queues a kernel that fails, so that the stream's next synchronisation returns status.
aclError aclnnOpsSimFailKernel(aclrtStream stream, aclError status);

// In stream order, makes whole blocks as new: poisoned, and not written. A pool calls this on the
// blocks that it hands out again, whose old contents would hide a kernel's omissions.
aclError aclnnOpsSimRenew(const uintptr_t* blocks, size_t count, aclrtStream stream);

#ifdef __cplusplus
}
#endif
#pragma GCC visibility pop
