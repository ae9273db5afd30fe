// Chooses how the normalize kernel cuts up its input.
#pragma once

#include "tiling/normalize_cut.h"

namespace aclnn_ops::ascend::normalize {

// `bytes` are those of all operands.
Candidate choose_tiling(const NormalizeProblem& problem, double bytes);

}  // namespace aclnn_ops::ascend::normalize
