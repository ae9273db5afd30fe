// The choice of the tile that a gather or scatter keeps in the unified buffer.
#pragma once

#include "tiling/index_plan.h"

namespace aclnn_ops::ascend {

struct TileShape {
  Walk walk;
  int64_t window;
  int32_t buffers;  // 2 if the next tile has room to load meanwhile.
  Placement tile;
  Placement chunk;
  double cycles;

  bool is_windowed() const { return window < walk.range.slots; }
  int64_t places() const { return walk.batch.step * tile.pitches.batch; }
};

// About all that a call's operands hold.
inline double moved_bytes(const Walk& walk, bool scatters) {
  const int64_t size = walk.element_bytes;
  return real(lane_count(walk)) * real(walk.range.slots * (scatters ? 2 : 1) * size +
                                       walk.along.size * (size + walk.index_bytes));
}

// What the choice needs to know about a kernel.
class TileKernel {
 public:
  virtual ~TileKernel() = default;
  // What its spaces leave of the unified buffer; below 0 if they do not fit.
  virtual int64_t spare_bytes(const TileShape& shape) const = 0;
  // About what its spaces need for each place in a tile.
  virtual int64_t place_bytes(const Walk& walk) const { return walk.element_bytes; }
  virtual Work chunk_work(const TileShape& shape, Misses misses) const = 0;
  virtual void launch(const TileShape& shape, const IndexCall& call, int cores) const = 0;

  unsigned tile_operands = 0;
  unsigned chunk_operands = 0;
  // A scatter's windows are tasks, and are stored. A gather's task takes its windows in turn, and
  // its rows may be split.
  bool scatters = false;
  bool has_windows = true;
  int64_t fixed_chunk = 0;     // If not 0, a chunk may have this many places, and is best with all.
  bool whole_repeats = false;  // One batch, with rows that are whole repeats.
};

// The shape that finishes first, if any fits.
std::optional<TileShape> best_tile_shape(const Walk& walk, const TileKernel& kernel, int cores,
                                         Misses misses);

// Tries the kernel on the operands as they lie and, if it `may_transpose`, between two transposes.
// It is tiled only where the `least` cycles of a core's own work leave it a chance.
void keep_faster_tiles(Method& best, const Walk& walk,
                       const std::shared_ptr<const TileKernel>& kernel, int cores, double least,
                       bool may_transpose);

// The cores for a walk whose indices take `cycles` each, beside moving the data.
inline int cores_for_tiles(const Walk& walk, double cycles, int available) {
  const double lanes = real(lane_count(walk));
  return cores_for(lanes * (real(walk.along.size) * cycles +
                            real(walk.range.slots) * travel_cycles(2 * walk.element_bytes)),
                   available);
}

// The kernel between two transposes, which make each lane consecutive.
Method tile_transposed(const Walk& walk, std::shared_ptr<const TileKernel> kernel, int cores);

}  // namespace aclnn_ops::ascend
