// Merges reports on the device, into one that holds a fault if any of them does.
#pragma once

#include "core/runtime.h"

namespace aclnn_ops::core {

struct Device;
struct Operator;

// The operator that does it: CANN's maximum if the device's table has that, and else our scatter.
Operator define_merger(Device& device);

// These two need the device's context, and no lock.
uint64_t merging_workspace(Device& device);
void merge_reports(Device& device, const Addresses& reports, uintptr_t into, uintptr_t workspace,
                   aclrtStream stream);

}  // namespace aclnn_ops::core
