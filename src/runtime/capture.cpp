#include "runtime/capture.h"

#include <algorithm>
#include <atomic>

#include "runtime/context.h"
#include "runtime/handles.h"

namespace aclnn_ops::runtime {
namespace {

using Captures = std::vector<std::shared_ptr<Stream>>;
std::atomic<size_t> capture_count{0};

template <class Forbids>
void check_captures(const Lock& lock, aclError status, const char* what, const Forbids& forbids) {
  for (const auto& stream : immortal<Captures>(lock)) {
    Graph& graph = *stream->capture;
    if (graph.device == current_context(lock)->device && forbids(*stream, graph)) {
      graph.is_spoiled = true;
      fail(status, what, " is not allowed during a capture");
    }
  }
}

bool is_this_threads(const Graph& graph) { return graph.thread == std::this_thread::get_id(); }

// As on a stream, a task that fails does not stop those after it.
void run_tasks(const Graph& graph) {
  std::exception_ptr first;
  for (const auto& task : graph.tasks) {
    try {
      task();
    } catch (const std::exception&) {
      if (!first) first = std::current_exception();
    }
  }
  if (first) std::rethrow_exception(first);
}

void forget_reclaimed(std::vector<Point>& replays) {
  const auto is_reclaimed = [](const Point& end) {
    return !end.stream || end.stream->reclaimed >= end.tasks;
  };
  replays.erase(std::remove_if(replays.begin(), replays.end(), is_reclaimed), replays.end());
}

}  // namespace

void check_spare_stream(const Lock& lock) {
  constexpr int64_t kMaxStreams = 1984;  // An Atlas A2's.
  const int64_t taken = handles<Stream>(lock).size() + handles<Graph>(lock).size() +
                        static_cast<int64_t>(immortal<Captures>(lock).size());
  check(!kHardware.is_discrete || taken < kMaxStreams, ACL_ERROR_RT_NO_STREAM_RESOURCE, "all ",
        kMaxStreams, " streams are in use");
}

bool may_be_capturing() { return capture_count.load(std::memory_order_relaxed) > 0; }

void check_may_query(const Lock& lock, const Stream* stream) {
  check_captures(lock, ACL_ERROR_RT_STREAM_CAPTURED, "a query or a synchronisation",
                 [&](const Stream& captured, const Graph& graph) {
                   return &captured == stream || is_this_threads(graph);
                 });
}

void check_may_copy_now(const Lock& lock) {
  check_captures(
      lock, ACL_ERROR_RT_CAPTURE_MODE_NOT_SUPPORT, "a synchronous copy or fill",
      [](const Stream&, const Graph& graph) {
        return graph.mode == ACL_MODEL_RI_CAPTURE_MODE_GLOBAL ||
               (graph.mode == ACL_MODEL_RI_CAPTURE_MODE_THREAD_LOCAL && is_this_threads(graph));
      });
}

}  // namespace aclnn_ops::runtime

using namespace aclnn_ops::runtime;

aclError aclmdlRICaptureBegin(aclrtStream stream, aclmdlRICaptureMode mode) {
  return call([&](Lock& lock) {
    check(!kHardware.is("Ascend310B"), ACL_ERROR_RT_FEATURE_NOT_SUPPORT, "a 310B cannot capture");
    check(stream != nullptr, ACL_ERROR_RT_FEATURE_NOT_SUPPORT,
          "the default stream cannot be captured");
    const auto found = find_stream(lock, stream);
    check(!found->capture, ACL_ERROR_RT_STREAM_CAPTURED, "the stream is being captured already");
    check_spare_stream(lock);
    auto graph = std::make_shared<Graph>(
        Graph{found->context, found->device, mode, std::this_thread::get_id()});
    immortal<Captures>(lock).push_back(found);
    found->capture = std::move(graph);
    ++capture_count;
  });
}

aclError aclmdlRICaptureGetInfo(aclrtStream stream, aclmdlRICaptureStatus* status,
                                aclmdlRI* modelRI) {
  return call([&](Lock& lock) {
    check_non_null(status, "status");
    const auto graph = find_stream(lock, stream)->capture;
    *status = !graph              ? ACL_MODEL_RI_CAPTURE_STATUS_NONE
              : graph->is_spoiled ? ACL_MODEL_RI_CAPTURE_STATUS_INVALIDATED
                                  : ACL_MODEL_RI_CAPTURE_STATUS_ACTIVE;
    if (modelRI != nullptr) *modelRI = graph.get();
  });
}

aclError aclmdlRICaptureEnd(aclrtStream stream, aclmdlRI* modelRI) {
  return releasing_call([&](Lock& lock) {
    check_non_null(modelRI, "modelRI");
    const auto found = find_stream(lock, stream);
    const auto graph = found->capture;
    check(graph != nullptr, ACL_ERROR_RT_STREAM_NOT_CAPTURED, "the stream is not being captured");
    check(graph->mode == ACL_MODEL_RI_CAPTURE_MODE_RELAXED || is_this_threads(*graph),
          ACL_ERROR_RT_STREAM_CAPTURE_WRONG_THREAD, "another thread began the capture");
    auto& captures = immortal<Captures>(lock);
    captures.erase(std::find(captures.begin(), captures.end(), found));
    found->capture = nullptr;
    --capture_count;
    check(!graph->is_spoiled, ACL_ERROR_RT_STREAM_CAPTURE_INVALIDATED,
          "a forbidden call was made during the capture");
    *modelRI = handles<Graph>(lock).add(graph);
  });
}

aclError aclmdlRIExecuteAsync(aclmdlRI modelRI, aclrtStream stream) {
  return call([&](Lock& lock) {
    const auto graph = handles<Graph>(lock).get(modelRI, "graph");
    const auto queue = find_stream(lock, stream);
    check(graph->context == queue->context, ACL_ERROR_RT_STREAM_CONTEXT,
          "the graph belongs to another context");
    check(!queue->capture, ACL_ERROR_RT_STREAM_CAPTURED, "a replay cannot be captured");
    const Point end = submit(lock, queue, {[graph] { run_tasks(*graph); }});
    // A stream runs in order, so its latest replay stands for the earlier ones.
    forget_reclaimed(graph->replays);
    if (!graph->replays.empty() && graph->replays.back().stream == queue) graph->replays.pop_back();
    graph->replays.push_back(end);
  });
}

aclError aclmdlRIDestroy(aclmdlRI modelRI) {
  return releasing_call([&](Lock& lock) {
    const auto graph = handles<Graph>(lock).get(modelRI, "graph");
    forget_reclaimed(graph->replays);
    check(graph->replays.empty(), ACL_ERROR_RT_MODEL_RUNNING,
          "no synchronisation has reclaimed a replay");
    handles<Graph>(lock).remove(modelRI, "graph");
  });
}
