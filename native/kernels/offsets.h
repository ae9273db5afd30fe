// The table of offsets with which Gather rearranges a box of any rank.
#pragma once

#include "kernels/grid.h"
#include "kernels/index_buffers.h"

namespace aclnn_ops::ascend {

// Splits each entry's number into one digit for each axis, from the outermost in. The vector unit
// has no integer division; in float, adding a half keeps every floor exact.
class OffsetTable {
 public:
  // All three buffers have `count` floats. `rests` and `digits` are scratch.
  __aicore__ inline OffsetTable(const Floats& offsets, const Floats& rests, const Floats& digits,
                                int32_t count)
      : offsets_(offsets), rests_(rests), digits_(digits), count_(count) {
    wait_for<HardEvent::V_S>();  // CreateVecIndex begins with scalar stores.
    AscendC::CreateVecIndex(rests, 0.5f, count);
    fill(offsets, 0.0f, count);
  }

  // The axis has `extent` positions, `place` entries apart in the table and `step` bytes apart in
  // the source. An entry that is padding gets the last position.
  __aicore__ inline void add_axis(int32_t place, int32_t extent, int32_t step) const {
    AscendC::Muls(digits_, rests_, 1.0f / static_cast<float>(place), count_);
    vector_barrier();
    convert(digits_, digits_, RoundMode::CAST_FLOOR, count_);
    AscendC::Mins(digits_, digits_, static_cast<float>(extent - 1), count_);
    vector_barrier();
    AscendC::Axpy(rests_, digits_, static_cast<float>(-place), count_);
    if (step != 0) AscendC::Axpy(offsets_, digits_, static_cast<float>(step), count_);
    vector_barrier();
  }

  // Leaves the offsets as integers.
  __aicore__ inline void finish() const {
    convert(as<int32_t>(offsets_), offsets_, RoundMode::CAST_RINT, count_);
  }

 private:
  Floats offsets_;
  Floats rests_;
  Floats digits_;
  int32_t count_;
};

}  // namespace aclnn_ops::ascend
