// The spaces of the statistics kernels.
#pragma once

#include "kernels/statistics.h"

namespace aclnn_ops::ascend::statistics {

// For whole tiles that are grids of `rows` rows, `pitch` floats apart. Returns the factor by which
// those could grow. It is below 1 if they do not fit, or if no one instruction covers them.
double lay_out_reducer(Tiling& tiling, int32_t rows, int32_t pitch);

// Returns the bytes that it leaves free.
int64_t lay_out_merger(Tiling& tiling);

}  // namespace aclnn_ops::ascend::statistics
