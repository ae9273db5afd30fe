// In saturation mode, float16 and bfloat16 lose inf and NaN, and int16 and int32 do not wrap. Plans
// whose results would show that refuse the mode.
#pragma once

#include <memory>
#include <utility>

#include "api/backend.h"
#include "api/error.h"
#include "tiling/device.h"

namespace aclnn_ops::ascend {

// Looks at the mode in stage one, and again in each run, since an executor may be kept.
class UnsaturatedPlan final : public Plan {
 public:
  explicit UnsaturatedPlan(std::unique_ptr<Plan> plan) : plan_(std::move(plan)) { check_mode(); }

  uint64_t workspace_size() const override { return plan_->workspace_size(); }

  void run(const Operands& operands, aclrtStream stream) const override {
    check_mode();
    plan_->run(operands, stream);
  }

 private:
  static void check_mode() {
    if (!is_saturating()) return;
    fail(ACLNN_ERR_RUNTIME_ERROR,
         "the device is in saturation mode, where float16 and bfloat16 turn NaN into 0 and inf "
         "into their largest value, and int16 and int32 do not wrap; use float32 or int64, or call "
         "aclrtSetDeviceSatMode(ACL_RT_OVERFLOW_MODE_INFNAN) before any stream is made");
  }

  const std::unique_ptr<Plan> plan_;
};

// For a plan that converts `type` to or from float.
inline std::unique_ptr<Plan> converting(aclDataType type, std::unique_ptr<Plan> plan) {
  if (type != ACL_FLOAT16 && type != ACL_BF16) return plan;
  return std::make_unique<UnsaturatedPlan>(std::move(plan));
}

}  // namespace aclnn_ops::ascend
