// The order of calls: within a stream by their tickets, and between streams by events.
#include "core/device.h"

namespace aclnn_ops::core {
namespace {

// A launch into a full queue cannot be interrupted, and would never end behind a stream that has
// stopped. So after so many calls behind another stream the host asks about it, and then waits.
constexpr uint64_t kCallsBeforeAsking = 128, kCallsBeforeWaiting = 256;
constexpr size_t kMaxUnreadChecks = 4000;

}  // namespace

void Stream::check_ready() {
  check_open();
  check_lender();
  if (unread_checks_ >= kMaxUnreadChecks) throw MustWait{shared_from_this()};
  const auto is_over = [this](const Join& join) {
    return join.ticket <= join.leader->finished_ || join.since <= finished_;
  };
  joins_.erase(std::remove_if(joins_.begin(), joins_.end(), is_over), joins_.end());
  for (const auto& [leader, ticket, since] : joins_) {
    const uint64_t calls = submitted_ + 1 - since;
    if (calls < kCallsBeforeAsking || (calls % 32 != 0 && calls < kCallsBeforeWaiting)) continue;
    if (!leader->has_passed(ticket) && calls >= kCallsBeforeWaiting) throw MustWait{leader};
  }
}

// A read follows the other streams' writes, and a write follows their reads too.
void Stream::find_leaders(const Buffer& buffer, bool writes, Leaders& leaders) const {
  for (const Use& use : buffer.uses) {
    const uint64_t ticket = writes ? use.ticket : use.written;
    if (use.stream.get() == this || ticket <= use.stream->finished_) continue;
    // An event may not work in another context.
    if (use.stream->context_.handle != context_.handle) throw MustWait{use.stream};
    const auto is_same = [&](const Use& leader) { return leader.stream == use.stream; };
    Use* known = std::find_if(leaders.begin(), leaders.end(), is_same);
    if (known == leaders.end()) {
      leaders.push_back({use.stream, ticket, 0});
    } else {
      known->ticket = std::max(known->ticket, ticket);
    }
  }
}

void Stream::add_join(const StreamPtr& leader, uint64_t ticket) {
  leader->followed_until_ = std::max(leader->followed_until_, ticket);
  const auto is_same = [&](const Join& join) { return join.leader == leader; };
  const auto known = std::find_if(joins_.begin(), joins_.end(), is_same);
  if (known == joins_.end()) return joins_.push_back({leader, ticket, launched_ + 1});
  if (ticket > known->ticket) *known = {leader, ticket, launched_ + 1};
}

void Stream::follow_event(const Event& event) {
  if (event.stream.get() != this) add_join(event.stream, event.ticket);
}

Turn::Turn(Lock& lock, Stream& stream, Leaders leaders)
    : ticket(++stream.submitted_), lock_(lock), stream_(stream), leaders_(std::move(leaders)) {
  if (stream.device.is_host) last_batch_ = stream.seal();
}

// Whatever a turn waits for has an earlier ticket, so turns cannot wait for one another in a ring.
void Turn::begin() {
  const auto is_launched_now = [](const Use& use) { return use.stream->launched_ >= use.ticket; };
  stream_.device.changed.wait(lock_, [&] {
    return stream_.launched_ + 1 == ticket &&
           std::all_of(leaders_.begin(), leaders_.end(), is_launched_now);
  });
  if (stream_.lender_) stream_.followed_until_ = ticket;
  if (leaders_.empty()) return;
  leaders_.remove_if([&](const Use& leader) {
    const auto covers = [&](const Stream::Join& join) {
      return join.leader == leader.stream && join.ticket >= leader.ticket;
    };
    return leader.ticket <= leader.stream->finished_ ||
           std::any_of(stream_.joins_.begin(), stream_.joins_.end(), covers);
  });
  if (!leaders_.empty() && !stream_.join_event_)
    stream_.join_event_.emplace(stream_.device, stream_.context_, false);
  for (Use& leader : leaders_) {
    leader.ticket = leader.stream->launched_;  // The event will come after all of these.
    leader.stream->followed_until_ = leader.ticket;
    ++leader.stream->pins_;
  }
  has_pinned_ = true;
}

// A wait takes an event as it was last recorded, so one event serves again and again.
void Turn::follow() {
  const Runtime& runtime = stream_.device.runtime;
  const auto join = [&](aclrtStream leader, const Event& event) {
    ACLNN_CORE_CALL(runtime, aclrtRecordEvent, event.handle, leader);
    ACLNN_CORE_CALL(runtime, aclrtStreamWaitEvent, stream_.handle_, event.handle);
  };
  if (stream_.lender_) join(*stream_.lender_, *stream_.from_lender_);
  for (const Use& leader : leaders_) join(leader.stream->handle_, *stream_.join_event_);
}

void Turn::lead_lender() const {
  if (!stream_.lender_) return;
  const Runtime& runtime = stream_.device.runtime;
  ACLNN_CORE_CALL(runtime, aclrtRecordEvent, stream_.to_lender_->handle, stream_.handle_);
  ACLNN_CORE_CALL(runtime, aclrtStreamWaitEvent, *stream_.lender_, stream_.to_lender_->handle);
}

void Turn::end() {
  for (const Use& leader : leaders_) stream_.add_join(leader.stream, leader.ticket);
  if (stream_.device.is_host) stream_.read_reports(lock_, last_batch_);
}

Turn::~Turn() {
  stream_.device.changed.wait(lock_, [&] { return stream_.launched_ + 1 == ticket; });
  for (const Use& leader : leaders_) leader.stream->pins_ -= has_pinned_;
  stream_.launched_ = ticket;
  if (stream_.device.is_host) stream_.finished_ = stream_.verified_ = ticket;
  stream_.device.changed.notify_all();
}

}  // namespace aclnn_ops::core
