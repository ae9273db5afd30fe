// Updates as the vector unit hands them to the scalar unit. Accesses to the unified buffer take
// most of the scalar unit's time, so places are 16 bits, and each read takes 64.
#pragma once

#include "kernels/integers.h"

namespace aclnn_ops::ascend {

// Updates in the order in which they apply: a box whose rows start on blocks.
struct UpdateList {
  Bytes places;  // uint16 each: the place in the tile plus `bias`, wrapped.
  uint16_t bias;
  Bytes values;
  int32_t batches;
  int32_t rows;
  int32_t columns;
  Pitches pitches;
};

// Four consecutive elements, fetched in as few accesses as they fit in.
template <class T>
union Four {
  static constexpr int32_t kWords = (sizeof(T) + 1) / 2;
  uint64_t words[kWords];
  uint32_t bytes;
  T elements[4];

  // Only the first `count` are needed.
  __aicore__ inline void read(const Bytes& from, int32_t first, int32_t count) {
    if constexpr (sizeof(T) == 1) {
      bytes = as<uint32_t>(from).GetValue(first / 4);
    } else {
      for (int32_t i = 0; i < kWords && i * 4 < count * kWords; ++i) {
        words[i] = as<uint64_t>(from).GetValue(first / 4 * kWords + i);
      }
    }
  }
};

// A cast to int16 saturates, so places are moved into its range.
constexpr int32_t kPlaceBias = kMaxTilePlaces / 2;

__aicore__ inline void pack_places(const Bytes& to, const Ints& places, int32_t count) {
  add(places, -kPlaceBias, count);
  convert(as<int16_t>(to), places, RoundMode::CAST_NONE, count);
}

// A chunk's rows and batches that do not start on blocks lie end to end, and so become one row.
__aicore__ inline void join_rows(UpdateList& list) {
  for (int32_t level = 0; level < 2; ++level) {
    if (list.rows > 1 && list.pitches.row != list.columns) return;
    list.columns *= list.rows;
    list.rows = list.batches;
    list.pitches.row = list.pitches.batch;
    list.batches = 1;
  }
}

}  // namespace aclnn_ops::ascend
