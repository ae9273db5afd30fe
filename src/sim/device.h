// What sim's runtime offers to the code that runs on its devices.
#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>

#include "acl/acl.h"
#include "runtime/allocation.h"

#pragma GCC visibility push(default)
namespace aclnn_ops::sim {

using runtime::Allocation;

// The live allocation that holds `address`, or null. Inside a task, only the task's device counts.
std::shared_ptr<Allocation> find_allocation(uintptr_t address);

int vector_core_count();

// Whether casts saturate: on the task's device inside a task, and otherwise on the thread's.
bool is_saturating();

// Queues `kernel`, which runs later on the device's thread. If it throws a std::exception, the
// stream's next synchronisation fails with ACL_ERROR_RT_VECTOR_CORE_EXCEPTION and that text.
aclError enqueue_kernel(aclrtStream stream, std::function<void()> kernel) noexcept;

}  // namespace aclnn_ops::sim
#pragma GCC visibility pop
