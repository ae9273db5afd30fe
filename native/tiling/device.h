// What the plans ask of the device beside its cores. native/bisheng/launch.cpp answers on an NPU,
// and src/model/launch.cpp on sim.
#pragma once

#include "api/backend.h"
#include "api/error.h"

namespace aclnn_ops::ascend {

// Whether some library in the process has chosen saturation with aclrtSetDeviceSatMode.
bool is_saturating();

// Comes before the launches of one run of a plan.
void begin_run(const Operands& operands, uint64_t workspace_size);

// Tells sim that this run only moves the elements of `input`, so some may never have been written.
void allow_unwritten(const void* input);

// Tells sim's timeline which way the next kernel takes, for tests. `variant` is a literal.
void name_variant(const char* variant);

}  // namespace aclnn_ops::ascend
