// Where a task of a Walk lies in each operand, and where its lanes lie in the unified buffer.
#pragma once

#include "kernels/index_range.h"

namespace aclnn_ops::ascend {

// Moves `at` to the step of `axis` that is the lowest digit of `number`, and returns its extent.
__aicore__ inline int32_t take_step(const WalkAxis& axis, int64_t& number, Strides& at) {
  if (axis.step >= axis.size) return static_cast<int32_t>(axis.size);
  const int64_t steps = ceil_div(axis.size, axis.step);
  const int64_t first = number % steps * axis.step;
  number /= steps;
  at.data += first * axis.strides.data;
  at.index += first * axis.strides.index;
  at.updates += first * axis.strides.updates;
  at.out += first * axis.strides.out;
  at.position += first * axis.strides.position;
  return static_cast<int32_t>(lesser(axis.step, axis.size - first));
}

struct Task {
  Strides at;  // The offsets of its first lane, at row 0 and slot 0.
  int32_t run;
  int32_t columns;
  int32_t batches;
  int64_t first_row;
  int64_t end_row;
  int64_t slot_part;
};

// Neighbouring tasks run at the same time on different cores, so that the 128-byte pieces and the
// index that they share come from the L2 cache.
__aicore__ inline Task task_at(const Walk& walk, int64_t number) {
  Task task{};
  task.slot_part = number % walk.slot_parts;
  number /= walk.slot_parts;
  task.run = take_step(walk.run, number, task.at);
  task.columns = take_step(walk.column, number, task.at);
  task.first_row = number % walk.row_parts * walk.rows_per_part;
  task.end_row = lesser(task.first_row + walk.rows_per_part, walk.along.size);
  number /= walk.row_parts;
  task.batches = take_step(walk.batch, number, task.at);
  for (int32_t i = walk.loop_count - 1; i >= 0; --i) take_step(walk.loops[i], number, task.at);
  return task;
}

__aicore__ inline int64_t first_task() { return AscendC::GetBlockIdx(); }
__aicore__ inline int64_t task_step() { return AscendC::GetBlockNum(); }

// The rows of the task's chunk that starts at `row`.
__aicore__ inline int32_t chunk_rows(const Walk& walk, const Task& task, int64_t row) {
  return static_cast<int32_t>(lesser(walk.along.step, task.end_row - row));
}

// The elements that such a chunk spans in the unified buffer, padding included.
__aicore__ inline int32_t chunk_span(const Walk& walk, const Task& task, int32_t rows) {
  return (task.batches - 1) * walk.chunk.batch + rows * walk.chunk.row;
}

enum class Operand { kData, kIndex, kUpdates, kOut, kPosition };

template <Operand kOperand>
__aicore__ inline int64_t of(const Strides& strides) {
  return kOperand == Operand::kData      ? strides.data
         : kOperand == Operand::kIndex   ? strides.index
         : kOperand == Operand::kUpdates ? strides.updates
         : kOperand == Operand::kOut     ? strides.out
                                         : strides.position;
}

// In elements. In the data, and in a scatter's output, `row` is a slot.
template <Operand kOperand>
__aicore__ inline int64_t offset_of(const Walk& walk, const Task& task, int64_t batch, int64_t row,
                                    int64_t column) {
  return of<kOperand>(task.at) + batch * of<kOperand>(walk.batch.strides) +
         row * of<kOperand>(walk.along.strides) + column * of<kOperand>(walk.column.strides);
}

// `rows` rows of the task's lanes, from `row` on.
template <Operand kOperand>
__aicore__ inline Box box_of(GM_ADDR address, const Walk& walk, const Task& task, int64_t row,
                             int32_t rows) {
  const int32_t size = kOperand == Operand::kIndex ? walk.index_bytes : walk.element_bytes;
  return {address + offset_of<kOperand>(walk, task, 0, row, 0) * size,
          size,
          task.batches,
          rows,
          task.columns,
          of<kOperand>(walk.batch.strides),
          of<kOperand>(walk.along.strides)};
}

__aicore__ inline void load_index(const Bytes& to, GM_ADDR index, const Walk& walk,
                                  const Task& task, int64_t row) {
  load_box(to, box_of<Operand::kIndex>(index, walk, task, row, chunk_rows(walk, task, row)),
           walk.chunk);
}

// Loads chunks of the index into two buffers in turn, unless the buffer holds that chunk already:
// as when all batches share one index, or a short index meets many windows.
class IndexLoader {
 public:
  __aicore__ inline void load(const Bytes& to, GM_ADDR index, const Walk& walk, const Task& task,
                              int64_t row) {
    const Box box = box_of<Operand::kIndex>(index, walk, task, row, chunk_rows(walk, task, row));
    Box& held = held_[turn_];
    turn_ = 1 - turn_;
    if (box.address == held.address && box.batches <= held.batches && box.rows <= held.rows &&
        box.columns <= held.columns) {
      return;
    }
    held = box;
    load_box(to, box, walk.chunk);
  }

 private:
  Box held_[2] = {};
  int32_t turn_ = 0;
};

__aicore__ inline int64_t index_at(const Bytes& chunk, const Walk& walk, int32_t place) {
  return walk.index_bytes == 8 ? as<int64_t>(chunk).GetValue(place)
                               : as<int32_t>(chunk).GetValue(place);
}

// A chunk of the index as int32: the chunk itself, or `scratch` with the values saturated.
__aicore__ inline Ints narrow(const Bytes& chunk, const Walk& walk, const Ints& scratch,
                              int32_t count) {
  if (walk.index_bytes == 4) return as<int32_t>(chunk);
  convert(scratch, as<int64_t>(chunk), RoundMode::CAST_NONE, count);
  return scratch;
}

// There is no integer division. A rounded-up reciprocal is exact for values below kMaxChunk.
__aicore__ inline void divide(const Ints& to, const Ints& from, int32_t divisor, int32_t count) {
  int32_t shift = kChunkBits;
  while ((1 << (shift - kChunkBits)) < divisor) ++shift;
  multiply(to, from, (1 << shift) / divisor + 1, count);
  shift_right(to, to, shift, count);
}

// For each place in a chunk, `lanes` gets the offset of its lane in the tile, and `padding` gets 0.
// A place that is padding gets some valid lane, and 1.
__aicore__ inline void map_lanes(const Ints& lanes, const Ints& padding, const Ints& scratch,
                                 const Walk& walk, const Pitches& tile) {
  const int32_t count = walk.capacity;
  const auto columns = static_cast<int32_t>(walk.column.step);
  const Ints& rest = padding;
  enumerate(rest, count);
  divide(lanes, rest, walk.chunk.batch, count);
  multiply(scratch, lanes, walk.chunk.batch, count);
  subtract(rest, rest, scratch, count);
  clamp(lanes, lanes, 0, static_cast<int32_t>(walk.batch.step) - 1, count);
  multiply(lanes, lanes, tile.batch, count);

  divide(scratch, rest, walk.chunk.row, count);
  multiply(scratch, scratch, walk.chunk.row, count);
  subtract(rest, rest, scratch, count);
  // A place past its batch's last row counts as past the last column.
  add(scratch, (1 - static_cast<int32_t>(walk.along.step)) * walk.chunk.row, count);
  clamp(scratch, scratch, 0, 1, count);
  multiply(scratch, scratch, columns, count);
  add(rest, scratch, count);

  clamp(scratch, rest, 0, columns - 1, count);
  add(lanes, scratch, count);
  subtract(padding, rest, scratch, count);
  clamp(padding, padding, 0, 1, count);
}

}  // namespace aclnn_ops::ascend
