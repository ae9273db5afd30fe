// One parameter of a normalize: loads its part of a tile, and makes a table of floats from it that
// vector instructions can apply. A table is kept for as long as tiles need the same part.
#pragma once

#include "kernels/floats.h"
#include "kernels/normalize.h"
#include "kernels/offsets.h"

namespace aclnn_ops::ascend::normalize {

struct Tile {
  int64_t offsets[kTables + 1];
  int32_t row_extent, column_extent;
};

// The copy that moves an operand's part of a tile. Rows without gaps become one.
__aicore__ inline Rows rows_of(const Tiling& tiling, const Tile& tile, const Part& part,
                               int32_t operand) {
  const bool down = tiling.row_axis >= 0 && tiling.axes[tiling.row_axis].strides[operand] != 0;
  const bool across = tiling.axes[tiling.column_axis].strides[operand] != 0;
  const int32_t rows = part.rows * (down ? tile.row_extent : 1);
  const int32_t columns = part.columns * (across ? tile.column_extent : 1);
  if (rows > 1 && (part.stride != columns || part.pitch != columns)) {
    return {rows, columns, part.stride, part.pitch};
  }
  return {1, rows * columns, 0, padded<uint8_t>(rows * columns)};
}

// Loads elements of `size` bytes, from the one at `offset` on.
__aicore__ inline void load_elements(const Bytes& to, GM_ADDR from, int64_t offset, int32_t size,
                                     const Rows& rows) {
  if (size == 1) return load(to, global<uint8_t>(from)[offset], rows);
  if (size == 2) return load(as<half>(to), global<half>(from)[offset], rows);
  const int32_t words = size / 4;
  load(as<float>(to), global<float>(from)[offset * words],
       Rows{rows.rows, rows.count * words, rows.stride * words, rows.pitch * words});
}

class Parameter {
 public:
  // `work` is scratch that lasts only through one call of this class.
  __aicore__ inline void open(const Tiling& tiling, int32_t index, GM_ADDR address,
                              const Floats& work, const Parameter* all) {
    tiling_ = &tiling;
    table_ = &tiling.tables[index];
    index_ = index;
    address_ = address;
    work_ = work;
    if (!has_table()) return;
    floats_ = allocate_floats(table_->floats);
    if (table_->offsets_of < 0) return;
    offsets_ = table_->offsets_of == index ? allocate_floats(table_->offsets)
                                           : all[table_->offsets_of].offsets_;
  }

  // Starts to load the tile's part, unless the table holds it already. Returns whether it did.
  __aicore__ inline bool request(const Tile& tile, const Bytes& input) {
    if (!has_table() || tile.offsets[index_] == offset_) return false;
    offset_ = tile.offsets[index_];
    load_elements(input[table_->staged_at], address_, offset_, table_->element_bytes,
                  rows_of(*tiling_, tile, table_->part, index_));
    return true;
  }

  // Finds where each entry of the table lies in the loaded part.
  __aicore__ inline void compute_offsets() const {
    if (!has_table() || table_->offsets_of != index_) return;
    const Tiling& tiling = *tiling_;
    const Part& part = table_->part;
    const OffsetTable offsets(offsets_, floats_, work_, table_->entries);
    const bool by_row = table_->form == Form::kByRow;
    const int32_t first = table_->form == Form::kByColumn ? tiling.column_axis : 0;
    for (int32_t i = first; i < (by_row ? tiling.column_axis : tiling.rank); ++i) {
      const Axis& axis = tiling.axes[i];
      const bool is_row = i < tiling.column_axis;
      int32_t place = is_row && !by_row ? tiling.data.pitch : 1;
      for (int32_t inner = i + 1; inner < (is_row ? tiling.column_axis : tiling.rank); ++inner) {
        place *= tiling.axes[inner].extent;
      }
      if (axis.extent == 1 || place < table_->span) continue;
      const int64_t stride = axis.strides[index_];
      const int64_t step = is_row ? stride / part.stride * part.pitch : stride;
      offsets.add_axis(place / table_->span, axis.extent, static_cast<int32_t>(step) * 4);
    }
    offsets.finish();
  }

  // Makes the table from the part that request() loaded. `ones` is a row of 1.0f.
  __aicore__ inline void build(const Bytes& input, const Floats& ones) const {
    const Table& table = *table_;
    const Bytes staged = input[table.staged_at];
    Floats values = as<float>(staged);
    if (table.type != ACL_FLOAT) {
      widen_to_floats(table.type, work_, staged, table.staged);
      values = work_;
    }
    if (index_ == 1 && tiling_->scale_is_std) invert(values, floats_, table.staged);
    const bool in_blocks = table.form == Form::kByRow || table.span > 1;
    const Floats spare = work_[padded<float>(table.staged)];
    if (table.offsets_of >= 0) {
      const Floats ordered = in_blocks ? spare : floats_;
      AscendC::Gather(ordered, values, as<uint32_t>(offsets_), 0, table.entries);
      vector_barrier();
      values = ordered;
    } else if (!in_blocks) {
      ascend::copy(floats_, values, table.entries);
    }
    if (table.form == Form::kByRow) to_blocks(floats_, values);
    if (table.span > 1) {
      const Floats blocks = spare[padded<float>(table.entries)];
      to_blocks(blocks, values);
      spread(blocks, ones);
    }
  }

  // Returns false if the parameter is absent.
  template <Op kOp>
  __aicore__ inline bool apply_to(const Floats& to, const Floats& from, int32_t rows,
                                  int32_t width) const {
    const Form form = table_->form;
    if (form == Form::kAbsent) return false;
    if (form == Form::kNumber) {
      if constexpr (kOp == Op::kMul) {
        AscendC::Muls(to, from, table_->number, rows * width);
      } else {
        AscendC::Adds(to, from, kOp == Op::kSub ? -table_->number : table_->number, rows * width);
      }
      vector_barrier();
      return true;
    }
    Grid table{floats_, form == Form::kByElement ? width : 0};
    if (form == Form::kByRow) {
      table = {floats_, table_->entries > 1 ? kBlockLanes : 0, width > kBlockLanes};
    }
    apply<kOp>({to, width}, {from, width}, table, rows, width);
    return true;
  }

 private:
  __aicore__ inline bool has_table() const { return table_->form > Form::kNumber; }

  // 1 / hypot(std, root_eps). Dividing the lesser by the greater keeps the squares within range.
  __aicore__ inline void invert(const Floats& values, const Floats& other, int32_t count) const {
    AscendC::Muls(other, values, -1.0f, count);
    vector_barrier();
    apply<Op::kMax>(values, values, other, count);
    if (tiling_->root_eps > 0) {
      AscendC::Mins(other, values, tiling_->root_eps, count);
      vector_barrier();
      AscendC::Maxs(values, values, tiling_->root_eps, count);
      vector_barrier();
      apply<Op::kDiv>(other, other, values, count);
      apply<Op::kMul>(other, other, other, count);
      AscendC::Adds(other, other, 1.0f, count);
      vector_barrier();
      AscendC::Sqrt(other, other, count);
      vector_barrier();
      apply<Op::kMul>(values, values, other, count);
    }
    ascend::fill(other, 1.0f, count);
    apply<Op::kDiv>(values, other, values, count);
  }

  __aicore__ inline void to_blocks(const Floats& to, const Floats& values) const {
    const int32_t repeats = ceil_div(table_->entries, kBlockLanes);
    for (int32_t done = 0; done < repeats; done += kMaxRepeats) {
      const int32_t first = done * kBlockLanes;
      AscendC::Brcb(to[first * kBlockLanes], values[first],
                    static_cast<uint8_t>(lesser(kMaxRepeats, repeats - done)),
                    AscendC::BrcbRepeatParams{1, kBlockLanes});
    }
    vector_barrier();
  }

  // Repeats each entry over its span. An instruction can only start on a block, so it also covers
  // the end of the span before, which is therefore written later. Every eighth span starts at the
  // same lane, so eight rounds do for all.
  __aicore__ inline void spread(const Floats& blocks, const Floats& ones) const {
    const int32_t span = table_->span, entries = table_->entries;
    for (int32_t phase = lesser(kBlockLanes, entries) - 1; phase >= 0; --phase) {
      const int32_t lane = phase * span % kBlockLanes;
      apply<Op::kMul>({floats_[phase * span - lane], kBlockLanes * span}, {ones, 0},
                      {blocks[phase * kBlockLanes], kBlockLanes * kBlockLanes, true},
                      ceil_div(entries - phase, kBlockLanes), lane + span);
    }
  }

  const Tiling* tiling_ = nullptr;
  const Table* table_ = nullptr;
  int32_t index_ = 0;
  GM_ADDR address_ = nullptr;
  Floats work_;
  Floats floats_;
  Floats offsets_;       // For Gather, in bytes.
  int64_t offset_ = -1;  // Of the part that the table holds.
};

}  // namespace aclnn_ops::ascend::normalize
