#include "runtime/queue.h"

#include <pthread.h>

#include <algorithm>
#include <chrono>
#include <condition_variable>
#include <csignal>
#include <map>
#include <thread>
#include <vector>

#include "runtime/capture.h"

namespace aclnn_ops::runtime {
namespace {

// Like a real queue, ours has a depth at which the submitter has to wait.
constexpr uint64_t kQueueDepth = 1024;
constexpr auto kWorkerIdleTime = std::chrono::milliseconds(200);

struct Scheduler {
  std::condition_variable changed;
  std::vector<std::shared_ptr<Stream>> wanted;  // Streams with wanted > finished.
  std::map<int, bool> has_worker;
};

thread_local int this_device = -1;

// The stream asked for last goes first, which exposes a missing wait on an earlier one.
std::shared_ptr<Stream> next_stream(const Scheduler& scheduler, int device) {
  const auto found =
      std::find_if(scheduler.wanted.rbegin(), scheduler.wanted.rend(), [&](const auto& stream) {
        return stream->device == device && !stream->is_stopped &&
               has_passed(stream->tasks.front().after);
      });
  return found == scheduler.wanted.rend() ? nullptr : *found;
}

void run_next_task(Lock& lock, Scheduler& scheduler, const std::shared_ptr<Stream>& stream) {
  std::function<void()> body = std::move(stream->tasks.front().body);
  std::optional<Error> failure;
  lock.unlock();
  try {
    if (body) std::exchange(body, nullptr)();
  } catch (const TaskFailure& chosen) {
    failure.emplace(chosen.status(), chosen.what());
  } catch (const std::exception& error) {
    failure.emplace(ACL_ERROR_RT_VECTOR_CORE_EXCEPTION, error.what());
  }
  lock.lock();
  stream->is_stopped = failure.has_value();
  if (!stream->failure) stream->failure = std::move(failure);
  stream->tasks.pop_front();
  if (++stream->finished == stream->wanted) {
    scheduler.wanted.erase(std::find(scheduler.wanted.begin(), scheduler.wanted.end(), stream));
  }
  scheduler.changed.notify_all();
}

void work(int device) {
  sigset_t all;
  sigfillset(&all);
  sigdelset(&all, SIGSEGV);
  pthread_sigmask(SIG_BLOCK, &all, nullptr);  // Ctrl-C belongs to the program's own threads.
  this_device = device;
  Lock lock = lock_runtime();
  auto& scheduler = immortal<Scheduler>(lock);
  std::shared_ptr<Stream> stream;
  const auto has_work = [&] { return (stream = next_stream(scheduler, device)) != nullptr; };
  while (scheduler.changed.wait_for(lock, kWorkerIdleTime, has_work)) {
    run_next_task(lock, scheduler, stream);
  }
  scheduler.has_worker[device] = false;
}

}  // namespace

bool has_passed(const Point& point) {
  return !point.stream || point.stream->finished >= point.tasks;
}

Point submit(Lock& lock, const std::shared_ptr<Stream>& stream, Task task) {
  if (stream->capture) {
    stream->capture->tasks.push_back(std::move(task.body));
    return {};
  }
  if (!kHardware.is_discrete) {
    lock.unlock();
    if (task.body) task.body();
    lock.lock();
    return {};
  }
  if (stream->tasks.size() >= kQueueDepth)
    wait(lock, {stream, stream->submitted - kQueueDepth / 2}, Restart::kOwnStream);
  stream->tasks.push_back(std::move(task));
  return {stream, ++stream->submitted};
}

bool poll(Lock& lock, const Point& point) {
  if (has_passed(point)) return true;
  auto& scheduler = immortal<Scheduler>(lock);
  Stream& stream = *point.stream;
  if (!scheduler.has_worker[stream.device]) {
    std::thread(work, stream.device).detach();
    scheduler.has_worker[stream.device] = true;
  }
  const uint64_t before = stream.wanted;
  if (point.tasks <= before) return false;
  if (before == stream.finished) scheduler.wanted.push_back(point.stream);
  stream.wanted = point.tasks;
  for (uint64_t i = before; i < point.tasks; ++i)
    poll(lock, stream.tasks[i - stream.finished].after);
  scheduler.changed.notify_all();
  return false;
}

bool wait(Lock& lock, const Point& point, Restart restart, int32_t timeout) {
  auto& scheduler = immortal<Scheduler>(lock);
  const auto has_come = [&] {
    const bool is_past = poll(lock, point);
    const auto resume = [&](Stream& stream) {
      if (std::exchange(stream.is_stopped, false)) scheduler.changed.notify_all();
    };
    if (restart != Restart::kNothing && point.stream) resume(*point.stream);
    for (const auto& stream : scheduler.wanted) {
      if (restart == Restart::kDevice && stream->device == point.stream->device) resume(*stream);
    }
    return is_past;
  };
  if (timeout == kForever) return scheduler.changed.wait(lock, has_come), true;
  return scheduler.changed.wait_for(lock, std::chrono::milliseconds(timeout), has_come);
}

void synchronize(Lock& lock, const std::shared_ptr<Stream>& stream, Restart restart,
                 int32_t timeout) {
  check_may_query(lock, stream.get());
  ++immortal<Injection>(lock).waits;
  const uint64_t tasks = stream->submitted;
  check(wait(lock, {stream, tasks}, restart, timeout), ACL_ERROR_RT_STREAM_SYNC_TIMEOUT,
        "the stream has not finished within ", timeout, " ms");
  stream->reclaimed = std::max(stream->reclaimed, tasks);
  if (stream->failure) throw *std::exchange(stream->failure, std::nullopt);
}

int running_device() { return this_device; }

}  // namespace aclnn_ops::runtime
