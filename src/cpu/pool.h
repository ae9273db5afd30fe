// Runs independent items of work on the calling thread and on whichever workers are idle.
#pragma once

#include <atomic>
#include <cstdint>

namespace aclnn_ops::cpu {

// The most threads that a call from this thread may use.
int thread_count() noexcept;

// How a plan's items are shared out. None of it may affect a result.
struct Schedule {
  int64_t items = 0;
  int64_t grain = 1;    // Items claimed at a time.
  int64_t scratch = 0;  // Bytes that each thread needs.
  int threads = 1;      // The most that gain, if they are awake.
  double cost = 0;

  Schedule() = default;
  // The cost is the whole job's, in bytes streamed from cache: about 50 to the nanosecond.
  // `footprint` is the operands' size, which limits the scratch of all threads together.
  Schedule(int64_t item_count, double job_cost, int64_t scratch_bytes = 0, double footprint = 0);
};

// Whether a job of this cost gains from a second thread.
bool worth_sharing(double cost);

using Task = void (*)(const void* context, int64_t first, int64_t last, char* scratch) noexcept;
void run_tasks(const Schedule& schedule, Task task, const void* context);

// Calls body(item, scratch) for every item, in the default floating-point mode. It can only throw
// bad_alloc, and only before the first item.
template <class Body>
void parallel_for(const Schedule& schedule, const Body& body) {
  const Task task = [](const void* context, int64_t first, int64_t last, char* scratch) noexcept {
    for (int64_t item = first; item < last; ++item) {
      (*static_cast<const Body*>(context))(item, scratch);
    }
  };
  run_tasks(schedule, task, &body);
}

// parallel_for for a body that returns false to stop the job, as at a bad index.
template <class Body>
bool all_of(const Schedule& schedule, const Body& body) {
  std::atomic<bool> good{true};
  parallel_for(schedule, [&](int64_t item, char* scratch) {
    if (good.load(std::memory_order_relaxed) && !body(item, scratch)) good = false;
  });
  return good;
}

}  // namespace aclnn_ops::cpu
