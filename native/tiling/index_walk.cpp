#include "tiling/index_walk.h"

#include <algorithm>

namespace aclnn_ops::ascend {
namespace {

WalkAxis walk_axis(const IndexAxis& axis) {
  return {axis.size, 1, {axis.data, axis.index, axis.updates, axis.out, axis.position, axis.index}};
}

template <class Predicate>
bool all_axes(const IndexProblem& problem, const Predicate& holds) {
  return holds(problem.along) && std::all_of(problem.outer.begin(), problem.outer.end(), holds) &&
         std::all_of(problem.inner.begin(), problem.inner.end(), holds);
}

// Hands out the axes off dim: first the run and the column, then the longest as the batch.
template <class IsRun, class IsColumn>
Walk arrange(const IndexProblem& problem, const IsRun& is_run, const IsColumn& is_column) {
  Walk walk{};
  walk.along = walk_axis(problem.along);
  walk.column = walk.batch = walk.run = WalkAxis{1, 1, {}};
  walk.index_bytes = walk.given_bytes = element_size(problem.index_type);
  walk.element_bytes = element_size(problem.type);
  walk.range = index_range(problem.along.data_size, problem.negative);
  walk.rows_per_part = walk.along.size;
  walk.row_parts = walk.slot_parts = 1;
  for (const auto* axes : {&problem.outer, &problem.inner}) {
    for (const IndexAxis& axis : *axes) {
      WalkAxis lane = walk_axis(axis);
      if (walk.run.size == 1 && is_run(axis)) {
        std::swap(lane, walk.run);
      } else if (walk.column.size == 1 && is_column(axis)) {
        std::swap(lane, walk.column);
      } else if (lane.size >= walk.batch.size) {
        std::swap(lane, walk.batch);
      }
      if (lane.size > 1) walk.loops[walk.loop_count++] = lane;
    }
  }
  return walk;
}

bool is_consecutive(const IndexAxis& axis) {
  return axis.data == 1 && axis.out == 1 && (axis.updates == 0 || axis.updates == 1);
}

bool never(const IndexAxis&) { return false; }
bool has_consecutive_index(const IndexAxis& axis) { return axis.index == 1; }

bool all_equal(const Strides& strides, unsigned operands, int64_t stride) {
  return operands != 0 && (!(operands & kDataBit) || strides.data == stride) &&
         (!(operands & kIndexBit) || strides.index == stride) &&
         (!(operands & kUpdatesBit) || strides.updates == stride) &&
         (!(operands & kOutBit) || strides.out == stride);
}

int64_t steps(const WalkAxis& axis) {
  return axis.step >= axis.size ? 1 : divide_up(axis.size, axis.step);
}

int64_t loop_steps(const Walk& walk) {
  int64_t count = 1;
  for (int i = 0; i < walk.loop_count; ++i) count *= walk.loops[i].size;
  return count;
}

}  // namespace

bool has_constant_updates(const IndexProblem& problem) {
  return all_axes(problem,
                  [](const IndexAxis& axis) { return axis.size <= 1 || axis.updates == 0; });
}

Walk walk_for_tiles(const IndexProblem& problem) {
  return arrange(problem, never,
                 [](const IndexAxis& axis) { return axis.index == 1 && is_consecutive(axis); });
}

Walk walk_for_rows(const IndexProblem& problem) {
  const auto is_run = [](const IndexAxis& axis) { return axis.index == 0 && is_consecutive(axis); };
  return arrange(problem, is_run, has_consecutive_index);
}

Walk walk_for_check(const IndexProblem& problem) {
  IndexProblem distinct = problem;
  const auto drop_repeats = [](IndexAxis& axis) { axis.size = axis.index == 0 ? 1 : axis.size; };
  drop_repeats(distinct.along);
  std::for_each(distinct.outer.begin(), distinct.outer.end(), drop_repeats);
  std::for_each(distinct.inner.begin(), distinct.inner.end(), drop_repeats);
  return arrange(distinct, never, has_consecutive_index);
}

int64_t lane_count(const Walk& walk) {
  return loop_steps(walk) * walk.batch.size * walk.column.size;
}

int64_t count_tasks(const Walk& walk) {
  return loop_steps(walk) * steps(walk.batch) * steps(walk.column) * steps(walk.run) *
         walk.row_parts * walk.slot_parts;
}

int64_t pieces_to_fill(int64_t least, int64_t most, int64_t tasks, int cores) {
  // With five rounds of tasks, even a last round of one leaves the cores four fifths busy.
  for (int64_t rounds = divide_up(least * tasks, cores);; ++rounds) {
    const int64_t pieces = std::min(rounds * cores / tasks, most);
    if (pieces == most || 5 * pieces * tasks >= 4 * rounds * cores) return pieces;
  }
}

Placement place(const Walk& walk, int64_t rows, int64_t all_rows, unsigned operands,
                int64_t alignment) {
  const int64_t columns = walk.column.step;
  const bool whole_rows = columns == walk.column.size;
  const bool rows_join = (rows == 1 && operands != 0) ||
                         (whole_rows && all_equal(walk.along.strides, operands, columns));
  const bool batches_join = rows_join && whole_rows && rows == all_rows &&
                            all_equal(walk.batch.strides, operands, rows * columns);
  const int64_t row = rows_join ? columns : (columns + alignment - 1) & -alignment;
  const int64_t batch = batches_join ? rows * row : (rows * row + alignment - 1) & -alignment;
  const int64_t spans = batches_join ? 1 : walk.batch.step * (rows_join ? 1 : rows);
  const int64_t span = columns * (rows_join ? rows : 1) * (batches_join ? walk.batch.step : 1);
  // The lowest set bit of all the distances between spans.
  const auto stride = operands & kDataBit       ? &Strides::data
                      : operands == kUpdatesBit ? &Strides::updates
                                                : &Strides::index;
  const int64_t distances = kLineBytes | span | (rows_join ? 0 : walk.along.strides.*stride) |
                            (batches_join ? 0 : walk.batch.strides.*stride);
  // One copy takes spans that follow one another upwards.
  const bool one_level = rows_join || rows == 1;
  const int64_t copies = (one_level ? walk.batch : walk.along).strides.*stride < span ? spans
                         : one_level ? 1
                                     : walk.batch.step;
  // A box that overflows a Pitches is far too large for the unified buffer, and stays so.
  const Pitches pitches{static_cast<int32_t>(std::min(batch, kMaxInt32)),
                        static_cast<int32_t>(row)};
  return {pitches, spans, span, distances & -distances, copies, !whole_rows};
}

// Staggered cores stay apart on a line if the rows of a copy keep them so for long enough.
Traffic Placement::traffic(int element_bytes, double misses) const {
  const int64_t bytes = span_elements * element_bytes;
  const double sharers = std::max(2.0, kLineBytes / real(bytes));
  const double apart =
      real(spans / copies) / sharers * cost::kRowCycles / cost::kMeetingWindowCycles;
  const bool has_own_lines = !shares_lines || grain * element_bytes >= kLineBytes;
  const double meetings = has_own_lines ? 0 : (1 - 1 / sharers) * std::clamp(1.5 - apart, 0.2, 1.0);
  return {real(copies), real(spans), bytes, grain * element_bytes, meetings, misses};
}

void set_chunk(Walk& walk, const Pitches& pitches) {
  walk.chunk = pitches;
  walk.capacity =
      static_cast<int32_t>(std::min(align_up(walk.batch.step * pitches.batch, kRepeatPlaces),
                                    align_down(kMaxInt32, kRepeatPlaces)));
  walk.tasks = count_tasks(walk);
}

void shape_index_chunk(Walk& walk, int64_t lanes, int64_t elements, int64_t places) {
  const auto pitches = [&walk](int64_t rows) {
    return place(walk, rows, walk.along.size, kIndexBit, kBlockBytes / walk.index_bytes).pitches;
  };
  const int64_t columns = walk.column.step =
      even_step(walk.column.size, std::min({lanes, elements, places}));
  const int64_t rows = walk.along.step =
      even_step(walk.along.size, std::min(elements / columns, places / pitches(2).row));
  if (rows == walk.along.size) {
    const int64_t limit =
        std::min({lanes / columns, elements / (rows * columns), places / pitches(rows).batch});
    walk.batch.step = even_step(walk.batch.size, limit);
  }
  set_chunk(walk, pitches(rows));
}

void split_rows_by_chunk(Walk& walk) {
  walk.rows_per_part = walk.along.step;
  walk.row_parts = steps(walk.along);
  walk.tasks = count_tasks(walk);
}

}  // namespace aclnn_ops::ascend
