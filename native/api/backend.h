// What the entry points need from a back end: the Ascend kernels or the CPU kernels.
#pragma once

#include <cstdint>
#include <memory>

#include "aclnn_ops/extensions.h"
#include "api/problem.h"

namespace aclnn_ops {

// The device address of each operand's first element, aligned to the element. No output overlaps
// another operand, except in a call in place. What an operator does not have is null.
struct Operands {
  void* input = nullptr;  // The statistics' input; the data of a gather or scatter.
  void* index = nullptr;
  void* updates = nullptr;
  void* mean = nullptr;
  void* residual = nullptr;  // What rounding took from a float32 mean, laid out like it.
  void* scale = nullptr;
  void* weights = nullptr;
  void* bias = nullptr;
  void* offsets = nullptr;  // Or the lengths of a padded batch.
  void* out = nullptr;      // For statistics, the spread.
  uint64_t value = 0;       // The bits of a number: a scatter's updates, if `updates` is null.
  // The same for a normalize's parameters, where their addresses are null.
  uint64_t mean_value = 0, scale_value = 0, weight_value = 0, bias_value = 0;
  void* workspace = nullptr;
  aclnnOpsIndexFault* report = nullptr;  // See aclnnOpsSetIndexCheck for these two.
  bool check_before_writing = false;
  // See aclnnOpsSetEarlierReports. The list lies in host memory, and the reports on the device.
  const uintptr_t* earlier_reports = nullptr;
  size_t earlier_count = 0;
  bool is_stopped = false;  // cpu has found a fault in those: check the index, but write nothing.
  // The bytes that an output in place spans; otherwise empty.
  uintptr_t in_place_begin = 0;
  uintptr_t in_place_end = 0;
};

// Everything decided in stage one. It holds no address, so it can run many times, even at once.
class Plan {
 public:
  virtual ~Plan() = default;
  virtual uint64_t workspace_size() const = 0;
  // Enqueues the work, or throws Error.
  virtual void run(const Operands& operands, aclrtStream stream) const = 0;
};

// Puts a plan's work on a stream. It is here because `cpu` has to record it during a capture.
void enqueue(const std::shared_ptr<const Plan>& plan, const Operands& operands, aclrtStream stream);

// Each throws Error for a type or view that the back end cannot handle.
std::unique_ptr<Plan> plan_statistics(const StatisticsProblem& problem);
std::unique_ptr<Plan> plan_gather(const IndexProblem& problem);
// The output is the data. Null if the back end has no such kernel.
std::unique_ptr<Plan> plan_gather_in_place(const IndexProblem& problem);
std::unique_ptr<Plan> plan_scatter(const ScatterProblem& problem);
std::unique_ptr<Plan> plan_widen(const WidenProblem& problem);

}  // namespace aclnn_ops
