// standardize along rows that fit a core's own cache, as in a layer norm.
#pragma once

#include "api/elementwise.h"

namespace aclnn_ops::cpu {

// Null unless just the output's last axis is reduced, and its elements are consecutive.
std::unique_ptr<Plan> plan_standardize_rows(const StandardizeProblem& problem);

}  // namespace aclnn_ops::cpu
