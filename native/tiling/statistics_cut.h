// One way to cut the input of a statistics operator into tiles.
#pragma once

#include "kernels/chip.h"
#include "kernels/statistics.h"
#include "tiling/cores.h"

namespace aclnn_ops::ascend::statistics {

constexpr int32_t size_of(Format format) { return format == Format::kFloat32 ? 4 : 2; }

struct Layout {
  bool kept_is_inner;
  bool gathers;  // Otherwise a tile is used as it arrives, so it has one axis of each kind.
};

// What it takes to load an operand's part of a whole tile.
struct Transfer {
  int64_t bytes;
  double pieces;  // On average, since the runs start at various places within a piece.
  int64_t copies;
};

struct Cut {
  // Tiles get at most `kept_budget` outputs and about `tile_budget` elements.
  Cut(const Tiling& problem, Layout layout, int32_t kept_budget, int32_t tile_budget);

  bool fits_in_buffer() const;

  Tiling tiling;    // Complete, but for its parts.
  int32_t reduced;  // A whole tile's elements per output.
  int32_t rows;     // Of its grid.
  int32_t pitch;
  Transfer input;
  Transfer given_mean{};
};

}  // namespace aclnn_ops::ascend::statistics
