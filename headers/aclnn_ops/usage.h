// What the runtimes of cpu and sim count.
#pragma once

#include "acl/acl.h"

#pragma GCC visibility push(default)
#ifdef __cplusplus
extern "C" {
#endif

typedef struct {
  int64_t descriptors;  // Alive now.
  int64_t executors;
  int64_t streams;
  int64_t events;
  int64_t deviceBytes;
  int64_t pinnedBytes;
  int64_t calls;  // Since the library was loaded.
  int64_t deviceMallocs;
  int64_t hostCopies;
} aclnnOpsUsage;

aclError aclnnOpsGetUsage(aclnnOpsUsage* usage);

// The graphs that are alive now.
int64_t aclnnOpsCountGraphs(void);
// How often a stream, an event or a device has been synchronised since the library was loaded.
int64_t aclnnOpsCountWaits(void);

#ifdef __cplusplus
}
#endif
#pragma GCC visibility pop
