// A stream's life, and waiting for it.
#include "core/stream.h"

#include "core/device.h"

namespace aclnn_ops::core {
namespace {

constexpr milliseconds kMoment{1};  // CANN's shortest timeout.

// Any other status of a synchronisation is about the work: a fault, a timeout, an abort.
bool is_about_the_call(aclError status) {
  switch (status) {
    case ACL_ERROR_INVALID_PARAM:
    case ACL_ERROR_UNINITIALIZE:
    case ACL_ERROR_RT_PARAM_INVALID:
    case ACL_ERROR_RT_INVALID_DEVICEID:
    case ACL_ERROR_RT_CONTEXT_NULL:
    case ACL_ERROR_RT_STREAM_CONTEXT:
    case ACL_ERROR_RT_INVALID_HANDLE:
    case ACL_ERROR_RT_STREAM_CAPTURED:
    case ACL_ERROR_RT_CAPTURE_MODE_NOT_SUPPORT:
    case ACL_ERROR_RT_FEATURE_NOT_SUPPORT:
      return true;
    default:
      return false;
  }
}

// Returns whether the stream has finished, and what its work failed with, if anything.
std::pair<bool, std::optional<Failure>> ask(const Runtime& runtime, aclrtStream stream,
                                            milliseconds timeout) {
  const aclError status =
      runtime.aclrtSynchronizeStreamWithTimeout(stream, static_cast<int32_t>(timeout.count()));
  if (status == ACL_SUCCESS) return {true, std::nullopt};
  // A timeout leaves a text too, which would otherwise explain some later failure.
  Failure failure = runtime.describe(status, "aclrtSynchronizeStream");
  if (status == ACL_ERROR_RT_STREAM_SYNC_TIMEOUT) return {false, std::nullopt};
  if (is_about_the_call(status)) throw failure;
  return {false, std::move(failure)};
}

}  // namespace

// Not FAST_SYNC, which spins on a core while it waits, nor FAST_LAUNCH, whose buffers CANN gives to
// only eight streams of a device: the model beside us has more use for those.
aclrtStream create_stream(Device& device) {
  aclrtStream stream = nullptr;
  device.check_streams(device.runtime.aclrtCreateStream(&stream), "aclrtCreateStream");
  return stream;
}

void Stream::create(std::optional<aclrtStream> borrowed) {
  const Runtime& runtime = device.runtime;
  context_ = device.context;
  const aclrtContext callers = borrowed && !device.is_host ? runtime.current_context() : nullptr;
  int32_t number = -1;
  if (callers != nullptr && callers != context_.handle) {
    if (runtime.aclrtGetDevice(&number) != ACL_SUCCESS) runtime.aclGetRecentErrMsg();
    if (number == device.number) context_ = {callers, true};
  }
  runtime.in_context(context_, [&] { handle_ = create_stream(device); });
  if (!borrowed) return;
  is_closed = *borrowed == handle_;  // If ours has got the lender's handle, the lender is gone.
  from_lender_.emplace(device, context_, false);
  to_lender_.emplace(device, context_, false);
  lender_ = borrowed;
}

void Stream::dropped(const std::shared_ptr<Object>&) {
  is_closed = true;
  last_restart_ = Clock::now();
  if (handle_ != nullptr) device.dropped_streams.push_back(shared_from_this());
}

// The owner of a borrowed context may destroy it, and with it the stream, once its work is done.
template <class Body>
void Stream::unless_context_is_gone(const Body& body) {
  try {
    device.runtime.in_context(context_, body);
  } catch (const Failure& failure) {
    if (!failure.is_context_gone) throw;
    is_closed = true;
    handle_ = nullptr;
    finished_ = launched_;
  }
}

bool Stream::try_destroy(Lock& lock) {
  is_closed = true;
  if (!has_passed(submitted_)) {
    if (Clock::now() - last_restart_ < kSlice) return false;
    device.restart_streams(lock, this);
    if (finished_ < submitted_) return false;
  }
  // A launch that has pinned this stream will still put an event in its queue, which the
  // synchronisation below must cover. No launch pins a stream that has finished.
  if (pins_ > 0) return false;
  // Even an idle stream must be asked whether a kernel has failed.
  Outcome outcome = synchronize_once(lock, kMoment);
  if (outcome == Outcome::kFailed) outcome = synchronize_once(lock, kMoment);
  if (outcome == Outcome::kTimedOut || is_synchronizing_) return false;
  finished_ = verified_ = submitted_;
  for (const auto& fault : std::exchange(unraised, {})) fault->was_raised = true;
  joins_.clear();
  join_event_.reset();
  from_lender_.reset();
  to_lender_.reset();
  lender_.reset();
  if (const aclrtStream stream = std::exchange(handle_, nullptr))
    device.clean_up(context_, [&] { ACLNN_CORE_CALL(device.runtime, aclrtDestroyStream, stream); });
  device.streams.erase(id);
  return true;
}

void Stream::drop_idle_event() {
  if (finished_ == submitted_) join_event_.reset();
}

void Stream::forget_other_threads() {
  launched_ = finished_ = verified_ = submitted_;
  is_synchronizing_ = false;
  pins_ = 0;
  while (!batches_.empty()) {
    batches_.front()->open = 0;
    close_first_batch();
  }
}

bool Stream::has_passed(uint64_t ticket) {
  if (ticket <= finished_ || ticket > launched_ || is_capturing) return ticket <= finished_;
  unless_context_is_gone([&] {
    aclrtStreamStatus status = ACL_STREAM_STATUS_NOT_READY;
    ACLNN_CORE_CALL(device.runtime, aclrtStreamQuery, handle_, &status);
    if (status == ACL_STREAM_STATUS_COMPLETE) finished_ = launched_;
  });
  return ticket <= finished_;
}

Stream::Outcome Stream::synchronize_once(Lock& lock, milliseconds timeout) {
  const uint64_t ticket = submitted_, last_batch = seal();
  const auto is_free = [&] { return launched_ >= ticket && !is_synchronizing_; };
  if (!is_free() && !device.changed.wait_for(lock, timeout, is_free)) return Outcome::kTimedOut;
  is_synchronizing_ = true;
  const AtExit done([&] {
    is_synchronizing_ = false;
    device.changed.notify_all();
  });
  Outcome outcome = Outcome::kFinished;
  if (!device.is_host && handle_ != nullptr) {
    unless_context_is_gone([&, stream = handle_] {
      auto [is_done, failure] =
          unlocked(lock, [&] { return ask(device.runtime, stream, timeout); });
      if (failure) fail(std::move(*failure));
      if (!is_done) outcome = failure ? Outcome::kFailed : Outcome::kTimedOut;
    });
  }
  if (outcome != Outcome::kFinished) return outcome;
  finished_ = std::max(finished_, ticket);
  read_reports(lock, last_batch);
  verified_ = std::max(verified_, ticket);
  return outcome;
}

bool Stream::synchronize(Lock& lock) {
  const StreamPtr alive = shared_from_this();
  const uint64_t before = submitted_;
  Outcome outcome = synchronize_once(lock, slice_);
  // A failure does not prove that the work has ended, and two in a row are a dead device's.
  if (outcome == Outcome::kFailed) outcome = synchronize_once(lock, slice_);
  if (outcome == Outcome::kFailed) throw unraised.back()->failure;
  if (outcome == Outcome::kTimedOut) {
    // While other threads feed the stream, only a slice that outlasts its backlog can succeed.
    if (submitted_ > before) slice_ = std::min<milliseconds>(2 * slice_, std::chrono::hours(1));
    device.restart_streams(lock);
    return false;
  }
  slice_ = kSlice;
  if (!device.is_host) ++device.counters.waits;
  return true;
}

bool Stream::synchronize_lender(Lock& lock) {
  bool has_finished = false;
  device.runtime.in_context(context_, [&, stream = *lender_] {
    check_lender();
    const auto [is_done, failure] =
        unlocked(lock, [&] { return ask(device.runtime, stream, kSlice); });
    if (failure) throw *failure;
    has_finished = is_done;
  });
  if (!has_finished) device.restart_streams(lock);
  return has_finished;
}

void Stream::restart(Lock& lock) {
  last_restart_ = Clock::now();
  if (device.is_host || finished_ >= launched_) return;
  const StreamPtr own_lender = lender_ ? device.find_stream(*lender_) : nullptr;
  if (own_lender && !own_lender->is_synchronizing_) own_lender->synchronize_once(lock, kMoment);
  // The lender is still there as long as our event is in its queue. If it has failed, its owner
  // cannot be counted on to restart it, and the work that we have queued behind it is suspect.
  if (lender_ && !own_lender) {
    unless_context_is_gone([&, stream = *lender_] {
      if (from_lender_->query()) return;
      auto failure = unlocked(lock, [&] { return ask(device.runtime, stream, kMoment).second; });
      if (failure) fail(std::move(*failure));
    });
  }
  if (!is_synchronizing_) synchronize_once(lock, kMoment);
}

void Stream::check_open() const {
  if (is_closed) throw Failure{ACLNN_CORE_STREAM_CLOSED};
}

// An event would pull our stream into the lender's capture, where nothing runs.
void Stream::check_lender() const {
  if (!lender_ || *lender_ == nullptr || device.runtime.aclmdlRICaptureGetInfo == nullptr) return;
  aclmdlRICaptureStatus status = ACL_MODEL_RI_CAPTURE_STATUS_NONE;
  aclmdlRI graph = nullptr;
  const aclError answer = device.runtime.aclmdlRICaptureGetInfo(*lender_, &status, &graph);
  if (answer == ACL_ERROR_RT_FEATURE_NOT_SUPPORT) return void(device.runtime.aclGetRecentErrMsg());
  device.runtime.check(answer, "aclmdlRICaptureGetInfo");
  if (status == ACL_MODEL_RI_CAPTURE_STATUS_NONE) return;
  throw Failure{ACLNN_CORE_REFUSED, 0, "",
                "the borrowed stream is being captured by its owner, so nothing on it would run; "
                "make the call outside that capture"};
}

Event::Event(Device& owner, Context in, bool is_timed) : device(owner), context(in) {
  try {
    device.runtime.in_context(context, [&] {
      ACLNN_CORE_CALL(device.runtime, aclrtCreateEventExWithFlag, &handle,
                      is_timed ? ACL_EVENT_SYNC | ACL_EVENT_TIME_LINE : ACL_EVENT_SYNC);
    });
  } catch (...) {
    if (handle != nullptr)
      device.clean_up(context, [&] { device.runtime.aclrtDestroyEvent(handle); });
    throw;
  }
}

Event::~Event() {
  device.clean_up(context, [&] { ACLNN_CORE_CALL(device.runtime, aclrtDestroyEvent, handle); });
}

bool Event::query() const {
  aclrtEventRecordedStatus status = ACL_EVENT_RECORDED_STATUS_NOT_READY;
  ACLNN_CORE_CALL(device.runtime, aclrtQueryEventStatus, handle, &status);
  return status == ACL_EVENT_RECORDED_STATUS_COMPLETE;
}

bool Event::await(Lock& lock, bool may_wait) {
  if (ticket <= stream->verified()) return true;
  const Runtime& runtime = device.runtime;
  bool has_happened = false;
  runtime.in_context(context, [&] {
    if (!may_wait) return void(has_happened = query());
    const aclError status = unlocked(lock, [&] {
      return runtime.aclrtSynchronizeEventWithTimeout(handle, static_cast<int32_t>(kSlice.count()));
    });
    if (status == ACL_ERROR_RT_EVENT_SYNC_TIMEOUT) return void(runtime.aclGetRecentErrMsg());
    runtime.check(status, "aclrtSynchronizeEvent");
    ++device.counters.waits;
    has_happened = true;
  });
  if (!has_happened && Clock::now() - last_restart >= kSlice) {
    last_restart = Clock::now();
    device.restart_streams(lock, stream.get());
  }
  return has_happened;
}

}  // namespace aclnn_ops::core
