// What the statistics kernels are told: see docs/ascend-statistics.md.
#pragma once

#include <cstdint>

#include "acl/acl.h"
#include "kernels/chip.h"

namespace aclnn_ops::ascend::statistics {

constexpr int32_t kMaxAxes = 8;
constexpr int32_t kQueueDepth = 2;  // One tile is loaded while another is summed.
// The pivot is the mean of at least one in this many of the values. The squares around it are then
// at most as many times those around the true mean.
constexpr int32_t kValuesPerSample = 16;
constexpr int32_t kTransposedRows = 16;  // What one repeat of TransDataTo5HD takes.

// What a set of values is summarised by, one vector each: the sums of (x - pivot)^2 and of
// (x - pivot), their number, and the pivot. With a given mean only the first is needed.
enum Plane : int32_t { kSquares, kSum, kCount, kPivot, kPlanes };

// The input is cut into boxes, the tiles. Among the kept axes, and among the reduced ones, a tile
// spans the inner axes whole, one axis in part, and a single position of the rest.
struct Axis {
  int64_t size;
  int64_t tiles;
  int32_t extent;  // Of every tile but the last.
  bool reduced;
};

// How the runs that were loaded become a grid.
enum class Arrangement : int32_t { kAsLoaded, kTransposed, kGathered };

// How an operand's part of a tile is copied: as contiguous runs, each padded to whole blocks.
struct Source {
  int64_t strides[kMaxAxes];
  aclDataType type;
  int32_t element_bytes;
  int32_t run_axis;  // The outermost axis within a run; `rank` if a run is one element.
  int32_t row_axis;  // The runs along this axis move in one copy; -1 if there is none.
  int32_t staged;    // The elements that the runs take up.
  Arrangement arrangement;
};

enum class Mean : int32_t { kComputed, kGivenPerOutput, kGivenPerElement };

// How the pivots are taken from a grid.
enum class Subtraction : int32_t {
  kByRows,
  kByBlocks,  // For short rows, which would leave much of a repeat idle.
  kScalars,   // For long rows. Adds takes half as long as Sub, but an instruction for each row.
};

enum Buffer : int32_t {
  kTotals,   // The planes of all values so far,
  kBatch,    // of the next ones,
  kResults,  // and on their way out.
  kMask,
  kInput,  // A queue of runs, or of partial results.
  kInputOffsets,
  kGivenMean,  // A queue of runs.
  kGivenMeanOffsets,
  kCentres,  // What is subtracted from a tile, where the pivots as they are will not do.
  kFirstScratch,
  kSecondScratch,
  kFolds,  // The steps of summing rows.
  kLastFolds,
  kBuffers,
};

// A kernel's share of the unified buffer. tiling/statistics_buffers.cpp works it out.
struct Buffers {
  int32_t lanes;  // Of each plane.
  Space spaces[kBuffers];
};

struct Tiling {
  Axis axes[kMaxAxes];
  int32_t rank;
  // The axes in the order in which tiles are numbered, fastest first. Those along which a given
  // mean is broadcast lead, so that consecutive tiles share their part of it.
  int32_t order[kMaxAxes];
  bool kept_is_inner;  // Whether a tile's outputs are its columns, rather than its rows.
  Subtraction subtraction;
  int32_t pitch_unit;  // A grid's rows are a multiple of this many floats apart.
  Source input;
  Source given_mean;
  Mean mean;
  int32_t kept;     // The outputs of a whole tile.
  int32_t reduced;  // Its elements for each of them.
  Buffers reducer;

  int64_t kept_tiles;
  int64_t reduced_tiles;
  // Each output's reduction is split into this many parts. With more than one, their planes go to
  // the workspace as [kept tile][part][plane][partial_pitch], and a second launch merges them.
  int64_t parts;
  int32_t planes;
  int32_t partial_pitch;
  int32_t merge_width;  // The merge takes this many outputs at a time,
  int32_t merge_depth;  // and this many parts of each.
  Buffers merger;

  aclDataType spread_type;
  aclDataType mean_type;
  float scale;  // 1 / (count - correction)
  float eps;
  float least_root;
  bool invert;
  bool around_zero;  // The mean is given as 0, and has no address.
};

struct Addresses {
  void* input;
  void* mean;
  void* residual;  // What rounding takes from the mean; null if that is not wanted.
  void* spread;
  void* workspace;
};

void launch_reduce(const Tiling& tiling, const Addresses& addresses, int cores, void* stream);
// With no parts to merge, every output is NaN.
void launch_merge(const Tiling& tiling, const Addresses& addresses, int cores, void* stream);

}  // namespace aclnn_ops::ascend::statistics
