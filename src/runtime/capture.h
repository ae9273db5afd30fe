// Graphs: a stream's tasks, recorded instead of run, with CANN's rules for the time in between.
#pragma once

#include <thread>
#include <vector>

#include "runtime/queue.h"

namespace aclnn_ops::runtime {

struct Graph {
  const Context* context;
  int device;
  aclmdlRICaptureMode mode;
  std::thread::id thread;  // The one that captures it.
  std::vector<std::function<void()>> tasks = {};
  bool is_spoiled = false;          // A forbidden call was made during the capture.
  std::vector<Point> replays = {};  // Those that no synchronisation has reclaimed.
};

// Throws unless the device has a stream left. Each graph takes one too, from its capture on.
void check_spare_stream(const Lock& lock);

// False if no stream is being captured. It takes no lock.
bool may_be_capturing();

// These throw, and spoil the capture, if one forbids the call. A query or a synchronisation is
// forbidden to the capturing thread, and for the captured stream to every thread.
void check_may_query(const Lock& lock, const Stream* stream = nullptr);
void check_may_copy_now(const Lock& lock);

}  // namespace aclnn_ops::runtime
