// The C functions for streams and events.
#include "runtime/capture.h"
#include "runtime/context.h"
#include "runtime/event.h"
#include "runtime/handles.h"

using namespace aclnn_ops::runtime;

namespace {

void check_timeout(int32_t timeout) {
  check(timeout == kForever || timeout > 0, ACL_ERROR_RT_PARAM_INVALID, "the timeout is ", timeout);
}

Event find_event(const Lock& lock, aclrtEvent event) {
  check_non_null(event, "event");
  current_context(lock);
  return *handles<Event>(lock).get(event, "event");
}

// CANN can capture several streams that events join. This runtime cannot.
std::shared_ptr<Stream> find_uncaptured_stream(const Lock& lock, aclrtStream stream) {
  auto found = find_stream(lock, stream);
  check(!found->capture, ACL_ERROR_RT_STREAM_CAPTURED, "the stream is being captured");
  return found;
}

}  // namespace

aclError aclrtCreateStream(aclrtStream* stream) {
  return call([&](Lock& lock) {
    check_non_null(stream, "stream");
    const auto context = current_context(lock);
    check_spare_stream(lock);
    *stream = handles<Stream>(lock).add(std::make_shared<Stream>(context.get(), context->device));
  });
}

aclError aclrtDestroyStream(aclrtStream stream) {
  return releasing_call([&](Lock& lock) {
    check_non_null(stream, "stream");
    check(find_uncaptured_stream(lock, stream)->tasks.empty(), ACL_ERROR_RT_PARAM_INVALID,
          "the stream still has work; synchronise it first");
    handles<Stream>(lock).remove(stream, "stream");
  });
}

aclError aclrtSynchronizeStreamWithTimeout(aclrtStream stream, int32_t timeout) {
  return call([&](Lock& lock) {
    check_timeout(timeout);
    synchronize(lock, find_stream(lock, stream), Restart::kOwnStream, timeout);
  });
}

aclError aclrtSynchronizeStream(aclrtStream stream) {
  return aclrtSynchronizeStreamWithTimeout(stream, kForever);
}

aclError aclrtStreamQuery(aclrtStream stream, aclrtStreamStatus* status) {
  return call([&](Lock& lock) {
    check_non_null(status, "status");
    const auto found = find_stream(lock, stream);
    check_may_query(lock, found.get());
    const bool is_idle = poll(lock, {found, found->submitted}) && !found->is_stopped;
    *status = is_idle ? ACL_STREAM_STATUS_COMPLETE : ACL_STREAM_STATUS_NOT_READY;
  });
}

aclError aclrtStreamWaitEvent(aclrtStream stream, aclrtEvent event) {
  return call([&](Lock& lock) {
    const auto waiter = find_uncaptured_stream(lock, stream);
    const Event awaited = find_event(lock, event);
    check(awaited.flags & ACL_EVENT_SYNC, ACL_ERROR_RT_PARAM_INVALID,
          "the event lacks ACL_EVENT_SYNC");
    check(!awaited.point.stream || awaited.point.stream->device == waiter->device,
          ACL_ERROR_RT_STREAM_CONTEXT, "the event was recorded on another device");
    submit(lock, waiter, {nullptr, awaited.point});
  });
}

aclError aclrtCreateEventExWithFlag(aclrtEvent* event, uint32_t flag) {
  return call([&](Lock& lock) {
    check_non_null(event, "event");
    current_context(lock);
    constexpr uint32_t kKnown =
        ACL_EVENT_SYNC | ACL_EVENT_CAPTURE_STREAM_PROGRESS | ACL_EVENT_TIME_LINE;
    check(flag != 0 && (flag & ~kKnown) == 0, ACL_ERROR_RT_PARAM_INVALID, "unknown flags ", flag);
    *event = handles<Event>(lock).add(std::make_shared<Event>(Event{flag, {}, nullptr}));
  });
}

aclError aclrtCreateEvent(aclrtEvent* event) {
  return aclrtCreateEventExWithFlag(event, ACL_EVENT_SYNC | ACL_EVENT_TIME_LINE);
}

aclError aclrtDestroyEvent(aclrtEvent event) {
  return releasing_call([&](Lock& lock) {
    find_event(lock, event);
    handles<Event>(lock).remove(event, "event");
  });
}

aclError aclrtRecordEvent(aclrtEvent event, aclrtStream stream) {
  return call([&](Lock& lock) {
    using Clock = std::chrono::steady_clock;
    Event record = find_event(lock, event);
    record.time = std::make_shared<Clock::time_point>();
    record.point = submit(lock, find_uncaptured_stream(lock, stream),
                          {[time = record.time] { *time = Clock::now(); }});
    *handles<Event>(lock).get(event, "event") = record;
  });
}

aclError aclrtSynchronizeEvent(aclrtEvent event) {
  return aclrtSynchronizeEventWithTimeout(event, kForever);
}

aclError aclrtSynchronizeEventWithTimeout(aclrtEvent event, int32_t timeout) {
  return call([&](Lock& lock) {
    check_timeout(timeout);
    check_may_query(lock);
    ++immortal<Injection>(lock).waits;
    check(wait(lock, find_event(lock, event).point, Restart::kNothing, timeout),
          ACL_ERROR_RT_EVENT_SYNC_TIMEOUT, "the event has not happened within ", timeout, " ms");
  });
}

aclError aclrtQueryEventStatus(aclrtEvent event, aclrtEventRecordedStatus* status) {
  return call([&](Lock& lock) {
    check_non_null(status, "status");
    check_may_query(lock);
    *status = poll(lock, find_event(lock, event).point) ? ACL_EVENT_RECORDED_STATUS_COMPLETE
                                                        : ACL_EVENT_RECORDED_STATUS_NOT_READY;
  });
}

aclError aclrtEventElapsedTime(float* ms, aclrtEvent startEvent, aclrtEvent endEvent) {
  return call([&](Lock& lock) {
    check_non_null(ms, "ms");
    const auto time_of = [&](aclrtEvent handle) {
      const Event event = find_event(lock, handle);
      check((event.flags & ACL_EVENT_TIME_LINE) && event.time && poll(lock, event.point),
            ACL_ERROR_RT_EVENT_TIMESTAMP_INVALID, "the event holds no time yet");
      return *event.time;
    };
    *ms = std::chrono::duration<float, std::milli>(time_of(endEvent) - time_of(startEvent)).count();
  });
}
