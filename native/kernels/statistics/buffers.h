// Allocating the buffers whose sizes the tiling holds.
#pragma once

#include "kernels/grid.h"
#include "kernels/statistics.h"

namespace aclnn_ops::ascend::statistics {

// A buffer of no bytes is left without memory.
__aicore__ inline Floats make_buffer(AscendC::TPipe& pipe, const Buffers& buffers, Buffer which) {
  if (buffers.spaces[which].bytes == 0) return Floats();
  AscendC::TBuf<AscendC::TPosition::VECCALC> buffer;
  pipe.InitBuffer(buffer, buffers.spaces[which].bytes);
  return buffer.Get<float>();
}

}  // namespace aclnn_ops::ascend::statistics
