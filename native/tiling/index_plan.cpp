#include "tiling/index_plan.h"

#include "tiling/device.h"

namespace aclnn_ops::ascend {
namespace {

static_assert(kReportSlots == ACLNN_OPS_INDEX_REPORT_SLOTS && sizeof(aclnnOpsIndexFault) == 16);

class IndexPlan final : public Plan {
 public:
  IndexPlan(const IndexProblem& problem, Method method, int available)
      : method_(std::move(method)) {
    check_.capacity = kRepeatPlaces;
    check_.index_bytes = element_size(problem.index_type);
    if (problem.along.size == 0) return;
    constexpr int64_t kChunk = 4096;
    check_ = walk_for_check(problem);
    const int64_t count = lane_count(check_) * check_.along.size;
    const int cores = cores_for(travel_cycles(count * check_.index_bytes) +
                                    guard_work(check_.index_bytes, real(count)).vector,
                                available);
    const int64_t elements = std::min(kChunk, divide_up(count, cores));
    shape_index_chunk(check_, elements, elements, kChunk);
    split_rows_by_chunk(check_);
    check_cores_ = cores_of(check_, cores);
  }

  // A spare report, and a second that sums up earlier reports if they are too many for one launch.
  uint64_t workspace_size() const override {
    return static_cast<uint64_t>(2 * kReportBytes + method_.workspace_bytes);
  }

  void run(const Operands& operands, aclrtStream stream) const override {
    allow_unwritten(operands.input);
    const bool has_faults_to_find = check_.tasks > 0 || operands.earlier_count > 0;
    const IndexCall call{as_bytes(operands.input),
                         as_bytes(operands.index),
                         as_bytes(operands.index),
                         as_bytes(operands.updates),
                         operands.value,
                         as_bytes(operands.out),
                         report_of(operands),
                         as_bytes(operands.workspace) + 2 * kReportBytes,
                         operands.check_before_writing && has_faults_to_find,
                         stream};
    const EarlierReports earlier = call.checked ? list_earlier(operands, call) : EarlierReports{};
    if (method_.checks_first) return method_.launch(call, earlier);
    if (call.checked) launch_check_index(check_, earlier, call, check_cores_);
    method_.launch(call, {});
  }

 private:
  EarlierReports list_earlier(const Operands& operands, IndexCall call) const {
    Walk no_index = check_;
    no_index.tasks = 0;
    call.report = as_bytes(operands.workspace) + kReportBytes;
    EarlierReports earlier{};
    for (size_t i = 0; i < operands.earlier_count; ++i) {
      if (earlier.count == kMaxEarlierReports) {
        launch_check_index(no_index, earlier, call, 1);
        earlier = {{reinterpret_cast<uintptr_t>(call.report)}, 1};
      }
      earlier.addresses[earlier.count++] = operands.earlier_reports[i];
    }
    return earlier;
  }

  Method method_;
  Walk check_{};  // It has no tasks if the index is empty.
  int check_cores_ = 1;
};

}  // namespace

std::unique_ptr<Plan> plan_method(const IndexProblem& problem, Method method, int available) {
  return std::make_unique<IndexPlan>(problem, std::move(method), available);
}

}  // namespace aclnn_ops::ascend
