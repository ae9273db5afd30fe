// What only the cpu library exports.
#pragma once

#include "aclnn/acl_meta.h"

#pragma GCC visibility push(default)
#ifdef __cplusplus
extern "C" {
#endif

// Stage two in one call, for an executor that is kept: runs it on the addresses of each tensor's
// first element, in the order of stage one's arguments, with a workspace of its own. It reads no
// descriptor, never frees the executor, and may run on several threads at once.
aclnnStatus aclnnOpsReplay(const aclOpExecutor* executor, void* first, void* second, void* third,
                           void* fourth, bool checkBeforeWriting);

// The most threads one call uses, the caller included. 0 restores the default: the cores that
// affinity and the container's quota allow.
aclnnStatus aclnnOpsSetThreadCount(int32_t count);
int32_t aclnnOpsGetThreadCount(void);

// Instruction sets by name. The list holds those this machine runs, best first, between commas.
// A choice holds for the executors made after it.
const char* aclnnOpsListIsas(void);
const char* aclnnOpsGetIsa(void);
aclnnStatus aclnnOpsSetIsa(const char* name);

// The name of the layout that this thread's latest call took, for tests and benchmarks. The names
// may change with the kernels.
const char* aclnnOpsGetLastLayout(void);

// Frees the scratch memory that idle threads keep between calls.
void aclnnOpsReleaseScratch(void);

#ifdef __cplusplus
}
#endif
#pragma GCC visibility pop
