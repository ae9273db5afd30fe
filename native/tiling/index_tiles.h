// The search for the tile that a gather or scatter keeps in the unified buffer.
#pragma once

#include <functional>
#include <optional>

#include "tiling/index_walk.h"

namespace aclnn_ops::ascend {

// What a kernel asks of its tiling.
struct TileNeeds {
  unsigned tile_operands;
  unsigned chunk_operands;
  int64_t tile_extra_bytes;    // For each place in the tile, beside the data itself.
  int64_t chunk_bytes;         // For each place in a chunk.
  int64_t window_chunk_bytes;  // The same, added if the tile does not hold every slot.
  bool windows_are_tasks;      // If not, a task takes its windows in turn, and its rows may split.
  bool whole_repeats;  // One batch and one window, with rows that are whole repeats of int32.
};

struct TileShape {
  Walk walk;
  Tile tile;
  Placement tile_placement;
  Placement chunk_placement;
  double cycles;  // Of the busiest core, with a handicap for repeated reads and idle cores.

  int64_t windows() const { return divide_up(walk.range.slots, tile.window); }
  int64_t places() const { return walk.batch.step * tile.pitches.batch; }
  // Of each task in each window.
  double chunks() const {
    return static_cast<double>(walk.rows_per_part) / static_cast<double>(walk.along.step);
  }
};

// The shape whose busiest core finishes first, if any fits.
std::optional<TileShape> best_tile_shape(
    const Walk& walk, const TileNeeds& needs, int cores,
    const std::function<double(const TileShape&)>& task_cycles);

}  // namespace aclnn_ops::ascend
