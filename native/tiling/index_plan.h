// The ways to run a gather or scatter, and the plan that runs the fastest of them.
#pragma once

#include <functional>
#include <optional>

#include "api/backend.h"
#include "kernels/launch.h"
#include "tiling/index_walk.h"

namespace aclnn_ops::ascend {

constexpr int64_t kReportBytes = kReportSlots * sizeof(aclnnOpsIndexFault);

// The kernels always write a report, which starts the workspace if the caller wants none.
inline uint8_t* report_of(const Operands& operands) {
  return as_bytes(operands.report != nullptr ? operands.report : operands.workspace);
}

struct Method {
  double cycles = HUGE_VAL;  // An estimate, launches included. The default stands for no method.
  std::function<void(const IndexCall&, const EarlierReports&)> launch;
  int64_t workspace_bytes = 0;
  // Whether it reads the whole index and the earlier reports itself, in place of check_index.
  bool checks_first = false;
};

inline void keep_faster(Method& best, Method other) {
  if (other.cycles < best.cycles) best = std::move(other);
}

// Adds the check of the index beforehand, where a call needs it.
std::unique_ptr<Plan> plan_method(const IndexProblem& problem, Method method, int available);

}  // namespace aclnn_ops::ascend
