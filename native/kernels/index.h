// What the host tells the gather, scatter and widen kernels. docs/ascend-indexing.md explains them.
#pragma once

#include <cstdint>

#include "acl/acl.h"
#include "kernels/chip.h"

namespace aclnn_ops::ascend {

// In elements. `position` is the stride in C order over the index's shape. `given` is that of the
// caller's index, which differs from `index` if the kernel reads a transposed copy.
struct Strides {
  int64_t data;
  int64_t index;
  int64_t updates;
  int64_t out;
  int64_t position;
  int64_t given;
};

// An axis of the index, taken `step` at a time. One that a problem lacks has size 1.
struct WalkAxis {
  int64_t size;
  int64_t step;
  Strides strides;
};

// How far apart the batches and rows of a box lie in the unified buffer, in elements.
struct Pitches {
  int32_t batch;
  int32_t row;
};

// Valid indices lie in [0, slots). One below 0 may also count from the end, or be padding.
struct IndexRange {
  int64_t slots;
  bool wraps;
  bool skips;
};

constexpr int32_t kMaxLoops = 7;

// Cuts the index into tasks, which the cores take in turn. A task is one step of every axis off
// dim, one part of the rows along dim and one part of the slots. It reads the index in chunks of
// batch.step x along.step x column.step elements.
struct Walk {
  WalkAxis along;
  WalkAxis column;  // Consecutive in memory.
  WalkAxis batch;
  WalkAxis run;  // Consecutive in the data, while the index stays the same: a slice.
  WalkAxis loops[kMaxLoops];
  Strides origin;  // Where the walk starts, if it covers only a part of the call.
  bool continues;  // An earlier part has written the report.
  int32_t loop_count;
  int32_t index_bytes;
  int32_t given_bytes;
  int32_t element_bytes;
  int32_t capacity;  // The elements that a chunk takes up, in whole repeats.
  Pitches chunk;
  IndexRange range;  // Its slots are the data's extent along dim.
  int64_t rows_per_part;
  int64_t row_parts;
  int64_t slot_parts;
  int64_t tasks;
};

// The most places in a chunk.
constexpr int32_t kChunkBits = 13;
constexpr int32_t kMaxChunk = 1 << kChunkBits;

// What a kernel allocates beside its spaces: a report, and two bits for each place in a chunk.
constexpr int32_t kReportSlots = 64;
constexpr int32_t kReportBufferBytes = kRepeatBytes + 16 * kReportSlots;  // A sort may follow it.
constexpr int32_t kCheckingBytes = kReportBufferBytes + 2 * kMaxChunk / 8;

// The data that a task keeps in the unified buffer: `window` slots of each of its lanes.
struct Tile {
  Pitches pitches;
  int32_t window;
  int32_t margin;  // The elements in front of it.
};

enum class Combine : int32_t { kOverwrite, kAdd, kMultiply, kMax, kMin };

struct Update {
  aclDataType type;  // For an overwrite, the signed integer of the right size.
  Combine combine;
  bool mean;
  bool include_self;
  bool counts_hits;  // A mean has to, and so has leaving out the old value.
  bool widened;      // A half type, combined in float32.
  bool constant;     // All updates are one element.
  float scale;       // A power of two that keeps a mean's sum finite.
};

// A mean adds up this many rows as they come, and then adds their sum with compensation.
constexpr int32_t kPlainTerms = 8;

struct GatherTiles {
  Walk walk;
  Tile tile;
  uint64_t fill;  // The bits that a skipped index gives.
  struct {
    Space tile, input, output, lanes, offsets, scratch, mask;
  } spaces;
};

struct GatherRows {
  Walk walk;
  uint64_t fill;
  struct {
    Space index, stage, filler;
  } spaces;
};

// The scalar unit reads places in a tile as 16 bits.
constexpr int32_t kMaxTilePlaces = 1 << 16;

// What a reduction keeps for each place in a tile: a float32, a count and a rounding error.
struct TotalsSpaces {
  Space wide, hits, errors;
};

enum class TileMethod : int32_t {
  kLanes,    // The tile holds every slot, and the scalar unit applies each update.
  kWindows,  // It holds some slots, and the vector unit first picks out their updates.
  kSelects,  // It holds every slot, and the vector unit tries each for each row of updates.
  kInverts,  // It holds every slot, and the vector unit finds the updates of each.
};

// kInverts takes chunks of up to this many places, which four passes sort.
constexpr int32_t kMaxInverted = 2048;
// The scalar unit finishes one place of a reduction in the time that a round takes for this many.
constexpr int32_t kPlacesPerStraggler = 96;
constexpr int32_t kRoundOverheadPlaces = 640;  // What a round's barriers cost, in places.
constexpr int32_t kMaxRounds = 63;  // Rounds read past the last update, into one spare repeat.

struct InverterSpaces {
  Space sorted, merged, markers, offsets, sources;
};

struct ScatterTiles {
  Walk walk;
  Tile tile;
  Update update;
  TileMethod method;
  // Updates that repeat along an axis are loaded once, with a pitch of 0 for that axis.
  Pitches update_pitches;
  int32_t update_column_pitch;
  int32_t stretch;  // The places that kInverts takes at a time, in whole repeats.
  struct {
    Space tile, index, updates, picked, wide_updates, places, lanes, sources, slots, scratch, mask;
    TotalsSpaces totals;
    InverterSpaces inverter;
  } spaces;
};

// Matrices of `rows` x `columns`, and their transposes. Strides count elements.
struct Matrices {
  int64_t batches;
  int64_t rows;
  int64_t columns;
  int64_t from_batch;
  int64_t from_row;
  int64_t to_batch;
  int64_t to_row;
  int32_t from_bytes;  // An index of 8 bytes saturates to 4 on the way.
  int32_t to_bytes;
  int32_t tile_rows;
  int32_t tile_columns;
  int32_t from_pitch;  // These two are bytes in the unified buffer, for elements of to_bytes.
  int32_t to_pitch;
  int64_t tiles;
};

constexpr int32_t kMaxTransposed = 3;

struct Transposes {
  Matrices operands[kMaxTransposed];  // One without tiles is absent.
  struct {
    Space input, output, narrowed, offsets;
  } spaces;
};

// A long scatter into one lane, of elements or of rows. The first launch sorts each chunk of the
// index by slot. In the second, each core takes windows of slots and their part of every chunk.
constexpr int32_t kSortedChunk = 4096;
constexpr int32_t kMaxCuts = 2048;
constexpr int32_t kSortedPage = 128;  // The most chunks whose parts are loaded at once.
// Added to a slot, this makes the bits of a normal float32, which sorts as the slot would.
constexpr int32_t kKeyOffset = 1 << 24;
constexpr int64_t kMaxSortedSlots = 0x7F000000 - kKeyOffset;

struct SortedScatter {
  Walk walk;  // Each chunk is a task. The run is the row.
  Update update;
  int32_t cores;      // Of the second launch.
  int32_t strip;      // The most elements of a row that it holds at once.
  int32_t window;     // The most slots in one.
  int32_t cuts;       // More than there are windows, in whole repeats.
  int32_t stand_ins;  // Evenly spaced slots in the sample, for the cost of moving the data.
  int32_t stretch;    // As for kInverts. If it is 0, the scalar unit applies the elements.
  // Offsets in the workspace. An entry is the low 16 bits of a slot; for a row, they stand above
  // 16 bits of its place in the chunk.
  struct {
    int64_t firsts;   // int32: each core's first window, and the end of the last one's.
    int64_t cuts;     // int32: each window's first slot, and the end of the last.
    int64_t bounds;   // uint16: for each chunk and cut, the entries at or above that slot.
    int64_t entries;  // Each chunk's, from the highest slot down.
    int64_t values;   // The updates in the same order, unless they are rows or constant.
  } at;
  struct {
    Space pairs, spare, keys, payload, places, index, updates, cuts, bounds, firsts, mask;
  } sort_spaces;
  struct {
    Space tile, bounds, entries, values, wide_values, sums, scratch, mask, places;
    TotalsSpaces totals;
    InverterSpaces inverter;
  } spaces;
};

// The most updates that scatter_groups lists at once, and the most rows that it loads at once.
constexpr int32_t kMaxListed = 4096;
constexpr int32_t kMaxStagedRows = 128;

// A slot's hash is its low 16 bits less its higher bits, times an odd factor, wrapped to a signed
// number of kHashBits. No step of that overflows int32. Slots with equal higher bits have different
// hashes, and below 2^31 only a skipped index has the least. Each part of the slots is a range of
// hashes.
constexpr int32_t kHashBits = 17;
struct Hashes {
  int32_t factor;  // Below 2^15.
  int32_t first;
  int32_t last;
  int32_t per_part;
};

struct RowSpaces {
  Space stage, wide, carried, constant, sum, error, scratch, mask;
};

enum class RowMethod : int32_t {
  kGroups,    // The updates are listed, and grouped by slot.
  kLastWins,  // An overwrite of one lane at a time copies the last update in each chunk.
};

struct ScatterGroups {
  Walk walk;
  Update update;
  Hashes hashes;
  bool whole_groups;  // A slot's updates must all be combined before it is stored.
  bool filtered;      // The vector unit picks out the part's indices.
  bool checks_first;  // For a `checked` call, it does the check itself and writes the report.
  RowMethod method;
  struct {
    Space index, targets, sources, heads, places, keys, scratch, kept, mask;
    RowSpaces rows;
  } spaces;
};

// The addresses of reports that earlier launches wrote.
constexpr int32_t kMaxEarlierReports = 16;
struct EarlierReports {
  uint64_t addresses[kMaxEarlierReports];
  int32_t count;
};

// The operands of a gather or scatter. If `checked`, the report comes from an earlier launch, and
// a fault in it stops the kernel. Otherwise the kernel writes it.
struct IndexCall {
  uint8_t* data;
  uint8_t* index;
  uint8_t* given;    // The caller's index.
  uint8_t* updates;  // If null, every update is `value`.
  uint64_t value;
  uint8_t* out;
  uint8_t* report;
  uint8_t* workspace;  // Past the reports that the plan keeps there.
  bool checked;
  void* stream;
};

void launch_check_index(const Walk& walk, const EarlierReports& earlier, const IndexCall& call,
                        int cores);
void launch_gather_tiles(const GatherTiles& tiling, const IndexCall& call, int cores);
void launch_gather_rows(const GatherRows& tiling, const IndexCall& call, int cores);
void launch_scatter_tiles(const ScatterTiles& tiling, const IndexCall& call, int cores);
void launch_scatter_groups(const ScatterGroups& tiling, const EarlierReports& earlier,
                           const IndexCall& call, int cores);
// Writes the report even if the call is `checked`, for the two below to read.
void launch_sort_updates(const SortedScatter& tiling, const EarlierReports& earlier,
                         const IndexCall& call, int cores);
void launch_scatter_sorted(const SortedScatter& tiling, const IndexCall& call);
void launch_scatter_sorted_rows(const SortedScatter& tiling, const IndexCall& call);
// Obeys a report, but writes none.
void launch_transpose(const Transposes& tiling, uint8_t* const (&from)[kMaxTransposed],
                      uint8_t* const (&to)[kMaxTransposed], const IndexCall& call, int cores);
void launch_widen(aclDataType type, int64_t count, const IndexCall& call, int cores);

}  // namespace aclnn_ops::ascend
