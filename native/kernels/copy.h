// What the host tells the kernels that copy between views. docs/ascend-copy.md explains them.
#pragma once

#include "kernels/index.h"

namespace aclnn_ops::ascend {

// Axis 0 counts the bytes that are consecutive in both views. The tensors' other axes follow, in
// the order of the output's strides.
constexpr int32_t kMaxCopyAxes = 9;

// How a tile of one view lies in memory, and how it travels. All distances count bytes.
struct CopySide {
  int64_t strides[kMaxCopyAxes];  // In global memory.
  int32_t pitches[kMaxCopyAxes];  // In the unified buffer.
  uint32_t row_axes;              // A bit for each axis that lies within one row of a copy.
  int32_t stacked_axis;           // One copy takes all rows along this axis, unless it is 0.
  int32_t bytes;                  // What a tile takes up in the unified buffer, in whole blocks.
};

struct CopyTiles {
  int32_t rank;
  int64_t sizes[kMaxCopyAxes];
  int32_t extents[kMaxCopyAxes];  // Of a tile. The last one along an axis may be smaller.
  int64_t tiles;
  CopySide from;
  CopySide to;
  // Only copy_gathered reads the rest.
  int32_t word;  // The 1, 2 or 4 bytes that it moves as one.
  bool repeats;  // Every tile has the same source.
  struct {
    Space input, output, offsets, before, after;
  } spaces;
};

// copy_gathered takes tiles of bytes two at a time, since Gather moves at least 16 bits.
constexpr int32_t kPairedTiles = 2;

// Both copy from the data to the output, unless the call's report forbids that.
void launch_copy_rows(const CopyTiles& tiling, const IndexCall& call, int cores);
void launch_copy_gathered(const CopyTiles& tiling, const IndexCall& call, int cores);

}  // namespace aclnn_ops::ascend
