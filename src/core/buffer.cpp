#include "core/buffer.h"

#include "core/graph.h"

namespace aclnn_ops::core {

void Buffer::dropped(const std::shared_ptr<Object>& self) {
  if (const auto graph = birthplace.lock()) graph->offer(std::static_pointer_cast<Buffer>(self));
}

bool Buffer::is_ready_for(const Stream* stream) {
  uses.remove_if([](const Use& use) { return use.ticket <= use.stream->finished(); });
  return uses.empty() || (uses.size() == 1 && uses[0].stream.get() == stream);
}

StreamPtr Buffer::busy_stream() {
  for (const Use& use : uses) {
    if (!use.stream->has_passed(use.ticket)) return use.stream;
  }
  uses.clear();
  return nullptr;
}

void Buffer::use(const StreamPtr& stream, uint64_t ticket, bool writes) {
  if (uses.empty() || uses.back().stream != stream) {
    Use own{stream, ticket, 0};
    uses.remove_if([&](const Use& other) {
      if (other.stream == stream) own.written = other.written;
      return other.stream == stream || other.ticket <= other.stream->finished();
    });
    uses.push_back(std::move(own));
  }
  uses.back().ticket = ticket;
  if (writes) uses.back().written = ticket;
}

}  // namespace aclnn_ops::core
