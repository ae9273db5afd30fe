#include "core/device.h"

#include <pthread.h>

#include "core/merging.h"

namespace aclnn_ops::core {
namespace {

std::atomic<Device*> devices[256];
std::atomic<uint64_t> device_count{0};
std::atomic<uint64_t> generation{0};  // How many forks lie behind this process.
std::atomic<Device*> host;

[[gnu::constructor]] void count_forks() {
  pthread_atfork(nullptr, nullptr, [] { ++generation; });
}

// A child goes on using cpu, so no other thread may be halfway through its books. We call the
// runtime under our lock, so ours must be taken first: handlers that come later run earlier.
void guard_forks(Device& device) {
  host = &device;
  pthread_atfork([] { host.load()->mutex.lock(); }, [] { host.load()->mutex.unlock(); },
                 [] {
                   Device& child = *host.load();
                   new (&child.changed) std::condition_variable();  // Its waiters are gone.
                   for (const auto& [id, stream] : child.streams) stream->forget_other_threads();
                   child.mutex.unlock();
                 });
}

}  // namespace

thread_local bool is_capturing = false;

Device::Device(void** functions, aclrtContext in, int32_t device_number)
    : runtime(functions),
      context{in},
      number(device_number),
      is_host(in == nullptr),
      merger(define_merger(*this)),
      generation_(generation) {
  constexpr int kSlots = ACLNN_OPS_INDEX_REPORT_SLOTS;
  aclnnOpsIndexFault constants[2 * kSlots + 2] = {};
  std::fill_n(constants, 2 * kSlots, aclnnOpsIndexFault{-1, 0});
  constants[kSlots].position = kStopped;
  void* memory = nullptr;
  in_context([&] {
    ACLNN_CORE_CALL(runtime, aclrtMalloc, &memory, sizeof constants, ACL_MEM_MALLOC_HUGE_FIRST);
  });
  copy(memory, constants, sizeof constants, ACL_MEMCPY_HOST_TO_DEVICE);
  clean_report = to_address(memory);
  bad_report = clean_report + kReportBytes;
  zeros = bad_report + kReportBytes;
}

uint64_t Device::open(void** functions, aclrtContext context, int32_t number) {
  auto device = std::make_unique<Device>(functions, context, number);
  const uint64_t byte = ++device_count;
  if (byte >= std::size(devices)) throw Failure{ACLNN_CORE_REFUSED, 0, "", "too many devices"};
  if (device->is_host && host == nullptr) guard_forks(*device);
  devices[byte] = device.release();
  return byte;
}

Device& Device::of(uint64_t handle) { return *devices[handle & 0xFF]; }

bool Device::is_lost() const { return is_shut_down || (!is_host && generation_ != generation); }

void Device::release(uint64_t handle) {
  if (const auto node = objects.extract(handle)) node.mapped()->dropped(node.mapped());
}

StreamPtr Device::find_stream(aclrtStream handle) const {
  for (const auto& [id, stream] : streams) {
    if (handle != nullptr && stream->handle() == handle) return stream;
  }
  return nullptr;
}

std::vector<StreamPtr> Device::list_streams() const {
  std::vector<StreamPtr> list;
  for (const auto& [id, stream] : streams) list.push_back(stream);
  return list;
}

void Device::copy(void* to, const void* from, size_t bytes, aclrtMemcpyKind kind) const {
  if (bytes == 0) return;  // CANN refuses that.
  in_context([&] { ACLNN_CORE_CALL(runtime, aclrtMemcpy, to, bytes, from, bytes, kind); });
}

void Device::copy_on(aclrtStream stream, uintptr_t to, uintptr_t from, size_t bytes) const {
  ACLNN_CORE_CALL(runtime, aclrtMemcpyAsync, to_pointer(to), bytes, to_pointer(from), bytes,
                  ACL_MEMCPY_DEVICE_TO_DEVICE, stream);
}

void Device::check_streams(aclError status, const char* call) const {
  if (status != ACL_ERROR_RT_NO_STREAM_RESOURCE) return runtime.check(status, call);
  Failure failure = runtime.describe(status, call);
  if (!dropped_streams.empty()) throw MustWait{dropped_streams.front()};
  for (const DroppedGraph& graph : dropped_graphs) {
    for (const Use& replay : graph.replays) {
      if (replay.ticket > replay.stream->verified()) throw MustWait{replay.stream};
    }
  }
  failure.kind = ACLNN_CORE_NO_ROOM;
  failure.text += "; each open Stream and Graph takes one of the device's streams, so close some";
  throw failure;
}

bool Device::try_destroy(Lock& lock, const DroppedGraph& graph) {
  for (const auto& [stream, ticket, written] : graph.replays) {
    if (ticket <= stream->verified()) continue;
    // Only an idle stream is synchronised here, which takes no time.
    if (!stream->has_passed(stream->submitted()) || !stream->synchronize(lock)) return false;
  }
  clean_up(context, [&] {
    unlocked(lock, [&] { ACLNN_CORE_CALL(runtime, aclmdlRIDestroy, graph.handle); });
  });
  return true;
}

void Device::tidy(Lock& lock) {
  // Each list is taken whole, since another thread may tidy while this one is in the runtime.
  const auto try_each = [&](auto& list, const auto& try_one) {
    for (auto& item : std::exchange(list, {})) {
      try {
        if (try_one(item)) continue;
      } catch (Failure& failure) {
        trouble = std::move(failure);
      }
      list.push_back(std::move(item));
    }
  };
  try_each(dropped_streams, [&](const StreamPtr& stream) { return stream->try_destroy(lock); });
  try_each(dropped_graphs, [&](const DroppedGraph& graph) { return try_destroy(lock, graph); });
}

void Device::restart_streams(Lock& lock, const Stream* awaited) {
  for (const StreamPtr& stream : list_streams()) {
    if (stream->is_followed() || stream.get() == awaited) stream->restart(lock);
  }
}

}  // namespace aclnn_ops::core
