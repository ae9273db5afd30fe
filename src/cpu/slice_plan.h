// What the plans for slices share: the lanes seen as rows, and the rows cut into strips.
#pragma once

#include "cpu/index_plan.h"

namespace aclnn_ops::cpu {

using IsRow = bool (*)(const IndexAxis&);

inline bool has_rows(const IndexProblem& problem, IsRow is_row) {
  const auto is_long_row = [=](const IndexAxis& axis) { return axis.size > 1 && is_row(axis); };
  return std::any_of(problem.inner.begin(), problem.inner.end(), is_long_row) ||
         std::any_of(problem.outer.begin(), problem.outer.end(), is_long_row);
}

// The lanes as rows, at each position of the other axes. Without such an axis, rows of one element.
struct Rows {
  // Longer rows are cut into strips, which threads share without looking at the index.
  static constexpr int64_t kStripBytes = 16 << 10;

  Rows(const IndexProblem& problem, IsRow is_row, int64_t strip_bytes = kStripBytes)
      : others(lane_axes(problem)) {
    for (int i = others.size() - 1; i >= 0 && row.size == 1; --i) {
      if (is_row(others[i])) row = take(others, i);
    }
    strips = split(row.size, strip_bytes / element_size(problem.type), kLine);
  }

  Axes<IndexAxis> others;
  IndexAxis row = kSingleLane;
  Split strips;
};

// For a RowList whose rows are all the same one.
inline constexpr int64_t kSameRow[kChunk] = {};

class SlicePlan : public IndexPlan {
 protected:
  SlicePlan(const IndexProblem& problem, bool in_place, IsRow is_row,
            int64_t strip_bytes = Rows::kStripBytes)
      : IndexPlan(problem, in_place), rows_(problem, is_row, strip_bytes) {}

  int64_t strip_count() const { return rows_.strips.count * positions(rows_.others); }

  // Moves `at` to the strip, and returns its width.
  int64_t enter_strip(Cursor& at, int64_t item) const {
    const int64_t strip = pop_digit(item, rows_.strips.count);
    at = advanced(advanced(at, rows_.others, item), rows_.row, rows_.strips.start(strip));
    return rows_.strips.length(strip);
  }

  // Calls visit(i, slot, mode) for `count` indices from the `first` on. The slot is negative for
  // one to skip, and the mode is Negative as a constant. Returns false at a bad index.
  template <class Visit>
  ACLNN_OPS_INLINE bool for_each_slot(const Cursor& at, int64_t first, int64_t count,
                                      const Visit visit) const {
    const int64_t stride = problem_.along.index, size = range_.size;
    const auto read = [=](const auto* index) __attribute__((always_inline)) {
      return with_negative(range_.negative, [=](auto mode) __attribute__((always_inline)) {
#pragma GCC unroll 4
        for (int64_t i = 0; i < count; ++i) {
          int64_t slot = index[(first + i) * stride];
          if (!resolve<decltype(mode)::value>(slot, size)) return false;
          visit(i, slot, mode);
        }
        return true;
      });
    };
    return index_size_ == 4 ? read(reinterpret_cast<int32_t*>(at.index))
                            : read(reinterpret_cast<int64_t*>(at.index));
  }

  const Rows rows_;
};

}  // namespace aclnn_ops::cpu
