// The size of each buffer of the statistics kernels, which allocate just what they are told.
#pragma once

#include "kernels/statistics.h"

namespace aclnn_ops::ascend::statistics {

// For whole tiles that are grids of `rows` rows, `pitch` floats apart.
Buffers reducer_buffers(const Tiling& tiling, int32_t rows, int32_t pitch);
Buffers merger_buffers(const Tiling& tiling);

// Whether they fit the unified buffer, and one instruction can cover each grid.
bool fit(const Buffers& buffers);

}  // namespace aclnn_ops::ascend::statistics
