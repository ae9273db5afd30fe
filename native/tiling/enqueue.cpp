// An Ascend plan launches its kernels itself, and the runtime orders or captures them.
#include "api/backend.h"
#include "tiling/device.h"

void aclnn_ops::enqueue(const std::shared_ptr<const Plan>& plan, const Operands& operands,
                        aclrtStream stream) {
  ascend::begin_run(operands, plan->workspace_size());
  plan->run(operands, stream);
}
