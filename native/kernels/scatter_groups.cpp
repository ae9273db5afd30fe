// Scatters in place and touches only the slots that are hit. A task lists its updates, groups them
// by slot in index order, and reads and writes each slot once. An overwrite of one lane needs no
// list.
#include "kernels/index_report.h"
#include "kernels/launch.h"
#include "kernels/row_combiner.h"

namespace aclnn_ops::ascend {

template <RowMethod kMethod>
class GroupScatterer {
  using Source = RowCombiner::Source;

 public:
  __aicore__ inline GroupScatterer(GM_ADDR index, GM_ADDR updates, uint64_t value, GM_ADDR out,
                                   const ScatterGroups& tiling, Report& report)
      : index_(index),
        updates_(updates),
        out_(out),
        tiling_(tiling),
        walk_(tiling.walk),
        how_(tiling.update),
        report_(report),
        source_(how_.constant                                          ? Source::kConstant
                : walk_.run.size > 1 && walk_.run.strides.updates == 0 ? Source::kElement
                                                                       : Source::kRow),
        combiner_(walk_, how_, tiling.spaces.rows),
        targets_(as<int64_t>(allocate(tiling.spaces.targets))),
        sources_(as<int64_t>(allocate(tiling.spaces.sources))),
        heads_(as<uint16_t>(allocate(tiling.spaces.heads))),
        places_(allocate_ints(tiling.spaces.places)),
        keys_(allocate_ints(tiling.spaces.keys)),
        scratch_(allocate_ints(tiling.spaces.scratch)),
        kept_(allocate_ints(tiling.spaces.kept)),
        mask_(allocate(tiling.spaces.mask)),
        loaded_(GetTPipePtr()->AllocEventID<HardEvent::MTE2_S>()) {
    chunks_.open(tiling.spaces.index);
    finish_set_up();
    if (tiling.filtered) enumerate(places_, walk_.capacity);
    if (how_.constant) combiner_.set_constant(updates, value);
  }

  // With `checks`, the index is one short chunk, and each core makes sure of all of it first.
  __aicore__ inline void run(bool checks, const EarlierReports& earlier) {
    const Hashes& hashes = tiling_.hashes;
    const int64_t tasks = checks && finds_fault(earlier) ? 0 : walk_.tasks;
    for (int64_t number = first_task(); number < tasks; number += task_step()) {
      task_ = task_at(walk_, number);
      combiner_.set_width(task_.run);
      const int64_t hash = hashes.first + task_.slot_part * hashes.per_part;
      const int64_t first = hash * kKeysPerHash;
      const int64_t last =
          lesser<int64_t>(hash + hashes.per_part, hashes.last + 1) * kKeysPerHash - 1;
      // A pass lowers high_ if the list overflows, and leaves the other keys to the next.
      for (low_ = first; low_ <= last; low_ = high_ + 1) {
        high_ = last;
        scan();
        if (kMethod == RowMethod::kGroups) apply_list(true);
      }
    }
    GetTPipePtr()->ReleaseEventID<HardEvent::MTE2_S>(loaded_);
    chunks_.close();
    combiner_.close();
    report_.write();
  }

 private:
  // A target is a slot, a batch and a column. A source is a row and a link to the next entry.
  static constexpr int32_t kField = kChunkBits;
  static constexpr int64_t kFieldMask = kMaxChunk - 1;

  // A key is a slot's hash and then its higher bits, so no two slots share one.
  static constexpr int32_t kKeyBits = 24;
  static constexpr int64_t kKeysPerHash = int64_t{1} << kKeyBits;
  static constexpr int32_t kSpareBits = 32 - kHashBits;

  __aicore__ inline int64_t key_of(int64_t slot) const {
    const int64_t higher = slot >> 16;
    const auto product = static_cast<uint32_t>(((slot & 0xFFFF) - higher) * tiling_.hashes.factor);
    return (static_cast<int32_t>(product << kSpareBits) >> kSpareBits) * kKeysPerHash + higher;
  }

  // Marks the slots in keys_ that have the hash of one of this pass's keys.
  __aicore__ inline void mark_hashes(int32_t count) const {
    if (walk_.range.slots > 0x10000 || walk_.range.skips) {
      shift_right(scratch_, keys_, 16, count);
      multiply(scratch_, scratch_, 0x10001, count);
      subtract(keys_, keys_, scratch_, count);
    }
    multiply(keys_, keys_, tiling_.hashes.factor, count);
    shift_left(keys_, keys_, kSpareBits, count);
    mark_between(mask_, keys_, static_cast<int32_t>(low_ >> kKeyBits) * (1 << kSpareBits),
                 static_cast<int32_t>(high_ >> kKeyBits) * (1 << kSpareBits), scratch_, count);
  }

  __aicore__ inline bool finds_fault(const EarlierReports& earlier) {
    const Task task = task_at(walk_, first_task());
    const Bytes chunk = chunks_.acquire();
    load_index(chunk, index_, walk_, task, 0);
    report_.inherit(earlier, 0, 1);
    wait_for<HardEvent::MTE2_S>();
    for (int32_t row = 0; row < walk_.along.size; ++row) {
      report_.resolve(index_at(chunk, walk_, row * walk_.chunk.row), walk_, task, 0, row, 0);
    }
    chunks_.release();
    return report_.has_fault();
  }

  // Loads a chunk and marks this pass's indices in it, while the scalar unit works on the one
  // before. A bad index passes for a valid one here, so that some part finds it.
  __aicore__ inline Bytes fetch_chunk(int64_t row) {
    const Bytes chunk = chunks_.acquire();
    load_index(chunk, index_, walk_, task_, row);
    AscendC::SetFlag<HardEvent::MTE2_S>(loaded_);
    if (!tiling_.filtered) return chunk;
    const int32_t count = round_up(chunk_rows(walk_, task_, row), kRepeatInts);
    wait_for<HardEvent::MTE2_V>();
    find_slots(walk_.range, keys_, narrow(chunk, walk_, scratch_, count), scratch_, nullptr, count);
    mark_hashes(count);
    return chunk;
  }

  __aicore__ inline void scan() {
    Bytes next = fetch_chunk(0);
    for (int64_t row = 0; row < task_.end_row; row += walk_.along.step) {
      const Bytes chunk = next;
      int32_t rows = chunk_rows(walk_, task_, row);
      AscendC::WaitFlag<HardEvent::MTE2_S>(loaded_);
      wait_for<HardEvent::S_V>();
      if (tiling_.filtered) rows = compress(kept_, places_, mask_, rows);
      const int32_t bits = table_bits(lesser(4 * rows, walk_.capacity));
      if (kMethod == RowMethod::kLastWins) {
        clear(as<uint8_t>(targets_), 8 << bits);
        vector_barrier();
      }
      if (tiling_.filtered || kMethod == RowMethod::kLastWins) wait_for<HardEvent::V_S>();
      if (row + walk_.along.step < task_.end_row) next = fetch_chunk(row + walk_.along.step);
      if constexpr (kMethod == RowMethod::kLastWins) {
        overwrite_chunk(chunk, row, rows, bits);
      } else {
        list_chunk(chunk, row, rows);
      }
      chunks_.release();
    }
  }

  // The bits of a hash table's size, and the bucket at which a search in it starts.
  __aicore__ inline static int32_t table_bits(int32_t entries) {
    int32_t bits = 2;
    while ((1 << bits) < 2 * entries) ++bits;
    return bits;
  }

  __aicore__ inline static int32_t bucket_of(int64_t target, int32_t bits) {
    return static_cast<int32_t>(static_cast<uint64_t>(target) * 0xBF58476D1CE4E5B9u >> (64 - bits));
  }

  // Goes backwards, and copies each row whose slot is not yet in a set. Only chunks, and not rows,
  // then have to be stored in order.
  __aicore__ inline void overwrite_chunk(const Bytes& chunk, int64_t first_row, int32_t rows,
                                         int32_t bits) {
    AscendC::PipeBarrier<PIPE_MTE3>();
    uint64_t pair = 0;
    for (int32_t i = rows - 1; i >= 0; --i) {
      if (tiling_.filtered && (i % 2 == 1 || i == rows - 1))
        pair = as<uint64_t>(kept_).GetValue(i / 2);
      const int32_t place = tiling_.filtered ? static_cast<int32_t>(pair >> (i % 2 * 32)) : i;
      const int64_t row = first_row + place;
      const int64_t slot =
          report_.resolve(index_at(chunk, walk_, place * walk_.chunk.row), walk_, task_, 0, row, 0);
      if (slot < 0 || key_of(slot) < low_ || key_of(slot) > high_) continue;
      int32_t bucket = bucket_of(slot, bits);
      int64_t found = targets_.GetValue(bucket);
      for (; found != 0 && found != slot + 1; found = targets_.GetValue(bucket)) {
        bucket = (bucket + 1) & ((1 << bits) - 1);
      }
      if (found != 0) continue;
      targets_.SetValue(bucket, slot + 1);
      combiner_.add(address_of<Operand::kUpdates>(updates_, 0, row, 0), source_);
      combiner_.end_group(address_of<Operand::kOut>(out_, 0, slot, 0));
    }
    combiner_.flush();
  }

  template <Operand kOperand>
  __aicore__ inline GM_ADDR address_of(GM_ADDR operand, int64_t batch, int64_t row,
                                       int64_t column) const {
    return operand + offset_of<kOperand>(walk_, task_, batch, row, column) * walk_.element_bytes;
  }

  __aicore__ inline void list_chunk(const Bytes& chunk, int64_t first_row, int32_t rows) {
    for (int32_t batch = 0; batch < task_.batches; ++batch) {
      uint64_t pair = 0;
      for (int32_t i = 0; i < rows; ++i) {
        if (tiling_.filtered) pair = i % 2 == 0 ? as<uint64_t>(kept_).GetValue(i / 2) : pair >> 32;
        const int32_t row = tiling_.filtered ? static_cast<int32_t>(pair & 0xFFFFFFFF) : i;
        for (int32_t column = 0; column < task_.columns; ++column) {
          const int64_t value =
              index_at(chunk, walk_, batch * walk_.chunk.batch + row * walk_.chunk.row + column);
          const int64_t slot = report_.resolve(value, walk_, task_, batch, first_row + row, column);
          if (slot >= 0) list(slot, batch, first_row + row, column);
        }
      }
    }
  }

  __aicore__ inline void list(int64_t slot, int64_t batch, int64_t row, int64_t column) {
    const int64_t key = key_of(slot);
    while (key >= low_ && key <= high_) {
      if (listed_ < kMaxListed) {
        targets_.SetValue(listed_, (slot << kField | batch) << kField | column);
        sources_.SetValue(listed_++, row << kField);
        return;
      }
      // Only a task of one lane has this many updates.
      if (tiling_.whole_groups && low_ < high_) {
        narrow_keys();
      } else {
        apply_list(!tiling_.whole_groups);
        wait_for<HardEvent::MTE3_MTE2>();
      }
    }
  }

  __aicore__ inline int64_t listed_key(int32_t i) const {
    return key_of(targets_.GetValue(i) >> 2 * kField);
  }

  // Gives up about half of the list. A slot that fills it alone ends up with a pass of its own.
  __aicore__ inline void narrow_keys() {
    int64_t least = high_;
    int64_t most = low_;
    for (int32_t i = 0; i < listed_; ++i) {
      const int64_t key = listed_key(i);
      least = lesser(least, key);
      most = key > most ? key : most;
    }
    high_ = least < most ? least + (most - least) / 2 : least > low_ ? least - 1 : low_;
    int32_t kept = 0;
    for (int32_t i = 0; i < listed_; ++i) {
      if (listed_key(i) > high_) continue;
      targets_.SetValue(kept, targets_.GetValue(i));
      sources_.SetValue(kept++, sources_.GetValue(i));
    }
    listed_ = kept;
  }

  // Chains the entries of each target through a hash table, and returns its size. Entries are
  // numbered from 1 there, and going backwards leaves each chain in index order.
  __aicore__ inline int32_t link_groups() const {
    const int32_t bits = table_bits(listed_);
    for (int32_t i = listed_ - 1; i >= 0; --i) {
      const int64_t target = targets_.GetValue(i);
      int32_t bucket = bucket_of(target, bits);
      int32_t head = heads_.GetValue(bucket);
      while (head != 0 && targets_.GetValue(head - 1) != target) {
        bucket = (bucket + 1) & ((1 << bits) - 1);
        head = heads_.GetValue(bucket);
      }
      if (head != 0) {
        if (how_.combine == Combine::kOverwrite) continue;  // Only the last one matters.
        sources_.SetValue(i, sources_.GetValue(i) | head);
      }
      heads_.SetValue(bucket, static_cast<uint16_t>(i + 1));
    }
    return 1 << bits;
  }

  // Unless `complete`, the list holds one group, and the next list continues it.
  __aicore__ inline void apply_list(bool complete) {
    const int32_t buckets = link_groups();
    const auto fours = as<uint64_t>(heads_);  // Most buckets are empty.
    for (int32_t i = 0; i < buckets / 4; ++i) {
      uint64_t heads = fours.GetValue(i);
      if (heads != 0) fours.SetValue(i, uint64_t{0});
      for (; heads != 0; heads >>= 16) {
        if ((heads & 0xFFFF) != 0) apply_group(static_cast<int32_t>(heads & 0xFFFF), complete);
      }
    }
    combiner_.flush();
    listed_ = 0;
  }

  __aicore__ inline void apply_group(int32_t entry, bool complete) {
    const int64_t target = targets_.GetValue(entry - 1);
    const int64_t batch = target >> kField & kFieldMask;
    const int64_t column = target & kFieldMask;
    GM_ADDR slot = address_of<Operand::kOut>(out_, batch, target >> 2 * kField, column);
    if (how_.combine != Combine::kOverwrite && how_.include_self && !combiner_.in_group()) {
      combiner_.add(slot, Source::kRow);
    }
    while (entry != 0) {
      const int64_t source = sources_.GetValue(entry - 1);
      combiner_.add(address_of<Operand::kUpdates>(updates_, batch, source >> kField, column),
                    source_);
      entry = static_cast<int32_t>(source & kFieldMask);
    }
    if (complete) combiner_.end_group(slot);
  }

  GM_ADDR index_;
  GM_ADDR updates_;
  GM_ADDR out_;
  const ScatterGroups& tiling_;
  const Walk& walk_;
  const Update& how_;
  Report& report_;
  Source source_;  // Of the updates.
  RowCombiner combiner_;
  AscendC::LocalTensor<int64_t> targets_;
  AscendC::LocalTensor<int64_t> sources_;
  AscendC::LocalTensor<uint16_t> heads_;
  Ints places_;
  Ints keys_;
  Ints scratch_;
  Ints kept_;  // The places of the marked indices.
  Bytes mask_;
  AscendC::TEventID loaded_;
  Buffers<HardEvent::S_MTE2> chunks_;
  Task task_ = {};
  int64_t low_ = 0;  // The keys of this pass, both inclusive.
  int64_t high_ = 0;
  int32_t listed_ = 0;
};

template <RowMethod kMethod>
__aicore__ inline void scatter_in_place(GM_ADDR index, GM_ADDR updates, uint64_t value, GM_ADDR out,
                                        GM_ADDR faults, int32_t checked,
                                        const EarlierReports& earlier,
                                        const ScatterGroups& tiling) {
  AscendC::TPipe pipe;
  Report report(faults, checked != 0 && !tiling.checks_first);
  if (report.forbids_writing()) return;
  GroupScatterer<kMethod>(index, updates, value, out, tiling, report)
      .run(checked != 0 && tiling.checks_first, earlier);
}

__global__ __vector__ void scatter_groups(GM_ADDR index, GM_ADDR updates, uint64_t value,
                                          GM_ADDR out, GM_ADDR faults, int32_t checked,
                                          EarlierReports earlier, ScatterGroups tiling) {
  scatter_in_place<RowMethod::kGroups>(index, updates, value, out, faults, checked, earlier,
                                       tiling);
}

__global__ __vector__ void scatter_last_wins(GM_ADDR index, GM_ADDR updates, uint64_t value,
                                             GM_ADDR out, GM_ADDR faults, int32_t checked,
                                             EarlierReports earlier, ScatterGroups tiling) {
  scatter_in_place<RowMethod::kLastWins>(index, updates, value, out, faults, checked, earlier,
                                         tiling);
}

void launch_scatter_groups(const ScatterGroups& tiling, const EarlierReports& earlier,
                           const IndexCall& call, int cores) {
  if (tiling.method == RowMethod::kLastWins) {
    scatter_last_wins<<<cores, nullptr, call.stream>>>(
        call.index, call.updates, call.value, call.out, call.report, call.checked, earlier, tiling);
    end_launch("scatter_last_wins");
  } else {
    scatter_groups<<<cores, nullptr, call.stream>>>(call.index, call.updates, call.value, call.out,
                                                    call.report, call.checked, earlier, tiling);
    end_launch("scatter_groups");
  }
}

}  // namespace aclnn_ops::ascend
