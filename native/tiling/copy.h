// Copies that only move bits. docs/ascend-copy.md explains them.
#pragma once

#include "api/elementwise.h"
#include "tiling/index_plan.h"

namespace aclnn_ops::ascend {

// A cast between equal types.
std::unique_ptr<Plan> plan_copy(const CastProblem& problem);

// Both copy from a call's data to its output, unless its report forbids that.
Method copy_views(const CastProblem& problem, int available);
Method copy_consecutive(int64_t bytes, int available);

// A call for either, without a report.
IndexCall copy_call(void* from, void* to, void* stream);

}  // namespace aclnn_ops::ascend
