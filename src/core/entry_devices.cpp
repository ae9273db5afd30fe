// The C functions for devices.
#include "core/entry.h"
#include "core/reading.h"

using namespace aclnn_ops::core;

aclnnCoreResult aclnnCoreOpen(void** functions, void* context, int32_t number) {
  return guarded(
      [&] { return static_cast<aclnnCoreResult>(Device::open(functions, context, number)); });
}

uintptr_t aclnnCoreZeros(uint64_t device) { return Device::of(device).zeros; }

uintptr_t aclnnCoreCleanReport(uint64_t device) { return Device::of(device).clean_report; }

aclnnCoreResult aclnnCoreIsSaturating(uint64_t byte) {
  return locked(byte, [](Device& device, Lock&) {
    aclrtFloatOverflowMode mode = ACL_RT_OVERFLOW_MODE_INFNAN;
    device.in_context([&] { ACLNN_CORE_CALL(device.runtime, aclrtGetDeviceSatMode, &mode); });
    return mode == ACL_RT_OVERFLOW_MODE_SATURATION;
  });
}

void aclnnCoreLose(uint64_t device) { Device::of(device).is_shut_down = true; }

void aclnnCoreRelease(uint64_t handle) {
  if (Device::of(handle).is_lost()) return;
  locked(handle, [&](Device& device, Lock&) { return device.release(handle), 0; });
}

aclnnCoreResult aclnnCoreSynchronizeDevice(uint64_t byte, uint64_t thread) {
  return locked(byte, [&](Device& device, Lock& lock) -> aclnnCoreResult {
    // Another library may have reset the device, and then its handles must not be touched.
    device.runtime.in_context({device.context.handle, !device.is_host}, [] {});
    for (const StreamPtr& stream : device.list_streams()) {
      if (stream->verified() < stream->submitted() && !await_verdicts(lock, *stream))
        return ACLNN_CORE_AGAIN;
    }
    device.tidy(lock);
    std::vector<StreamPtr> streams;
    for (const auto& [id, stream] : device.streams) {
      const bool is_callers = stream->thread == 0 || stream->thread == thread;
      if (thread != 0 && is_callers && !stream->is_closed) streams.push_back(stream);
    }
    raise_news(streams);
    return 0;
  });
}

aclnnCoreResult aclnnCoreCloseStreams(uint64_t byte) {
  return locked(byte, [&](Device& device, Lock& lock) {
    for (const StreamPtr& stream : device.list_streams()) stream->try_destroy(lock);
    return 0;
  });
}

aclnnCoreResult aclnnCoreTidy(uint64_t byte) {
  return locked(byte, [&](Device& device, Lock& lock) {
    device.tidy(lock);
    if (device.trouble) throw *std::exchange(device.trouble, std::nullopt);
    return 0;
  });
}

aclnnCoreResult aclnnCoreEmptyCache(uint64_t byte) {
  return locked(byte, [&](Device& device, Lock& lock) {
    device.tidy(lock);
    device.pool.trim(0);
    for (const auto& [id, stream] : device.streams) stream->drop_idle_event();
    return 0;
  });
}

aclnnCoreResult aclnnCoreSetLimit(uint64_t byte, uint64_t bytes) {
  return locked(byte, [&](Device& device, Lock&) {
    device.pool.limit = bytes;
    if (const StreamPtr busy = device.pool.hold_to_limit()) throw MustWait{busy};
    return 0;
  });
}

aclnnCoreResult aclnnCoreGetTotals(uint64_t byte, aclnnCoreTotals* totals) {
  return locked(byte, [&](Device& device, Lock&) {
    Pool& pool = device.pool;
    const Counters& counters = device.counters;
    pool.hold_to_limit();
    *totals = {pool.in_use,    pool.cached,          pool.peak,         counters.launches,
               counters.waits, counters.allocations, counters.uploaded, counters.downloaded};
    return 0;
  });
}
