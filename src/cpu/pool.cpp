// There is no queue and no lock. A caller borrows idle workers, offers each its job, works on the
// job itself, and then takes back every offer that has not been accepted. So it never waits for a
// worker that has not started, callers never wait for each other, and a fork inherits nothing held.
#include "cpu/pool.h"

#include <linux/futex.h>
#include <pthread.h>
#include <sched.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <atomic>
#include <bitset>
#include <chrono>
#include <csignal>
#include <new>
#include <utility>

#include "aclnn_ops/cpu.h"
#include "api/error.h"
#include "cpu/arithmetic.h"
#include "cpu/machine.h"
#include "cpu/processor.h"
#include "cpu/scratch.h"

namespace aclnn_ops::cpu {
namespace {

using namespace std::chrono_literals;

constexpr int kMaxThreads = 256;
constexpr double kCostPerNanosecond = 50;
constexpr double kCostPerThread = 256 << 10;  // Repays handing work to a thread that is awake.
constexpr double kCostPerWaking = 10 << 20;   // Repays waking one, for up to 90 us of both cores.
constexpr double kCostPerClaim = 128 << 10;
constexpr auto kLongestGap = 100us;  // Spans the time between calls in a loop.
constexpr auto kCallerSpin = 100us;

using Clock = std::chrono::steady_clock;
using Nanoseconds = std::chrono::duration<double, std::nano>;

// Jobs with short gaps between them. Their cost so far pays for waking workers and for the workers'
// spinning, so occasional calls use little more processor time than one thread would.
// Concurrent callers may lose each other's updates, on which only speed depends.
class Burst {
 public:
  // Returns the burst's cost, with this job's.
  double begin_job(double cost) {
    if (Clock::now() - last_end_.load(kRelaxed) < kLongestGap) cost += cost_.load(kRelaxed);
    cost_.store(cost, kRelaxed);
    return cost;
  }
  void end_job() { last_end_.store(Clock::now(), kRelaxed); }

 private:
  static constexpr auto kRelaxed = std::memory_order_relaxed;
  std::atomic<Clock::time_point> last_end_{Clock::time_point()};
  std::atomic<double> cost_{0};
};

// The items start as one contiguous share for each thread, which keeps its reads sequential and its
// cache warm from call to call. A thread that has finished its share helps with the others.
class Job {
 public:
  Job(const Schedule& schedule, Task task, const void* context, int threads, Nanoseconds spin)
      : schedule_(schedule),
        task_(task),
        context_(context),
        count_(min(threads, kMaxShares)),
        spin_(spin) {
    for (int i = 0; i < count_; ++i) shares_[i].next.store(start(i), std::memory_order_relaxed);
  }

  int64_t scratch_bytes() const { return schedule_.scratch; }
  Nanoseconds spin() const { return spin_; }  // How long a worker then awaits another job.

  void work(int seat, char* scratch) {
    for (int i = 0; i < count_; ++i) {
      const int share = (seat + i) % count_;
      const int64_t end = start(share + 1), grain = schedule_.grain;
      for (int64_t first; (first = shares_[share].next.fetch_add(grain)) < end;) {
        task_(context_, first, min(first + grain, end), scratch);
      }
    }
    drain_streaming_stores();
  }

 private:
  static constexpr int kMaxShares = 32;
  int64_t start(int share) const { return schedule_.items * share / count_; }

  struct alignas(kLine) Share {
    std::atomic<int64_t> next;
  } shares_[kMaxShares];
  const Schedule& schedule_;
  const Task task_;
  const void* const context_;
  const int count_;
  const Nanoseconds spin_;
};

// A word that one thread waits on, spinning and then sleeping.
class Signal {
 public:
  void set(int value) {
    word_.store(value);
    if (sleepers_.load()) futex(FUTEX_WAKE_PRIVATE, INT32_MAX);
  }
  bool change(int from, int to) { return word_.compare_exchange_strong(from, to); }

  bool spin_until(int value, Nanoseconds patience, bool yielding) const {
    const auto deadline = Clock::now() + patience;
    do {
      for (int i = 0; i < 64; ++i, relax()) {
        if (word_.load() == value) return true;
      }
      if (yielding) sched_yield();
    } while (Clock::now() < deadline);
    return false;
  }

  // Returns after any wake-up, so that a waiter that missed its value can spin for the next.
  bool sleep_unless(int value) {
    ++sleepers_;
    const int seen = word_.load();
    if (seen != value) futex(FUTEX_WAIT_PRIVATE, seen);
    --sleepers_;
    return word_.load() == value;
  }

 private:
  void futex(int operation, int value) {
    syscall(SYS_futex, &word_, operation, value, nullptr, nullptr, 0);
  }

  std::atomic<int> word_{0};
  std::atomic<int> sleepers_{0};
};

class alignas(kLine) Worker {
 public:
  // On success the worker is the caller's until it calls finish().
  bool offer(Job* job, int seat, const cpu_set_t& cores) {
    if (borrowed_.exchange(true)) return false;
    if (!started_ && !(started_ = start())) {
      borrowed_ = false;
      return false;
    }
    move_to(cores);
    job_ = job;
    seat_ = seat;
    state_.set(kOffered);
    return true;
  }

  // With `may_lend`, a worker that has lost its core in the middle of an item gets the caller's.
  // Returns whether that core is still free to lend.
  bool finish(bool may_lend) {
    if (!state_.change(kOffered, kIdle) && !state_.spin_until(kIdle, kCallerSpin, false)) {
      for (auto used = cpu_time(); may_lend && !state_.spin_until(kIdle, kCallerSpin / 2, false);) {
        const auto before = std::exchange(used, cpu_time());
        if (used - before > kCallerSpin / 8) continue;
        cpu_set_t here{};
        CPU_SET(sched_getcpu(), &here);
        move_to(here);
        may_lend = false;
      }
      while (!state_.sleep_unless(kIdle)) continue;
    }
    borrowed_ = false;
    return may_lend;
  }

 private:
  enum { kIdle, kOffered, kWorking };

  // The thread inherits a full signal mask, so handlers run only on the application's threads.
  bool start() {
    sigset_t all, saved;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &saved);
    const auto entry = [](void* self) -> void* { static_cast<Worker*>(self)->serve(); };
    const bool created = pthread_create(&thread_, nullptr, entry, this) == 0;
    pthread_sigmask(SIG_SETMASK, &saved, nullptr);
    if (created) pthread_detach(thread_);
    return created;
  }

  [[noreturn]] void serve() {
    pthread_setname_np(pthread_self(), "aclnn_ops");
    set_float_mode(kDefaultFloatMode);
    for (Nanoseconds spin{};;) {
      if (!state_.spin_until(kOffered, spin, true)) state_.sleep_unless(kOffered);
      if (!state_.change(kOffered, kWorking)) continue;
      spin = job_->spin();
      {
        const Scratch scratch(job_->scratch_bytes());
        if (scratch.data() || !job_->scratch_bytes()) job_->work(seat_, scratch.data());
      }
      state_.set(kIdle);
    }
  }

  void move_to(const cpu_set_t& cores) {
    if (CPU_EQUAL(&cores, &cores_)) return;
    cores_ = cores;
    pthread_setaffinity_np(thread_, sizeof cores, &cores);  // Only speed depends on it.
  }

  std::chrono::nanoseconds cpu_time() const {
    clockid_t clock;
    timespec time{};
    if (pthread_getcpuclockid(thread_, &clock) == 0) clock_gettime(clock, &time);
    return std::chrono::seconds(time.tv_sec) + std::chrono::nanoseconds(time.tv_nsec);
  }

  Signal state_;
  std::atomic<bool> borrowed_{false};
  bool started_ = false;
  int seat_ = 0;
  Job* job_ = nullptr;
  pthread_t thread_{};
  cpu_set_t cores_{};
};

// Nothing here has a destructor, so the workers may outlive main().
Worker workers[kMaxThreads - 1];
Burst burst;
std::atomic<int> chosen_count{0};
std::atomic<int> quota{-1};  // Read on first use.

[[maybe_unused]] const int kForkHandler = pthread_atfork(nullptr, nullptr, [] {
  for (Worker& worker : workers) new (&worker) Worker;
  quota = -1;
});

// Empty on a machine with more cores than a cpu_set_t holds.
cpu_set_t allowed_cores() {
  cpu_set_t cores{};
  sched_getaffinity(0, sizeof cores, &cores);
  return cores;
}

int thread_count(const cpu_set_t& cores) noexcept {
  if (const int chosen = chosen_count) return chosen;
  if (quota < 0) guarded([] { quota = quota_cores(); });
  const int64_t allowed = CPU_COUNT(&cores) ? CPU_COUNT(&cores) : sysconf(_SC_NPROCESSORS_ONLN);
  const int granted = quota;
  return clamp(allowed, 1, granted > 0 ? min(granted, kMaxThreads) : kMaxThreads);
}

void work_alone(const Schedule& schedule, Task task, const void* context, char* scratch) {
  task(context, 0, schedule.items, scratch);
  drain_streaming_stores();
}

void share(const Schedule& schedule, Task task, const void* context, char* scratch,
           double burst_cost) {
  const int paid_for =
      1 + static_cast<int>(std::min<double>(burst_cost / kCostPerWaking, kMaxThreads));
  if (paid_for == 1) return work_alone(schedule, task, context, scratch);
  cpu_set_t cores = allowed_cores();
  const int limit = thread_count(cores), threads = min(limit, min(schedule.threads, paid_for));
  // Schedulers like to wake a thread on its waker's core, where it could only take turns.
  if (CPU_COUNT(&cores) >= limit) CPU_CLR(sched_getcpu(), &cores);

  // Together, the workers spin for at most a quarter of the time that the burst's work takes.
  const Nanoseconds earned(burst_cost / kCostPerNanosecond / 4 / threads);
  Job job(schedule, task, context, threads, std::min<Nanoseconds>(earned, kLongestGap));
  std::bitset<kMaxThreads> borrowed;
  for (int i = 0, seat = 1; i < limit - 1 && seat < threads; ++i) {
    seat += borrowed[i] = workers[i].offer(&job, seat, cores);
  }
  job.work(0, scratch);
  bool may_lend = true;
  for (int i = 0; i < limit - 1; ++i) {
    if (borrowed[i]) may_lend = workers[i].finish(may_lend);
  }
}

}  // namespace

int thread_count() noexcept { return thread_count(allowed_cores()); }

bool worth_sharing(double cost) { return cost >= 2 * kCostPerThread; }

Schedule::Schedule(int64_t item_count, double job_cost, int64_t scratch_bytes, double footprint)
    : items(item_count), scratch(scratch_bytes), cost(job_cost) {
  if (!worth_sharing(cost)) return;
  double most = std::min<double>(cost / kCostPerThread, min(items, kMaxThreads));
  if (scratch) most = std::min(most, std::max(2.0, ((8 << 20) + footprint / 16) / scratch));
  threads = static_cast<int>(most);
  grain = max(1, static_cast<int64_t>(items * kCostPerClaim / cost));
}

void run_tasks(const Schedule& schedule, Task task, const void* context) {
  const Scratch scratch(schedule.scratch);
  if (schedule.scratch && !scratch.data()) throw std::bad_alloc();
  const DefaultFloatMode mode;
  if (schedule.threads <= 1) return work_alone(schedule, task, context, scratch.data());
  share(schedule, task, context, scratch.data(), burst.begin_job(schedule.cost));
  burst.end_job();
}

}  // namespace aclnn_ops::cpu

aclnnStatus aclnnOpsSetThreadCount(int32_t count) {
  using namespace aclnn_ops;
  return guarded([count] {
    require(count >= 0, "the thread count must be 0 (the default) or more, not ", count);
    cpu::chosen_count = cpu::min(count, cpu::kMaxThreads);
    cpu::quota = -1;
  });
}

int32_t aclnnOpsGetThreadCount(void) { return aclnn_ops::cpu::thread_count(); }
