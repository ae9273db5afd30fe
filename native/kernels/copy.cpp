// Copies the data to the output, for a scatter that then works in place.
#include "kernels/index_report.h"
#include "kernels/launch.h"

namespace aclnn_ops::ascend {

__global__ __vector__ void copy_data(GM_ADDR data, GM_ADDR out, GM_ADDR faults, int32_t checked,
                                     int64_t bytes) {
  constexpr int64_t kStep = 32 * 1024;
  constexpr int64_t kLine = 512;  // Copies are fastest from these boundaries.
  AscendC::TPipe pipe;
  if (Report(faults, checked != 0).forbids_writing()) return;
  Buffers<HardEvent::MTE3_MTE2> buffers;
  buffers.open(2, kStep);
  finish_set_up();

  const Range lines = core_share(ceil_div(bytes, kLine));
  const int64_t end = lesser(lines.end * kLine, bytes);
  for (int64_t at = lines.begin * kLine; at < end; at += kStep) {
    const auto count = static_cast<int32_t>(lesser(kStep, end - at));
    const Bytes buffer = buffers.acquire();
    load(buffer, global<uint8_t>(data + at), count);
    wait_for<HardEvent::MTE2_MTE3>();
    store(global<uint8_t>(out + at), buffer, count);
    buffers.release();
  }
  buffers.close();
}

void launch_copy(int64_t bytes, const IndexCall& call, int cores) {
  copy_data<<<cores, nullptr, call.stream>>>(call.data, call.out, call.report, call.checked, bytes);
  end_launch("copy_data");
}

}  // namespace aclnn_ops::ascend
