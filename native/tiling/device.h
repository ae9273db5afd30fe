// What the plans ask of the device beside its cores. native/bisheng/launch.cpp answers on an NPU,
// and src/model/launch.cpp on sim.
#pragma once

#include "api/backend.h"
#include "api/error.h"

namespace aclnn_ops::ascend {

// Whether some library in the process has chosen saturation with aclrtSetDeviceSatMode.
bool is_saturating();

// For a plan that converts `type` to or from float. In saturation mode, half types lose inf and
// NaN.
inline void require_inf_and_nan(aclDataType type) {
  if ((type == ACL_FLOAT16 || type == ACL_BF16) && is_saturating()) {
    fail(ACLNN_ERR_RUNTIME_ERROR,
         "the device is in saturation mode, where float16 and bfloat16 turn NaN into 0 and inf "
         "into their largest value; use float32, or call "
         "aclrtSetDeviceSatMode(ACL_RT_OVERFLOW_MODE_INFNAN) before any stream is made");
  }
}

// Comes before the launches of one run of a plan.
void begin_run(const Operands& operands, uint64_t workspace_size);

// Tells sim's timeline which way the next kernel takes, for tests. `variant` is a literal.
void name_variant(const char* variant);

}  // namespace aclnn_ops::ascend
