// The memory that an array and its views share: the work that uses it, and the faults behind it.
#pragma once

#include "core/fault_map.h"

namespace aclnn_ops::core {

struct Graph;
using StreamPtr = std::shared_ptr<Stream>;

// Whatever Python holds a handle to.
struct Object {
  virtual ~Object() = default;
  // Python has let go of it. `self` is this object.
  virtual void dropped(const std::shared_ptr<Object>& /*self*/) {}
  virtual Graph* as_graph() { return nullptr; }
};

// The calls on a stream are numbered, and such a number is a ticket.
struct Use {
  StreamPtr stream;
  uint64_t ticket;   // The latest that touched the buffer.
  uint64_t written;  // The latest that wrote it, or 0.
};

struct Buffer : Object {
  void dropped(const std::shared_ptr<Object>& self) override;
  // Whether no work on it is known to be unfinished, other than that of `stream`.
  bool is_ready_for(const Stream* stream);
  // The same, but it asks the runtime. Returns a stream that is still busy with it, or null.
  StreamPtr busy_stream();
  void use(const StreamPtr& stream, uint64_t ticket, bool writes);

  uintptr_t address = 0;
  size_t size = 0;
  SmallVector<Use, 2> uses;  // One for each stream, the latest last.
  FaultMap faults;
  std::weak_ptr<Graph> birthplace;  // The graph whose call made it.
};
using BufferPtr = std::shared_ptr<Buffer>;

}  // namespace aclnn_ops::core
