// The C functions for streams, events and graphs.
#include "core/entry.h"
#include "core/graph.h"
#include "core/reading.h"

using namespace aclnn_ops::core;

namespace {

// Runs body(lock, stream) in the stream's context.
template <class Body>
aclnnCoreResult with_stream(uint64_t handle, const Body& body) {
  return locked(handle, [&](Device& device, Lock& lock) {
    const StreamPtr stream = device.find<Stream>(handle);
    stream->check_open();
    aclnnCoreResult result = 0;
    device.runtime.in_context(stream->context(), [&] { result = body(lock, stream); });
    return result;
  });
}

// A borrowed stream that is one of ours has books of its own, which must hear of its failures.
bool await_lender(Lock& lock, Stream& stream, std::vector<StreamPtr>& streams) {
  if (!stream.lender() || stream.device.is_host) return true;
  const StreamPtr own = stream.device.find_stream(*stream.lender());
  if (!own) return stream.synchronize_lender(lock);
  streams.push_back(own);
  return await_verdicts(lock, *own);
}

}  // namespace

aclnnCoreResult aclnnCoreCreateStream(uint64_t handle, uint64_t thread, bool borrows,
                                      uintptr_t lender) {
  return locked(handle, [&](Device& device, Lock& lock) {
    device.tidy(lock);
    const auto stream = std::make_shared<Stream>(device, handle, thread);
    try {
      device.streams.emplace(handle, stream);
      stream->create(borrows ? std::optional(to_pointer(lender)) : std::nullopt);
      device.objects.emplace(handle, stream);
    } catch (...) {
      stream->dropped(stream);
      if (stream->handle() == nullptr) device.streams.erase(handle);
      throw;
    }
    return reinterpret_cast<aclnnCoreResult>(stream->handle());
  });
}

aclnnCoreResult aclnnCoreSynchronizeStream(uint64_t handle, bool mayWait) {
  return with_stream(handle, [&](Lock& lock, const StreamPtr& stream) -> aclnnCoreResult {
    if (!mayWait && (stream->lender() || !stream->has_passed(stream->submitted()))) return 1;
    std::vector<StreamPtr> streams{stream};
    if (!await_verdicts(lock, *stream) || !await_lender(lock, *stream, streams))
      return ACLNN_CORE_AGAIN;
    raise_news(streams);
    return 0;
  });
}

aclnnCoreResult aclnnCoreCloseStream(uint64_t handle) {
  return locked(handle, [&](Device& device, Lock& lock) -> aclnnCoreResult {
    const StreamPtr stream = device.find<Stream>(handle);
    stream->is_closed = true;
    if (device.streams.count(handle) == 0) return 0;
    return stream->synchronize(lock) && stream->try_destroy(lock) ? 0 : ACLNN_CORE_AGAIN;
  });
}

aclnnCoreResult aclnnCoreRecord(uint64_t streamHandle, uint64_t eventHandle) {
  return with_stream(streamHandle, [&](Lock& lock, const StreamPtr& stream) {
    Device& device = stream->device;
    stream->check_ready();
    const auto event = std::make_shared<Event>(device, stream->context(), true);
    Turn turn(lock, *stream);
    turn.launch([&] {
      ACLNN_CORE_CALL(device.runtime, aclrtRecordEvent, event->handle, stream->handle());
    });
    event->stream = stream;
    event->ticket = turn.ticket;
    device.objects.emplace(eventHandle, event);
    return 0;
  });
}

aclnnCoreResult aclnnCoreWaitFor(uint64_t streamHandle, uint64_t eventHandle) {
  return with_stream(streamHandle, [&](Lock& lock, const StreamPtr& stream) {
    Device& device = stream->device;
    const auto event = device.find<Event>(eventHandle);
    if (!event || event->context.handle != stream->context().handle) return 1;
    stream->check_ready();
    Turn turn(lock, *stream);
    turn.launch([&] {
      ACLNN_CORE_CALL(device.runtime, aclrtStreamWaitEvent, stream->handle(), event->handle);
    });
    stream->follow_event(*event);
    return 0;
  });
}

aclnnCoreResult aclnnCoreAwait(uint64_t handle, bool mayWait) {
  return locked(handle, [&](Device& device, Lock& lock) -> aclnnCoreResult {
    const bool has_happened = device.find<Event>(handle)->await(lock, mayWait);
    return has_happened ? 1 : mayWait ? ACLNN_CORE_AGAIN : 0;
  });
}

aclnnCoreResult aclnnCoreElapsed(uint64_t start, uint64_t end, float* elapsed) {
  return locked(start, [&](Device& device, Lock&) {
    const auto first = device.find<Event>(start), second = device.find<Event>(end);
    device.runtime.in_context(first->context, [&] {
      ACLNN_CORE_CALL(device.runtime, aclrtEventElapsedTime, elapsed, first->handle,
                      second->handle);
    });
    return 0;
  });
}

aclnnCoreResult aclnnCoreBeginGraph(uint64_t handle) {
  return locked(handle, [&](Device& device, Lock&) {
    device.objects.emplace(handle, std::make_shared<Graph>(device));
    return 0;
  });
}

aclnnCoreResult aclnnCoreEndGraph(uint64_t handle) {
  return locked(handle, [&](Device& device, Lock& lock) {
    return device.find<Graph>(handle)->capture(lock), 0;
  });
}

aclnnCoreResult aclnnCoreReplay(uint64_t graphHandle, uint64_t streamHandle) {
  return with_stream(streamHandle, [&](Lock& lock, const StreamPtr& stream) -> aclnnCoreResult {
    const auto graph = stream->device.find<Graph>(graphHandle);
    if (!graph || stream->context().is_borrowed) return ACLNN_CORE_UNFIT;
    graph->replay(lock, stream);
    return 0;
  });
}

aclnnCoreResult aclnnCoreCloseGraph(uint64_t handle) {
  return locked(handle, [&](Device& device, Lock&) {
    const auto graph = device.find<Graph>(handle);
    if (const StreamPtr busy = graph ? graph->replaying_stream() : nullptr) throw MustWait{busy};
    device.release(handle);
    return 0;
  });
}
