// What every operator library of this project exports beside the operators.
#pragma once

#include "acl/acl.h"
#include "aclnn/acl_meta.h"

#pragma GCC visibility push(default)
#ifdef __cplusplus
extern "C" {
#endif

// Raised whenever a library built from older sources would no longer fit this header.
enum { ACLNN_OPS_INTERFACE_VERSION = 3 };

// Tells our libcust_opapi.so from others, which export the same operator names.
int32_t aclnnOpsGetInterfaceVersion(void);

// Why this thread's latest failing operator call failed. Reading clears it.
const char* aclnnOpsGetLastError(void);

// A report is an array of ACLNN_OPS_INDEX_REPORT_SLOTS faults in device memory: one per core, so
// that no two cores write the same bytes. The fault with the lowest position is the first.
enum { ACLNN_OPS_INDEX_REPORT_SLOTS = 64 };
typedef struct {
  int64_t position;  // In C order over the index's shape; -1 in a slot that holds no fault.
  int64_t value;
} aclnnOpsIndexFault;

// Between the two stages of a gather or scatter: asks for a report of indices outside [0, size).
// Every slot is written, unless the index is empty. After a bad index the output is unspecified;
// with beforeWriting, and always for a scatter in place, it is untouched.
//
// Without a report a bad index is still never used as an address. The cpu library then fails
// stage two with ACLNN_ERR_PARAM_INVALID, and the Ascend kernels stay silent.
aclnnStatus aclnnOpsSetIndexCheck(aclOpExecutor* executor, aclnnOpsIndexFault* report,
                                  bool beforeWriting);

// Between the two stages of an update in place that has a report. If any of the `earlier` reports
// holds a fault when the call's turn comes, it writes nothing, and its own report holds a fault
// too, at position INT64_MAX unless it names a bad index of its own. With an empty index, a scatter
// just merges those reports. The list is in host memory, and must last until stage two returns.
aclnnStatus aclnnOpsSetEarlierReports(aclOpExecutor* executor, const uintptr_t* earlier,
                                      size_t count);

// Stage two in one call, for an executor that is kept. It reads no descriptor, never frees the
// executor, and may run on several threads at once.
//
// `operands` follows stage one's arguments: for each tensor that is not null, the address of its
// first element, and for a scalar named `value` or `...Value`, its bits. `report` may be 0; it
// replaces that of aclnnOpsSetIndexCheck, and `earlier` the list of aclnnOpsSetEarlierReports.
// Unless `context` is null, it is made current for the call, and then the thread's own is restored.
aclnnStatus aclnnOpsRun(const aclOpExecutor* executor, const uint64_t* operands,
                        size_t operandCount, uintptr_t workspace, uintptr_t report,
                        const uintptr_t* earlier, size_t earlierCount, aclrtContext context,
                        aclrtStream stream);

// What an index below 0 means: an error, a count from the end, or padding.
enum { ACLNN_OPS_NEGATIVE_RAISE = 0, ACLNN_OPS_NEGATIVE_WRAP = 1, ACLNN_OPS_NEGATIVE_SKIP = 2 };

// The codes of aclnnScatterReduce, which our scatter and our segment operators take too.
enum {
  ACLNN_OPS_REDUCE_OVERWRITE,
  ACLNN_OPS_REDUCE_ADD,
  ACLNN_OPS_REDUCE_MULTIPLY,
  ACLNN_OPS_REDUCE_MAX,
  ACLNN_OPS_REDUCE_MIN,
  ACLNN_OPS_REDUCE_MEAN,
};

// aclnnGather with a choice for negative indices. `fill` has self's type, and stands in for what
// is skipped; null means zero. On cpu, `out` may be `self`: fast for long rows, slow otherwise.
aclnnStatus aclnnOpsGatherGetWorkspaceSize(const aclTensor* self, int64_t dim,
                                           const aclTensor* index, int64_t negative,
                                           const aclScalar* fill, aclTensor* out,
                                           uint64_t* workspaceSize, aclOpExecutor** executor);
aclnnStatus aclnnOpsGather(void* workspace, uint64_t workspaceSize, aclOpExecutor* executor,
                           aclrtStream stream);

// aclnnScatterReduce with that choice. Give either `src`, or one `value` of self's type.
aclnnStatus aclnnOpsScatterGetWorkspaceSize(const aclTensor* self, int64_t dim,
                                            const aclTensor* index, const aclTensor* src,
                                            const aclScalar* value, int64_t reduce,
                                            bool includeSelf, int64_t negative, aclTensor* out,
                                            uint64_t* workspaceSize, aclOpExecutor** executor);
aclnnStatus aclnnOpsScatter(void* workspace, uint64_t workspaceSize, aclOpExecutor* executor,
                            aclrtStream stream);

// Converts a contiguous index of int8, uint8, int16, uint16 or uint32 to int64.
aclnnStatus aclnnOpsWidenIndexGetWorkspaceSize(const aclTensor* index, aclTensor* out,
                                               uint64_t* workspaceSize, aclOpExecutor** executor);
aclnnStatus aclnnOpsWidenIndex(void* workspace, uint64_t workspaceSize, aclOpExecutor* executor,
                               aclrtStream stream);

#ifdef __cplusplus
}
#endif
#pragma GCC visibility pop
