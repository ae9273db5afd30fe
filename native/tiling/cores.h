// What a host plan knows about the device, and the arithmetic of dividing work.
#pragma once

#include <algorithm>
#include <cstdint>

namespace aclnn_ops::ascend {

// The vector cores that this thread may use: at least 1, and at most ACLNN_OPS_INDEX_REPORT_SLOTS.
// On an NPU this calls the runtime, so a plan asks once, and passes the answer on as `available`.
int core_count();

constexpr int64_t divide_up(int64_t n, int64_t step) { return (n + step - 1) / step; }
constexpr int64_t align_up(int64_t n, int64_t step) { return divide_up(n, step) * step; }
constexpr int64_t align_down(int64_t n, int64_t step) { return n / step * step; }

// The step that covers `size` in as few and as equal pieces as `limit` allows.
constexpr int64_t even_step(int64_t size, int64_t limit) {
  return divide_up(size, divide_up(size, std::max<int64_t>(limit, 1)));
}

}  // namespace aclnn_ops::ascend
