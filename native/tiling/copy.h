// Copies that only move bits. docs/ascend-copy.md explains them.
#pragma once

#include "api/elementwise.h"
#include "kernels/index.h"

namespace aclnn_ops::ascend {

// A cast between equal types.
std::unique_ptr<Plan> plan_copy(const CastProblem& problem);

// Copies consecutive bytes from the call's data to its output, unless its report forbids that.
void launch_copy(int64_t bytes, const IndexCall& call, int cores);

}  // namespace aclnn_ops::ascend
