// Requests the slots of a sweep some way ahead of it, for slots that come from memory.
// Prefetches retire at once, so more are in flight than loads could be.
#pragma once

#include "cpu/kernels.h"

namespace aclnn_ops::cpu {

// It checks no index, since a prefetch needs no valid address.
struct Scout {
  static constexpr int64_t kLead = 128;  // Indices.

  const Sweep& work;
  int64_t index_size, slot_size;
  int64_t row, column;  // Of the next index.

  // Out of line: every sweep can call it, and waits for memory anyway when it does.
  void advance(int64_t count);
};

}  // namespace aclnn_ops::cpu
