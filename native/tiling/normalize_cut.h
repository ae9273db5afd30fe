// From the extents of a tile to all else that the normalize kernel is told, and to its cost.
#pragma once

#include "api/elementwise.h"
#include "kernels/normalize.h"
#include "tiling/cost.h"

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

// The elements of an operand that these axes of a tile hold.
inline int32_t distinct(const Tiling& tiling, int operand, int first, int last) {
  int32_t product = 1;
  for (int i = first; i < last; ++i) {
    if (tiling.axes[i].strides[operand] != 0) product *= tiling.axes[i].extent;
  }
  return product;
}

inline int32_t rows_in(const Tiling& tiling, int operand) {
  return distinct(tiling, operand, 0, tiling.column_axis);
}
inline int32_t columns_in(const Tiling& tiling, int operand) {
  return distinct(tiling, operand, tiling.column_axis, tiling.rank);
}

// Whether a parameter varies as the one before it does, as a bias and a weight usually do. Their
// tables are then alike.
inline bool is_like_previous(const Tiling& tiling, int index) {
  if (index == 0 || tiling.tables[index - 1].form <= Form::kNumber ||
      tiling.tables[index - 1].type != tiling.tables[index].type)
    return false;
  return std::all_of(tiling.axes, tiling.axes + tiling.rank, [index](const Axis& axis) {
    return axis.strides[index] == axis.strides[index - 1];
  });
}

// Works out the candidate's cycles and bytes from its tiling and cores.
void estimate(const NormalizeProblem& problem, Candidate& candidate);

// Returns about the factor by which the tile could grow. If that is below 1, the tile does not fit
// the unified buffer or no copy can move it, and the candidate is incomplete.
double evaluate(const NormalizeProblem& problem, const Cut& cut, int cores, Candidate& candidate);

}  // namespace aclnn_ops::ascend::normalize
