// What the plans of gather and scatter share: the check of the index, fused or beforehand.
#pragma once

#include "api/backend.h"
#include "tiling/index_walk.h"

namespace aclnn_ops::ascend {

constexpr int64_t kReportBytes = kReportSlots * sizeof(aclnnOpsIndexFault);

class IndexPlan : public Plan {
 public:
  // The kernels always write a report. It goes here if the caller wants none. A second one sums up
  // earlier reports, if there are too many for one launch.
  uint64_t workspace_size() const final { return 2 * kReportBytes; }
  void run(const Operands& operands, aclrtStream stream) const final;

 protected:
  explicit IndexPlan(const IndexProblem& problem);
  virtual void launch(const IndexCall& call) const = 0;

 private:
  void check(const Operands& operands, const IndexCall& call) const;

  Walk check_{};  // It has no tasks if the index is empty.
  int check_cores_ = 1;
};

}  // namespace aclnn_ops::ascend
