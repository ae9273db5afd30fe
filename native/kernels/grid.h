// Arithmetic on vectors and grids of floats in the unified buffer. apply, copy and fill end with a
// barrier, so that their result is ready for the next step; the others do not.
#pragma once

#include "kernels/common.h"

namespace aclnn_ops::ascend {

using Floats = AscendC::LocalTensor<float>;

constexpr int32_t kMaxPitch = kMaxRepeats * kBlockLanes;  // What a repeat stride can span.

enum class Op { kAdd, kSub, kMul, kDiv, kMax };

template <Op kOp, class... Form>
__aicore__ inline void issue(const Floats& to, const Floats& a, const Floats& b, Form... form) {
  if constexpr (kOp == Op::kAdd) AscendC::Add(to, a, b, form...);
  if constexpr (kOp == Op::kSub) AscendC::Sub(to, a, b, form...);
  if constexpr (kOp == Op::kMul) AscendC::Mul(to, a, b, form...);
  if constexpr (kOp == Op::kDiv) AscendC::Div(to, a, b, form...);
  if constexpr (kOp == Op::kMax) AscendC::Max(to, a, b, form...);
}

template <Op kOp>
__aicore__ inline void apply(const Floats& to, const Floats& a, const Floats& b, int32_t count) {
  issue<kOp>(to, a, b, count);
  vector_barrier();
}

__aicore__ inline void start_copy(const Floats& to, const Floats& from, int32_t count) {
  AscendC::Max(to, from, from, count);
}

__aicore__ inline void copy(const Floats& to, const Floats& from, int32_t count) {
  start_copy(to, from, count);
  vector_barrier();
}

__aicore__ inline void fill(const Floats& to, float value, int32_t count) {
  AscendC::Duplicate(to, value, count);
  vector_barrier();
}

// Rows that start `pitch` floats apart; with a pitch of 0, one row stands for all.
struct Grid {
  Floats data;
  int32_t pitch;
  bool uniform = false;  // Each row is one block, which stands for all of its blocks.

  __aicore__ inline Floats at(int32_t row, int32_t column) const {
    return data[row * pitch + (uniform ? 0 : column)];
  }
  __aicore__ inline Grid from(int32_t row, int32_t column) const {
    return {at(row, column), pitch, uniform};
  }
  __aicore__ inline uint8_t block_stride() const { return uniform ? 0 : 1; }
  __aicore__ inline uint8_t stride_down() const { return pitch / kBlockLanes; }
  __aicore__ inline uint8_t stride_across() const {
    return block_stride() * (kRepeatLanes / kBlockLanes);
  }
};

// One instruction for each strip of 64 columns, with a repeat for each row.
template <Op kOp>
__aicore__ inline void apply_down(const Grid& to, const Grid& a, const Grid& b, int32_t rows,
                                  int32_t columns) {
  const AscendC::BinaryRepeatParams strides{
      1, 1, b.block_stride(), to.stride_down(), a.stride_down(), b.stride_down()};
  for (int32_t column = 0; column < columns; column += kRepeatLanes) {
    for (int32_t row = 0; row < rows; row += kMaxRepeats) {
      issue<kOp>(to.at(row, column), a.at(row, column), b.at(row, column),
                 static_cast<uint64_t>(lesser(kRepeatLanes, columns - column)),
                 static_cast<uint8_t>(lesser(kMaxRepeats, rows - row)), strides);
    }
  }
}

// One instruction for each row, and one for its last few columns.
template <Op kOp>
__aicore__ inline void apply_across(const Grid& to, const Grid& a, const Grid& b, int32_t rows,
                                    int32_t columns) {
  const AscendC::BinaryRepeatParams strides{
      1, 1, b.block_stride(), to.stride_across(), a.stride_across(), b.stride_across()};
  const int32_t repeats = columns / kRepeatLanes;
  const int32_t whole = repeats * kRepeatLanes;
  for (int32_t row = 0; row < rows; ++row) {
    if (repeats > 0) {
      issue<kOp>(to.at(row, 0), a.at(row, 0), b.at(row, 0), static_cast<uint64_t>(kRepeatLanes),
                 static_cast<uint8_t>(repeats), strides);
    }
    if (whole < columns) {
      issue<kOp>(to.at(row, whole), a.at(row, whole), b.at(row, whole),
                 static_cast<uint64_t>(columns - whole), static_cast<uint8_t>(1), strides);
    }
  }
}

// One instruction for each column of blocks, with a repeat for each eight rows. That keeps all
// lanes busy if the rows are short: `columns` is whole blocks, and no pitch is over 31 blocks.
template <Op kOp>
__aicore__ inline void apply_by_blocks(const Grid& to, const Grid& a, const Grid& b, int32_t rows,
                                       int32_t columns) {
  constexpr int32_t kRows = kRepeatLanes / kBlockLanes;
  const AscendC::BinaryRepeatParams strides{to.stride_down(),
                                            a.stride_down(),
                                            b.stride_down(),
                                            static_cast<uint8_t>(to.pitch),
                                            static_cast<uint8_t>(a.pitch),
                                            static_cast<uint8_t>(b.pitch)};
  for (int32_t row = 0; row < rows;) {
    const int32_t height = lesser(kRows, rows - row);
    const int32_t repeats = lesser(kMaxRepeats, (rows - row) / height);
    for (int32_t column = 0; column < columns; column += kBlockLanes) {
      issue<kOp>(to.at(row, column), a.at(row, column), b.at(row, column),
                 static_cast<uint64_t>(height * kBlockLanes), static_cast<uint8_t>(repeats),
                 strides);
    }
    row += repeats * height;
  }
}

// Only `b` may be uniform, and it is never wider than `a`.
template <Op kOp>
__aicore__ inline void start(const Grid& to, const Grid& a, const Grid& b, int32_t rows,
                             int32_t columns) {
  const bool dense = to.pitch == columns && a.pitch == columns && b.pitch == columns;
  if (!b.uniform && (dense || rows == 1)) {
    issue<kOp>(to.data, a.data, b.data, rows * columns);
  } else if (rows * kRepeatLanes >= columns && to.pitch <= kMaxPitch && a.pitch <= kMaxPitch) {
    apply_down<kOp>(to, a, b, rows, columns);
  } else {
    apply_across<kOp>(to, a, b, rows, columns);
  }
}

template <Op kOp>
__aicore__ inline void apply(const Grid& to, const Grid& a, const Grid& b, int32_t rows,
                             int32_t columns) {
  start<kOp>(to, a, b, rows, columns);
  vector_barrier();
}

}  // namespace aclnn_ops::ascend
