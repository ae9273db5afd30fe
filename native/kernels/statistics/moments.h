// The running moments of a tile's outputs, one output to a lane, and their way out.
//
// Sums are taken around a pivot that follows the mean. So a large mean costs no precision, and a
// constant gives exact zeros. The pivot is always finite: inf and NaN travel in the sums alone,
// where they combine as in a plain sum.
#pragma once

#include "kernels/statistics/buffers.h"

namespace aclnn_ops::ascend::statistics {

struct Outputs {
  GM_ADDR mean;
  GM_ADDR residual;
  GM_ADDR spread;
};

class Moments {
 public:
  __aicore__ inline Moments(AscendC::TPipe& pipe, const Tiling& tiling, const Buffers& buffers)
      : tiling_(tiling),
        lanes_(buffers.lanes),
        totals_(make_buffer(pipe, buffers, kTotals)),
        batch_(make_buffer(pipe, buffers, kBatch)),
        mask_(make_buffer(pipe, buffers, kMask).ReinterpretCast<uint8_t>()) {
    pipe.InitBuffer(results_, 1, buffers.spaces[kResults].bytes);
    fill(totals_, 0.0f, kPlanes * lanes_);
    fill(batch_, 0.0f, kPlanes * lanes_);
  }

  __aicore__ inline int32_t lanes() const { return lanes_; }
  __aicore__ inline Floats total(Plane plane) const { return totals_[plane * lanes_]; }
  __aicore__ inline Floats pivot() const { return total(kPivot); }
  // Where the caller puts the sums and the count of the next values, taken around pivot().
  __aicore__ inline Floats batch(Plane plane) const { return batch_[plane * lanes_]; }

  // Empties the sums, and leaves the pivot.
  __aicore__ inline void clear() { fill(totals_, 0.0f, kPivot * lanes_); }

  // Adds the planes that come before `end`. A barrier has to follow.
  __aicore__ inline void add_batch(Plane end) {
    AscendC::Add(totals_, totals_, batch_, lesser<int32_t>(tiling_.planes, end) * lanes_);
  }

  __aicore__ inline void zero_unless_finite(const Floats& values) {
    const Floats zero_or_nan = batch(kPivot);
    apply<Op::kSub>(zero_or_nan, values, values, lanes_);
    AscendC::Compare(mask_, zero_or_nan, zero_or_nan, AscendC::CMPMODE::EQ, lanes_);
    vector_barrier();
    AscendC::Select(values, mask_, values, 0.0f, AscendC::SELMODE::VSEL_TENSOR_SCALAR_MODE, lanes_);
    vector_barrier();
  }

  // Only before there are any totals, which would have to follow.
  __aicore__ inline void move_pivot(const Floats& shift) {
    zero_unless_finite(shift);
    apply<Op::kAdd>(pivot(), pivot(), shift, lanes_);
  }

  // Moves the pivot to the mean of the totals and the batch, of which only the sum and the count
  // are read. The batch's sums are then void, and have to be taken again.
  __aicore__ inline void recentre() {
    const Floats moved = batch(kSum);
    const Floats shift = batch(kSquares);
    apply<Op::kAdd>(moved, moved, total(kSum), lanes_);
    apply<Op::kAdd>(shift, batch(kCount), total(kCount), lanes_);
    apply<Op::kDiv>(moved, moved, shift, lanes_);
    zero_unless_finite(moved);
    apply<Op::kAdd>(moved, moved, pivot(), lanes_);
    apply<Op::kSub>(shift, pivot(), moved, lanes_);
    copy(pivot(), moved, lanes_);

    // With every deviation larger by `shift`, the squares grow by shift * (old sum + new sum).
    const Floats new_sum = moved;
    apply<Op::kMul>(new_sum, shift, total(kCount), lanes_);
    apply<Op::kAdd>(new_sum, new_sum, total(kSum), lanes_);
    apply<Op::kAdd>(total(kSum), total(kSum), new_sum, lanes_);
    apply<Op::kMul>(shift, shift, total(kSum), lanes_);
    apply<Op::kAdd>(total(kSquares), total(kSquares), shift, lanes_);
    copy(total(kSum), new_sum, lanes_);
  }

  __aicore__ inline void store_partial(const AscendC::GlobalTensor<float>& to) {
    Floats result = results_.AllocTensor<float>();
    copy(result, totals_, tiling_.planes * lanes_);
    results_.EnQue(result);
    result = results_.DeQue<float>();
    store(to, result, Rows{tiling_.planes, tiling_.partial_pitch, tiling_.partial_pitch, lanes_});
    results_.FreeTensor(result);
  }

  __aicore__ inline void store_final(const Outputs& outputs, int64_t first, int32_t count) {
    const bool has_mean = tiling_.mean == Mean::kComputed;
    const bool has_residual = outputs.residual != nullptr;
    Floats result = results_.AllocTensor<float>();
    if (has_mean) narrow(result[lanes_], finish_mean(), tiling_.mean_type);
    if (has_residual) finish_residual(result[2 * lanes_]);
    narrow(result, finish_spread(), tiling_.spread_type);
    vector_barrier();
    results_.EnQue(result);
    result = results_.DeQue<float>();
    if (has_mean) store_as(tiling_.mean_type, outputs.mean, first, result[lanes_], count);
    if (has_residual) store(global<float>(outputs.residual)[first], result[2 * lanes_], count);
    store_as(tiling_.spread_type, outputs.spread, first, result, count);
    results_.FreeTensor(result);
  }

 private:
  // Between the steps of finishing.
  __aicore__ inline Floats mean() const { return batch(kSquares); }
  __aicore__ inline Floats mean_less_pivot() const { return batch(kSum); }

  // Also takes from the squares what the pivot's distance from the mean added to them.
  __aicore__ inline Floats finish_mean() {
    apply<Op::kDiv>(mean_less_pivot(), total(kSum), total(kCount), lanes_);
    AscendC::Add(mean(), mean_less_pivot(), pivot(), lanes_);
    apply<Op::kMul>(total(kSum), total(kSum), mean_less_pivot(), lanes_);
    apply<Op::kSub>(total(kSquares), total(kSquares), total(kSum), lanes_);
    AscendC::Maxs(total(kSquares), total(kSquares), 0.0f, lanes_);
    vector_barrier();
    return mean();
  }

  __aicore__ inline void finish_residual(const Floats& to) const {
    apply<Op::kSub>(to, pivot(), mean(), lanes_);
    AscendC::Add(to, to, mean_less_pivot(), lanes_);
  }

  // Rsqrt and Reciprocal are too coarse for float32.
  __aicore__ inline Floats finish_spread() {
    const Floats spread = total(kSquares);
    if (!tiling_.around_zero) {  // Squares that overflowed give a spread of NaN, but a norm of inf.
      const Floats zero_or_nan = total(kSum);
      apply<Op::kSub>(zero_or_nan, spread, spread, lanes_);
      apply<Op::kAdd>(spread, spread, zero_or_nan, lanes_);
    }
    AscendC::Muls(spread, spread, tiling_.scale, lanes_);
    vector_barrier();
    if (tiling_.eps != 0.0f) {
      AscendC::Adds(spread, spread, tiling_.eps, lanes_);
      vector_barrier();
    }
    AscendC::Sqrt(spread, spread, lanes_);
    if (tiling_.invert) AscendC::Duplicate(total(kSum), 1.0f, lanes_);
    vector_barrier();
    if (tiling_.least_root != 0.0f) {
      AscendC::Maxs(spread, spread, tiling_.least_root, lanes_);
      vector_barrier();
    }
    if (tiling_.invert) apply<Op::kDiv>(spread, total(kSum), spread, lanes_);
    return spread;
  }

  __aicore__ inline void narrow(const Floats& to, const Floats& from, aclDataType type) const {
    if (type == ACL_FLOAT) return start_copy(to, from, lanes_);
    if (type == ACL_FLOAT16) {
      AscendC::Cast(to.ReinterpretCast<half>(), from, AscendC::RoundMode::CAST_RINT, lanes_);
    } else {
      AscendC::Cast(to.ReinterpretCast<bfloat16_t>(), from, AscendC::RoundMode::CAST_RINT, lanes_);
    }
  }

  __aicore__ inline void store_as(aclDataType type, GM_ADDR to, int64_t first, const Floats& from,
                                  int32_t count) const {
    if (type == ACL_FLOAT) {
      store(global<float>(to)[first], from, count);
    } else {
      store(global<half>(to)[first], from.ReinterpretCast<half>(), count);
    }
  }

  const Tiling& tiling_;
  const int32_t lanes_;
  const Floats totals_;
  const Floats batch_;
  const AscendC::LocalTensor<uint8_t> mask_;
  AscendC::TQue<AscendC::TPosition::VECOUT, 1> results_;
};

}  // namespace aclnn_ops::ascend::statistics
