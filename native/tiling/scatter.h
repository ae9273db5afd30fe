// The ways to run a scatter. Each reads the data and writes the output for the lanes of the index.
#pragma once

#include "tiling/index_plan.h"

namespace aclnn_ops::ascend {

inline bool counts_hits(const Update& how) { return how.mean || !how.include_self; }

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
  return {budget.take(how.widened ? places * 4 : 0), budget.take(counts_hits(how) ? places * 4 : 0),
          budget.take(how.mean ? places * 4 : 0)};
}

// This one takes any scatter, but unless that is `in_place`, only after a copy.
Method scatter_by_groups(const Walk& walk, const Update& how, bool in_place, int available);
double least_cycles_by_groups(const Walk& walk, const Update& how, int available);
// These two take those that suit them, and otherwise give no method.
Method scatter_by_tiles(const Walk& walk, const Update& how, int available,
                        double limit);  // In fewer cycles.
Method scatter_by_sorting(const Walk& walk, const Update& how, int available);

}  // namespace aclnn_ops::ascend
