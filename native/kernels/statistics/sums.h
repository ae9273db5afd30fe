// Sums along one side of a tile. All are pairwise, which keeps the rounding error logarithmic.
#pragma once

#include "kernels/grid.h"

namespace aclnn_ops::ascend::statistics {

// A grid, which summing overwrites, and the vector that gets one sum for each output.
struct Terms {
  Floats sums;
  Grid grid;
};

// Folds each grid's lower half onto its upper half until one row remains. The grids go through
// the steps together, so that they share the barriers. A grid of one row stays as it is.
template <int kCount>
__aicore__ inline void sum_columns(const Terms (&all)[kCount], int32_t rows, int32_t columns) {
  for (; rows > 2; rows -= rows / 2) {
    for (const Terms& terms : all) {
      const Grid& grid = terms.grid;
      start<Op::kAdd>(grid, grid, grid.from(rows - rows / 2, 0), rows / 2, columns);
    }
    vector_barrier();
  }
  for (const Terms& terms : all) {
    if (rows == 2) {
      AscendC::Add(terms.sums, terms.grid.data, terms.grid.at(1, 0), columns);
    } else {
      start_copy(terms.sums, terms.grid.data, columns);
    }
  }
  vector_barrier();
}

// Shortens rows eightfold at a time with BlockReduceSum, which takes half as long as an Add and a
// seventh as long as a WholeReduceSum.
class RowSummer {
 public:
  __aicore__ inline RowSummer(const Floats& folds, const Floats& last_folds)
      : folds_(folds), last_folds_(last_folds) {}

  // Writes whole blocks of sums. A grid of at most 64 columns stays as it is.
  template <int kCount>
  __aicore__ inline void sum(const Terms (&all)[kCount], int32_t rows, int32_t columns) const {
    // The last step adds up a whole block for each row, however few sums have reached it.
    const int32_t last_size = padded<float>(rows) * kBlockLanes;
    AscendC::Duplicate(last_folds_, 0.0f, kCount * last_size);
    if (columns <= kRepeatLanes) vector_barrier();

    Grid grids[kCount];
    for (int i = 0; i < kCount; ++i) grids[i] = all[i].grid;
    for (bool to_folds = true; columns > kRepeatLanes; to_folds = !to_folds) {
      const int32_t folded = ceil_div(columns, kBlockLanes);
      const int32_t pitch = padded<float>(folded);
      for (int i = 0; i < kCount; ++i) {
        const Grid to{to_folds ? folds_[i * rows * pitch] : all[i].grid.data, pitch};
        sum_blocks(to, grids[i], rows, columns);
        grids[i] = to;
      }
      vector_barrier();
      columns = folded;
    }
    for (int i = 0; i < kCount; ++i) {
      sum_blocks({last_folds_[i * last_size], kBlockLanes}, grids[i], rows, columns);
    }
    vector_barrier();
    for (int i = 0; i < kCount; ++i) sum_across(all[i].sums, last_folds_[i * last_size], last_size);
    vector_barrier();
  }

 private:
  __aicore__ inline static void sum_across(const Floats& to, const Floats& from, int32_t count) {
    const int32_t repeats = count / kRepeatLanes;
    const int32_t whole = repeats * kRepeatLanes;
    if (repeats > 0) AscendC::BlockReduceSum(to, from, repeats, kRepeatLanes, 1, 1, kRepeatBlocks);
    if (whole < count) {
      AscendC::BlockReduceSum(to[whole / kBlockLanes], from[whole], 1, count - whole, 1, 1, 0);
    }
  }

  __aicore__ inline static void sum_blocks(const Grid& to, const Grid& from, int32_t rows,
                                           int32_t columns) {
    if (from.pitch == columns && columns % kRepeatLanes == 0) {
      sum_across(to.data, from.data, rows * columns);
    } else if (rows * kRepeatLanes < columns || from.pitch > kMaxPitch) {
      for (int32_t row = 0; row < rows; ++row) sum_across(to.at(row, 0), from.at(row, 0), columns);
    } else {
      for (int32_t column = 0; column < columns; column += kRepeatLanes) {
        for (int32_t row = 0; row < rows; row += kMaxRepeats) {
          AscendC::BlockReduceSum(to.at(row, column / kBlockLanes), from.at(row, column),
                                  lesser(kMaxRepeats, rows - row),
                                  lesser(kRepeatLanes, columns - column), to.stride_down(), 1,
                                  from.stride_down());
        }
      }
    }
  }

  static constexpr int32_t kRepeatBlocks = kRepeatLanes / kBlockLanes;

  const Floats folds_;
  const Floats last_folds_;
};

}  // namespace aclnn_ops::ascend::statistics
