// Gathers on the vector unit, from a tile of the data held in the unified buffer.
#include "kernels/index_report.h"
#include "kernels/launch.h"
#include "kernels/pick.h"

namespace aclnn_ops::ascend {

template <bool kWindowed>
class TileGatherer {
 public:
  __aicore__ inline TileGatherer(GM_ADDR data, GM_ADDR index, GM_ADDR out,
                                 const GatherTiles& tiling, Report& report)
      : data_(data),
        index_(index),
        out_(out),
        walk_(tiling.walk),
        tile_(tiling.tile),
        size_(walk_.element_bytes),
        guard_(walk_, report),
        lanes_(allocate_ints(tiling.spaces.lanes)),
        offsets_(allocate_ints(tiling.spaces.offsets)),
        scratch_(allocate_ints(tiling.spaces.scratch)),
        mask_(allocate(tiling.spaces.mask)) {
    tiles_.open(tiling.spaces.tile);
    inputs_.open(tiling.spaces.input);
    outputs_.open(tiling.spaces.output);
    finish_set_up();
    for (int32_t i = 0; walk_.range.skips && i < tiling.spaces.tile.count; ++i) {
      fill_pattern(tiles_[i], repeated(tiling.fill, size_), kBlockBytes);
    }
    map_places(lanes_, offsets_, scratch_, walk_, {tile_.pitches.batch * size_, 0}, size_);
    add(lanes_, tile_.margin * size_, walk_.capacity);
  }

  __aicore__ inline void run(GM_ADDR given) {
    for (int64_t number = first_task(); number < walk_.tasks; number += task_step()) {
      const Task task = task_at(walk_, number);
      for (int64_t slot = 0; slot < walk_.range.slots; slot += tile_.window) {
        gather_window(task, static_cast<int32_t>(slot));
      }
    }
    tiles_.close();
    inputs_.close();
    outputs_.close();
    guard_.finish(given);
  }

 private:
  __aicore__ inline void gather_window(const Task& task, int32_t first_slot) {
    const int32_t slots =
        lesser(tile_.window, static_cast<int32_t>(walk_.range.slots) - first_slot);
    const Bytes tile = tiles_.acquire();
    load_box(tile[tile_.margin * size_],
             box_of<Operand::kData>(data_, walk_, task, first_slot, slots), tile_.pitches);
    if (first_slot > 0) wait_for<HardEvent::MTE3_MTE2>();

    const int64_t chunks = ceil_div(task.end_row - task.first_row, walk_.along.step);
    const int64_t start =
        staggered_start(chunks, static_cast<int32_t>(walk_.column.step) * walk_.index_bytes);
    for (int64_t i = start; i < start + chunks; ++i) {
      const int64_t chunk = i < chunks ? i : i - chunks;
      gather_chunk(task, task.first_row + chunk * walk_.along.step, tile, first_slot);
    }
    tiles_.release();
  }

  // An index outside the window finds a row of zeros just before or after it. So each window's
  // result can be ORed with that of the windows before, which is read back from the output.
  __aicore__ inline void gather_chunk(const Task& task, int64_t row, const Bytes& tile,
                                      int32_t first_slot) {
    const int32_t rows = chunk_rows(walk_, task, row);
    const int32_t count = round_up(chunk_span(walk_, task, rows), kRepeatInts);
    const Box target = box_of<Operand::kOut>(out_, walk_, task, row, rows);
    const bool merges = kWindowed && first_slot > 0;
    const int32_t earlier = walk_.capacity * walk_.index_bytes;
    const Bytes input = inputs_.acquire();
    loader_.load(input, index_, walk_, task, row);
    if (merges) load_box(input[earlier], target, walk_.chunk);
    wait_for<HardEvent::MTE2_V>();

    guard_.confine(offsets_, input, scratch_, count);
    if (!kWindowed) inputs_.release();
    locate_slots(offsets_, lanes_, mask_, scratch_, walk_.range, first_slot, tile_.window,
                 tile_.pitches.row * size_, count);
    const Bytes output = outputs_.acquire();
    pick(output, tile, offsets_, scratch_, mask_, size_, count);
    if (merges) bitwise_or(output, output, input[earlier], count * size_);
    if (kWindowed) inputs_.release();
    wait_for<HardEvent::V_MTE3>();
    store_box(target, output, walk_.chunk);
    outputs_.release();
  }

  GM_ADDR data_;
  GM_ADDR index_;
  GM_ADDR out_;
  const Walk& walk_;
  const Tile& tile_;
  int32_t size_;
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

__global__ __vector__ void gather_lanes(GM_ADDR data, GM_ADDR index, GM_ADDR given, GM_ADDR out,
                                        GM_ADDR faults, int32_t checked, GatherTiles tiling) {
  AscendC::TPipe pipe;
  Report report(faults, checked != 0);
  if (report.forbids_writing()) return;
  TileGatherer<false>(data, index, out, tiling, report).run(given);
}

__global__ __vector__ void gather_windows(GM_ADDR data, GM_ADDR index, GM_ADDR given, GM_ADDR out,
                                          GM_ADDR faults, int32_t checked, GatherTiles tiling) {
  AscendC::TPipe pipe;
  Report report(faults, checked != 0);
  if (report.forbids_writing()) return;
  TileGatherer<true>(data, index, out, tiling, report).run(given);
}

void launch_gather_tiles(const GatherTiles& tiling, const IndexCall& call, int cores) {
  if (tiling.tile.window < tiling.walk.range.slots) {
    gather_windows<<<cores, nullptr, call.stream>>>(call.data, call.index, call.given, call.out,
                                                    call.report, call.checked, tiling);
    end_launch("gather_windows");
  } else {
    gather_lanes<<<cores, nullptr, call.stream>>>(call.data, call.index, call.given, call.out,
                                                  call.report, call.checked, tiling);
    end_launch("gather_lanes");
  }
}

}  // namespace aclnn_ops::ascend
