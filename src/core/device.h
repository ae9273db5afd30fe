// One open device: its handles, streams and pool, under one lock.
//
// The lock is never held while a cpu kernel runs, a launch may block, or a stream is awaited. Every
// object here is made and destroyed under it.
#pragma once

#include <atomic>
#include <condition_variable>
#include <unordered_map>

#include "core/pool.h"
#include "core/verdicts.h"

namespace aclnn_ops::core {

// Whether this thread is capturing a graph, during which CANN forbids it any query.
extern thread_local bool is_capturing;

struct Counters {
  std::atomic<uint64_t> launches{0}, waits{0}, allocations{0}, uploaded{0}, downloaded{0};
};

// A graph that Python has let go of. CANN destroys one only after its replays are verified.
struct DroppedGraph {
  aclmdlRI handle;
  SmallVector<Use, 2> replays;
};

struct Device {
  // Returns the byte by which handles name it. A device lasts as long as the process.
  static uint64_t open(void** functions, aclrtContext context, int32_t number);
  static Device& of(uint64_t handle);

  Device(void** functions, aclrtContext in, int32_t device_number);

  // After a fork, for all but cpu, and after a shutdown. Not even the lock may be touched then.
  bool is_lost() const;

  template <class Kind>
  std::shared_ptr<Kind> find(uint64_t handle) const {
    const auto found = objects.find(handle);
    return found == objects.end() ? nullptr : std::static_pointer_cast<Kind>(found->second);
  }
  void release(uint64_t handle);
  StreamPtr find_stream(aclrtStream handle) const;
  std::vector<StreamPtr> list_streams() const;

  template <class Body>
  void in_context(const Body& body) const {
    runtime.in_context(context, body);
  }
  // Copies now, waiting for no stream. It needs no lock.
  void copy(void* to, const void* from, size_t bytes, aclrtMemcpyKind kind) const;
  // Enqueues a copy on the device. It needs no lock either, but the stream's context.
  void copy_on(aclrtStream stream, uintptr_t to, uintptr_t from, size_t bytes) const;
  // Checks the status of a call that takes one of the device's limited streams.
  void check_streams(aclError status, const char* call) const;

  // Gives something back to the runtime. A failure is kept in `trouble`, and never thrown.
  template <class Body>
  void clean_up(Context in, const Body& body) noexcept {
    bool has_run = false;
    for (int attempt = 0; attempt < 2 && !has_run; ++attempt) {  // The context is a call too.
      try {
        runtime.in_context(in, [&] {
          has_run = true;
          body();
        });
      } catch (Failure& failure) {
        if (failure.is_context_gone) return;
        trouble = std::move(failure);
      } catch (const std::bad_alloc&) {
      }
    }
  }
  // Frees the dropped streams and graphs that are idle.
  void tidy(Lock& lock);
  // For a wait that is taking long: restarts the streams that others follow, and `awaited`.
  void restart_streams(Lock& lock, const Stream* awaited = nullptr);

  const Runtime runtime;
  const Context context;
  const int32_t number;
  const bool is_host;  // Its memory is the host's, and its calls have finished when they return.
  // Constants on the device: a clean report, one that stops an update in place, and zeros.
  uintptr_t clean_report = 0, bad_report = 0, zeros = 0;
  const Operator merger;                            // See merging.h.
  std::atomic<uint64_t> merging_bytes{UINT64_MAX};  // Its workspace, once that is known.
  Counters counters;
  std::atomic<bool> is_shut_down{false};

  std::mutex mutex;
  std::condition_variable changed;  // A turn or a synchronisation has ended.
  Pool pool{*this};
  Verdicts verdicts;
  std::unordered_map<uint64_t, std::shared_ptr<Object>> objects;
  std::map<uint64_t, StreamPtr> streams;  // All that have not been destroyed.
  std::vector<StreamPtr> dropped_streams;
  std::vector<DroppedGraph> dropped_graphs;
  std::optional<Failure> trouble;
  std::list<Operator> operators;

 private:
  bool try_destroy(Lock& lock, const DroppedGraph& graph);

  const uint64_t generation_;
};

}  // namespace aclnn_ops::core
