// Which indices are valid, and which slot each one names: the only range test of these kernels.
#pragma once

#include "kernels/integers.h"

namespace aclnn_ops::ascend {

// What an index that names no slot becomes.
constexpr int32_t kSkipped = -1;
constexpr int32_t kBad = -2;

// On the scalar unit: the slot that `value` names, or kSkipped, or kBad.
__aicore__ inline int64_t slot_of(const IndexRange& range, int64_t value) {
  if (value >= 0) return value < range.slots ? value : kBad;
  if (range.skips) return kSkipped;
  return range.wraps && value >= -range.slots ? value + range.slots : kBad;
}

// On the vector unit: the slot that each index names, or kSkipped. A bad index gets some valid
// slot, and a 0 in `valid`, which has a bit for each index or is null. `count` is whole repeats.
// `scratch` may be `index`. An axis of 2^31 slots or more is taken to end just before that.
__aicore__ inline void find_slots(const IndexRange& range, const Ints& slots, const Ints& index,
                                  const Ints& scratch, const Bytes* valid, int32_t count) {
  const auto size = static_cast<int32_t>(lesser<int64_t>(range.slots, kInt32Max));
  at_most(slots, index, size - 1, count);
  if (!range.skips) at_least(slots, slots, range.wraps ? -size : 0, count);
  if (valid != nullptr) mark_equal(*valid, slots, index, count);
  if (range.skips) at_least(slots, slots, kSkipped, count);
  if (range.wraps) {
    shift_right(scratch, slots, 31, count);
    multiply(scratch, scratch, -size, count);
    add(slots, scratch, count);
  }
}

}  // namespace aclnn_ops::ascend
