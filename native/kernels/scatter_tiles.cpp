// Scatters into a tile of the data held in the unified buffer. An A2 has no vector Scatter, so the
// vector unit prepares a list of places and the scalar unit applies it, unless the axis is short.
#include "kernels/combine.h"
#include "kernels/index_report.h"
#include "launch.h"

namespace aclnn_ops::ascend {

// Applies a list of updates in order. Each entry is a place in the tile above kChunkBits bits of a
// place in the chunk.
struct ListedUpdates {
  const Update& how;
  Bytes tile;
  Bytes values;
  Ints hits;  // For each place in the tile, if the reduction needs them.
  Ints list;
  int32_t count;

  template <class T>
  __aicore__ inline void run() const {
    if (how.mean || !how.include_self) return apply_counting<T>();
    if (how.combine == Combine::kOverwrite) return apply<T, Combine::kOverwrite>();
    if (how.combine == Combine::kAdd) return apply<T, Combine::kAdd>();
    if (how.combine == Combine::kMultiply) return apply<T, Combine::kMultiply>();
    if (how.combine == Combine::kMax) return apply<T, Combine::kMax>();
    apply<T, Combine::kMin>();
  }

  __aicore__ inline uint32_t source_mask() const { return how.constant ? 0 : kMaxChunk - 1; }

  template <class T, Combine kCombine>
  __aicore__ inline static void put(const AscendC::LocalTensor<T>& slots, uint32_t entry, T value) {
    const uint32_t place = entry >> kChunkBits;
    if constexpr (kCombine != Combine::kOverwrite) {
      value = combined(kCombine, slots.GetValue(place), value);
    }
    slots.SetValue(place, value);
  }

  // Two entries come in one read, and both values are on their way before either is needed.
  template <class T, Combine kCombine>
  __aicore__ inline void apply() const {
    const auto slots = as<T>(tile);
    const auto updates = as<T>(values);
    const auto pairs = as<uint64_t>(list);
    const uint32_t mask = source_mask();
    for (int32_t i = 0; i < count / 2; ++i) {
      const uint64_t pair = pairs.GetValue(i);
      const auto first = static_cast<uint32_t>(pair);
      const auto second = static_cast<uint32_t>(pair >> 32);
      const T first_value = updates.GetValue(first & mask);
      const T second_value = updates.GetValue(second & mask);
      put<T, kCombine>(slots, first, first_value);
      put<T, kCombine>(slots, second, second_value);
    }
    if (count % 2 != 0) {
      const auto last = static_cast<uint32_t>(list.GetValue(count - 1));
      put<T, kCombine>(slots, last, updates.GetValue(last & mask));
    }
  }

  template <class T>
  __aicore__ inline void apply_counting() const {
    const auto slots = as<T>(tile);
    const auto updates = as<T>(values);
    for (int32_t i = 0; i < count; ++i) {
      const auto entry = static_cast<uint32_t>(list.GetValue(i));
      const uint32_t place = entry >> kChunkBits;
      const T value = updates.GetValue(entry & source_mask());
      const int32_t before = hits.GetValue(place);
      hits.SetValue(place, before + 1);
      const bool replaces = before == 0 && !how.include_self;
      slots.SetValue(place, replaces ? value : combined(how.combine, slots.GetValue(place), value));
    }
  }
};

class TileScatterer {
 public:
  // scatter_needs() in tiling/scatter.cpp budgets for these buffers.
  __aicore__ inline TileScatterer(GM_ADDR data, GM_ADDR index, GM_ADDR updates, uint64_t value,
                                  GM_ADDR out, const ScatterTiles& tiling, Report& report)
      : data_(data),
        index_(index),
        updates_(updates),
        out_(out),
        tiling_(tiling),
        walk_(tiling.walk),
        pitches_(tiling.tile.pitches),
        how_(tiling.update),
        places_(static_cast<int32_t>(walk_.batch.step) * pitches_.batch),
        guard_(walk_, report),
        lanes_(allocate_ints(walk_.capacity)),
        slots_(allocate_ints(walk_.capacity)),
        scratch_(allocate_ints(walk_.capacity)),
        mask_(allocate(walk_.capacity / 8)) {
    if (how_.widened) {
      wide_tile_ = allocate(places_ * 4);
      wide_values_ = allocate(walk_.capacity * 4);
    }
    if (counts_hits()) hits_ = allocate_ints(places_);
    tiles_.open(tiling.tile.buffers, places_ * walk_.element_bytes);
    inputs_.open(2,
                 walk_.capacity * (walk_.index_bytes + (how_.constant ? 0 : walk_.element_bytes)));
    if (how_.constant) constant_ = allocate(walk_.capacity * walk_.element_bytes);
    finish_set_up();
    if (how_.constant) fill_constant(constant_, updates, value, walk_.element_bytes, kBlockBytes);
    if (!tiling.by_select) map_entries();
  }

  // The scalar unit issues the loads too, so it asks for the next step before it starts on this
  // one.
  __aicore__ inline void run() {
    Step next{first_task(), task_at(walk_, first_task()), 0, Bytes(), Bytes()};
    load_step(next);
    wait_for<HardEvent::MTE2_V>();
    for (bool more = true; more;) {
      const Step step = next;
      more = advance(next);
      const bool ends_task = next.row == 0;
      const bool has_room = !ends_task || tiling_.tile.buffers == 2;
      if (more && has_room) load_step(next);
      if (step.row == 0) start_tile(step);
      apply_chunk(step);
      inputs_.release();
      wait_for<HardEvent::MTE2_V>();
      if (ends_task) finish_tile(step);
      if (more && !has_room) {
        load_step(next);
        wait_for<HardEvent::MTE2_V>();
      }
    }
    tiles_.close();
    inputs_.close();
    guard_.finish(index_);
  }

 private:
  // One chunk of one task.
  struct Step {
    int64_t number;
    Task task;
    int64_t row;
    Bytes tile;
    Bytes input;  // The index, then the updates.
  };

  __aicore__ inline bool counts_hits() const { return how_.mean || !how_.include_self; }

  // Each place's entry for slot 0. Padding gets the sign bit, which no slot's offset can undo.
  __aicore__ inline void map_entries() const {
    const int32_t count = walk_.capacity;
    map_lanes(lanes_, slots_, scratch_, walk_, pitches_);
    multiply(lanes_, lanes_, kMaxChunk, count);
    multiply(slots_, slots_, -kInt32Max - 1, count);
    add(lanes_, slots_, count);
    enumerate(slots_, count);
    add(lanes_, slots_, count);
  }

  // Returns whether this core has another step.
  __aicore__ inline bool advance(Step& step) const {
    step.row += walk_.along.step;
    if (step.row < step.task.end_row) return true;
    step.row = 0;
    step.number += task_step();
    step.task = task_at(walk_, step.number);
    return step.number < walk_.tasks;
  }

  __aicore__ inline int32_t first_slot(const Task& task) const {
    return static_cast<int32_t>(task.slot_part) * tiling_.tile.window;
  }

  template <Operand kOperand>
  __aicore__ inline Box window_of(GM_ADDR address, const Task& task) const {
    const int32_t rest = static_cast<int32_t>(walk_.range.slots) - first_slot(task);
    return box_of<kOperand>(address, walk_, task, first_slot(task),
                            lesser(tiling_.tile.window, rest));
  }

  __aicore__ inline Bytes updates_in(const Bytes& input) const {
    return how_.constant ? constant_ : input[walk_.capacity * walk_.index_bytes];
  }

  __aicore__ inline void load_step(Step& step) {
    const Task& task = step.task;
    step.input = inputs_.acquire();
    loader_.load(step.input, index_, walk_, task, step.row);
    const Box box = box_of<Operand::kUpdates>(updates_, walk_, task, step.row,
                                              chunk_rows(walk_, task, step.row));
    if (!how_.constant) load_box(updates_in(step.input), box, walk_.chunk);
    if (step.row > 0) return;
    step.tile = tiles_.acquire();
    load_box(step.tile, window_of<Operand::kData>(data_, task), pitches_);
  }

  __aicore__ inline Bytes totals_of(const Step& step) const {
    return how_.widened ? wide_tile_ : step.tile;
  }

  __aicore__ inline void start_tile(const Step& step) const {
    if (how_.widened) widen_halves(how_.type, wide_tile_, step.tile, places_);
    if (counts_hits()) clear(as<uint8_t>(hits_), places_ * 4);
  }

  __aicore__ inline void finish_tile(const Step& step) {
    if (how_.mean) divide_by_hits(as<float>(totals_of(step)));
    if (how_.widened) round_to_halves(how_.type, step.tile, wide_tile_, places_);
    wait_for<HardEvent::V_MTE3>();
    store_box(window_of<Operand::kOut>(out_, step.task), step.tile, pitches_);
    tiles_.release();
  }

  __aicore__ inline void apply_chunk(const Step& step) const {
    const Bytes& input = step.input;
    const Bytes totals = totals_of(step);
    const int32_t rows = chunk_rows(walk_, step.task, step.row);
    const int32_t span = chunk_span(walk_, step.task, rows);
    const int32_t count = round_up(span, kRepeatInts);
    guard_.confine(slots_, input, scratch_, count);
    if (how_.widened) widen_halves(how_.type, wide_values_, updates_in(input), count);
    const Bytes values = how_.widened ? wide_values_ : updates_in(input);
    if (tiling_.by_select) return select_rows(totals, values, rows);

    if (walk_.slot_parts > 1) {
      add(slots_, -first_slot(step.task), count);
      clamp(slots_, slots_, -1, tiling_.tile.window, count);
    }
    if (walk_.range.skips) {
      shift_right(scratch_, slots_, 31, count);
      multiply(scratch_, scratch_, -kInt32Max - 1, count);
      at_least(slots_, slots_, 0, count);
    }
    multiply(slots_, slots_, pitches_.row * kMaxChunk, count);
    add(slots_, lanes_, count);
    if (walk_.range.skips) {
      bitwise_or(as<uint8_t>(slots_), as<uint8_t>(slots_), as<uint8_t>(scratch_), count * 4);
      vector_barrier();
    }
    ListedUpdates list{how_, totals, values, hits_, slots_, span};
    if (tiling_.filtered) {
      const int32_t end = places_ - pitches_.batch + tiling_.tile.window * pitches_.row;
      list.list = scratch_;
      list.count = keep_between(scratch_, slots_, slots_, 0, end * kMaxChunk - 1, mask_, span);
    }
    wait_for<HardEvent::V_S>();
    run_as_scalar_type(how_.type, list);
    wait_for<HardEvent::S_V>();
  }

  // A row of updates has no two in one lane, so each slot's row can take its share at once.
  __aicore__ inline void select_rows(const Bytes& totals, const Bytes& values, int32_t rows) const {
    const int32_t size = how_.widened ? 4 : walk_.element_bytes;
    const int32_t count = pitches_.row;  // Whole repeats, and the chunk's pitch too.
    for (int32_t row = 0; row < rows; ++row) {
      for (int32_t slot = 0; slot < tiling_.tile.window; ++slot) {
        const Bytes total = totals[slot * count * size];
        Bytes result = values[row * count * size];
        AscendC::CompareScalar(mask_, slots_[row * count], slot, AscendC::CMPMODE::EQ,
                               static_cast<uint32_t>(count));
        if (how_.combine == Combine::kOverwrite) {
          vector_barrier();
        } else {
          combine_vectors(how_, as<uint8_t>(scratch_), total, result, count);
          result = as<uint8_t>(scratch_);
        }
        if (size == 2) {
          select<half>(total, result, count);
        } else {
          select<float>(total, result, count);
        }
      }
    }
  }

  template <class T>
  __aicore__ inline void select(const Bytes& total, const Bytes& result, int32_t count) const {
    AscendC::Select(as<T>(total), mask_, as<T>(result), as<T>(total),
                    AscendC::SELMODE::VSEL_TENSOR_TENSOR_MODE, static_cast<uint32_t>(count));
    vector_barrier();
  }

  __aicore__ inline void divide_by_hits(const AscendC::LocalTensor<float>& totals) const {
    if (how_.include_self) {
      add(hits_, 1, places_);
    } else {
      clamp(hits_, hits_, 1, kInt32Max, places_);
    }
    convert(as<float>(hits_), hits_, RoundMode::CAST_RINT, places_);
    AscendC::Div(totals, totals, as<float>(hits_), places_);
    vector_barrier();
  }

  GM_ADDR data_;
  GM_ADDR index_;
  GM_ADDR updates_;
  GM_ADDR out_;
  const ScatterTiles& tiling_;
  const Walk& walk_;
  const Pitches& pitches_;
  const Update& how_;
  int32_t places_;  // In a tile, padding included.
  IndexGuard guard_;
  IndexLoader loader_;
  Ints lanes_;
  Ints slots_;
  Ints scratch_;
  Bytes mask_;
  Bytes constant_;
  Bytes wide_tile_;
  Bytes wide_values_;
  Ints hits_;
  Buffers<HardEvent::MTE3_MTE2> tiles_;
  Buffers<HardEvent::V_MTE2> inputs_;
};

__global__ __vector__ void scatter_tiles(GM_ADDR data, GM_ADDR index, GM_ADDR updates,
                                         uint64_t value, GM_ADDR out, GM_ADDR faults,
                                         int32_t checked, ScatterTiles tiling) {
  AscendC::TPipe pipe;
  Report report(faults, checked != 0);
  if (report.forbids_writing()) return;
  TileScatterer(data, index, updates, value, out, tiling, report).run();
}

void launch_scatter_tiles(const ScatterTiles& tiling, const IndexCall& call, int cores) {
  ACLNN_OPS_LAUNCH(cores, call.stream, scatter_tiles)
  (call.data, call.index, call.updates, call.value, call.out, call.report, call.checked, tiling);
}

}  // namespace aclnn_ops::ascend
