// The forms of normalize's plan that standardize is made of.
#pragma once

#include "api/elementwise.h"

namespace aclnn_ops::cpu {

// For one slab of a call that reads and writes `call_bytes` in all.
std::unique_ptr<Plan> plan_normalize_slab(const NormalizeProblem& slab, double call_bytes);

// Measures each box of rows just before it normalizes them. RowStatistics::takes() the problem.
std::unique_ptr<Plan> plan_standardize_rows(const StandardizeProblem& problem);

}  // namespace aclnn_ops::cpu
