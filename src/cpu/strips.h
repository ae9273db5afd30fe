// Groups the lanes of an element-wise gather or scatter into strips, the unit of work.
#pragma once

#include "cpu/index_plan.h"

namespace aclnn_ops::cpu {

// One operand's stride.
using Stride = int64_t IndexAxis::*;

// Where a strip's slots are when they are indexed.
enum class Placement {
  // In their array, and each is fetched when it is hit: few are, or no strip would fit the cache.
  kMemory,
  // In their array, in a strip narrow enough for the cache.
  kCache,
  // In a compact copy of such a strip. In the array its rows would evict each other (at a
  // power-of-two pitch) or overflow the TLB, or the slots need a wider type.
  kTile,
};

const char* name_of(Placement placement);

// `slots` is the array that is indexed: a gather's data or a scatter's output.
Placement choose_placement(const IndexProblem& problem, Stride slots, bool copies_anyway);

// For a Schedule: how many bytes could be streamed in the time that one index takes.
int64_t cost_per_index(const IndexProblem& problem, Placement placement);

// Whether slots will come from memory, and so need a Scout.
bool are_distant(const IndexProblem& problem, Placement placement);

struct Strips {
  Strips(const IndexProblem& problem, Stride slots, Placement placement, int64_t slot_bytes);

  // The first lane of a plane's strip `i`. There may be few strips to share, so they are as equal
  // as can be: they differ by one granule, and the last also takes what is less than a granule.
  int64_t start(int64_t i) const {
    return i == per_plane ? across.size : (i * granules + min(i, longer)) * granule;
  }
  int64_t width(int64_t i) const { return start(i + 1) - start(i); }

  // A strip's slots, of `size` bytes each.
  Panel panel(char* slots, int64_t size) const {
    return {slots, slot_step * size, lane_step * size};
  }

  IndexAxis across;        // Strips are pieces of this axis,
  Axes<IndexAxis> others;  // in a plane at each position of these.
  int64_t count, per_plane, granule, granules, longer, widest;
  int64_t slot_step, lane_step;  // In elements, of the tile or the array.
  int64_t tile_slots = 0;
  // Each strip's data is one run of memory, and the next strip's follows it
  // and fits the cache beside it.
  bool are_runs;
};

}  // namespace aclnn_ops::cpu
