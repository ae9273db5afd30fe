// Gather and scatter where one index stands for a whole contiguous row: the `_slices` operators.
#pragma once

#include "api/backend.h"

namespace aclnn_ops::cpu {

bool gathers_slices(const IndexProblem& problem);
bool scatters_slices(const ScatterProblem& problem);
// Whether each thread copies the window that it then updates, and so finds it in its own cache.
bool copies_by_window(const ScatterProblem& problem);

std::unique_ptr<Plan> plan_slice_gather(const IndexProblem& problem);
// It keeps accumulators only for the rows that are hit, so it also serves sparse element-wise
// scatters that need them, as rows of one element.
std::unique_ptr<Plan> plan_slice_scatter(const ScatterProblem& problem);

}  // namespace aclnn_ops::cpu
