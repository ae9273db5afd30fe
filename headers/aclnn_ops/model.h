// What the model of Ascend C counts and times. Only sim's operator library exports this.
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#pragma GCC visibility push(default)
#ifdef __cplusplus
extern "C" {
#endif

typedef struct {
  uint64_t launches;
  uint64_t bytesRead;  // From global memory, as requested.
  uint64_t bytesWritten;
  uint64_t roundedBytesRead;  // The same, in the 128-byte pieces in which they travel.
  uint64_t roundedBytesWritten;
  uint64_t copies;
  uint64_t vectorRepeats;
  uint64_t scalarAccesses;
  uint64_t work;             // Of all cores together, in modelled cycles.
  uint64_t busiestCoreWork;  // Of each launch's busiest core, summed over launches.
} aclnnOpsModelCounters;

// Reads and resets the totals of the launches that have run since the last call.
void aclnnOpsTakeModelCounters(aclnnOpsModelCounters* counters);

// One launch on the timeline. All times are modelled, in microseconds at 1.8 GHz.
typedef struct {
  const char* kernel;   // As the launch spells it.
  const char* variant;  // The way that its plan chose within it, or an empty string.
  int32_t cores;
  double time;     // From the launch to the end of its last core.
  double halved;   // The same with the guessed costs halved; 0 unless scaleGuesses was set.
  double doubled;  // The same with those doubled.
  double scalar;   // The work of each pipe of the core that ends last, without its waiting.
  double vector;
  double load;
  double store;
  double memory;  // How long the bandwidth that all cores share is in use.
  double l2;
  double meetings;  // The part of l2 in which cores take turns on a line.
} aclnnOpsModelLaunch;

// Starts to time the launches that run from now on, on any stream, one after another. L2 starts
// out empty. A process must not fork before it has stopped the timeline.
void aclnnOpsStartModelTimeline(bool scaleGuesses);

// Returns how many launches were timed, and points at them. They last until the next such call.
size_t aclnnOpsStopModelTimeline(const aclnnOpsModelLaunch** launches);

#ifdef __cplusplus
}
#endif
#pragma GCC visibility pop
