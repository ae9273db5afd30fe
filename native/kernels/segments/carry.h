// The running planes of a segment that takes several stages. Its sums are compensated, as Kahan's
// are, so their error does not grow with the number of stages.
#pragma once

#include "kernels/segments/results.h"

namespace aclnn_ops::ascend::segments {

class Carry {
 public:
  __aicore__ inline explicit Carry(const Tiling& tiling)
      : fold_(tiling.fold),
        planes_(tiling.planes),
        pitch_(tiling.grids.pitch),
        lanes_(tiling.spaces.kept.bytes / 4),
        kept_(allocate_floats(tiling.spaces.kept)),
        added_(allocate_floats(tiling.spaces.added)),
        lost_(allocate_floats(tiling.spaces.lost)),
        mask_(allocate(tiling.spaces.carry_mask)) {}

  // Takes in the first of the results, which has `rows` rows.
  __aicore__ inline void add(const Results& results, int32_t rows) {
    if (rows == 0) return;
    const Floats to = rows_ == 0 ? kept_ : added_;
    for (int32_t i = 0; i < planes_; ++i) move(to[i * lanes_], results.plane(i), pitch_);
    if (rows_ == 0) AscendC::Duplicate(lost_, 0.0f, planes_ * lanes_);
    vector_barrier();
    if (rows_ > 0 && (fold_ == Fold::kMax || fold_ == Fold::kMin)) {
      combine(fold_, kept_, kept_, added_, pitch_);
      vector_barrier();
    } else if (rows_ > 0) {
      if (fold_ == Fold::kMoments) align_moments(rows);
      add_compensated(lesser<int32_t>(planes_, kPivot) * lanes_);
    }
    rows_ += rows;
  }

  // Makes all that was added the first of the results, and returns its rows.
  __aicore__ inline int64_t give_back(const Results& results) {
    for (int32_t i = 0; i < planes_; ++i) move(results.plane(i), kept_[i * lanes_], pitch_);
    vector_barrier();
    const int64_t rows = rows_;
    rows_ = 0;
    results.set_first_count(rows);
    return rows;
  }

 private:
  // Moves the new deviations to the kept pivot, and adds to the new squares what the distance
  // between the two means contributes. After that, every plane is merged by adding.
  __aicore__ inline void align_moments(int32_t rows) const {
    const auto added = static_cast<float>(rows);
    const auto kept = static_cast<float>(rows_);
    const Floats deviations = added_[kDeviations * lanes_];
    const Floats distance = added_[kPivot * lanes_];
    apply<Op::kSub>(distance, distance, kept_[kPivot * lanes_], pitch_);
    AscendC::Axpy(deviations, distance, added, pitch_);
    vector_barrier();
    AscendC::Muls(distance, deviations, 1.0f / added, pitch_);
    vector_barrier();
    AscendC::Axpy(distance, kept_[kDeviations * lanes_], -1.0f / kept, pitch_);
    vector_barrier();
    apply<Op::kMul>(distance, distance, distance, pitch_);
    AscendC::Axpy(added_[kSquares * lanes_], distance, added * (kept / (kept + added)), pitch_);
    vector_barrier();
  }

  __aicore__ inline void add_compensated(int32_t count) const {
    apply<Op::kAdd>(added_, added_, lost_, count);
    move(lost_, kept_, count);
    vector_barrier();
    apply<Op::kAdd>(kept_, kept_, added_, count);
    apply<Op::kSub>(lost_, lost_, kept_, count);
    apply<Op::kAdd>(lost_, lost_, added_, count);
    // Once a sum is inf, what it lost is inf or NaN, and would turn the sum into NaN.
    apply<Op::kSub>(added_, lost_, lost_, count);
    AscendC::Compare(mask_, added_, added_, AscendC::CMPMODE::EQ, count);
    vector_barrier();
    AscendC::Select(lost_, mask_, lost_, 0.0f, AscendC::SELMODE::VSEL_TENSOR_SCALAR_MODE, count);
    vector_barrier();
  }

  Fold fold_;
  int32_t planes_;
  int32_t pitch_;
  int32_t lanes_;  // From plane to plane, in whole repeats.
  Floats kept_;
  Floats added_;
  Floats lost_;  // What rounding has taken from the kept sums.
  Bytes mask_;
  int64_t rows_ = 0;
};

}  // namespace aclnn_ops::ascend::segments
