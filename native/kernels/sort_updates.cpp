// The first launch of a sorted scatter. It cuts the slots into windows that share the work evenly,
// sorts each chunk of the index by slot, and finds where each window's part of the chunk lies.
#include "kernels/index_report.h"
#include "kernels/launch.h"
#include "kernels/pick.h"
#include "kernels/sort.h"

namespace aclnn_ops::ascend {

// Sort32 wants more alignment than a block, so these are the kernel's first buffers.
struct SortBuffers : Sorter {
  Ints keys;
  Ints payload;

  // Equal keys keep their order, and with it a slot's updates do.
  __aicore__ inline void sort() const { Sorter::sort(keys, payload, kSortedChunk); }
};

// Shares out the slots by a sorted sample of the index. Every core comes to the same cuts, and the
// result of the scatter does not depend on them.
class Cutter {
 public:
  __aicore__ inline Cutter(const SortedScatter& tiling, const Ints& sample)
      : tiling_(tiling), sample_(sample), slots_(static_cast<int32_t>(tiling.walk.range.slots)) {}

  __aicore__ inline void cut(const Ints& firsts, const Ints& cuts) const {
    const bool is_even = looks_uniform();
    const int32_t share = is_even ? 0 : least_share();
    Cursor at = start();
    int32_t count = 0;
    for (int32_t core = 0; core < tiling_.cores; ++core) {
      firsts.SetValue(core, count);
      const int32_t begin = at.slot;
      if (is_even) {
        at.slot = static_cast<int32_t>(int64_t{slots_} * (core + 1) / tiling_.cores);
      } else {
        advance(at, share);
      }
      if (at.slot == begin) continue;
      const int32_t step = ceil_div(at.slot - begin, ceil_div(at.slot - begin, tiling_.window));
      for (int32_t slot = begin; slot < at.slot; slot += step) cuts.SetValue(count++, slot);
    }
    firsts.SetValue(tiling_.cores, count);
    cuts.SetValue(count, slots_);
  }

 private:
  struct Cursor {
    int32_t slot;
    int32_t rank;  // How much of the sample lies below that slot.
  };

  __aicore__ inline int32_t slot_at(int32_t rank) const {
    return sample_.GetValue(2 * (kSortedChunk - 1 - rank)) - kKeyOffset;
  }

  // The rank of `slot`, which is known to lie in [low, high].
  __aicore__ inline int32_t rank_of(int32_t slot, int32_t low, int32_t high) const {
    if (low == high || slot_at(high - 1) < slot) return high;
    for (--high; low < high;) {
      const int32_t middle = (low + high) / 2;
      if (slot_at(middle) < slot) {
        low = middle + 1;
      } else {
        high = middle;
      }
    }
    return low;
  }

  __aicore__ inline Cursor start() const {
    return {0, slot_at(0) >= 0 ? 0 : rank_of(0, 0, kSortedChunk)};
  }

  // A core's share of the sample is good to about a tenth. If none is more crowded than that
  // explains, equal ranges of slots are the better guess.
  __aicore__ inline bool looks_uniform() const {
    const int32_t first = start().rank;
    const int32_t last = kSortedChunk - 1;
    int32_t before = 0;
    for (int32_t core = 1; core <= tiling_.cores; ++core) {
      const int32_t slot = slot_at(first + (last - first) * core / tiling_.cores);
      if (int64_t{slot - before} * tiling_.cores * 3 < int64_t{slots_} * 2) return false;
      before = slot;
    }
    return true;
  }

  // Takes as many slots as have at most `share` of the sample, or one slot that has more.
  __aicore__ inline void advance(Cursor& at, int32_t share) const {
    const int32_t probe = at.rank + share;
    if (probe >= kSortedChunk) {
      at = {slots_, kSortedChunk};
    } else if (const int32_t slot = slot_at(probe); slot > at.slot) {
      at = {slot, rank_of(slot, at.rank, probe)};
    } else {
      at = {slot + 1, rank_of(slot + 1, probe, kSortedChunk)};
    }
  }

  __aicore__ inline bool suffices(int32_t share) const {
    Cursor at = start();
    for (int32_t core = 0; core < tiling_.cores && at.slot < slots_; ++core) advance(at, share);
    return at.slot == slots_;
  }

  __aicore__ inline int32_t least_share() const {
    int32_t low = 0;
    int32_t high = ceil_div(kSortedChunk, tiling_.cores);
    for (high += high / 16; !suffices(high); high += high / 4 + 1) low = high;
    // A share within a sixteenth of the least will do.
    while (high - low > high / 16 + 1) {
      const int32_t middle = high - ceil_div(high - low, low == 0 ? 8 : 2);
      (suffices(middle) ? high : low) = middle;
    }
    return high;
  }

  const SortedScatter& tiling_;
  Ints sample_;
  int32_t slots_;
};

class UpdateSorter {
 public:
  __aicore__ inline UpdateSorter(GM_ADDR index, GM_ADDR updates, GM_ADDR workspace,
                                 const SortedScatter& tiling, const SortBuffers& buffers,
                                 Report& report)
      : index_(index),
        updates_(updates),
        workspace_(workspace),
        tiling_(tiling),
        walk_(tiling.walk),
        sorted_(buffers),
        guard_(walk_, report),
        places_(allocate_ints(tiling.sort_spaces.places)),
        chunk_(allocate(tiling.sort_spaces.index)),
        values_(allocate(tiling.sort_spaces.updates)),
        entries_(as<uint8_t>(buffers.payload)),
        cuts_(allocate_ints(tiling.sort_spaces.cuts)),
        bounds_(allocate(tiling.sort_spaces.bounds)),
        firsts_(allocate_ints(tiling.sort_spaces.firsts)),
        mask_(allocate(tiling.sort_spaces.mask)) {
    finish_set_up();
    enumerate(places_, kSortedChunk);
  }

  __aicore__ inline void run() {
    sort_sample();
    load_chunk(first_task());
    cut_windows();
    for (int64_t number = first_task(); number < walk_.tasks; number += task_step()) {
      sort_chunk(number);
    }
    guard_.finish(index_);
  }

 private:
  __aicore__ inline bool has_rows() const { return walk_.run.size > 1; }
  __aicore__ inline bool moves_values() const { return tiling_.sort_spaces.updates.count > 0; }

  __aicore__ inline int32_t length_of(int64_t number) const {
    return static_cast<int32_t>(
        lesser<int64_t>(kSortedChunk, walk_.along.size - number * kSortedChunk));
  }

  __aicore__ inline void sort_sample() const {
    constexpr int32_t kPiece = 8;
    const int32_t real = kSortedChunk - tiling_.stand_ins;
    const int32_t pieces = real / kPiece;
    load_box(chunk_,
             {index_, walk_.index_bytes, 1, pieces, kPiece, 0, walk_.along.size / pieces, true},
             {0, kPiece});
    wait_for<HardEvent::MTE2_V>();
    const Ints& keys = sorted_.keys;
    find_slots(walk_.range, keys, narrow(chunk_, walk_, sorted_.spare, real), sorted_.spare,
               nullptr, real);
    const auto spaced = as<float>(keys[real]);
    const int32_t count = tiling_.stand_ins;
    convert(spaced, places_, RoundMode::CAST_RINT, count);
    AscendC::Muls(spaced, spaced, static_cast<float>(walk_.range.slots) / static_cast<float>(count),
                  count);
    vector_barrier();
    convert(keys[real], spaced, RoundMode::CAST_FLOOR, count);
    add(keys, kKeyOffset, kSortedChunk);
    sorted_.sort();
  }

  __aicore__ inline void cut_windows() const {
    wait_for<HardEvent::V_S>();
    Cutter(tiling_, sorted_.pairs).cut(firsts_, cuts_);
    wait_for<HardEvent::S_V>();
    if (AscendC::GetBlockIdx() > 0) return;
    wait_for<HardEvent::S_MTE3>();
    store(global<int32_t>(workspace_ + tiling_.at.firsts), firsts_, tiling_.cores + 1);
    store(global<int32_t>(workspace_ + tiling_.at.cuts), cuts_, tiling_.cuts);
  }

  // Every buffer is single: the next load starts as soon as the vector unit has taken its contents,
  // and is over long before the sort is.
  __aicore__ inline void load_chunk(int64_t number) const {
    if (number >= walk_.tasks) return;
    wait_for<HardEvent::V_MTE2>();
    load_index(chunk_, index_, walk_, task_at(walk_, number), number * kSortedChunk);
  }

  __aicore__ inline void sort_chunk(int64_t number) const {
    const int32_t size = walk_.element_bytes;
    const int32_t length = length_of(number);
    const int64_t first = number * kSortedChunk;
    wait_for<HardEvent::MTE2_V>();
    // What lies past the last index is older indices, and so holds nothing new to report.
    guard_.confine(sorted_.keys, chunk_, sorted_.pairs, kSortedChunk);
    if (moves_values()) {
      wait_for<HardEvent::V_MTE2>();
      load(values_, global<uint8_t>(updates_ + first * size), length * size);
    }
    load_chunk(number + task_step());
    wait_for<HardEvent::MTE3_V>();
    make_pairs(length);
    sorted_.sort();
    find_bounds();

    const int32_t entry_bytes = has_rows() ? 4 : 2;
    if (has_rows()) {
      take_from_pairs<uint32_t>(as<int32_t>(entries_), sorted_.pairs, kSecondOfTwo, kSortedChunk);
    } else {
      take_from_pairs<uint16_t>(as<int32_t>(entries_), sorted_.pairs, kFirstOfFour, kSortedChunk);
    }
    if (moves_values()) {
      take_from_pairs<uint32_t>(sorted_.keys, sorted_.pairs, kSecondOfTwo, kSortedChunk);
      wait_for<HardEvent::MTE2_V>();
      pick(as<uint8_t>(sorted_.spare), values_, sorted_.keys, sorted_.pairs, mask_, size,
           kSortedChunk);
    }
    wait_for<HardEvent::V_MTE3>();
    if (moves_values()) {
      store(global<uint8_t>(workspace_ + tiling_.at.values + first * size),
            as<uint8_t>(sorted_.spare), length * size);
    }
    store(global<uint8_t>(workspace_ + tiling_.at.entries + first * entry_bytes), entries_,
          length * entry_bytes);
    store(global<uint8_t>(workspace_ + tiling_.at.bounds + number * tiling_.cuts * 2), bounds_,
          tiling_.cuts * 2);
  }

  // Skipped indices, and the places past `length`, sort below every window.
  __aicore__ inline void make_pairs(int32_t length) const {
    const Ints& keys = sorted_.keys;
    const Ints& payload = sorted_.payload;
    if (length < kSortedChunk) drop_tail(keys, places_, payload, length, kSortedChunk);
    if (has_rows()) {
      shift_left(payload, keys, 16, kSortedChunk);
      add(payload, places_, kSortedChunk);
    } else if (moves_values()) {
      multiply(payload, places_, walk_.element_bytes, kSortedChunk);
    }
    add(keys, kKeyOffset, kSortedChunk);
  }

  // A binary search for all cuts at once. Its last step comes twice, to reach the chunk's end.
  __aicore__ inline void find_bounds() const {
    const int32_t count = tiling_.cuts;
    const Ints& offsets = sorted_.keys;
    const Ints& limits = sorted_.payload;
    const Ints& probes = sorted_.spare;
    clear(as<uint8_t>(offsets), count * 4);
    AscendC::Adds(limits, cuts_, kKeyOffset - 1, count);
    vector_barrier();
    for (int32_t leap = kSortedChunk / 2; leap >= 0; leap = leap > 0 ? leap / 2 : -1) {
      const int32_t step = 8 * (leap > 0 ? leap : 1);
      AscendC::Gather(probes, sorted_.pairs, as<uint32_t>(offsets), static_cast<uint32_t>(step - 8),
                      static_cast<uint32_t>(count));
      vector_barrier();
      subtract(probes, limits, probes, count);
      shift_right(probes, probes, 31, count);
      multiply(probes, probes, -step, count);
      add(offsets, probes, count);
    }
    shift_right(offsets, offsets, 3, count);
    convert(as<int16_t>(bounds_), offsets, RoundMode::CAST_NONE, count);
  }

  GM_ADDR index_;
  GM_ADDR updates_;
  GM_ADDR workspace_;
  const SortedScatter& tiling_;
  const Walk& walk_;
  const SortBuffers& sorted_;
  IndexGuard guard_;
  Ints places_;
  Bytes chunk_;
  Bytes values_;
  Bytes entries_;  // The payload's buffer, which the sort has done with by then.
  Ints cuts_;
  Bytes bounds_;
  Ints firsts_;
  Bytes mask_;
};

__global__ __vector__ void sort_updates(GM_ADDR index, GM_ADDR updates, GM_ADDR workspace,
                                        GM_ADDR faults, EarlierReports earlier,
                                        SortedScatter tiling) {
  AscendC::TPipe pipe;
  const auto& spaces = tiling.sort_spaces;
  const SortBuffers buffers{{allocate_ints(spaces.pairs), allocate_ints(spaces.spare)},
                            allocate_ints(spaces.keys),
                            allocate_ints(spaces.payload)};
  Report report(faults, false);
  report.inherit(earlier, first_task(), task_step());
  UpdateSorter(index, updates, workspace, tiling, buffers, report).run();
}

void launch_sort_updates(const SortedScatter& tiling, const EarlierReports& earlier,
                         const IndexCall& call, int cores) {
  sort_updates<<<cores, nullptr, call.stream>>>(call.index, call.updates, call.workspace,
                                                call.report, earlier, tiling);
  end_launch("sort_updates");
}

}  // namespace aclnn_ops::ascend
