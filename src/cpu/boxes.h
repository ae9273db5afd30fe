// Cuts an element-wise problem into boxes, and moves a box of any strides to or from a compact
// buffer, so that the inner loops see only consecutive elements.
#pragma once

#include "api/elementwise.h"
#include "cpu/arithmetic.h"
#include "cpu/kernels.h"

namespace aclnn_ops::cpu {

using Extents = std::array<int64_t, kMaxRank>;

struct Box {
  int64_t offsets[kOperands];  // Of each operand's first element, in elements.
  Extents extents;
  int64_t count;
};

class Boxes {
 public:
  // Boxes have at most `most` elements, and a single position of the axes before `first_axis`.
  // Along that one, their extent is a multiple of `multiple`.
  Boxes(const Axes<ElementAxis>& axes, int64_t most, int first_axis = 0, int64_t multiple = 1);

  int64_t count() const { return count_; }
  int64_t extent(int axis) const { return cuts_[axis].step; }
  Box operator[](int64_t number) const;

  // Numbers the boxes so that those at one place on the last axis follow each other.
  void visit_last_axis_last() { last_axis_last_ = true; }

  // Whether an operand's elements within `extents` are consecutive, in the order of the axes.
  bool is_compact(const Extents& extents, Operand operand) const;

  // In place of an operand: a buffer in which the elements are consecutive.
  static constexpr Operand kCompact = kOperands;
  struct Place {
    char* data;
    Operand strides;
  };
  // Copies elements of `size` bytes.
  void copy(Place to, Place from, const Extents& extents, int size,
            Stores stores = Stores::kCached) const;

 private:
  const Axes<ElementAxis> axes_;
  Split cuts_[kMaxRank];
  int64_t count_ = 1;
  bool last_axis_last_ = false;
};

}  // namespace aclnn_ops::cpu
