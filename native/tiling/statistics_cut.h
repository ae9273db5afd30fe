// One way to cut the input of a statistics operator into tiles.
#pragma once

#include "kernels/statistics.h"
#include "tiling/cost.h"

namespace aclnn_ops::ascend::statistics {

// The elements that a row of `count` takes up in the unified buffer.
constexpr int32_t padded(int64_t count, int32_t element_bytes = 4) {
  const int32_t in_block = kBlockBytes >> element_bytes / 2;  // For 1, 2 or 4, without a division.
  return static_cast<int32_t>((count + in_block - 1) & -in_block);
}

// What a tile's grid is like. Unless it is gathered, a tile has one axis of each kind.
struct Style {
  bool kept_is_inner;
  Arrangement arrangement;
};

struct Cut {
  // Tiles get about `kept_budget` outputs and `tile_budget` elements.
  Cut(const Tiling& problem, Style style, int32_t kept_budget, int32_t tile_budget);

  int32_t size() const { return (tiling.kept_is_inner ? pitch : rows) * tiling.reduced; }
  bool fits() const { return growth >= 1; }

  Tiling tiling;  // Complete, but for its parts and their merge.
  int32_t rows;   // Of a whole tile's grid.
  int32_t pitch;
  double growth;  // About the factor by which the tile could grow and still fit.
  Traffic input;  // Of a whole tile.
  Traffic given_mean{};
};

constexpr int32_t kMergeFloats = 4096;  // Of each plane, at a time.

// How many outputs to merge at a time, so that each core has about one strip of them.
int32_t merge_width(const Tiling& tiling, int cores);

}  // namespace aclnn_ops::ascend::statistics
