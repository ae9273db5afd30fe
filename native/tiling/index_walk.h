// Cutting an index into tasks and chunks.
#pragma once

#include <cstdint>
#include <limits>
#include <utility>

#include "api/problem.h"
#include "tiling/index_cost.h"

namespace aclnn_ops::ascend {

constexpr int64_t kMaxInt32 = std::numeric_limits<int32_t>::max();
constexpr int64_t kRepeatPlaces = kRepeatBytes / 4;  // A chunk is whole repeats of int32.

// The operands that share pitches in the unified buffer.
enum OperandSet : unsigned { kDataBit = 1, kIndexBit = 2, kUpdatesBit = 4, kOutBit = 8 };

constexpr IndexRange index_range(int64_t slots, Negative negative) {
  return {slots, negative == Negative::kWrap, negative == Negative::kSkip};
}

// Whether all updates are one element. A gather has none, which counts.
bool has_constant_updates(const IndexProblem& problem);

// These give each axis its role, and take one element at a time.
Walk walk_for_tiles(const IndexProblem& problem);  // Its column is consecutive wherever it varies.
Walk walk_for_rows(const IndexProblem& problem);   // Its column is consecutive in the index.
Walk walk_for_check(const IndexProblem& problem);  // The same, without repeats of the index.

int64_t lane_count(const Walk& walk);  // Without the run.
int64_t count_tasks(const Walk& walk);

inline int cores_of(const Walk& walk, int cores) {
  return static_cast<int>(std::min<int64_t>(cores, walk.tasks));
}

// Into how many pieces, from `least` to `most`, to cut each of `tasks` so that few cores idle.
int64_t pieces_to_fill(int64_t least, int64_t most, int64_t tasks, int cores);

// A box of the walk's batch and column steps, laid out in the unified buffer.
struct Placement {
  Pitches pitches;
  int64_t spans;  // Each is consecutive in global memory.
  int64_t span_elements;
  int64_t grain;  // Spans start on multiples of this many elements.
  int64_t copies;
  bool shares_lines;  // With the strips of other cores.

  Traffic traffic(int element_bytes, double misses) const;
};

// Lays out `rows` of an axis of `all_rows`. What is consecutive in all `operands` stays so; other
// rows and batches start on a multiple of `alignment` elements, a power of two. With no operands,
// all of them do.
Placement place(const Walk& walk, int64_t rows, int64_t all_rows, unsigned operands,
                int64_t alignment);

// Sets the walk's chunk to a placement of its steps, and counts its tasks.
void set_chunk(Walk& walk, const Pitches& pitches);

// Sets the steps of a walk that loads only the index into chunks, as large as the limits allow.
// `places` counts padding too.
void shape_index_chunk(Walk& walk, int64_t lanes, int64_t elements, int64_t places);

// Makes each chunk a task.
void split_rows_by_chunk(Walk& walk);

}  // namespace aclnn_ops::ascend
