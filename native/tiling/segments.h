// The two ways to run a segment operator.
#pragma once

#include "api/segments.h"

namespace aclnn_ops::ascend::segments {

// Whatever decides the order of a sum assumes this many cores, so that a result is the same on any
// number of them.
constexpr int64_t kUsualCores = 48;

// A contiguous input is slabs of rows, one for each position of the axes before dim.
struct Slabs {
  int64_t count = 1;
  int64_t width = 1;  // Of a row in one slab.
  int64_t input_pitch = 0;
  int64_t out_pitch = 0;
};

Slabs slabs_of(const SegmentProblem& problem);

// The kernels on the operands as they lie. They keep a spare report at the start of the workspace.
std::unique_ptr<Plan> plan_kernels(const SegmentProblem& problem, int available);

// The kernels on a transposed copy, or null if that would not pay.
std::unique_ptr<Plan> plan_transposed(const SegmentProblem& problem, int available);

}  // namespace aclnn_ops::ascend::segments
