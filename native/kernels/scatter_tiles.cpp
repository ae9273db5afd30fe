// Scatters into a tile of the data held in the unified buffer, while the index and the updates
// stream past it in chunks.
#include "kernels/index_report.h"
#include "kernels/inverter.h"
#include "kernels/launch.h"
#include "kernels/pick.h"
#include "kernels/totals.h"

namespace aclnn_ops::ascend {

template <TileMethod kMethod>
class TileScatterer {
 public:
  __aicore__ inline TileScatterer(GM_ADDR data, GM_ADDR index, GM_ADDR updates, uint64_t value,
                                  GM_ADDR out, const ScatterTiles& tiling, Report& report)
      : data_(data),
        index_(index),
        updates_(updates),
        out_(out),
        tiling_(tiling),
        walk_(tiling.walk),
        tile_(tiling.tile),
        how_(tiling.update),
        size_(walk_.element_bytes),
        tile_places_(tiling.spaces.tile.bytes / size_),
        inverter_(how_, size_, tiling.stretch, tiling.spaces.inverter),
        guard_(walk_, report),
        totals_(how_, tiling.spaces.totals),
        index_buffer_(allocate(tiling.spaces.index)),
        update_buffer_(allocate(tiling.spaces.updates)),
        picked_(allocate(tiling.spaces.picked)),
        wide_updates_(allocate(tiling.spaces.wide_updates)),
        places_(allocate(tiling.spaces.places)),
        lanes_(allocate_ints(tiling.spaces.lanes)),
        sources_(allocate_ints(tiling.spaces.sources)),
        slots_(allocate_ints(tiling.spaces.slots)),
        scratch_(allocate_ints(tiling.spaces.scratch)),
        mask_(allocate(tiling.spaces.mask)) {
    tiles_.open(tiling.spaces.tile);
    finish_set_up();
    if (how_.constant) {
      fill_constant(update_buffer_, updates, value, size_, tiling.spaces.updates.bytes);
    }
  }

  // The scalar unit issues all other work too, so it asks for the next step before it starts on
  // this one.
  __aicore__ inline void run(GM_ADDR given) {
    Step next{first_task(), task_at(walk_, first_task()), 0, 0, Bytes(), {}};
    load_chunk(next);
    load_tile(next);
    map_chunk();
    if (kPreparesAhead) prepare(next);
    for (bool more = true; more;) {
      Step step = next;
      more = advance(next);
      const bool ends_task = next.row == 0;
      if (step.row == 0 || !kPreparesAhead) wait_for<HardEvent::MTE2_V>();
      if (step.row == 0) {
        // In place, the tile that is stored next may share a block with the one just loaded.
        wait_for<HardEvent::MTE2_MTE3>();
        totals_.start(step.tile, tile_places_);
      }
      if (kPreparesAhead) wait_for<HardEvent::V_S>();
      if (more) {
        wait_for<HardEvent::V_MTE2>();
        wait_for<HardEvent::S_MTE2>();
        load_chunk(next);
        if (kPreparesAhead) prepare(next);
        if (ends_task && tiling_.spaces.tile.count == 2) load_tile(next);
      }
      apply(step);
      if (ends_task) store_tile(step);
      if (more && ends_task && tiling_.spaces.tile.count == 1) load_tile(next);
    }
    tiles_.close();
    guard_.finish(given);
  }

 private:
  // The vector unit works a step ahead of the scalar unit, unless that must wait for a count.
  static constexpr bool kPreparesAhead = kMethod == TileMethod::kLanes;

  // One chunk of one task.
  struct Step {
    int64_t number;
    Task task;
    int64_t row;
    int32_t turn;  // Which of two buffers it uses.
    Bytes tile;
    UpdateList list;
  };

  __aicore__ inline static Bytes turn_of(const Bytes& buffers, const Space& space,
                                         const Step& step) {
    return buffers[space.count == 2 ? step.turn * space.bytes : 0];
  }

  __aicore__ inline void map_chunk() {
    const int32_t count = walk_.capacity;
    if (tiling_.spaces.sources.count > 0) {
      const Pitches& pitches = tiling_.update_pitches;
      map_places(sources_, slots_, scratch_, walk_, {pitches.batch * size_, pitches.row * size_},
                 tiling_.update_column_pitch * size_);
    }
    if (kMethod == TileMethod::kSelects) return;
    map_places(lanes_, slots_, scratch_, walk_, {tile_.pitches.batch, 0}, 1);
    if (kMethod == TileMethod::kLanes) return add(lanes_, tile_.margin, count);
    if (kMethod == TileMethod::kInverts) {
      // A tile may have several batches, so padding is whatever is not mapped to itself.
      const Ints& itself = inverter_.scratch();
      map_places(itself, slots_, scratch_, walk_, walk_.chunk, 1);
      enumerate(slots_, count);
      subtract(slots_, slots_, itself, count);
      multiply(slots_, slots_, 2 * kMaxTilePlaces, count);
      add(lanes_, slots_, count);
      add(lanes_, 1, count);
      return inverter_.set_up(slots_, scratch_, mask_);
    }
    // Padding lands far outside the window.
    multiply(slots_, slots_, -2 * kMaxTilePlaces, count);
    add(lanes_, slots_, count);
  }

  // Returns whether this core has another step.
  __aicore__ inline bool advance(Step& step) const {
    step.turn = 1 - step.turn;
    step.row += walk_.along.step;
    if (step.row < step.task.end_row) return true;
    step.row = 0;
    step.number += task_step();
    step.task = task_at(walk_, step.number);
    return step.number < walk_.tasks;
  }

  __aicore__ inline int32_t first_slot(const Task& task) const {
    return static_cast<int32_t>(task.slot_part) * tile_.window;
  }

  template <Operand kOperand>
  __aicore__ inline Box window_of(GM_ADDR address, const Task& task) const {
    const int32_t rest = static_cast<int32_t>(walk_.range.slots) - first_slot(task);
    return box_of<kOperand>(address, walk_, task, first_slot(task), lesser(tile_.window, rest));
  }

  __aicore__ inline void load_tile(Step& step) {
    step.tile = tiles_.acquire();
    load_box(step.tile[tile_.margin * size_], window_of<Operand::kData>(data_, step.task),
             tile_.pitches);
  }

  __aicore__ inline void store_tile(const Step& step) {
    totals_.finish(step.tile, tile_places_);
    const bool is_finished_by_vectors = how_.widened || how_.mean ||
                                        kMethod == TileMethod::kSelects ||
                                        kMethod == TileMethod::kInverts;
    if (is_finished_by_vectors) wait_for<HardEvent::V_MTE3>();
    wait_for<HardEvent::S_MTE3>();
    store_box(window_of<Operand::kOut>(out_, step.task), step.tile[tile_.margin * size_],
              tile_.pitches);
    tiles_.release();
  }

  __aicore__ inline void load_chunk(const Step& step) {
    const Task& task = step.task;
    loader_.load(turn_of(index_buffer_, tiling_.spaces.index, step), index_, walk_, task, step.row);
    if (how_.constant) return;
    Box box = box_of<Operand::kUpdates>(updates_, walk_, task, step.row,
                                        chunk_rows(walk_, task, step.row));
    const Pitches& pitches = tiling_.update_pitches;
    if (pitches.batch == 0) box.batches = 1;
    if (pitches.row == 0) box.rows = 1;
    if (tiling_.update_column_pitch == 0) box.columns = 1;
    load_box(turn_of(update_buffer_, tiling_.spaces.updates, step), box, pitches);
  }

  // Sets the step's list. kSelects and kInverts use slots_ instead of the list's places.
  __aicore__ inline void prepare(Step& step) const {
    if (kPreparesAhead) wait_for<HardEvent::MTE2_V>();
    const auto& spaces = tiling_.spaces;
    const int32_t rows = chunk_rows(walk_, step.task, step.row);
    const int32_t span = chunk_span(walk_, step.task, rows);
    int32_t count = round_up(span, kRepeatInts);
    guard_.confine(slots_, turn_of(index_buffer_, spaces.index, step), scratch_, count);
    UpdateList& list = step.list;
    list = {turn_of(places_, spaces.places, step),
            kPlaceBias,
            turn_of(update_buffer_, spaces.updates, step),
            step.task.batches,
            rows,
            step.task.columns,
            walk_.chunk};

    if (kMethod == TileMethod::kWindows) {
      // A skipped index lies before every window.
      locate_slots(slots_, lanes_, mask_, scratch_, {walk_.range.slots, false, false},
                   first_slot(step.task), tile_.window, tile_.pitches.row, count);
      mark_between(mask_, slots_, 0, tile_.window * tile_.pitches.row - 1, scratch_, count);
      count = compress(scratch_, slots_, mask_, span);
      list.rows = 1;
      list.columns = count;
      if (count == 0) return;
      pack_places(list.places, scratch_, count);
      if (!how_.constant) compress(slots_, sources_, mask_, span);
    } else if (kMethod == TileMethod::kLanes) {
      locate_slots(slots_, lanes_, mask_, scratch_, walk_.range, 0, tile_.window, tile_.pitches.row,
                   count);
      pack_places(list.places, slots_, count);
      join_rows(list);
    }
    if (spaces.sources.count > 0) {
      const Bytes picked = turn_of(picked_, spaces.picked, step);
      // pick() may overwrite its offsets, though not for the 2 or 4 bytes that selects have.
      const Ints& offsets = kMethod == TileMethod::kSelects   ? sources_
                            : kMethod == TileMethod::kInverts ? inverter_.scratch()
                                                              : slots_;
      if (kMethod == TileMethod::kLanes || kMethod == TileMethod::kInverts) {
        multiply(offsets, sources_, 1, count);
      }
      pick(picked, list.values, offsets, scratch_, mask_, size_, count);
      list.values = picked;
    }
    if (how_.widened) {
      const Bytes wide = turn_of(wide_updates_, spaces.wide_updates, step);
      widen_halves(how_.type, wide, list.values, how_.constant ? walk_.capacity : count);
      list.values = wide;
    }
  }

  __aicore__ inline void apply(Step& step) {
    if (!kPreparesAhead) prepare(step);
    if constexpr (kMethod == TileMethod::kSelects) {
      select_rows(step.list);
    } else if constexpr (kMethod == TileMethod::kInverts) {
      const int32_t span = chunk_span(walk_, step.task, step.list.rows);
      locate_slots(slots_, lanes_, mask_, scratch_, walk_.range, 0, tile_.window, tile_.pitches.row,
                   round_up(span, kRepeatInts));
      inverter_.apply(totals_.elements(),
                      round_up<int32_t>(step.task.batches * tile_.pitches.batch, kRepeatInts),
                      slots_, step.list.values, span);
    } else {
      if (!kPreparesAhead) wait_for<HardEvent::V_S>();
      totals_.apply(step.list);
      wait_for<HardEvent::S_V>();
    }
  }

  // A row of updates has no two in one lane, so each slot's row can take its share at once.
  __aicore__ inline void select_rows(const UpdateList& list) const {
    const int32_t size = how_.widened ? 4 : size_;
    const int32_t count = tile_.pitches.row;  // Whole repeats, and the chunk's pitch too.
    const int32_t mask_bytes = round_up(count / 8, kBlockBytes);
    for (int32_t row = 0; row < list.rows; ++row) {
      for (int32_t slot = 0; slot < tile_.window; ++slot) {
        AscendC::CompareScalar(mask_[slot * mask_bytes], slots_[row * count], slot,
                               AscendC::CMPMODE::EQ, static_cast<uint32_t>(count));
      }
      vector_barrier();
      for (int32_t slot = 0; slot < tile_.window; ++slot) {
        const Bytes total = totals_.elements()[slot * count * size];
        Bytes result = list.values[row * count * size];
        if (how_.combine != Combine::kOverwrite) {
          vector_barrier();
          combine_vectors(how_, as<uint8_t>(scratch_), total, result, count);
          vector_barrier();
          result = as<uint8_t>(scratch_);
        }
        if (size == 2) {
          select<half>(total, mask_[slot * mask_bytes], result, count);
        } else {
          select<float>(total, mask_[slot * mask_bytes], result, count);
        }
      }
      vector_barrier();
    }
  }

  template <class T>
  __aicore__ inline static void select(const Bytes& total, const Bytes& mask, const Bytes& result,
                                       int32_t count) {
    AscendC::Select(as<T>(total), mask, as<T>(result), as<T>(total),
                    AscendC::SELMODE::VSEL_TENSOR_TENSOR_MODE, static_cast<uint32_t>(count));
  }

  GM_ADDR data_;
  GM_ADDR index_;
  GM_ADDR updates_;
  GM_ADDR out_;
  const ScatterTiles& tiling_;
  const Walk& walk_;
  const Tile& tile_;
  const Update& how_;
  int32_t size_;
  int32_t tile_places_;  // Its margin and padding included.
  Inverter inverter_;
  IndexGuard guard_;
  IndexLoader loader_;
  Totals totals_;
  Bytes index_buffer_;
  Bytes update_buffer_;
  Bytes picked_;
  Bytes wide_updates_;
  Bytes places_;
  Ints lanes_;    // For each place in a chunk, that of its lane's first slot in the tile.
  Ints sources_;  // And the byte offset of its update.
  Ints slots_;
  Ints scratch_;
  Bytes mask_;
  Buffers<HardEvent::MTE3_MTE2> tiles_;
};

template <TileMethod kMethod>
__aicore__ inline void scatter_tiles(GM_ADDR data, GM_ADDR index, GM_ADDR given, GM_ADDR updates,
                                     uint64_t value, GM_ADDR out, GM_ADDR faults, int32_t checked,
                                     const ScatterTiles& tiling) {
  AscendC::TPipe pipe;
  Report report(faults, checked != 0);
  if (report.forbids_writing()) return;
  TileScatterer<kMethod>(data, index, updates, value, out, tiling, report).run(given);
}

__global__ __vector__ void scatter_lanes(GM_ADDR data, GM_ADDR index, GM_ADDR given,
                                         GM_ADDR updates, uint64_t value, GM_ADDR out,
                                         GM_ADDR faults, int32_t checked, ScatterTiles tiling) {
  scatter_tiles<TileMethod::kLanes>(data, index, given, updates, value, out, faults, checked,
                                    tiling);
}

__global__ __vector__ void scatter_windows(GM_ADDR data, GM_ADDR index, GM_ADDR given,
                                           GM_ADDR updates, uint64_t value, GM_ADDR out,
                                           GM_ADDR faults, int32_t checked, ScatterTiles tiling) {
  scatter_tiles<TileMethod::kWindows>(data, index, given, updates, value, out, faults, checked,
                                      tiling);
}

__global__ __vector__ void scatter_selects(GM_ADDR data, GM_ADDR index, GM_ADDR given,
                                           GM_ADDR updates, uint64_t value, GM_ADDR out,
                                           GM_ADDR faults, int32_t checked, ScatterTiles tiling) {
  scatter_tiles<TileMethod::kSelects>(data, index, given, updates, value, out, faults, checked,
                                      tiling);
}

__global__ __vector__ void scatter_inverts(GM_ADDR data, GM_ADDR index, GM_ADDR given,
                                           GM_ADDR updates, uint64_t value, GM_ADDR out,
                                           GM_ADDR faults, int32_t checked, ScatterTiles tiling) {
  scatter_tiles<TileMethod::kInverts>(data, index, given, updates, value, out, faults, checked,
                                      tiling);
}

void launch_scatter_tiles(const ScatterTiles& tiling, const IndexCall& call, int cores) {
  if (tiling.method == TileMethod::kLanes) {
    scatter_lanes<<<cores, nullptr, call.stream>>>(call.data, call.index, call.given, call.updates,
                                                   call.value, call.out, call.report, call.checked,
                                                   tiling);
    end_launch("scatter_lanes");
  } else if (tiling.method == TileMethod::kWindows) {
    scatter_windows<<<cores, nullptr, call.stream>>>(call.data, call.index, call.given,
                                                     call.updates, call.value, call.out,
                                                     call.report, call.checked, tiling);
    end_launch("scatter_windows");
  } else if (tiling.method == TileMethod::kInverts) {
    scatter_inverts<<<cores, nullptr, call.stream>>>(call.data, call.index, call.given,
                                                     call.updates, call.value, call.out,
                                                     call.report, call.checked, tiling);
    end_launch("scatter_inverts");
  } else {
    scatter_selects<<<cores, nullptr, call.stream>>>(call.data, call.index, call.given,
                                                     call.updates, call.value, call.out,
                                                     call.report, call.checked, tiling);
    end_launch("scatter_selects");
  }
}

}  // namespace aclnn_ops::ascend
