// The inner loops of gather and scatter. simd/ defines them once and is built for each instruction
// set.
#pragma once

#include <cstdint>

#include "api/problem.h"
#include "cpu/index_range.h"

namespace aclnn_ops::cpu {

// A two-dimensional view. Strides count bytes.
struct Panel {
  char* data;
  int64_t row, column;
};

enum class Stores { kCached, kStreaming };

// Copies, or converts between float32 and a half type.
using Move = void (*)(const Panel& to, const Panel& from, int64_t rows, int64_t columns, Stores);

// Indices that need a copy, or a table, are handled this many at a time.
inline constexpr int64_t kChunk = 256;

// Which slot the index in column c of a row names, counted from the row's first.
enum class Addressing {
  kLane,     // index: the row is one contiguous lane.
  kStrip,    // index * scale + c: the row crosses neighbouring lanes.
  kPattern,  // index * scale + pattern[c]: anything else, such as several short lanes in one row.
};

// What a sweep is built for, beside its type and operation.
struct SweepKind {
  aclDataType index_type;
  Negative negative;
  Addressing addressing;
};

inline constexpr int64_t kSweepStep = 16;

// Rows of contiguous indices, and of the values that they gather or scatter.
struct Sweep {
  struct Rows {
    char* data;
    int64_t pitch;  // In bytes, as is the distance to prefetch at.
    int64_t ahead;
  };
  Rows index, values;
  char* slots;
  int64_t slots_pitch;
  int64_t rows, columns;
  IndexRange range;
  int64_t scale;
  const int64_t* pattern;
  // Unless it is 0, the pattern's first kSweepStep entries repeat, each time this many bytes on.
  int64_t pattern_shift;
  bool is_flat;  // The pattern spans several short rows.
  // What the next strip will copy, prefetched at `upcoming_step` bytes for each kSweepStep indices.
  // Only a scatter has a second.
  const char* upcoming[2];
  int64_t upcoming_step;
  // For a gather: the bits of a skipped value, and its stores. Streamed rows are aligned to lines.
  uint64_t fill;
  Stores stores;
  bool scouts;  // Whether a Scout goes ahead.
};

// Stops at a bad index, and returns false.
using Sweeper = bool (*)(const Sweep&);

// A gather from `lanes` contiguous lanes of range.size slots, with `count` indices in each.
struct ShortLanes {
  const char *data, *index;
  char* out;
  int64_t lanes, count;
  IndexRange range;
  uint64_t fill;
};
using Permute = bool (*)(const ShortLanes&);

// Rows at data + offsets[i], in bytes.
struct RowList {
  char* data;
  const int64_t* offsets;
};
using UpdateRows = void (*)(RowList to, RowList from, int64_t count, int64_t width, Stores);

// The bytes of a mean's sum, and of its tally: the sum with a count. Both start as zero bytes.
static constexpr int64_t mean_sum_bytes(aclDataType type) { return type == ACL_DOUBLE ? 16 : 8; }
static constexpr int64_t tally_bytes(aclDataType type) { return 2 * mean_sum_bytes(type); }

struct MeanKernels {
  // Adds each update to its slot's tally.
  Sweeper (*tally)(const SweepKind&);
  // Replaces the slots that were hit by their means. Slots of a half type are float32 here.
  void (*average_tallies)(char* slots, const char* tallies, int64_t count, bool include_self);
  // The same two steps for whole rows, which have rows of sums and one count each.
  UpdateRows add_rows;
  void (*average_rows)(RowList slots, const char* sums, const uint32_t* hits, int64_t count,
                       int64_t width, bool include_self);
};

struct IndexKernels {
  Move (*copy)(int size);
  Move (*convert)(aclDataType to, aclDataType from);
  Sweeper (*gather)(const SweepKind&, int size);
  // For a tile's Addressing::kStrip, these compare a vector of indices with every slot's number in
  // turn. They are null where there are too many slots for that to pay.
  Sweeper (*gather_by_selection)(aclDataType index, int size, int64_t slots);
  Sweeper (*update_by_selection)(aclDataType index, aclDataType, int size, Reduction,
                                 int64_t slots);
  // Null unless a lane fits two vectors, and the instruction set can permute them.
  Permute (*permute)(aclDataType index, int size, int64_t slots, int64_t count);
  // Adds or multiplies a half type into float32 slots.
  Sweeper (*accumulate)(const SweepKind&, aclDataType, Reduction);
  bool (*in_range)(const void* index, aclDataType, int64_t stride, int64_t count, IndexRange);
  UpdateRows (*reduce_rows)(aclDataType, int size, Reduction);
  UpdateRows (*reduce_converted_rows)(aclDataType to, aclDataType from, Reduction);
  MeanKernels (*mean)(aclDataType);
  void (*widen)(int64_t* to, const void* from, aclDataType, int64_t count);

  Move move(aclDataType to, aclDataType from) const {
    return to == from ? copy(element_size(to)) : convert(to, from);
  }
  UpdateRows update_rows(aclDataType to, aclDataType from, Reduction reduction) const {
    if (to == from) return reduce_rows(to, element_size(to), reduction);
    return reduce_converted_rows(to, from, reduction);
  }
};

// Updates slots of the updates' own type. That takes no vectors, so it is built only once.
Sweeper scalar_update(const SweepKind&, aclDataType, Reduction);

// Those of the instruction set now chosen.
const IndexKernels& index_kernels();

}  // namespace aclnn_ops::cpu
