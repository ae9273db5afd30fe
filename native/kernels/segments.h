// What the host tells the segment kernels. docs/segments.md explains them.
//
// A member's place is its position plus the number of its segment, so that a result counts as much
// work as a row. The places are cut into cells, and the columns into strips. The cores share the
// cells of all strips. A segment belongs to the cell in which it starts, unless it is a hub: one
// that is longer than a cell, and worth sharing. Each cell reduces its own piece of a hub, and a
// second launch merges the pieces.
#pragma once

#include <cstdint>

#include "kernels/index.h"

namespace aclnn_ops::ascend::segments {

enum class Fold : int32_t { kSum, kMean, kMax, kMin, kMoments };

// What is known of some rows, column by column. Only moments have more than the first plane.
enum Plane : int32_t {
  kTotal,
  kDeviations,  // Their sum, from the pivot.
  kSquares,     // Of the deviations from the pivot at first, and later of those from the mean.
  kPivot,       // The first row.
  kMomentPlanes
};

constexpr int32_t kMaxStageRows = 256;
constexpr int32_t kMaxCells = 240;
constexpr int32_t kListChunk = 256;  // The offsets, or indices, that are loaded at a time.
constexpr int32_t kSearchFan = 16;   // The offsets that one round of a search looks at.

// A cell's record in the workspace is four int64.
enum Field : int32_t {
  kHub,        // The hub that starts in this cell, or -1.
  kLastCell,   // Where that hub ends.
  kFirstRows,  // The rows of its piece, without those that were skipped.
  kLaterRows,  // The same for the piece of a hub that started earlier.
  kRecordFields
};
constexpr int32_t kRecordBytes = kRecordFields * 8;

// The offsets or the lengths, and the index. An element size of 0 means that the list is absent.
struct Lists {
  IndexRange range;
  int64_t members;
  int64_t segments;
  int64_t length;  // Of every segment with its padding, if there are no offsets.
  int32_t offset_bytes;
  int32_t length_bytes;
  int32_t index_bytes;
};

// How a kernel lays out rows in the unified buffer. All its grids have the same pitch.
struct Grids {
  int32_t columns;  // Of a strip.
  int32_t pitch;    // In elements.
  int32_t rows;     // That are loaded at a time.
  int32_t results;  // That are finished at a time.
};

// One plane of a grid of rows, of the results or of one result takes whole repeats.
struct Spaces {
  // Of both kernels. A number is four bytes, and `blocks` and `weight_blocks` have a block for
  // each.
  Space records, planes, mask, counts, blocks, outputs;
  // Of the first kernel: its stages, and the running planes of a long segment.
  Space inputs, widened, deviations, weights, weight_blocks, picks;
  Space kept, added, lost, carry_mask;
  // Of the second.
  Space pieces, piece_rows, piece_blocks;
};

// What the first kernel allocates beside its spaces and its report, to read and search the lists.
constexpr int32_t kReaderBytes = 2 * kListChunk * 8;
constexpr int32_t kPeekedBytes = 2 * kBlockBytes;
constexpr int32_t kSampleBytes = 2 * kSearchFan * kBlockBytes;

struct Tiling {
  Lists lists;
  Fold fold;
  aclDataType input_type;
  aclDataType out_type;
  aclDataType weights_type;
  int32_t input_bytes;
  int32_t out_bytes;
  int32_t weight_bytes;  // 0 without weights.
  int32_t planes;
  float correction;
  float fill;
  // The input is slabs of rows, one for each position of the axes before dim. No strip spans two.
  int64_t slabs;
  int64_t width;                                        // Of a row in one slab.
  int64_t input_slab_pitch, out_slab_pitch, out_pitch;  // In elements.
  int64_t batch_pitch;  // In a padded batch, from one segment's slabs to the next one's.
  int64_t cells;
  int64_t cell_places;
  int64_t longest_whole;  // A longer segment is a hub. At least cell_places.
  bool may_have_hubs;
  Grids grids;
  int32_t weights_at;  // Where they lie in an input buffer, after the rows.
  Spaces spaces;
};

// `checked` is as in IndexCall.
struct Call {
  uint8_t* input;
  uint8_t* offsets;  // Or the lengths.
  uint8_t* index;
  uint8_t* weights;
  uint8_t* out;
  uint8_t* mean;
  uint8_t* report;
  uint8_t* records;
  uint8_t* pieces;  // float32, shaped (first or later, planes, cells, slabs, width).
  bool checked;
  void* stream;
};

void launch_check(const Lists& lists, const Call& call, int cores);
void launch_reduce(const Tiling& tiling, const Call& call, int cores);
void launch_merge(const Tiling& tiling, const Call& call, int cores);

}  // namespace aclnn_ops::ascend::segments
