// The vector core on which this thread is running a kernel.
#pragma once

#include <deque>

#include "aclnn_ops/model.h"
#include "model/flags.h"
#include "model/global_memory.h"
#include "model/queue.h"
#include "model/timeline/trace.h"
#include "model/unified_buffer.h"

namespace aclnn_ops::model {

// What all cores of a launch share.
struct Launch {
  int cores;
  bool saturates;
  uintptr_t moved_input;  // Lies in the one allocation that may be read though unwritten.
  std::deque<Region> regions;
  aclnnOpsModelCounters counters;
  bool is_timed;
  std::deque<Trace> traces;

  // Null if no allocation holds the address.
  Region* find_region(uintptr_t address);
};

class Core {
 public:
  Core(Launch& owner, int core_index, UnifiedBuffer& unified_buffer);
  ~Core();
  Core(const Core&) = delete;
  Core& operator=(const Core&) = delete;

  static Core& current();

  Buffer& make_buffer(uint32_t bytes);
  Queue& make_queue(Event forward, int depth, int buffers, uint32_t bytes);
  // The tensor of which GetPhyAddr returned `address`.
  Local local_at(uint64_t address);
  // Checks that the kernel left nothing behind, and returns its modelled cycles.
  uint64_t finish();

  // Counts one vector instruction.
  void count_repeats(uint64_t repeats, double cycles_each);
  // Adds to the launch's `requested` and `rounded` bytes.
  void count_traffic(const GlobalRows& rows, uint64_t& requested, uint64_t& rounded);

  Launch& launch;
  const int index;
  UnifiedBuffer& memory;
  Trace* const trace;  // Null unless the launch is timed.
  Flags flags;
  void* pipe = nullptr;  // The kernel's TPipe.

 private:
  std::deque<Buffer> buffers_;
  std::deque<Queue> queues_;
  uint64_t cycles_ = 0;
};

}  // namespace aclnn_ops::model
