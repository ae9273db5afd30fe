// What the normalize kernel is told: see docs/ascend-elementwise.md. A cast has no parameters.
#pragma once

#include <cstdint>

#include "acl/acl.h"
#include "kernels/chip.h"

namespace aclnn_ops::ascend::normalize {

constexpr int32_t kMaxAxes = 8;
constexpr int32_t kTables = 4;  // Mean, scale, weight and bias, in the order in which they apply.
constexpr int32_t kData = kTables;  // Follows them in a list of strides. The output's are the same.
// One instruction must be able to cover a row.
constexpr int32_t kMaxTileElements = (kMaxRepeats - 1) * kRepeatLanes;

struct Axis {
  int64_t size;
  int64_t tiles;
  int64_t strides[kTables + 1];
  int32_t extent;  // Of every tile but the last.
};

// An operand's part of a tile: rows that lie `stride` apart in global memory, and `pitch` apart in
// the unified buffer. Where the operand varies along the row axis, or along the column axis, the
// tile's extent on that axis multiplies `rows`, or `columns`.
struct Part {
  int64_t stride;
  int32_t rows, columns, pitch;
};

// How a parameter's table lines up with the tile.
enum class Form : int32_t {
  kAbsent,
  kNumber,     // No table.
  kByRow,      // A block for each row, with one value in all of its lanes.
  kByColumn,   // One row, which serves all.
  kByElement,  // Shaped like the tile.
};

struct Table {
  Form form;
  float number;
  aclDataType type;
  int32_t element_bytes;
  Part part;
  int32_t staged_at;  // Where the part is loaded, in bytes from the start of the input's buffer.
  int32_t staged;     // The elements that it takes up there.
  int32_t entries;    // The values that the table is made of.
  // How many consecutive elements of the tile an entry stands for. Only kByElement has over one.
  int32_t span;
  // The table whose offsets Gather uses to put the entries in order, or -1 if they already are.
  int32_t offsets_of;
  Space floats, offsets;
};

struct Tiling {
  Axis axes[kMaxAxes];
  int32_t rank;
  int32_t order[kMaxAxes];  // The axes in the order in which tiles are numbered, fastest first.
  int64_t tiles;

  // A tile's columns are the axes from `column_axis` on, and its rows are those before. It has all
  // of the inner ones, a piece of `column_axis` and of `row_axis`, and one position of any other.
  int32_t row_axis;  // -1 if a tile is one row.
  int32_t column_axis;
  Part data;
  // The arithmetic sees rows of this many floats. That is data.pitch, unless a tile of one row is
  // folded into several, all with the same parameters.
  int32_t width;
  int32_t floats;  // Of the whole tile, in such rows.

  aclDataType input_type, out_type;
  int32_t input_bytes;
  Table tables[kTables];
  bool scale_is_std;
  float root_eps;

  struct {
    Space input, output, work, ones;
  } spaces;
};

struct Addresses {
  void* input;
  void* parameters[kTables];
  void* out;
};

void launch_normalize(const Tiling& tiling, const Addresses& addresses, int cores, void* stream);
// Repeats eight bytes over the output.
void launch_fill(void* out, uint64_t pattern, int64_t bytes, int cores, void* stream);

}  // namespace aclnn_ops::ascend::normalize
