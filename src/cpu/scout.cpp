#include "cpu/scout.h"

#include "cpu/lookahead.h"

namespace aclnn_ops::cpu {

void Scout::advance(int64_t count) {
  const uint64_t wrap = work.range.negative == Negative::kWrap ? work.range.size : 0;
  const uint64_t scale = work.scale * slot_size, size = slot_size;
  // Unless the sweep is flat, its pattern has equal steps, and only the first entry, 0, is read.
  const uint64_t step = work.pattern_shift / kSweepStep, entries = work.is_flat ? kChunk - 1 : 0;
  const int64_t* pattern = work.pattern;
  const bool is_plain = wrap == 0 && !work.is_flat;
  while (count > 0 && row < work.rows) {
    const int64_t first = column, last = min(first + count, work.columns);
    const char* slots = work.slots + row * work.slots_pitch;
    const auto request = [=](const auto* index) __attribute__((always_inline)) {
      if (is_plain) {
#pragma GCC unroll 4
        for (int64_t i = first; i < last; ++i) prefetch(slots, index[i] * scale + i * step);
        return;
      }
      for (int64_t i = first; i < last; ++i) {
        const int64_t at = index[i];
        prefetch(slots, (at + (at >> 63 & wrap)) * scale + i * step + pattern[i & entries] * size);
      }
    };
    const char* index = work.index.data + row * work.index.pitch;
    if (index_size == 4) request(reinterpret_cast<const int32_t*>(index));
    if (index_size == 8) request(reinterpret_cast<const int64_t*>(index));
    count -= last - first;
    column = last == work.columns ? 0 : last;
    row += last == work.columns;
  }
}

}  // namespace aclnn_ops::cpu
