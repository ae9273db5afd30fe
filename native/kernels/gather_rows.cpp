// Gathers with one copy for each index: of a whole slice, or of one element if the index is sparse.
// Copies overlap one another, whereas each scalar read of global memory would wait for its miss.
#include "kernels/index_report.h"
#include "kernels/launch.h"

namespace aclnn_ops::ascend {

// Loads the rows that one chunk names, `pitch` bytes apart. A skipped index gets `filler`.
__aicore__ inline void load_rows(const Bytes& stage, int32_t pitch, GM_ADDR data,
                                 const Bytes& filler, const Bytes& chunk, const Walk& walk,
                                 const Task& task, Report& report) {
  const int32_t rows = chunk_rows(walk, task, task.first_row);
  int32_t filled = 0;
  for (int32_t batch = 0; batch < task.batches; ++batch) {
    for (int32_t row = 0; row < rows; ++row) {
      for (int32_t column = 0; column < task.columns; ++column, filled += pitch) {
        const int64_t value =
            index_at(chunk, walk, batch * walk.chunk.batch + row * walk.chunk.row + column);
        const int64_t slot = report.resolve(value, walk, task, batch, task.first_row + row, column);
        if (slot == kSkipped) bitwise_or(stage[filled], filler, filler, pitch);
        if (slot < 0) continue;
        const int64_t offset = offset_of<Operand::kData>(walk, task, batch, slot, column);
        load(stage[filled], global<uint8_t>(data + offset * walk.element_bytes),
             task.run * walk.element_bytes);
      }
    }
  }
}

__aicore__ inline void store_rows(GM_ADDR out, const Bytes& stage, int32_t pitch, const Walk& walk,
                                  const Task& task) {
  const int32_t size = walk.element_bytes;
  const int32_t rows = chunk_rows(walk, task, task.first_row);
  // Here a box's columns are the run, which leaves it two of the chunk's three axes.
  Box box = box_of<Operand::kOut>(out, walk, task, task.first_row, rows);
  box.columns = task.run;
  box.staggers = false;
  int32_t boxes = 1;
  if (task.columns > 1) {
    box = {
        box.address, size, rows, task.columns, task.run, box.row_stride, walk.column.strides.out};
    boxes = task.batches;
  }
  const Pitches pitches{box.rows * pitch / size, pitch / size};
  for (int32_t i = 0; i < boxes; ++i, box.address += walk.batch.strides.out * size) {
    store_box(box, stage[i * box.batches * box.rows * pitch], pitches);
  }
}

// Each task is one chunk, and the next one's index loads ahead of this one's rows.
__global__ __vector__ void gather_rows(GM_ADDR data, GM_ADDR index, GM_ADDR out, GM_ADDR faults,
                                       int32_t checked, GatherRows tiling) {
  const Walk& walk = tiling.walk;
  AscendC::TPipe pipe;
  Report report(faults, checked != 0);
  if (report.forbids_writing()) return;
  const int32_t pitch =
      round_up(static_cast<int32_t>(walk.run.step) * walk.element_bytes, kBlockBytes);
  Buffers<HardEvent::S_MTE2> chunks;
  Buffers<HardEvent::MTE3_MTE2> stages;
  chunks.open(tiling.spaces.index);
  stages.open(tiling.spaces.stage);
  const auto loaded = pipe.AllocEventID<HardEvent::MTE2_S>();
  const Bytes filler = allocate(tiling.spaces.filler);
  finish_set_up();
  if (walk.range.skips) fill_pattern(filler, repeated(tiling.fill, walk.element_bytes), pitch);

  Task next = task_at(walk, first_task());
  Bytes next_chunk = chunks.acquire();
  load_index(next_chunk, index, walk, next, next.first_row);
  AscendC::SetFlag<HardEvent::MTE2_S>(loaded);
  for (int64_t number = first_task(); number < walk.tasks; number += task_step()) {
    const Task task = next;
    const Bytes chunk = next_chunk;
    AscendC::WaitFlag<HardEvent::MTE2_S>(loaded);
    if (number + task_step() < walk.tasks) {
      next = task_at(walk, number + task_step());
      next_chunk = chunks.acquire();
      load_index(next_chunk, index, walk, next, next.first_row);
      AscendC::SetFlag<HardEvent::MTE2_S>(loaded);
    }
    const Bytes stage = stages.acquire();
    if (walk.range.skips) wait_for<HardEvent::MTE2_V>();
    load_rows(stage, pitch, data, filler, chunk, walk, task, report);
    chunks.release();
    wait_for<HardEvent::MTE2_MTE3>();
    if (walk.range.skips) wait_for<HardEvent::V_MTE3>();
    store_rows(out, stage, pitch, walk, task);
    stages.release();
  }
  pipe.ReleaseEventID<HardEvent::MTE2_S>(loaded);
  chunks.close();
  stages.close();
  report.write();
}

void launch_gather_rows(const GatherRows& tiling, const IndexCall& call, int cores) {
  gather_rows<<<cores, nullptr, call.stream>>>(call.data, call.index, call.out, call.report,
                                               call.checked, tiling);
  end_launch("gather_rows");
}

}  // namespace aclnn_ops::ascend
