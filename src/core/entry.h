// What every function of interface.h goes through. No exception crosses the C boundary.
#pragma once

#include "core/device.h"
#include "opdev/op_errno.h"

namespace aclnn_ops::core {

// Keeps the exception that is being handled for aclnnCoreDescribeFailure.
aclnnCoreResult keep_failure() noexcept;

template <class Body>
aclnnCoreResult guarded(const Body& body) noexcept {
  try {
    return body();
  } catch (const Failure&) {
    return keep_failure();
  } catch (const std::exception&) {
    return keep_failure();
  }
}

// Runs body(device, lock).
template <class Body>
aclnnCoreResult locked(Device& device, const Body& body) noexcept {
  return guarded([&]() -> aclnnCoreResult {
    if (device.is_lost()) throw Failure{ACLNN_CORE_DEVICE_LOST};
    Lock lock(device.mutex);
    try {
      return body(device, lock);
    } catch (const MustWait& wait) {
      wait.stream->synchronize(lock);
      return ACLNN_CORE_AGAIN;
    }
  });
}

template <class Body>
aclnnCoreResult locked(uint64_t handle, const Body& body) noexcept {
  return locked(Device::of(handle), body);
}

}  // namespace aclnn_ops::core
