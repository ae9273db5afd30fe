// The work of the steps that the gather and scatter kernels share.
#pragma once

#include "kernels/index.h"
#include "tiling/budget.h"
#include "tiling/cost.h"

namespace aclnn_ops::ascend {

// Of pick().
inline Work pick_work(int size, double elements) {
  const double gathering = 64 / cost::kGatheredPerCycle;
  return size == 1   ? vector_work(9, gathering + 7, elements)
         : size == 8 ? vector_work(7, 2 * gathering + 11, elements)
                     : vector_work(1, gathering, elements);
}

// Of IndexGuard::confine(), in its default mode.
inline Work guard_work(int index_bytes, double elements) {
  return index_bytes == 8 ? vector_work(5, 6, elements) : vector_work(4, 4, elements);
}

// One copy of a row from anywhere, which shares its pieces with no other.
inline Traffic lone_row(int64_t bytes) {
  return {1, 1, std::max<int64_t>(bytes, kPieceBytes),
          bytes < kPieceBytes ? kPieceBytes : bytes & -bytes};
}

}  // namespace aclnn_ops::ascend
