#include "tiling/copy.h"

#include "api/error.h"
#include "kernels/index.h"
#include "tiling/cost.h"
#include "tiling/device.h"

namespace aclnn_ops::ascend {
namespace {

class CopyPlan final : public Plan {
 public:
  explicit CopyPlan(int64_t bytes)
      : bytes_(bytes), cores_(cores_for(travel_cycles(2 * bytes), core_count())) {}

  uint64_t workspace_size() const override { return 0; }

  void run(const Operands& operands, aclrtStream stream) const override {
    IndexCall call{};
    call.data = static_cast<uint8_t*>(operands.input);
    call.out = static_cast<uint8_t*>(operands.out);
    call.stream = stream;
    launch_copy(bytes_, call, cores_);
  }

 private:
  const int64_t bytes_;
  const int cores_;
};

}  // namespace

std::unique_ptr<Plan> plan_copy(const CastProblem& problem) {
  const ElementAxis& axis = problem.axes.back();
  require(problem.axes.size() == 1 && axis.strides[kSelf] == 1 && axis.strides[kOut] == 1,
          "self and out must be contiguous on this device");
  return std::make_unique<CopyPlan>(problem.count * element_size(problem.input_type));
}

}  // namespace aclnn_ops::ascend
