// Gathers on the vector unit, from a tile of the data held in the unified buffer.
#include "kernels/index_report.h"
#include "launch.h"

namespace aclnn_ops::ascend {

class TileGatherer {
 public:
  // gather_needs() in tiling/gather.cpp budgets for these buffers.
  __aicore__ inline TileGatherer(GM_ADDR data, GM_ADDR index, GM_ADDR out,
                                 const GatherTiles& tiling, Report& report)
      : data_(data),
        index_(index),
        out_(out),
        walk_(tiling.walk),
        tile_(tiling.tile),
        size_(walk_.element_bytes),
        row_bytes_(tile_.pitches.row * size_),
        windowed_(tile_.window < walk_.range.slots),
        margin_(windowed_ ? round_up(row_bytes_, kBlockBytes) : 0),
        guard_(walk_, report),
        lanes_(allocate_ints(walk_.capacity)),
        offsets_(allocate_ints(walk_.capacity)),
        scratch_(allocate_ints(walk_.capacity * (size_ == 8 ? 2 : 1))),
        mask_(allocate(walk_.capacity / 8)) {
    const auto batches = static_cast<int32_t>(walk_.batch.step);
    tiles_.open(tile_.buffers, batches * tile_.pitches.batch * size_ + 2 * margin_ + kBlockBytes);
    inputs_.open(2, walk_.capacity * (walk_.index_bytes + (windowed_ ? size_ : 0)));
    outputs_.open(2, walk_.capacity * size_);
    finish_set_up();
    for (int32_t i = 0; walk_.range.skips && i < tile_.buffers; ++i) {
      fill_pattern(tiles_[i], repeated(tiling.fill, size_), kBlockBytes);
    }
    map_lanes(lanes_, offsets_, scratch_, walk_, tile_.pitches);
    multiply(lanes_, lanes_, size_, walk_.capacity);
    add(lanes_, kBlockBytes + margin_, walk_.capacity);
  }

  __aicore__ inline void run() {
    for (int64_t number = first_task(); number < walk_.tasks; number += task_step()) {
      const Task task = task_at(walk_, number);
      for (int64_t slot = 0; slot < walk_.range.slots; slot += tile_.window)
        gather_window(task, slot);
    }
    tiles_.close();
    inputs_.close();
    outputs_.close();
    guard_.finish(index_);
  }

 private:
  // An index outside the window finds a row of zeros just before or after it. So each window's
  // result can be ORed with that of the windows before, which is read back from the output.
  __aicore__ inline void gather_window(const Task& task, int64_t first_slot) {
    const auto slots =
        static_cast<int32_t>(lesser<int64_t>(tile_.window, walk_.range.slots - first_slot));
    const Bytes tile = tiles_.acquire();
    load_box(tile[kBlockBytes + margin_],
             box_of<Operand::kData>(data_, walk_, task, first_slot, slots), tile_.pitches);
    if (first_slot > 0) wait_for<HardEvent::MTE3_MTE2>();

    for (int64_t row = task.first_row; row < task.end_row; row += walk_.along.step) {
      const int32_t rows = chunk_rows(walk_, task, row);
      const int32_t count = round_up(chunk_span(walk_, task, rows), kRepeatInts);
      const Box target = box_of<Operand::kOut>(out_, walk_, task, row, rows);
      const int32_t earlier = walk_.capacity * walk_.index_bytes;
      const Bytes input = inputs_.acquire();
      loader_.load(input, index_, walk_, task, row);
      if (first_slot > 0) load_box(input[earlier], target, walk_.chunk);
      wait_for<HardEvent::MTE2_V>();

      find_offsets(input, static_cast<int32_t>(first_slot), count);
      const Bytes output = outputs_.acquire();
      pick(output, tile, count);
      if (first_slot > 0) bitwise_or(output, output, input[earlier], count * size_);
      inputs_.release();
      wait_for<HardEvent::V_MTE3>();
      store_box(target, output, walk_.chunk);
      outputs_.release();
    }
    tiles_.release();
  }

  __aicore__ inline void find_offsets(const Bytes& chunk, int32_t first_slot, int32_t count) const {
    guard_.confine(offsets_, chunk, scratch_, count);
    if (walk_.range.skips) {
      shift_right(scratch_, offsets_, 31, count);
      mark_equal(mask_, scratch_, 0, count);
    }
    if (windowed_) {
      add(offsets_, -first_slot, count);
      clamp(offsets_, offsets_, -1, tile_.window, count);
    }
    multiply(offsets_, offsets_, row_bytes_, count);
    add(offsets_, lanes_, count);
    if (!walk_.range.skips) return;
    // A skipped index gets offset 0, where the tile's buffer holds the fill value.
    AscendC::Select(as<float>(offsets_), mask_, as<float>(offsets_), 0.0f,
                    AscendC::SELMODE::VSEL_TENSOR_SCALAR_MODE, static_cast<uint32_t>(count));
    vector_barrier();
  }

  __aicore__ inline void pick(const Bytes& output, const Bytes& tile, int32_t count) const {
    if (size_ == 1) {
      pick_bytes(output, tile, count);
    } else if (size_ == 2) {
      gather<uint16_t>(output, tile, offsets_, count);
    } else if (size_ == 4) {
      gather<uint32_t>(output, tile, offsets_, count);
    } else {
      pick_pairs(output, tile, count);
    }
  }

  template <class T>
  __aicore__ inline static void gather(const Bytes& to, const Bytes& tile, const Ints& offsets,
                                       int32_t count) {
    AscendC::Gather(as<T>(to), as<T>(tile), as<uint32_t>(offsets), 0, static_cast<uint32_t>(count));
    vector_barrier();
  }

  // Gather moves at least 16 bits, so fetch the pair that holds each byte and keep the right half.
  __aicore__ inline void pick_bytes(const Bytes& output, const Bytes& tile, int32_t count) const {
    AscendC::ShiftRight(scratch_, offsets_, 1, count);
    vector_barrier();
    multiply(scratch_, scratch_, 2, count);
    AscendC::Compare(mask_, scratch_, offsets_, AscendC::CMPMODE::EQ, static_cast<uint32_t>(count));
    vector_barrier();
    const auto pairs = as<uint16_t>(offsets_);
    const auto raised = as<uint16_t>(scratch_);
    gather<uint16_t>(as<uint8_t>(pairs), tile, scratch_, count);
    AscendC::ShiftLeft(raised, pairs, static_cast<uint16_t>(8), count);
    vector_barrier();
    AscendC::Select(as<half>(pairs), mask_, as<half>(raised), as<half>(pairs),
                    AscendC::SELMODE::VSEL_TENSOR_TENSOR_MODE, static_cast<uint32_t>(count));
    vector_barrier();
    AscendC::ShiftRight(pairs, pairs, static_cast<uint16_t>(8), count);
    vector_barrier();
    convert(as<half>(scratch_), as<int16_t>(pairs), RoundMode::CAST_NONE, count);
    convert(output, as<half>(scratch_), RoundMode::CAST_NONE, count);
  }

  // Gather moves at most 32 bits, so each offset x must become the two offsets x and x + 4. Casts
  // to int64 spread them out: x lands in the low word, and (x + 4) * 2^32, exact as a float, in the
  // high one.
  __aicore__ inline void pick_pairs(const Bytes& output, const Bytes& tile, int32_t count) const {
    const auto floats = as<float>(offsets_);
    convert(as<int64_t>(scratch_), offsets_, RoundMode::CAST_NONE, count);
    add(offsets_, 4, count);
    convert(floats, offsets_, RoundMode::CAST_RINT, count);
    AscendC::Muls(floats, floats, 4294967296.0f, count);
    vector_barrier();
    convert(as<int64_t>(output), floats, RoundMode::CAST_RINT, count);
    add(scratch_, as<int32_t>(output), 2 * count);
    gather<uint32_t>(output, tile, scratch_, 2 * count);
  }

  GM_ADDR data_;
  GM_ADDR index_;
  GM_ADDR out_;
  const Walk& walk_;
  const Tile& tile_;
  int32_t size_;
  int32_t row_bytes_;
  bool windowed_;
  int32_t margin_;  // The bytes of zeros on each side of a window.
  IndexGuard guard_;
  IndexLoader loader_;
  Ints lanes_;  // For each place in a chunk, the byte offset of its lane's first slot.
  Ints offsets_;
  Ints scratch_;
  Bytes mask_;
  Buffers<HardEvent::V_MTE2> tiles_;
  Buffers<HardEvent::V_MTE2> inputs_;
  Buffers<HardEvent::MTE3_V> outputs_;
};

__global__ __vector__ void gather_tiles(GM_ADDR data, GM_ADDR index, GM_ADDR out, GM_ADDR faults,
                                        int32_t checked, GatherTiles tiling) {
  AscendC::TPipe pipe;
  Report report(faults, checked != 0);
  if (report.forbids_writing()) return;
  TileGatherer(data, index, out, tiling, report).run();
}

void launch_gather_tiles(const GatherTiles& tiling, const IndexCall& call, int cores) {
  ACLNN_OPS_LAUNCH(cores, call.stream, gather_tiles)
  (call.data, call.index, call.out, call.report, call.checked, tiling);
}

}  // namespace aclnn_ops::ascend
