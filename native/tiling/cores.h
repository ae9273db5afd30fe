// What a host plan knows about the device, and the arithmetic of dividing work.
#pragma once

#include <cstdint>

namespace aclnn_ops::ascend {

// The vector cores that this thread may use: at least 1, and at most ACLNN_OPS_INDEX_REPORT_SLOTS.
// On an NPU this calls the runtime, so a plan asks once, and passes the answer on as `available`.
int core_count();

constexpr int64_t divide_up(int64_t n, int64_t step) { return (n + step - 1) / step; }
constexpr int64_t align_up(int64_t n, int64_t step) { return divide_up(n, step) * step; }
constexpr int64_t align_down(int64_t n, int64_t step) { return n / step * step; }

}  // namespace aclnn_ops::ascend
