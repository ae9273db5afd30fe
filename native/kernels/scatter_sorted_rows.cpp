// The second launch of a sorted scatter of rows. A core holds a strip of one window's rows at a
// time. Each update costs half a copy and one vector instruction at most, and each slot is moved
// once.
#include "kernels/combine.h"
#include "kernels/index_report.h"
#include "kernels/launch.h"
#include "kernels/sorted_windows.h"

namespace aclnn_ops::ascend {

class SortedRowScatterer {
 public:
  __aicore__ inline SortedRowScatterer(GM_ADDR data, GM_ADDR updates, GM_ADDR out,
                                       GM_ADDR workspace, const SortedScatter& tiling)
      : data_(data),
        updates_(updates),
        out_(out),
        walk_(tiling.walk),
        how_(tiling.update),
        size_(walk_.element_bytes),
        strip_(tiling.strip),
        pitch_(round_up(strip_, kBlockBytes / size_)),
        total_pitch_(pitch_ * (how_.widened ? 4 : size_)),
        stage_rows_(tiling.spaces.values.bytes / (pitch_ * size_)),
        windows_(workspace, tiling),
        tile_(allocate(tiling.spaces.tile)),
        totals_(how_.widened ? allocate(tiling.spaces.totals.wide) : tile_),
        hits_(allocate_ints(tiling.spaces.totals.hits)),
        errors_(allocate(tiling.spaces.totals.errors)),
        sums_(allocate(tiling.spaces.sums)),
        wide_stage_(allocate(tiling.spaces.wide_values)),
        scratch_(allocate(tiling.spaces.scratch)),
        mask_(allocate(tiling.spaces.mask)) {
    stages_.open(tiling.spaces.values);
    finish_set_up();
  }

  __aicore__ inline void run() {
    const Range own = windows_.own_windows();
    for (int64_t window = own.begin; window < own.end; ++window) {
      for (column_ = 0; column_ < walk_.run.size; column_ += strip_) {
        width_ = static_cast<int32_t>(lesser<int64_t>(strip_, walk_.run.size - column_));
        scatter_strip(window);
      }
    }
    stages_.close();
  }

 private:
  static constexpr int32_t kWidestChain = 4 * kRepeatInts;  // Beyond that a barrier costs less.

  __aicore__ inline Box strip_of(GM_ADDR address, const Range& slots, int64_t stride) const {
    const auto rows = static_cast<int32_t>(slots.end - slots.begin);
    return {address + (slots.begin * stride + column_) * size_, size_, 1, rows, width_, 0, stride};
  }

  __aicore__ inline void scatter_strip(int64_t window) {
    const Range slots = windows_.open(window);
    const auto count = static_cast<int32_t>(slots.end - slots.begin);
    start_tile(count);
    int32_t parts = windows_.load_parts(Bytes());
    wait_for<HardEvent::MTE3_MTE2>();
    load_box(tile_, strip_of(data_, slots, walk_.along.strides.data), {0, pitch_});
    wait_for<HardEvent::MTE2_V>();
    if (how_.widened) widen_halves(how_.type, totals_, tile_, count * pitch_);
    for (; parts > 0; parts = windows_.load_parts(Bytes())) {
      for (int32_t i = 0; i < parts; ++i) stage_part(windows_.part(i), slots.begin);
      combine_stage();
    }
    if (how_.mean) divide_by_hits(count);
    if (how_.widened) round_to_halves(how_.type, tile_, totals_, count * pitch_);
    wait_for<HardEvent::V_MTE3>();
    store_box(strip_of(out_, slots, walk_.along.strides.out), tile_, {0, pitch_});
  }

  __aicore__ inline void start_tile(int32_t slots) const {
    if (!how_.counts_hits) return;
    wait_for<HardEvent::S_V>();
    clear(as<uint8_t>(hits_), slots * 4);
    if (how_.mean) {
      clear(errors_, slots * total_pitch_);
      AscendC::Duplicate(as<float>(sums_), -0.0f, slots * pitch_);
    }
    vector_barrier();
    wait_for<HardEvent::V_S>();
  }

  // A part is sorted, so a slot comes again only at once, or in a later part. Starting a copy takes
  // longer than moving a short row, and any two rows lie at some stride, so they go two at a time.
  __aicore__ inline void stage_part(const SortedPart& part, int64_t first_slot) {
    const auto pairs = as<uint64_t>(windows_.entries()[part.place * 4]);
    int32_t previous = -1;
    for (int32_t i = 0; i < part.count; i += 2) {
      const uint64_t pair = pairs.GetValue(i / 2);
      const int32_t count = lesser(2, part.count - i);
      if (staged_ + count > stage_rows_) combine_stage();
      if (staged_ == 0) stage_ = stages_.acquire();
      const int64_t rows[] = {static_cast<int64_t>(pair & 0xFFFF),
                              static_cast<int64_t>(pair >> 32 & 0xFFFF)};
      // A copy only goes forwards. One slot's rows are in that order, and others may change places.
      const int32_t lower = count == 2 && rows[1] < rows[0] ? 1 : 0;
      for (int32_t k = 0; k < count; ++k) {
        const auto slot =
            static_cast<uint16_t>((pair >> (16 + 32 * k)) - static_cast<uint64_t>(first_slot));
        targets_[staged_ + (k ^ lower)] = {slot, (i == 0 && k == lower) || slot == previous};
        previous = slot;
      }
      load_rows(part.first + rows[lower], rows[1 - lower] - rows[lower], count);
      staged_ += count;
    }
  }

  // One row of the updates, or two that are `apart` rows apart.
  __aicore__ inline void load_rows(int64_t first, int64_t apart, int32_t count) const {
    const int64_t stride = walk_.along.strides.updates * size_;
    const int32_t bytes = width_ * size_;
    // A copy can only skip forwards, by less than 4 GiB.
    const int32_t together = stride >= bytes && stride * kSortedChunk <= 0xFFFFFFFF ? count : 1;
    for (int32_t k = 0; k < count; k += together) {
      load(stage_[(staged_ + k) * pitch_ * size_],
           global<uint8_t>(updates_ + (first + k * apart) * stride + column_ * size_),
           Rows{together, bytes, apart * stride, pitch_ * size_});
    }
  }

  __aicore__ inline void combine_stage() {
    wait_for<HardEvent::MTE2_V>();
    if (how_.widened) {
      widen_halves(how_.type, wide_stage_, stage_, staged_ * pitch_);
      stages_.release();
    }
    const Bytes rows = how_.widened ? wide_stage_ : stage_;
    if (how_.mean) scale_floats(rows, how_.scale, staged_ * pitch_);
    const bool may_chain = !how_.mean && total_pitch_ == 4 * pitch_ && width_ <= kWidestChain;
    for (int32_t i = 0; i < staged_; ++i) {
      if (targets_[i].may_repeat) vector_barrier();
      const int32_t slot = targets_[i].slot;
      combine_row(slot, rows[i * total_pitch_]);
      // The further rows of a hub need no barrier between them.
      int32_t more = 0;
      while (may_chain && i + more + 1 < staged_ && targets_[i + more + 1].slot == slot) ++more;
      if (more < 2) continue;
      vector_barrier();
      combine_chain(how_, totals_[slot * total_pitch_], rows[(i + 1) * total_pitch_], more,
                    total_pitch_, width_);
      i += more;
    }
    vector_barrier();
    if (!how_.widened) stages_.release();
    staged_ = 0;
  }

  __aicore__ inline void combine_row(int32_t slot, const Bytes& row) const {
    const int32_t offset = slot * total_pitch_;
    const Bytes total = totals_[offset];
    bool replaces = false;
    if (how_.counts_hits) {
      const int32_t before = hits_.GetValue(slot);
      hits_.SetValue(slot, before + 1);
      replaces = before == 0 && !how_.include_self;
      if (how_.mean && before == 0 && how_.include_self) scale_floats(total, how_.scale, width_);
      if (how_.mean && before > 0 && before % kPlainTerms == 0) {
        add_with_compensation(sums_[offset], errors_[offset], total, scratch_, mask_, width_);
        replaces = true;
      }
    }
    if (replaces) {
      bitwise_or(total, row, row, total_pitch_);
    } else {
      combine_vectors(how_, total, total, row, width_);
    }
  }

  // The sums are scaled, and so must the counts be. A slot without hits is divided by 1.
  __aicore__ inline void divide_by_hits(int32_t slots) const {
    const auto totals = as<float>(totals_);
    const auto divisors = as<float>(errors_);
    AscendC::Add(totals, totals, as<float>(sums_), slots * pitch_);
    for (int32_t slot = 0; slot < slots; ++slot) {
      const int32_t hits = hits_.GetValue(slot);
      const auto terms = static_cast<float>(hits + (how_.include_self ? 1 : 0));
      AscendC::Duplicate(divisors[slot * pitch_], hits == 0 ? 1.0f : terms * how_.scale, pitch_);
    }
    vector_barrier();
    AscendC::Div(totals, totals, divisors, slots * pitch_);
    vector_barrier();
  }

  struct Target {
    uint16_t slot;
    bool may_repeat;  // An instruction that is still under way may have the same slot.
  };

  GM_ADDR data_;
  GM_ADDR updates_;
  GM_ADDR out_;
  const Walk& walk_;
  const Update& how_;
  int32_t size_;
  int32_t strip_;
  int32_t pitch_;        // Of a row in the unified buffer, in elements.
  int32_t total_pitch_;  // The same in bytes, once widened.
  int32_t stage_rows_;
  SortedWindows windows_;
  Bytes tile_;
  Bytes totals_;  // For a mean, the sum of a slot's last few updates.
  Ints hits_;
  Bytes errors_;
  Bytes sums_;  // And that of the earlier ones.
  Bytes wide_stage_;
  Bytes scratch_;
  Bytes mask_;
  Buffers<HardEvent::V_MTE2> stages_;
  Bytes stage_;
  Target targets_[kMaxStagedRows];
  int32_t staged_ = 0;
  int64_t column_ = 0;
  int32_t width_ = 0;
};

__global__ __vector__ void scatter_sorted_rows(GM_ADDR data, GM_ADDR updates, GM_ADDR out,
                                               GM_ADDR workspace, GM_ADDR faults, int32_t checked,
                                               SortedScatter tiling) {
  AscendC::TPipe pipe;
  if (Report(faults, checked != 0).forbids_writing()) return;
  SortedRowScatterer(data, updates, out, workspace, tiling).run();
}

void launch_scatter_sorted_rows(const SortedScatter& tiling, const IndexCall& call) {
  scatter_sorted_rows<<<tiling.cores, nullptr, call.stream>>>(
      call.data, call.updates, call.out, call.workspace, call.report, call.checked, tiling);
  end_launch("scatter_sorted_rows");
}

}  // namespace aclnn_ops::ascend
