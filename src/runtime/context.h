// Contexts: which device a thread is bound to, and which streams it may use.
#pragma once

#include "runtime/queue.h"

namespace aclnn_ops::runtime {

struct Context {
  int device;
  std::shared_ptr<Stream> default_stream;
};

// The calling thread's context. Having none is an error on a discrete device.
std::shared_ptr<Context> current_context(const Lock& lock);

aclrtFloatOverflowMode& overflow_mode(const Lock& lock, int device);

// A stream of the current context; null names its default stream.
std::shared_ptr<Stream> find_stream(const Lock& lock, aclrtStream stream);

}  // namespace aclnn_ops::runtime
