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
  // Where a row's elements come from.
  enum class Source : int32_t { kRow, kElement, kConstant };

  __aicore__ inline RowCombiner(const Walk& walk, const Update& how, const RowSpaces& spaces)
      : how_(how),
        size_(walk.element_bytes),
        pitch_(round_up(static_cast<int32_t>(walk.run.step) * size_, kBlockBytes)),
        total_pitch_(how.widened ? 2 * pitch_ : pitch_),
        capacity_(spaces.stage.bytes / pitch_),
        carried_(allocate(spaces.carried)),
        wide_(allocate(spaces.wide)),
        constant_(allocate(spaces.constant)),
        sum_(allocate(spaces.sum)),
        error_(allocate(spaces.error)),
        scratch_(allocate(spaces.scratch)),
        mask_(allocate(spaces.mask)) {
    stages_.open(spaces.stage);
  }

  // Fills the row that a constant stands for.
  __aicore__ inline void set_constant(GM_ADDR address, uint64_t value) const {
    fill_constant(constant_, address, value, size_, pitch_);
  }

  // The elements in each row from now on. No row may be waiting.
  __aicore__ inline void set_width(int32_t width) { width_ = width; }

  __aicore__ inline bool in_group() const { return terms_ > 0; }

  // Adds a row to the current group, or starts one. For a constant, `address` is not read.
  __aicore__ inline void add(GM_ADDR address, Source source) {
    if (count_ == capacity_) flush();
    if (count_ == 0) stage_ = stages_.acquire();
    if (source != Source::kConstant) {
      load(stage_[count_ * pitch_], global<uint8_t>(address),
           source == Source::kRow ? width_ * size_ : size_);
    }
    needs_filling_ |= source != Source::kRow;
    rows_[count_++] = {nullptr, ++terms_, source};
  }

  __aicore__ inline void end_group(GM_ADDR target) {
    rows_[count_ - 1].target = target;
    terms_ = 0;
  }

  // Stores the groups that have ended. One that has not is carried over.
  __aicore__ inline void flush() {
    if (count_ == 0) return;
    wait_for<HardEvent::MTE2_V>();
    if (needs_filling_) fill_rows();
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
  struct Row {
    GM_ADDR target;  // Null unless it ends its group.
    int64_t terms;   // In its group, up to and including itself.
    Source source;
  };

  __aicore__ inline void fill_rows() {
    if (!how_.constant) wait_for<HardEvent::MTE2_S>();
    for (int32_t i = 0; i < count_; ++i) {
      const Bytes row = stage_[i * pitch_];
      if (rows_[i].source == Source::kConstant) bitwise_or(row, constant_, constant_, pitch_);
      if (rows_[i].source != Source::kElement) continue;
      const uint64_t bits = repeated(as<uint64_t>(row).GetValue(0), size_);
      wait_for<HardEvent::S_V>();
      fill_pattern(row, bits, pitch_);
    }
    vector_barrier();
    needs_filling_ = false;
  }

  __aicore__ inline void combine_stage() const {
    const int32_t elements = count_ * pitch_ / size_;
    if (how_.widened) widen_halves(how_.type, wide_, stage_, elements);
    const Bytes totals = how_.widened ? wide_ : stage_;
    if (how_.mean) scale_floats(totals, how_.scale, elements);
    const bool scalar = size_ == 1 || size_ == 8;
    if (scalar) wait_for<HardEvent::V_S>();
    for (int32_t i = 0; i < count_; ++i) {
      const Bytes row = totals[i * total_pitch_];
      const Bytes before = i == 0 ? carried_ : totals[(i - 1) * total_pitch_];
      const bool starts = how_.mean ? rows_[i].terms % kPlainTerms == 1 : rows_[i].terms == 1;
      if (!starts && scalar) {
        run_as_scalar_type(how_.type, ScalarRows{how_.combine, before, row, width_});
      } else if (!starts) {
        combine_vectors(how_, row, before, row, width_);
        vector_barrier();
      }
      if (how_.mean) advance_mean(row, rows_[i]);
    }
    if (scalar) wait_for<HardEvent::S_V>();
    if (rows_[count_ - 1].target == nullptr)
      copy_row(carried_, totals[(count_ - 1) * total_pitch_]);
    if (how_.widened) round_to_halves(how_.type, stage_, wide_, elements);
  }

  __aicore__ inline void copy_row(const Bytes& to, const Bytes& from) const {
    bitwise_or(to, from, from, total_pitch_);
    vector_barrier();
  }

  // `row` is the plain sum of the group's last few terms.
  __aicore__ inline void advance_mean(const Bytes& row, const Row& info) const {
    const bool ends = info.target != nullptr;
    if (info.terms == kPlainTerms && !ends) {
      clear(error_, total_pitch_);
      copy_row(sum_, row);
    } else if (info.terms > kPlainTerms && (ends || info.terms % kPlainTerms == 0)) {
      add_with_compensation(sum_, error_, row, scratch_, mask_, width_);
    }
    if (!ends) return;
    AscendC::Duplicate(as<float>(scratch_), static_cast<float>(info.terms) * how_.scale, width_);
    vector_barrier();
    AscendC::Div(as<float>(row), as<float>(info.terms > kPlainTerms ? sum_ : row),
                 as<float>(scratch_), width_);
    vector_barrier();
  }

  const Update& how_;
  int32_t size_;
  int32_t pitch_;        // In bytes, in the stage.
  int32_t total_pitch_;  // The same, once widened.
  int32_t capacity_;
  Bytes carried_;
  Bytes wide_;
  Bytes constant_;
  Bytes sum_;  // Of a mean's terms but the last few.
  Bytes error_;
  Bytes scratch_;
  Bytes mask_;
  Buffers<HardEvent::MTE3_MTE2> stages_;
  Bytes stage_;
  Row rows_[kMaxStagedRows];
  int32_t count_ = 0;
  int32_t width_ = 0;
  int64_t terms_ = 0;
  bool needs_filling_ = false;
};

}  // namespace aclnn_ops::ascend
