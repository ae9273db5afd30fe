// Gather and scatter where one index stands for a whole slice: the `_slices` operators.
#pragma once

#include "cpu/strips.h"

namespace aclnn_ops::cpu {

bool gathers_slices(const IndexProblem& problem);
bool scatters_slices(const ScatterProblem& problem);
// Whether each thread copies the window that it then updates, and so finds it in its own cache.
bool copies_by_window(const ScatterProblem& problem);

std::unique_ptr<Plan> plan_slice_gather(const IndexProblem& problem);
// It keeps accumulators only for the rows that are hit, so it also serves sparse element-wise
// scatters that need them, as rows of one element.
std::unique_ptr<Plan> plan_slice_scatter(const ScatterProblem& problem);

// Whether a gather, or a scatter that overwrites, is quickest as a strided copy for each index.
// `source` is what it reads: the data, or the updates.
bool moves_panels(const IndexProblem& problem, Stride source, bool has_rows);
std::unique_ptr<Plan> plan_panel_gather(const IndexProblem& problem);
std::unique_ptr<Plan> plan_panel_scatter(const ScatterProblem& problem);

}  // namespace aclnn_ops::cpu
