// The choice of the tile in which copy_rows or copy_gathered moves a view.
#pragma once

#include "api/elementwise.h"
#include "kernels/copy.h"
#include "tiling/cost.h"

namespace aclnn_ops::ascend {

struct TiledCopy {
  CopyTiles tiling{};
  int cores = 0;
  double cycles = HUGE_VAL;  // An estimate, with the launch.
};

// Sets only the axes: their number, sizes and strides.
CopyTiles describe_copy(const CastProblem& problem);

// For copy_gathered if it `gathers`, and otherwise for copy_rows.
TiledCopy choose_copy_tile(const CopyTiles& axes, bool gathers, Misses misses, int available);

}  // namespace aclnn_ops::ascend
