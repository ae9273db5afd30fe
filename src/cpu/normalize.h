// normalize's plan as a part of standardize's.
#pragma once

#include "api/elementwise.h"

namespace aclnn_ops::cpu {

// For one slab of a call that reads and writes `call_bytes` in all.
std::unique_ptr<Plan> plan_normalize_slab(const NormalizeProblem& slab, double call_bytes);

}  // namespace aclnn_ops::cpu
