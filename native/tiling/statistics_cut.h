// One way to cut the input of a statistics operator into tiles.
#pragma once

#include "kernels/chip.h"
#include "kernels/statistics.h"
#include "tiling/cores.h"

namespace aclnn_ops::ascend::statistics {

constexpr int32_t size_of(Format format) { return format == Format::kFloat32 ? 4 : 2; }

// The elements that a row of `count` takes up in the unified buffer.
constexpr int32_t padded(int64_t count, Format format = Format::kFloat32) {
  return static_cast<int32_t>(align_up(count, kBlockBytes / size_of(format)));
}

// What a tile's grid is like. Unless it is gathered, a tile has one axis of each kind.
struct Style {
  bool kept_is_inner;
  Arrangement arrangement;
};

// What it takes to load an operand's part of a whole tile.
struct Transfer {
  int64_t bytes;
  double own_cycles;     // Of the core's pipe.
  double shared_cycles;  // Of memory or of L2, whichever is busier.
};

struct Cut {
  // Tiles get about `kept_budget` outputs and `tile_budget` elements.
  Cut(const Tiling& problem, Style style, int32_t kept_budget, int32_t tile_budget);

  int32_t size() const { return (tiling.kept_is_inner ? pitch : rows) * tiling.reduced; }
  // About the size at which the buffers would just fit.
  int32_t room() const;

  Tiling tiling;  // Complete, but for its parts and their merge.
  int32_t rows;   // Of a whole tile's grid.
  int32_t pitch;
  Transfer input;
  Transfer given_mean{};
};

constexpr int32_t kMergeFloats = 4096;  // Of each plane, at a time.

// How many outputs to merge at a time, so that each core has about one strip of them.
int32_t merge_width(const Tiling& tiling, int cores);

}  // namespace aclnn_ops::ascend::statistics
