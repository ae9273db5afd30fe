// Finding and reporting bad indices.
#pragma once

#include "kernels/index_walk.h"

namespace aclnn_ops::ascend {

// Folds whole blocks into the first with And, for the scalar unit to read.
__aicore__ inline void keep_common_bits(const Bytes& bits, int32_t bytes) {
  for (int32_t blocks = bytes / kBlockBytes; blocks > 1;) {
    const int32_t folded = blocks / 2;
    blocks -= folded;
    vector_barrier();
    AscendC::And(as<uint16_t>(bits), as<uint16_t>(bits), as<uint16_t>(bits[blocks * kBlockBytes]),
                 folded * kBlockBytes / 2);
  }
  wait_for<HardEvent::V_S>();
}

// The array of aclnnOpsIndexFault. Each core writes its own slot, and core 0 the spare ones too.
class Report {
 public:
  // If `checked`, an earlier launch has written it.
  __aicore__ inline Report(GM_ADDR address, bool checked)
      : address_(address), checked_(checked), buffer_(allocate(kReportBufferBytes)) {}

  __aicore__ inline bool checked() const { return checked_; }

  // Whether the earlier launch found a fault, so that this one must write nothing.
  __aicore__ inline bool forbids_writing() const { return checked_ && holds_fault(address_); }

  // Keeps a bad value, unless one at an earlier position is known.
  __aicore__ inline void note(int64_t position, int64_t value) {
    if (position_ >= 0 && position >= position_) return;
    position_ = position;
    value_ = value;
  }

  __aicore__ inline bool has_fault() const { return position_ >= 0; }

  // Passes on a fault in every `step`th of other reports, at a position that yields to any bad
  // index of this call.
  __aicore__ inline void inherit(const EarlierReports& earlier, int64_t first, int64_t step) {
    for (int64_t i = first; i < earlier.count; i += step) {
      if (holds_fault(reinterpret_cast<GM_ADDR>(earlier.addresses[i]))) note(0x7FFFFFFFFFFFFFFF, 0);
    }
  }

  // slot_of() for an index of the task, noting it if it is bad.
  __aicore__ inline int64_t resolve(int64_t value, const Walk& walk, const Task& task,
                                    int64_t batch, int64_t row, int64_t column) {
    const int64_t slot = slot_of(walk.range, value);
    if (slot == kBad) note(offset_of<Operand::kPosition>(walk, task, batch, row, column), value);
    return slot;
  }

  // resolve() for all of the task's part of the caller's index, a few at a time down each lane.
  __aicore__ inline void search(GM_ADDR index, const Walk& walk, const Task& task) {
    constexpr int64_t kFew = kReportBufferBytes / kBlockBytes;
    Peeker values(buffer_, walk.given_bytes);
    AscendC::PipeBarrier<PIPE_ALL>();
    for (int32_t batch = 0; batch < task.batches; ++batch) {
      for (int32_t column = 0; column < task.columns; ++column) {
        for (int64_t row = task.first_row; row < task.end_row; row += kFew) {
          const auto count = static_cast<int32_t>(lesser(kFew, task.end_row - row));
          const int64_t first = offset_of<Operand::kGiven>(walk, task, batch, row, column);
          values.fetch(index + first * walk.given_bytes, count, walk.along.strides.given);
          for (int32_t i = 0; i < count; ++i)
            resolve(values[i], walk, task, batch, row + i, column);
        }
      }
    }
  }

  // If the launch `continues` an earlier one of the same call, it only adds to that one's report.
  __aicore__ inline void write(bool continues = false) {
    if (checked_ || (continues && position_ < 0)) return;
    const auto core = static_cast<int32_t>(AscendC::GetBlockIdx());
    const auto cores = static_cast<int32_t>(AscendC::GetBlockNum());
    if (continues) {
      fetch(address_ + core * kSlotBytes, 1);
      const int64_t position = as<int64_t>(buffer_).GetValue(0);
      if (position >= 0) note(position, as<int64_t>(buffer_).GetValue(1));
    }
    wait_for<HardEvent::S_V>();
    vector_barrier();
    AscendC::Duplicate(as<int32_t>(buffer_), -1, kReportBufferBytes / 4);
    wait_for<HardEvent::V_S>();
    as<int64_t>(buffer_).SetValue(0, position_);
    as<int64_t>(buffer_).SetValue(1, value_);
    wait_for<HardEvent::S_MTE3>();
    store(global<uint8_t>(address_ + core * kSlotBytes), buffer_, kSlotBytes);
    if (core == 0 && cores < kSlots && !continues) {
      store(global<uint8_t>(address_ + cores * kSlotBytes), buffer_[kBlockBytes],
            (kSlots - cores) * kSlotBytes);
    }
  }

 private:
  static constexpr int32_t kSlots = kReportSlots;
  static constexpr int32_t kSlotBytes = 16;
  static_assert(kReportBufferBytes >= kBlockBytes + kSlots * kSlotBytes);

  __aicore__ inline void fetch(GM_ADDR first, int32_t slots) const {
    AscendC::PipeBarrier<PIPE_ALL>();
    load(buffer_, global<uint8_t>(first), slots * kSlotBytes);
    wait_for<HardEvent::MTE2_S>();
  }

  __aicore__ inline bool holds_fault(GM_ADDR report) const {
    fetch(report, kSlots);
    wait_for<HardEvent::S_V>();
    keep_common_bits(buffer_, kSlots * kSlotBytes);
    // Two slots remain. Only a position of a fault has no sign bit.
    return (as<int64_t>(buffer_).GetValue(0) & as<int64_t>(buffer_).GetValue(2)) >= 0;
  }

  GM_ADDR address_;
  bool checked_;
  Bytes buffer_;
  int64_t position_ = -1;
  int64_t value_ = 0;
};

// Makes indices safe on the vector unit. It notes only whether any was bad, which costs the scalar
// unit no wait; finding the culprit is left to a slow pass at the end.
class IndexGuard {
 public:
  __aicore__ inline IndexGuard(const Walk& walk, Report& report)
      : walk_(walk),
        report_(report),
        bytes_(round_up(walk.capacity / 8, kBlockBytes)),
        valid_(allocate(bytes_)),
        all_valid_(allocate(bytes_)) {
    vector_barrier();
    AscendC::Duplicate(as<int32_t>(all_valid_), -1, bytes_ / 4);
  }

  // find_slots() for a chunk of the index. An int64 saturates, so it cannot wrap to a valid index.
  __aicore__ inline void confine(const Ints& to, const Bytes& chunk, const Ints& scratch,
                                 int32_t count) const {
    const Ints index = narrow(chunk, walk_, scratch, count);
    find_slots(walk_.range, to, index, scratch, report_.checked() ? nullptr : &valid_, count);
    if (!report_.checked()) keep_common(valid_, count / 8);
  }

  // Reports on all of this core's tasks. `index` is the caller's.
  __aicore__ inline void finish(GM_ADDR index) const {
    if (!report_.checked() && any_bad()) {
      for (int64_t number = first_task(); number < walk_.tasks; number += task_step()) {
        report_.search(index, walk_, task_at(walk_, number));
      }
    }
    report_.write(walk_.continues);
  }

 private:
  __aicore__ inline void keep_common(const Bytes& bits, int32_t bytes) const {
    const auto all = as<uint16_t>(all_valid_);
    AscendC::And(all, all, as<uint16_t>(bits), bytes / 2);
  }

  __aicore__ inline bool any_bad() const {
    keep_common_bits(all_valid_, bytes_);
    int64_t bits = -1;
    for (int32_t i = 0; i < kBlockBytes / 8; ++i) bits &= as<int64_t>(all_valid_).GetValue(i);
    return bits != -1;
  }

  const Walk& walk_;
  Report& report_;
  int32_t bytes_;
  Bytes valid_;      // A bit for each index of the latest chunk.
  Bytes all_valid_;  // The same, for all chunks so far.
};

}  // namespace aclnn_ops::ascend
