// Arithmetic on rows of float32 that lie one after another in the unified buffer.
#pragma once

#include "kernels/grid.h"
#include "kernels/index_buffers.h"
#include "kernels/segments.h"

namespace aclnn_ops::ascend::segments {

// The operands of Call that are not lists, as a kernel has them.
struct Addresses {
  GM_ADDR input;
  GM_ADDR weights;
  GM_ADDR out;
  GM_ADDR mean;
  GM_ADDR records;
  GM_ADDR pieces;
};

// Leaves the barrier to the caller, so that many can be in flight.
__aicore__ inline void combine(Fold fold, const Floats& to, const Floats& a, const Floats& b,
                               int32_t count) {
  if (fold == Fold::kMax) {
    AscendC::Max(to, a, b, count);
  } else if (fold == Fold::kMin) {
    AscendC::Min(to, a, b, count);
  } else {
    AscendC::Add(to, a, b, count);
  }
}

// Without a barrier, too.
__aicore__ inline void move(const Floats& to, const Floats& from, int32_t count) {
  AscendC::Muls(to, from, 1.0f, count);
}

// Rows to reduce, and where their results go.
struct Folding {
  Floats to;
  Floats rows;
};

// Reduces consecutive groups of rows to one row each, and destroys them. A group's lower half is
// combined into its upper half until one row remains, which keeps the rounding error logarithmic.
// All groups of all planes take each step together, so they share its barrier. An empty group's
// result is left alone.
template <int32_t kPlanes>
__aicore__ inline void fold_groups(Fold fold, const Folding (&planes)[kPlanes],
                                   const int16_t* counts, int32_t groups, int32_t pitch) {
  bool unfinished = true;
  for (int32_t step = 0; unfinished; ++step) {
    unfinished = false;
    for (int32_t i = 0, first = 0; i < groups; first += counts[i++]) {
      const int32_t left = (counts[i] + (1 << step) - 1) >> step;
      if (left < (step == 0 ? 1 : 2)) continue;
      unfinished = unfinished || left > 2;
      for (const Folding& plane : planes) {
        const Floats top = plane.rows[first * pitch];
        if (left == 1) {
          move(plane.to[i * pitch], top, pitch);
        } else {
          combine(fold, left == 2 ? plane.to[i * pitch] : top, top, top[(left - left / 2) * pitch],
                  left / 2 * pitch);
        }
      }
    }
    vector_barrier();
  }
}

// A grid in which row i holds numbers[i] throughout. It needs a block for each, in eights.
__aicore__ inline Grid spread_numbers(const Floats& blocks, const Floats& numbers, int32_t count) {
  AscendC::Brcb(blocks, numbers, static_cast<uint8_t>(ceil_div(count, kBlockLanes)),
                AscendC::BrcbRepeatParams{1, kBlockLanes});
  vector_barrier();
  return {blocks, kBlockLanes, true};
}

// Numbers that the scalar unit writes for the vector unit, such as the rows' counts.
class Handover {
 public:
  __aicore__ inline void open(const Space& space) { buffers_.open(space); }
  __aicore__ inline Bytes begin() { return buffers_.acquire(); }
  __aicore__ inline static void publish() { wait_for<HardEvent::S_V>(); }
  __aicore__ inline void end() { buffers_.release(); }
  __aicore__ inline void close() { buffers_.close(); }

 private:
  Buffers<HardEvent::V_S> buffers_;
};

// The columns of a strip.
struct Strip {
  int64_t slab;
  int64_t first;
  int32_t columns;
};

// This core's cells, a strip at a time.
class Shares {
 public:
  __aicore__ inline explicit Shares(const Tiling& tiling)
      : tiling_(tiling),
        strips_(ceil_div<int64_t>(tiling.width, tiling.grids.columns)),
        left_(core_share(tiling.slabs * strips_ * tiling.cells)) {}

  __aicore__ inline bool next(Strip& strip, Range& cells) {
    if (left_.begin == left_.end) return false;
    const int64_t number = left_.begin / tiling_.cells;
    const int64_t first = number % strips_ * tiling_.grids.columns;
    strip = {number / strips_, first,
             static_cast<int32_t>(lesser<int64_t>(tiling_.grids.columns, tiling_.width - first))};
    cells.begin = left_.begin % tiling_.cells;
    cells.end = lesser(tiling_.cells, cells.begin + left_.end - left_.begin);
    left_.begin += cells.end - cells.begin;
    return true;
  }

 private:
  const Tiling& tiling_;
  int64_t strips_;  // Of a slab.
  Range left_;
};

// Where the planes of a hub's piece lie in the workspace. The pieces of later cells follow.
__aicore__ inline Box piece_box(const Tiling& tiling, GM_ADDR pieces, bool is_first, int64_t cell,
                                const Strip& strip) {
  const int64_t pitch = tiling.slabs * tiling.width;
  const int64_t plane = tiling.cells * pitch;
  const int64_t offset = (is_first ? 0 : tiling.planes * plane) + cell * pitch +
                         strip.slab * tiling.width + strip.first;
  return {pieces + offset * 4, 4, tiling.planes, 1, strip.columns, plane, pitch};
}

}  // namespace aclnn_ops::ascend::segments
