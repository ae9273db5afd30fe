// What makes the host runtime the sim device, and the controls that tests use.
#include "sim/device.h"

#include <atomic>
#include <thread>
#include <vector>

#include "aclnn_ops/extensions.h"
#include "aclnn_ops/sim.h"
#include "runtime/context.h"
#include "runtime/memory.h"

using namespace aclnn_ops::runtime;

const Hardware aclnn_ops::runtime::kHardware{"model of an Atlas A2", 2, true};

namespace {

std::atomic<int> core_count{48};

}  // namespace

namespace aclnn_ops::sim {

std::shared_ptr<Allocation> find_allocation(uintptr_t address) {
  const Lock lock = lock_runtime();
  const auto block = immortal<Memory>(lock).find(address);
  const bool is_visible = block && block->device != kHost &&
                          (running_device() < 0 || running_device() == block->device);
  return is_visible ? block : nullptr;
}

int vector_core_count() { return core_count; }

bool is_saturating() {
  bool saturates = false;
  locked([&](Lock& lock) {
    const int device = running_device() < 0 ? current_context(lock)->device : running_device();
    saturates = overflow_mode(lock, device) == ACL_RT_OVERFLOW_MODE_SATURATION;
  });
  return saturates;
}

aclError enqueue_kernel(aclrtStream stream, std::function<void()> kernel) noexcept {
  return call([&](Lock& lock) { submit(lock, find_stream(lock, stream), {std::move(kernel)}); });
}

}  // namespace aclnn_ops::sim

aclError aclnnOpsSimSetCoreCount(int32_t count) {
  return locked([&](Lock&) {
    check(count >= 1 && count <= ACLNN_OPS_INDEX_REPORT_SLOTS, ACL_ERROR_INVALID_PARAM,
          "the core count must be 1 to ", ACLNN_OPS_INDEX_REPORT_SLOTS);
    core_count = count;
  });
}

aclError aclnnOpsSimSetMemoryCapacity(size_t bytes) {
  return locked(
      [&](Lock& lock) { immortal<Memory>(lock).capacity = bytes > 0 ? bytes : Memory().capacity; });
}

aclError aclnnOpsSimFailCall(int64_t nth, aclError status) {
  return locked([&](Lock& lock) {
    auto& injection = immortal<Injection>(lock);
    injection.failing_call = injection.calls + nth;
    injection.status = status;
  });
}

aclError aclnnOpsSimDelay(aclrtStream stream, int32_t milliseconds) {
  return aclnn_ops::sim::enqueue_kernel(
      stream, [=] { std::this_thread::sleep_for(std::chrono::milliseconds(milliseconds)); });
}

aclError aclnnOpsSimFailKernel(aclrtStream stream, aclError status) {
  return aclnn_ops::sim::enqueue_kernel(stream,
                                        [=] { throw TaskFailure(status, "injected failure"); });
}

aclError aclnnOpsSimRenew(const uintptr_t* blocks, size_t count, aclrtStream stream) {
  return locked([&](Lock& lock) {
    auto renew = [addresses = std::vector(blocks, blocks + count)] {
      for (const uintptr_t address : addresses) {
        if (const auto block = aclnn_ops::sim::find_allocation(address)) make_new(*block);
      }
    };
    submit(lock, find_stream(lock, stream), {std::move(renew)});
  });
}
