// Copies panels of one shape and one set of strides, with the loop that suits them.
#pragma once

#include "cpu/kernels.h"
#include "cpu/shuffle_kernels.h"

namespace aclnn_ops::cpu {

struct CopyAxis {
  int64_t size, to, from;  // The strides count bytes.

  bool absorb(const CopyAxis& inner) {
    if (to != inner.to * inner.size || from != inner.from * inner.size) return false;
    *this = {size * inner.size, inner.to, inner.from};
    return true;
  }
};

class PanelCopy {
 public:
  // Elements have `size` bytes, and the target runs along the columns.
  PanelCopy(const CopyAxis& rows, const CopyAxis& columns, int size, Stores stores);

  void operator()(char* to, const char* from) const;

 private:
  bool plan_shuffle(const CopyAxis& along, const CopyAxis& unit, int size);
  void move(char* to, const char* from, int64_t rows, int64_t columns) const;

  const CopyAxis rows_, columns_;
  const Stores stores_;
  const Move move_;
  enum { kMove, kWholeRows, kShuffleRows, kShuffleColumns } method_ = kMove;
  Shuffle shuffle_;
  int64_t first_ = 0, last_ = 0;  // The rows, or the columns, that are shuffled.
};

}  // namespace aclnn_ops::cpu
