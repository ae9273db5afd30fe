// The ways to run a scatter. Each reads the data and writes the output for the lanes of the index.
#pragma once

#include "tiling/index_plan.h"

namespace aclnn_ops::ascend {

// The scalar unit's accesses for each update that Totals applies.
inline double accesses_to_apply(const Update& how, int size) {
  const double value = how.constant ? 0 : how.widened ? 0.5 : std::max(size, 2) / 8.0;
  const double slot = how.mean                             ? 6
                      : !how.include_self                  ? 3
                      : how.combine == Combine::kOverwrite ? 1
                                                           : 2;
  return 0.25 + value + slot;
}

inline TotalsSpaces take_totals(Budget& budget, const Update& how, int64_t places) {
  return {budget.take(how.widened ? places * 4 : 0), budget.take(how.counts_hits ? places * 4 : 0),
          budget.take(how.mean ? places * 4 : 0)};
}

// Whether the Inverter of kernels/inverter.h can apply such updates.
inline bool can_invert(const Update& how, int size) {
  return !how.counts_hits && (how.combine == Combine::kOverwrite || how.widened || size == 4);
}

// The Inverter merges a chunk with the markers of a stretch, and with one that ends the last place.
constexpr int64_t merged_places(int64_t chunk, int64_t stretch) {
  return chunk + stretch + kRepeatPlaces;
}

inline InverterSpaces take_inverter(Budget& budget, const Update& how, int64_t size, int64_t chunk,
                                    int64_t stretch) {
  const int64_t merged = merged_places(chunk, stretch);
  return {budget.take(chunk * 8), budget.take(merged * 8), budget.take((merged - chunk) * 8),
          budget.take(merged * 4),
          budget.take(how.combine == Combine::kOverwrite ? merged * size : 0)};
}

// For one chunk, and a tile whose `places` get this many `hits` each.
inline Work inverting_work(const Update& how, int size, double chunk, double places, double hits) {
  const double stretches = std::ceil(places / 1024);
  const double passing = kRepeatPlaces / cost::kSortedPerCycle,
               gathering = kRepeatPlaces / cost::kGatheredPerCycle;
  const double passes = chunk > 512 ? 4 : chunk > 128 ? 3 : 2;
  Work work = vector_work(passes + 8, passes * passing + 11, chunk) +
              vector_work(7 * stretches, passing + 12, places + chunk);
  if (how.combine == Combine::kOverwrite) {
    return work + vector_work(5 * stretches, gathering + 9, places) +
           pick_work(size, places / stretches) * stretches;
  }
  // With evenly spread indices, about this many rounds leave only a few places unfinished. Those
  // wait for the scalar unit, as each round's count does.
  const double rounds = std::min<double>(hits + 2.3 * std::sqrt(hits), kMaxRounds);
  work += vector_work((5 + 6 * rounds) * stretches, (1 + rounds) * (gathering + 7), places);
  work.vector +=
      scalar_work(6 * places / kPlacesPerStraggler / 2 + std::max(0.0, hits - rounds) * places)
          .scalar;
  return work;
}

// Takes any scatter. One that is not `in_place` needs a copy of the data first.
Method scatter_by_groups(const Walk& walk, const Update& how, bool in_place, int available);
double least_cycles_by_groups(const Walk& walk, const Update& how, int available);
// Gives no method if the scatter does not suit tiles, or would take `limit` cycles.
Method scatter_by_tiles(const Walk& walk, const Update& how, int available, double limit);
// Gives no method if the scatter does not suit a sort.
Method scatter_by_sorting(const Walk& walk, const Update& how, int available);

}  // namespace aclnn_ops::ascend
