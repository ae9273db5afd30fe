// The second launch of a sorted scatter of elements. A core holds one window of the lane at a time,
// and applies that window's part of each chunk in turn.
#include "kernels/index_report.h"
#include "kernels/inverter.h"
#include "kernels/launch.h"
#include "kernels/sorted_windows.h"
#include "kernels/totals.h"

namespace aclnn_ops::ascend {

// Turns the low 16 bits of slots into the Inverter's places, where the window's first slot is 1. A
// window has fewer than 2^15 slots. An int16 reaches int32 only by way of float.
__aicore__ inline void find_places(const Ints& places, const Bytes& entries, int64_t first_slot,
                                   int32_t count) {
  convert(as<float>(places), as<int16_t>(entries), RoundMode::CAST_NONE, count);
  convert(places, as<float>(places), RoundMode::CAST_RINT, count);
  add(places, static_cast<int32_t>(1 - first_slot), count);
  shift_left(places, places, 16, count);
  shift_right(places, places, 16, count);
}

__global__ __vector__ void scatter_sorted(GM_ADDR data, GM_ADDR updates, uint64_t value,
                                          GM_ADDR out, GM_ADDR workspace, GM_ADDR faults,
                                          int32_t checked, SortedScatter tiling) {
  AscendC::TPipe pipe;
  if (Report(faults, checked != 0).forbids_writing()) return;
  const Update& how = tiling.update;
  const int32_t size = tiling.walk.element_bytes;
  Inverter inverter(how, size, tiling.stretch, tiling.spaces.inverter);
  const Ints places = allocate_ints(tiling.spaces.places);
  const Ints scratch = allocate_ints(tiling.spaces.scratch);
  const Bytes mask = allocate(tiling.spaces.mask);
  SortedWindows windows(workspace, tiling);
  Totals totals(how, tiling.spaces.totals);
  const Bytes tile = allocate(tiling.spaces.tile);
  const Bytes values = allocate(tiling.spaces.values);
  const Bytes wide_values = how.widened ? allocate(tiling.spaces.wide_values) : values;
  const int32_t wide_size = how.widened ? 4 : size;
  finish_set_up();
  if (how.constant) fill_constant(values, updates, value, size, tiling.spaces.values.bytes);
  if (tiling.stretch > 0) inverter.set_up(places, scratch, mask);

  const Range own = windows.own_windows();
  for (int64_t window = own.begin; window < own.end; ++window) {
    const Range slots = windows.open(window);
    const auto count = static_cast<int32_t>(slots.end - slots.begin);
    wait_for<HardEvent::MTE3_MTE2>();
    load(tile, global<uint8_t>(data + slots.begin * size), count * size);
    wait_for<HardEvent::MTE2_V>();
    totals.start(tile, count);
    while (const int32_t parts = windows.load_parts(values)) {
      const int32_t filled = windows.filled();
      wait_for<HardEvent::S_V>();
      if (how.widened) {
        widen_halves(how.type, wide_values, values,
                     how.constant ? tiling.spaces.values.bytes / size : filled);
      }
      if (tiling.stretch > 0 && count > 1) {
        for (int32_t at = 0; at < filled; at += kMaxInverted) {
          const int32_t span = lesser(kMaxInverted, filled - at);
          find_places(places, windows.entries()[at * 2], slots.begin, span);
          inverter.apply(totals.elements(), round_up(count, kRepeatInts), places,
                         wide_values[how.constant ? 0 : at * wide_size], span);
        }
        continue;
      }
      wait_for<HardEvent::V_S>();
      for (int32_t i = 0; i < parts; ++i) {
        const SortedPart& part = windows.part(i);
        const UpdateList list{windows.entries()[part.place * 2],
                              static_cast<uint16_t>(slots.begin),
                              wide_values[how.constant ? 0 : part.place * wide_size],
                              1,
                              1,
                              part.count,
                              {}};
        if (count == 1) {
          totals.apply_to_first(list);
        } else {
          totals.apply(list);
        }
      }
    }
    wait_for<HardEvent::S_V>();
    vector_barrier();
    totals.finish(tile, count);
    wait_for<HardEvent::V_MTE3>();
    store(global<uint8_t>(out + slots.begin * size), tile, count * size);
  }
}

void launch_scatter_sorted(const SortedScatter& tiling, const IndexCall& call) {
  scatter_sorted<<<tiling.cores, nullptr, call.stream>>>(call.data, call.updates, call.value,
                                                         call.out, call.workspace, call.report,
                                                         call.checked, tiling);
  end_launch("scatter_sorted");
}

}  // namespace aclnn_ops::ascend
