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
  at.given += first * axis.strides.given;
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

// Neighbouring tasks run at about the same time, so that what they share comes from the L2 cache.
__aicore__ inline Task task_at(const Walk& walk, int64_t number) {
  Task task{};
  task.at = walk.origin;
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

enum class Operand { kData, kIndex, kUpdates, kOut, kPosition, kGiven };

template <Operand kOperand>
__aicore__ inline int64_t of(const Strides& strides) {
  return kOperand == Operand::kData      ? strides.data
         : kOperand == Operand::kIndex   ? strides.index
         : kOperand == Operand::kUpdates ? strides.updates
         : kOperand == Operand::kGiven   ? strides.given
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
          of<kOperand>(walk.along.strides),
          walk.column.step < walk.column.size};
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
  return integer_at(chunk, walk.index_bytes, place);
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

// For each place in a chunk, `to` gets the offset of its batch, row and column with the given
// pitches. A place that is padding gets that of some real one. `excess` gets how far a place lies
// past the last column.
__aicore__ inline void map_places(const Ints& to, const Ints& excess, const Ints& scratch,
                                  const Walk& walk, const Pitches& pitches, int32_t column_pitch) {
  const int32_t count = walk.capacity;
  const Ints& rest = excess;
  enumerate(rest, count);
  clear(as<uint8_t>(to), count * 4);
  const int32_t units[] = {walk.chunk.batch, walk.chunk.row, 1};
  const int64_t steps[] = {walk.batch.step, walk.along.step, walk.column.step};
  const int32_t factors[] = {pitches.batch, pitches.row, column_pitch};
  for (int32_t level = walk.batch.step > 1 ? 0 : 1; level < 3; ++level) {
    const auto last = static_cast<int32_t>(steps[level] - 1);
    if (level < 2) {
      divide(scratch, rest, units[level], count);
      multiply(scratch, scratch, units[level], count);
      subtract(rest, rest, scratch, count);
      if (factors[level] == 0) continue;
      divide(scratch, scratch, units[level], count);
      at_most(scratch, scratch, last, count);
    } else {
      at_most(scratch, rest, last, count);
      subtract(rest, rest, scratch, count);
    }
    multiply(scratch, scratch, factors[level], count);
    add(to, scratch, count);
  }
}

// Turns slots into offsets in a tile. One outside the window lands in the row before or after it,
// and a skipped one at offset 0.
__aicore__ inline void locate_slots(const Ints& slots, const Ints& lanes, const Bytes& mask,
                                    const Ints& scratch, const IndexRange& range,
                                    int32_t first_slot, int32_t window, int32_t row_pitch,
                                    int32_t count) {
  if (range.skips) {
    shift_right(scratch, slots, 31, count);
    mark_equal(mask, scratch, 0, count);
  }
  if (window < range.slots) {
    add(slots, -first_slot, count);
    clamp(slots, slots, -1, window, count);
  }
  if (row_pitch != 1) multiply(slots, slots, row_pitch, count);
  add(slots, lanes, count);
  if (range.skips) keep_marked(as<uint8_t>(slots), as<uint8_t>(slots), mask, count);
}

}  // namespace aclnn_ops::ascend
