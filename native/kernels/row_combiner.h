// Folds groups of rows from global memory into one row each, and stores those.
#pragma once

#include "kernels/combine.h"

namespace aclnn_ops::ascend {

// Combines two rows on the scalar unit, into the second.
struct ScalarRows {
  Combine combine;
  Bytes old;
  Bytes update;
  int32_t count;

  template <class T>
  __aicore__ inline void run() const {
    const auto totals = as<T>(old);
    const auto values = as<T>(update);
    for (int32_t i = 0; i < count; ++i) {
      values.SetValue(i, combined(combine, totals.GetValue(i), values.GetValue(i)));
    }
  }
};

// Rows gather in a stage, so that many loads are in flight at once and the pipes meet once a stage.
// Each row is combined with the one before it, so a group's last row becomes its result.
class RowCombiner {
 public:
  __aicore__ inline RowCombiner(const Walk& walk, const Update& how)
      : how_(how),
        size_(walk.element_bytes),
        pitch_(round_up(static_cast<int32_t>(walk.run.step) * size_, kBlockBytes)),
        total_pitch_(how.widened ? 2 * pitch_ : pitch_),
        capacity_(lesser(kMaxRows, kStageBytes / pitch_)),
        carried_(allocate(total_pitch_)) {
    if (how.widened) wide_ = allocate(capacity_ * total_pitch_);
    if (how.mean) divisor_ = allocate(total_pitch_);
    if (how.constant) constant_ = allocate(pitch_);
    stages_.open(2, capacity_ * pitch_);
  }

  // Fills the row that a constant stands for.
  __aicore__ inline void set_constant(GM_ADDR address, uint64_t value) const {
    fill_constant(constant_, address, value, size_, pitch_);
  }

  // The elements in each row from now on. No row may be waiting.
  __aicore__ inline void set_width(int32_t width) { width_ = width; }

  __aicore__ inline bool in_group() const { return terms_ > 0; }

  // Adds a row to the current group, or starts one. With `constant`, `source` is not read.
  __aicore__ inline void add(GM_ADDR source, bool constant) {
    if (count_ == capacity_) flush();
    if (count_ == 0) stage_ = stages_.acquire();
    if (!constant) load(stage_[count_ * pitch_], global<uint8_t>(source), width_ * size_);
    rows_[count_++] = {nullptr, ++terms_, constant};
  }

  __aicore__ inline void end_group(GM_ADDR target) {
    rows_[count_ - 1].target = target;
    terms_ = 0;
  }

  // Stores the groups that have ended. One that has not is carried over.
  __aicore__ inline void flush() {
    if (count_ == 0) return;
    wait_for<HardEvent::MTE2_V>();
    if (how_.constant) fill_constants();
    if (how_.combine != Combine::kOverwrite) combine_stage();
    wait_for<HardEvent::V_MTE3>();
    for (int32_t i = 0; i < count_; ++i) {
      if (rows_[i].target == nullptr) continue;
      store(global<uint8_t>(rows_[i].target), stage_[i * pitch_], width_ * size_);
    }
    stages_.release();
    count_ = 0;
  }

  __aicore__ inline void close() { stages_.close(); }

 private:
  static constexpr int32_t kMaxRows = 128;

  struct Row {
    GM_ADDR target;  // Null unless it ends its group.
    int64_t terms;   // In its group, up to and including itself.
    bool constant;
  };

  __aicore__ inline void fill_constants() const {
    for (int32_t i = 0; i < count_; ++i) {
      if (rows_[i].constant) bitwise_or(stage_[i * pitch_], constant_, constant_, pitch_);
    }
    vector_barrier();
  }

  __aicore__ inline void combine_stage() const {
    const int32_t elements = count_ * pitch_ / size_;
    if (how_.widened) widen_halves(how_.type, wide_, stage_, elements);
    const Bytes totals = how_.widened ? wide_ : stage_;
    const bool scalar = size_ == 1 || size_ == 8;
    if (scalar) wait_for<HardEvent::V_S>();
    for (int32_t i = 0; i < count_; ++i) {
      if (rows_[i].terms == 1) continue;
      const Bytes row = totals[i * total_pitch_];
      const Bytes before = i == 0 ? carried_ : totals[(i - 1) * total_pitch_];
      if (scalar) {
        run_as_scalar_type(how_.type, ScalarRows{how_.combine, before, row, width_});
      } else {
        combine_vectors(how_, row, before, row, width_);
      }
      if (how_.mean && rows_[i].target != nullptr) divide(as<float>(row), rows_[i].terms);
    }
    if (scalar) wait_for<HardEvent::S_V>();
    if (rows_[count_ - 1].target == nullptr) {
      const Bytes last = totals[(count_ - 1) * total_pitch_];
      bitwise_or(carried_, last, last, total_pitch_);
      vector_barrier();
    }
    if (how_.widened) round_to_halves(how_.type, stage_, wide_, elements);
  }

  __aicore__ inline void divide(const AscendC::LocalTensor<float>& row, int64_t terms) const {
    AscendC::Duplicate(as<float>(divisor_), static_cast<float>(terms), width_);
    vector_barrier();
    AscendC::Div(row, row, as<float>(divisor_), width_);
    vector_barrier();
  }

  const Update& how_;
  int32_t size_;
  int32_t pitch_;        // In bytes, in the stage.
  int32_t total_pitch_;  // The same, once widened.
  int32_t capacity_;
  Bytes carried_;
  Bytes wide_;
  Bytes divisor_;
  Bytes constant_;
  Buffers<HardEvent::MTE3_MTE2> stages_;
  Bytes stage_;
  Row rows_[kMaxRows];
  int32_t count_ = 0;
  int32_t width_ = 0;
  int64_t terms_ = 0;
};

}  // namespace aclnn_ops::ascend
