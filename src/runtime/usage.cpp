// Counts of what is alive, for finding leaks.
#include "aclnn_ops/usage.h"

#include "opdev/common_types.h"
#include "runtime/capture.h"
#include "runtime/descriptors.h"
#include "runtime/event.h"
#include "runtime/handles.h"
#include "runtime/memory.h"

using namespace aclnn_ops::runtime;

aclError aclnnOpsGetUsage(aclnnOpsUsage* usage) {
  return locked([&](Lock& lock) {
    check_non_null(usage, "usage");
    const auto& memory = immortal<Memory>(lock);
    *usage = {};
    usage->descriptors =
        descriptors<aclTensor>(lock).size() + descriptors<aclScalar>(lock).size() +
        descriptors<aclIntArray>(lock).size() + descriptors<aclFloatArray>(lock).size() +
        descriptors<aclBoolArray>(lock).size() + descriptors<aclTensorList>(lock).size() +
        descriptors<aclScalarList>(lock).size();
    usage->executors = static_cast<int64_t>(immortal<LiveExecutors>(lock).size());
    usage->streams = handles<Stream>(lock).size();
    usage->events = handles<Event>(lock).size();
    for (const auto& [device, bytes] : memory.bytes) {
      (device == kHost ? usage->pinnedBytes : usage->deviceBytes) += static_cast<int64_t>(bytes);
    }
    usage->calls = immortal<Injection>(lock).calls;
    usage->deviceMallocs = memory.device_mallocs;
    usage->hostCopies = memory.copies;
  });
}

int64_t aclnnOpsCountGraphs(void) { return handles<Graph>(lock_runtime()).size(); }

int64_t aclnnOpsCountWaits(void) { return immortal<Injection>(lock_runtime()).waits; }
