// Reads the index alone, for a call that must write nothing if any of it is bad, or if an
// earlier report holds a fault.
#include "kernels/index_report.h"
#include "kernels/launch.h"

namespace aclnn_ops::ascend {

__global__ __vector__ void check_index(GM_ADDR index, GM_ADDR faults, EarlierReports earlier,
                                       Walk walk) {
  AscendC::TPipe pipe;
  Report report(faults, false);
  const IndexGuard guard(walk, report);
  const Ints slots = allocate_ints(walk.capacity);
  const Ints scratch = allocate_ints(walk.capacity);
  Buffers<HardEvent::V_MTE2> chunks;
  chunks.open(2, walk.capacity * walk.index_bytes);
  finish_set_up();

  for (int64_t number = first_task(); number < walk.tasks; number += task_step()) {
    const Task task = task_at(walk, number);
    const Bytes chunk = chunks.acquire();
    load_index(chunk, index, walk, task, task.first_row);
    wait_for<HardEvent::MTE2_V>();
    guard.confine(slots, chunk, scratch, walk.capacity);
    chunks.release();
  }
  chunks.close();
  report.inherit(earlier, first_task(), task_step());
  guard.finish(index);
}

void launch_check_index(const Walk& walk, const EarlierReports& earlier, const IndexCall& call,
                        int cores) {
  check_index<<<cores, nullptr, call.stream>>>(call.index, call.report, earlier, walk);
  end_launch("check_index");
}

}  // namespace aclnn_ops::ascend
