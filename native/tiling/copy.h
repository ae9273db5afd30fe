// The plan of a cast between equal types, which only moves bits.
#pragma once

#include "api/elementwise.h"

namespace aclnn_ops::ascend {

std::unique_ptr<Plan> plan_copy(const CastProblem& problem);

}  // namespace aclnn_ops::ascend
