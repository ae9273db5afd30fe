// Cutting an index into tasks and chunks, and estimating what they cost.
#pragma once

#include <cstdint>
#include <limits>

#include "api/problem.h"
#include "kernels/chip.h"
#include "kernels/index.h"
#include "tiling/cores.h"

namespace aclnn_ops::ascend {

// Estimates in a core's cycles, which serve only to rank tilings. A piece's cost is a core's share
// of the published bandwidth; the others are assumptions that only hardware can confirm.
constexpr double kPieceCycles = 7;
constexpr double kScalarAccessCycles = 4;
constexpr double kInstructionCycles = 20;  // To issue a copy, or to drain the vector pipe.
constexpr double kLatencyCycles = 1000;    // Of a load that nothing else overlaps.

constexpr int64_t kMaxInt32 = std::numeric_limits<int32_t>::max();
constexpr int64_t kRepeatPlaces = kRepeatBytes / 4;  // A chunk is whole repeats of int32.

constexpr double travel_cycles(int64_t bytes) {
  return kPieceCycles * static_cast<double>(divide_up(bytes, kPieceBytes));
}

// The operands that share pitches in the unified buffer.
enum OperandSet : unsigned { kData = 1, kIndex = 2, kUpdates = 4, kOut = 8 };

constexpr IndexRange index_range(int64_t slots, Negative negative) {
  return {slots, negative == Negative::kWrap, negative == Negative::kSkip};
}

// Whether all updates are one element. A gather has none, which counts.
bool has_constant_updates(const IndexProblem& problem);

// These give each axis its role, and take one element at a time.
Walk walk_for_tiles(const IndexProblem& problem);  // Its column is consecutive in every operand.
Walk walk_for_rows(const IndexProblem& problem);   // Its column is consecutive in the index.
Walk walk_for_check(const IndexProblem& problem);  // The same, without repeats of the index.

int64_t lane_count(const Walk& walk);  // Without the run.
int64_t count_tasks(const Walk& walk);

// Starting a core has a price too, so a small call takes few.
int cores_for(double cycles);

inline int cores_of(const Walk& walk, int cores) {
  return static_cast<int>(std::min<int64_t>(cores, walk.tasks));
}

// What the busiest core takes, if tasks are equal.
inline double busiest_core_cycles(const Walk& walk, int cores, double task_cycles) {
  return static_cast<double>(divide_up(walk.tasks, cores)) * task_cycles;
}

// The step that covers `size` in as few and as equal pieces as `limit` allows.
constexpr int64_t even_step(int64_t size, int64_t limit) {
  return divide_up(size, divide_up(size, std::max<int64_t>(limit, 1)));
}

// Into how many pieces, from `least` to `most`, to cut each of `tasks` so that few cores idle.
int64_t pieces_to_fill(int64_t least, int64_t most, int64_t tasks, int cores);

// A box of the walk's batch and column steps, laid out in the unified buffer.
struct Placement {
  Pitches pitches;
  int64_t spans;  // Each is consecutive in global memory.
  int64_t span_elements;
  int64_t grain;  // Spans start on multiples of this many elements.

  // A span that starts inside a piece may touch one piece more.
  double cycles(int element_bytes) const {
    const int64_t start = std::min<int64_t>(grain * element_bytes, kPieceBytes);
    const int64_t bytes = align_up(span_elements * element_bytes, start) + kPieceBytes - start;
    return static_cast<double>(spans * bytes) * kPieceCycles / kPieceBytes;
  }
};

// Lays out `rows` of an axis of `all_rows`. What is consecutive in all `operands` stays so; other
// rows and batches start on a multiple of `alignment` elements. With no operands, all of them do.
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
