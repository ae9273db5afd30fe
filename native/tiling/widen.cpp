// Widening an index streams it once, each core taking an equal part.
#include "api/backend.h"
#include "kernels/index.h"
#include "kernels/launch.h"
#include "tiling/cost.h"

namespace aclnn_ops::ascend {
namespace {

class WidenPlan final : public Plan {
 public:
  explicit WidenPlan(const WidenProblem& problem)
      : problem_(problem), cores_(cores_for(travel_cycles(problem.count * 8), core_count())) {}

  uint64_t workspace_size() const override { return 0; }

  void run(const Operands& operands, aclrtStream stream) const override {
    IndexCall call{};
    call.index = as_bytes(operands.index);
    call.out = as_bytes(operands.out);
    call.stream = stream;
    launch_widen(problem_.index_type, problem_.count, call, cores_);
  }

 private:
  WidenProblem problem_;
  int cores_;
};

}  // namespace
}  // namespace aclnn_ops::ascend

namespace aclnn_ops {

std::unique_ptr<Plan> plan_widen(const WidenProblem& problem) {
  return std::make_unique<ascend::WidenPlan>(problem);
}

}  // namespace aclnn_ops
