// Overwrites lanes that fit the unified buffer with all their updates. The scalar unit reads no
// value: it only notes which update wins each slot, and the vector unit then gathers the result.
#include "kernels/index_report.h"
#include "kernels/launch.h"
#include "kernels/pick.h"
#include "kernels/update_list.h"

namespace aclnn_ops::ascend {

class WinnerScatterer {
 public:
  __aicore__ inline WinnerScatterer(GM_ADDR data, GM_ADDR index, GM_ADDR updates, GM_ADDR out,
                                    const ScatterWinners& tiling, Report& report)
      : data_(data),
        index_(index),
        updates_(updates),
        out_(out),
        tiling_(tiling),
        walk_(tiling.walk),
        tile_(tiling.tile),
        size_(walk_.element_bytes),
        tile_places_(tiling.spaces.keepers.bytes / 4),
        guard_(walk_, report),
        sources_(allocate(tiling.spaces.sources)),
        output_(allocate(tiling.spaces.output)),
        chunk_(allocate(tiling.spaces.index)),
        places_(allocate(tiling.spaces.places)),
        winners_(allocate_ints(tiling.spaces.winners)),
        keepers_(allocate_ints(tiling.spaces.keepers)),
        lanes_(allocate_ints(tiling.spaces.lanes)),
        slots_(allocate_ints(tiling.spaces.slots)),
        scratch_(allocate_ints(tiling.spaces.scratch)),
        mask_(allocate(tiling.spaces.mask)),
        prepared_(GetTPipePtr()->AllocEventID<HardEvent::V_S>()) {
    finish_set_up();
    enumerate(keepers_, tile_places_);
    multiply(keepers_, keepers_, size_, tile_places_);
    map_places(lanes_, slots_, scratch_, walk_, {tile_.pitches.batch, 0}, 1);
    add(lanes_, tile_.margin, walk_.capacity);
  }

  // All else happens while the scalar unit works on a task: the task before it is gathered and
  // stored, its own values are loaded, and the next one's places are found.
  __aicore__ inline void run(GM_ADDR given) {
    Task next = task_at(walk_, first_task());
    prepare(next, 0);
    int32_t turn = 0;
    for (int64_t number = first_task(); number < walk_.tasks; number += task_step()) {
      const Task task = next;
      AscendC::WaitFlag<HardEvent::V_S>(prepared_);
      wait_for<HardEvent::V_MTE2>();
      load_box(sources_[tile_.margin * size_], lanes_of<Operand::kData>(data_, task),
               tile_.pitches);
      load_box(sources_[tile_places_ * size_],
               box_of<Operand::kUpdates>(updates_, walk_, task, 0, rows()), walk_.chunk);
      if (number + task_step() < walk_.tasks) {
        next = task_at(walk_, number + task_step());
        prepare(next, 1 - turn);
      }
      note_winners(task, turn);
      store_result(task, turn);
      turn = 1 - turn;
    }
    GetTPipePtr()->ReleaseEventID<HardEvent::V_S>(prepared_);
    guard_.finish(given);
  }

 private:
  __aicore__ inline int32_t rows() const { return static_cast<int32_t>(walk_.along.size); }

  template <Operand kOperand>
  __aicore__ inline Box lanes_of(GM_ADDR address, const Task& task) const {
    return box_of<kOperand>(address, walk_, task, 0, tile_.window);
  }

  __aicore__ inline void prepare(const Task& task, int32_t turn) const {
    const int32_t count = round_up(chunk_span(walk_, task, rows()), kRepeatInts);
    load_index(chunk_, index_, walk_, task, 0);
    wait_for<HardEvent::MTE2_V>();
    guard_.confine(slots_, chunk_, scratch_, count);
    locate_slots(slots_, lanes_, mask_, scratch_, walk_.range, 0, tile_.window, tile_.pitches.row,
                 count);
    pack_places(places_[turn * tiling_.spaces.places.bytes], slots_, count);
    multiply(winners_[turn * tile_places_], keepers_, 1, tile_places_);
    AscendC::SetFlag<HardEvent::V_S>(prepared_);
  }

  __aicore__ inline void note_winners(const Task& task, int32_t turn) const {
    const Ints winners = winners_[turn * tile_places_];
    UpdateList list{places_[turn * tiling_.spaces.places.bytes],
                    kPlaceBias,
                    Bytes(),
                    task.batches,
                    rows(),
                    task.columns,
                    walk_.chunk};
    join_rows(list);
    Four<uint16_t> places{};
    for (int32_t batch = 0; batch < list.batches; ++batch) {
      for (int32_t row = 0; row < list.rows; ++row) {
        const int32_t first = batch * list.pitches.batch + row * list.pitches.row;
        int32_t offset = (tile_places_ + first) * size_;
        for (int32_t column = 0; column < list.columns; column += 4) {
          places.read(list.places, first + column, 4);
          for (int32_t i = 0; i < 4 && column + i < list.columns; ++i, offset += size_) {
            winners.SetValue(static_cast<uint16_t>(places.elements[i] - kPlaceBias), offset);
          }
        }
      }
    }
  }

  __aicore__ inline void store_result(const Task& task, int32_t turn) const {
    wait_for<HardEvent::S_V>();
    wait_for<HardEvent::MTE2_V>();
    wait_for<HardEvent::MTE3_V>();
    pick(output_, sources_, winners_[turn * tile_places_], scratch_, mask_, size_, tile_places_);
    wait_for<HardEvent::V_MTE3>();
    store_box(lanes_of<Operand::kOut>(out_, task), output_[tile_.margin * size_], tile_.pitches);
  }

  GM_ADDR data_;
  GM_ADDR index_;
  GM_ADDR updates_;
  GM_ADDR out_;
  const ScatterWinners& tiling_;
  const Walk& walk_;
  const Tile& tile_;
  int32_t size_;
  int32_t tile_places_;  // Its margin and padding included.
  IndexGuard guard_;
  Bytes sources_;  // The tile, and then the updates.
  Bytes output_;
  Bytes chunk_;
  Bytes places_;
  Ints winners_;  // For each place in the tile, the byte offset of its value in the sources.
  Ints keepers_;  // The same before any update.
  Ints lanes_;
  Ints slots_;
  Ints scratch_;
  Bytes mask_;
  AscendC::TEventID prepared_;
};

__global__ __vector__ void scatter_winners(GM_ADDR data, GM_ADDR index, GM_ADDR given,
                                           GM_ADDR updates, GM_ADDR out, GM_ADDR faults,
                                           int32_t checked, ScatterWinners tiling) {
  AscendC::TPipe pipe;
  Report report(faults, checked != 0);
  if (report.forbids_writing()) return;
  WinnerScatterer(data, index, updates, out, tiling, report).run(given);
}

void launch_scatter_winners(const ScatterWinners& tiling, const IndexCall& call, int cores) {
  scatter_winners<<<cores, nullptr, call.stream>>>(call.data, call.index, call.given, call.updates,
                                                   call.out, call.report, call.checked, tiling);
  end_launch("scatter_winners");
}

}  // namespace aclnn_ops::ascend
