// From the extents of a tile to all else that the normalize kernel is told, and to its cost.
#pragma once

#include "api/elementwise.h"
#include "kernels/normalize.h"

namespace aclnn_ops::ascend::normalize {

struct Cut {
  int row_axis;  // -1 for tiles of one row.
  int column_axis;
  int64_t row_extent, column_extent;
  bool all_rows;  // Whether the axes between those two are rows as well.
};

struct Candidate {
  Tiling tiling;
  int cores;
  double cycles;
  double bytes;  // Requested from global memory, or written to it.
};

// Returns false if the tile does not fit the unified buffer, or no copy can move it.
bool evaluate(const NormalizeProblem& problem, const Cut& cut, int cores, Candidate& candidate);

}  // namespace aclnn_ops::ascend::normalize
