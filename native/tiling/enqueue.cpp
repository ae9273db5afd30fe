// An Ascend plan launches its kernels itself, and the runtime orders or captures them.
#include "api/backend.h"

void aclnn_ops::enqueue(const std::shared_ptr<const Plan>& plan, const Operands& operands,
                        aclrtStream stream) {
  plan->run(operands, stream);
}
