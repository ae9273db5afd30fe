// Copies a table into C order first, if its rows are not consecutive and an index names them often.
// That is quicker than packing a row each time that it is named.
#pragma once

#include "api/segments.h"

namespace aclnn_ops::cpu::segments {

bool gains_from_a_copy(const SegmentProblem& problem);
std::unique_ptr<Plan> plan_after_a_copy(const SegmentProblem& problem);

}  // namespace aclnn_ops::cpu::segments
