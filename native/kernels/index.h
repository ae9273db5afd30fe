// What the host tells the gather, scatter and widen kernels. docs/ascend-indexing.md explains them.
#pragma once

#include <cstdint>

#include "acl/acl.h"

namespace aclnn_ops::ascend {

// In elements. `position` is the stride in C order over the index's shape.
struct Strides {
  int64_t data;
  int64_t index;
  int64_t updates;
  int64_t out;
  int64_t position;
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
  int32_t loop_count;
  int32_t index_bytes;
  int32_t element_bytes;
  int32_t capacity;  // The elements that a chunk takes up, in whole repeats.
  Pitches chunk;
  IndexRange range;  // Its slots are the data's extent along dim.
  int64_t rows_per_part;
  int64_t row_parts;
  int64_t slot_parts;
  int64_t tasks;
};

// A scatter packs a place in the chunk and a place in the tile into one int32.
constexpr int32_t kChunkBits = 13;
constexpr int32_t kMaxChunk = 1 << kChunkBits;

// The data that a task keeps in the unified buffer: `window` slots of each of its lanes.
struct Tile {
  Pitches pitches;
  int32_t window;
  int32_t buffers;  // 2 if the next tile has room to load meanwhile.
};

enum class Combine : int32_t { kOverwrite, kAdd, kMultiply, kMax, kMin };

struct Update {
  aclDataType type;  // For an overwrite, the signed integer of the right size.
  Combine combine;
  bool mean;
  bool include_self;
  bool widened;   // A half type, combined in float32.
  bool constant;  // All updates are one element.
};

struct GatherTiles {
  Walk walk;
  Tile tile;
  uint64_t fill;  // The bits that a skipped index gives.
};

struct ScatterTiles {
  Walk walk;
  Tile tile;
  Update update;
  bool by_select;  // The vector unit tries every slot, in place of the scalar loop.
  bool filtered;   // A chunk holds padding, or indices of other windows.
};

// The most updates that scatter_groups sorts at once, and the bytes of rows that it loads at once.
constexpr int32_t kMaxListed = 4096;
constexpr int32_t kStageBytes = 12 * 1024;

// A slot's key is its product with an odd factor plus an offset, wrapped to int32, plus its own
// bits from 32 up. So no two slots share one. Each part of the slots is a range of keys.
struct Keys {
  int32_t factor;
  int32_t offset;
  int64_t first;
  int64_t last;
  int64_t per_part;
};

struct ScatterGroups {
  Walk walk;
  Update update;
  Keys keys;
  bool whole_groups;  // A slot's updates must all be combined before it is stored.
  bool filtered;      // The vector unit picks out the part's indices.
};

constexpr int32_t kReportSlots = 64;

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
  uint8_t* updates;  // If null, every update is `value`.
  uint64_t value;
  uint8_t* out;
  uint8_t* report;
  bool checked;
  void* stream;
};

void launch_check_index(const Walk& walk, const EarlierReports& earlier, const IndexCall& call,
                        int cores);
void launch_gather_tiles(const GatherTiles& tiling, const IndexCall& call, int cores);
void launch_gather_rows(const Walk& walk, uint64_t fill, const IndexCall& call, int cores);
void launch_scatter_tiles(const ScatterTiles& tiling, const IndexCall& call, int cores);
void launch_scatter_groups(const ScatterGroups& tiling, const IndexCall& call, int cores);
// From the data to the output. It writes no report.
void launch_copy(int64_t bytes, const IndexCall& call, int cores);
void launch_widen(aclDataType type, int64_t count, const IndexCall& call, int cores);

}  // namespace aclnn_ops::ascend
