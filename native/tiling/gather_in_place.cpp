// No Ascend kernel gathers in place, so stage two refuses the overlap like any other.
#include "api/backend.h"

std::unique_ptr<aclnn_ops::Plan> aclnn_ops::plan_gather_in_place(const IndexProblem&) {
  return nullptr;
}
