// Streams as queues of tasks.
//
// On a discrete device a task runs as late as it may: only once somebody asks about it or about a
// later one. Code that forgets to wait then fails every time, instead of once in a while.
#pragma once

#include <deque>
#include <functional>
#include <memory>
#include <optional>

#include "runtime/call.h"

namespace aclnn_ops::runtime {

struct Context;
struct Graph;
struct Stream;

// The moment at which a stream has finished its first `tasks` tasks.
struct Point {
  std::shared_ptr<Stream> stream;
  uint64_t tasks = 0;
};

struct Task {
  std::function<void()> body;  // Runs without the lock.
  Point after = {};            // Of another stream, if any.
};

// A task throws this to fail with a status of its own choice.
struct TaskFailure : Error {
  using Error::Error;
};

struct Stream {
  Stream(const Context* owner, int device_id) : context(owner), device(device_id) {}

  const Context* context;
  int device;
  std::deque<Task> tasks;
  uint64_t submitted = 0;
  uint64_t wanted = 0;
  uint64_t finished = 0;
  // Of the first task that failed since the last synchronisation. Events never report it.
  std::optional<Error> failure;
  // A failed task stops its queue until the host synchronises this very stream, or its device.
  // Neither a query nor a wait for an event restarts it.
  bool is_stopped = false;
  uint64_t reclaimed = 0;          // The tasks that a synchronisation has seen finish.
  std::shared_ptr<Graph> capture;  // While it is set, tasks go there and do not run.
};

Point submit(Lock& lock, const std::shared_ptr<Stream>& stream, Task task);

bool has_passed(const Point& point);
// The same, but if it has not, the device starts towards it.
bool poll(Lock& lock, const Point& point);

enum class Restart { kNothing, kOwnStream, kDevice };
inline constexpr int32_t kForever = -1;
// Returns false if the timeout, in milliseconds, came first.
bool wait(Lock& lock, const Point& point, Restart restart, int32_t timeout = kForever);

// Waits for all of a stream's tasks, then throws, once, if one of them failed.
void synchronize(Lock& lock, const std::shared_ptr<Stream>& stream,
                 Restart restart = Restart::kOwnStream, int32_t timeout = kForever);

// The device whose task this thread is running, or -1.
int running_device();

}  // namespace aclnn_ops::runtime
