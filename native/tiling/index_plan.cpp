#include "tiling/index_plan.h"

namespace aclnn_ops::ascend {

static_assert(kReportSlots == ACLNN_OPS_INDEX_REPORT_SLOTS && sizeof(aclnnOpsIndexFault) == 16);

IndexPlan::IndexPlan(const IndexProblem& problem) {
  check_.capacity = kRepeatPlaces;
  check_.index_bytes = element_size(problem.index_type);
  if (problem.along.size == 0) return;
  constexpr int64_t kChunk = 4096;
  check_ = walk_for_check(problem);
  const int64_t count = lane_count(check_) * check_.along.size;
  const int cores = cores_for(travel_cycles(count * check_.index_bytes));
  const int64_t elements = std::min(kChunk, divide_up(count, cores));
  shape_index_chunk(check_, elements, elements, kChunk);
  split_rows_by_chunk(check_);
  check_cores_ = cores_of(check_, cores);
}

void IndexPlan::check(const Operands& operands, const IndexCall& call) const {
  EarlierReports earlier{};
  for (size_t i = 0; i < operands.earlier_count; ++i) {
    if (earlier.count == kMaxEarlierReports) {
      Walk no_index = check_;
      no_index.tasks = 0;
      IndexCall summary = call;
      summary.report = static_cast<uint8_t*>(operands.workspace) + kReportBytes;
      launch_check_index(no_index, earlier, summary, 1);
      earlier = {{reinterpret_cast<uintptr_t>(summary.report)}, 1};
    }
    earlier.addresses[earlier.count++] = operands.earlier_reports[i];
  }
  launch_check_index(check_, earlier, call, check_cores_);
}

void IndexPlan::run(const Operands& operands, aclrtStream stream) const {
  const auto bytes = [](void* address) { return static_cast<uint8_t*>(address); };
  const bool has_faults_to_find = check_.tasks > 0 || operands.earlier_count > 0;
  const IndexCall call{bytes(operands.input),
                       bytes(operands.index),
                       bytes(operands.updates),
                       operands.value,
                       bytes(operands.out),
                       bytes(operands.report != nullptr ? operands.report : operands.workspace),
                       operands.check_before_writing && has_faults_to_find,
                       stream};
  if (call.checked) check(operands, call);
  launch(call);
}

}  // namespace aclnn_ops::ascend
