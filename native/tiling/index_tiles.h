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

// What the choice needs to know about a kernel.
class TileKernel {
 public:
  virtual ~TileKernel() = default;
  // What its spaces leave of the unified buffer; below 0 if they do not fit.
  virtual int64_t spare_bytes(const TileShape& shape) const = 0;
  virtual Work chunk_work(const TileShape& shape, double misses) const = 0;
  virtual void launch(const TileShape& shape, const IndexCall& call, int cores) const = 0;

  unsigned tile_operands = 0;
  unsigned chunk_operands = 0;
  // A scatter's windows are tasks, and are stored. A gather's task takes its windows in turn, and
  // its rows may be split.
  bool scatters = false;
  bool whole_lanes = false;    // One chunk and one window. Only the last store is not overlapped.
  bool whole_repeats = false;  // One batch and one window, with rows that are whole repeats.
};

// The shape that finishes first, if any fits. `misses` is the share of the operands not in L2.
std::optional<TileShape> best_tile_shape(const Walk& walk, const TileKernel& kernel, int cores,
                                         double misses);

// One launch of the kernel on the operands as they lie.
std::optional<Method> tile_directly(const Walk& walk, std::shared_ptr<const TileKernel> kernel,
                                    int cores);

// The cores for a walk whose indices take `cycles` each, beside moving the data.
inline int cores_for_tiles(const Walk& walk, double cycles) {
  const double lanes = real(lane_count(walk));
  return cores_for(lanes * (real(walk.along.size) * cycles +
                            real(walk.range.slots) * travel_cycles(2 * walk.element_bytes)));
}

// The kernel between two transposes, which make each lane consecutive.
std::optional<Method> tile_transposed(const Walk& walk, std::shared_ptr<const TileKernel> kernel,
                                      int cores);

}  // namespace aclnn_ops::ascend
