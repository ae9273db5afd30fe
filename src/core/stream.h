// One stream: which of its calls have been launched, have finished, and have gone wrong.
//
// A call takes its ticket under the device's lock, and is launched later, without it, in the order
// of the tickets. So a full queue holds up only the calls that depend on it.
#pragma once

#include <chrono>
#include <deque>
#include <mutex>
#include <optional>

#include "core/buffer.h"

namespace aclnn_ops::core {

// The device's lock. Every method here needs it; those that take it may let go of it for a while.
using Lock = std::unique_lock<std::mutex>;
using Clock = std::chrono::steady_clock;
using std::chrono::milliseconds;

// A wait lasts this long at a time, so that Python can handle Ctrl-C. CANN logs each timeout.
inline constexpr milliseconds kSlice{200};

template <class Body>
auto unlocked(Lock& lock, const Body& body) {
  lock.unlock();
  const AtExit relock([&] { lock.lock(); });
  return body();
}

// Thrown, with nothing changed, by a call that can go on only after this stream is synchronised.
struct MustWait {
  StreamPtr stream;
};

// Makes a new aclrtStream in the current context.
aclrtStream create_stream(Device& device);

struct Event : Object {
  Event(Device& owner, Context in, bool is_timed);
  Event(const Event&) = delete;
  ~Event() override;

  // Whether it has happened, after at most one slice if `may_wait`.
  bool await(Lock& lock, bool may_wait);
  bool query() const;

  Device& device;
  const Context context;
  aclrtEvent handle = nullptr;
  StreamPtr stream;  // Where, and with which ticket, a user has recorded it.
  uint64_t ticket = 0;
  Clock::time_point last_restart = Clock::now();
};

// Other streams' work that a call must come after.
using Leaders = SmallVector<Use, 2>;

struct Report {
  std::shared_ptr<Batch> batch;
  size_t check = 0;

  Bits bit() const { return Batch::bit_of(check); }
  uintptr_t address() const { return batch->first_report + check * kReportBytes; }
};

class Stream : public Object, public std::enable_shared_from_this<Stream> {
 public:
  Stream(Device& owner, uint64_t number, uint64_t of_thread)
      : device(owner), id(number), thread(of_thread) {}

  // Our work for a stream of somebody else's runs on one of our own, which events hold in step.
  // Only a synchronisation tells of a failed kernel, and only once, so neither side may share one.
  void create(std::optional<aclrtStream> borrowed);
  void dropped(const std::shared_ptr<Object>& self) override;
  // Frees its handles, unless work is still queued.
  bool try_destroy(Lock& lock);
  void drop_idle_event();
  // In a forked child: gives up on the calls of the threads that are gone.
  void forget_other_threads();

  uint64_t finished() const { return finished_; }
  uint64_t verified() const { return verified_; }
  uint64_t submitted() const { return submitted_; }
  aclrtStream handle() const { return handle_; }
  Context context() const { return context_; }
  std::optional<aclrtStream> lender() const { return lender_; }

  // Asks the runtime, without waiting. It does not say whether the work went well.
  bool has_passed(uint64_t ticket);
  // Finds out how all calls so far have ended. Returns false if a slice was too short for that.
  bool synchronize(Lock& lock);
  // The same for the borrowed stream. A failure on that is thrown.
  bool synchronize_lender(Lock& lock);
  // CANN stops a stream at a failed kernel until that very stream is synchronised. This does so
  // briefly, for whoever has been waiting for it in another way.
  void restart(Lock& lock);
  // Whether another stream, or the lender, is waiting for its work.
  bool is_followed() const { return followed_until_ > finished_; }
  void follow_event(const Event& event);

  // Before a call: these refuse it, or throw MustWait. They need the stream's context.
  void check_open() const;
  void check_ready();
  void find_leaders(const Buffer& buffer, bool writes, Leaders& leaders) const;

  // For the next ticket, one of `wanted` more reports, and the batch that stands for its kernels.
  Report claim_report(size_t wanted = 1);
  const std::shared_ptr<Batch>& open_batch();
  // Blames every call that is not known to be good.
  std::shared_ptr<Fault> fail(Failure failure);
  // Keeps a fault for the next explicit synchronisation, in case no read raises it.
  void remember(std::shared_ptr<Fault> fault);
  // After a read has raised: finds the queued updates in place that its faults will stop.
  void find_foregone();

  Device& device;
  const uint64_t id;
  const uint64_t thread;  // Whose default stream it is, or 0.
  bool is_closed = false;
  FaultList unraised;

 private:
  friend class Turn;
  enum class Outcome { kTimedOut, kFinished, kFailed };
  // A wait for another stream that is in this one's queue.
  struct Join {
    StreamPtr leader;
    uint64_t ticket;  // The leader's.
    uint64_t since;   // Ours.
  };

  Outcome synchronize_once(Lock& lock, milliseconds timeout);
  void add_join(const StreamPtr& leader, uint64_t ticket);
  void check_lender() const;
  // Ends the open batch, and returns the number of the latest.
  uint64_t seal();
  void read_reports(Lock& lock, uint64_t last_batch);
  void close_first_batch();
  template <class Body>
  void unless_context_is_gone(const Body& body);

  Context context_;
  aclrtStream handle_ = nullptr;
  std::optional<aclrtStream> lender_;
  std::optional<Event> join_event_, from_lender_, to_lender_;

  uint64_t submitted_ = 0;
  uint64_t launched_ = 0;
  uint64_t finished_ = 0;
  uint64_t verified_ = 0;  // Finished, and a synchronisation has said so.
  uint64_t followed_until_ = 0;
  std::vector<Join> joins_;

  std::deque<std::shared_ptr<Batch>> batches_;  // Those that are not verified.
  bool is_sealed_ = true;
  size_t unread_checks_ = 0;

  bool is_synchronizing_ = false;  // One thread at a time, so that a failure is booked in order.
  int pins_ = 0;                   // Other streams' launches that are using the handle.
  milliseconds slice_ = kSlice;
  Clock::time_point last_restart_ = Clock::now();
};

// A call's place in its stream, from its ticket until the next call may be launched.
class Turn {
 public:
  Turn(Lock& lock, Stream& stream, Leaders leaders = {});
  Turn(const Turn&) = delete;
  ~Turn();

  // Runs `body`, which enqueues the call, without the lock. It needs the stream's context.
  template <class Body>
  void launch(const Body& body) {
    begin();
    unlocked(lock_, [&] {
      follow();
      body();
      is_launched = true;
      lead_lender();
    });
    end();
  }

  const uint64_t ticket;
  bool is_launched = false;

 private:
  void begin();
  void follow();
  void lead_lender() const;
  void end();

  Lock& lock_;
  Stream& stream_;
  Leaders leaders_;
  bool has_pinned_ = false;
  uint64_t last_batch_ = 0;
};

}  // namespace aclnn_ops::core
