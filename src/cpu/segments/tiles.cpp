#include "cpu/segments/tiles.h"

#include "cpu/index_plan.h"
#include "cpu/isa.h"
#include "cpu/lookahead.h"
#include "cpu/machine.h"

namespace aclnn_ops::cpu {

ACLNN_OPS_CHOOSE_KERNELS(segments::Kernels, segment_kernels, kSegmentKernels)

namespace segments {
namespace {

constexpr int64_t kGroupedPlaces = 4 * kLongestRun;  // Enough work to hide setting up a tile.

Fold fold_of(const SegmentProblem& problem) {
  if (problem.with_spread) return Fold::kMoments;
  if (problem.reduction == Reduction::kMax) return Fold::kMax;
  if (problem.reduction == Reduction::kMin) return Fold::kMin;
  return problem.weights.present ? Fold::kWeightedSum : Fold::kSum;
}

}  // namespace

Tiles::Tiles(const SegmentProblem& problem)
    : kernels(segment_kernels()),
      statistics(statistics_kernels()),
      fold(fold_of(problem)),
      input_size(element_size(problem.input_type)),
      out_size(element_size(problem.out_type)),
      pitch((problem.is_batch() ? 1 : problem.input_pitch) * input_size),
      planes_(problem.axes) {
  int64_t highest = max((problem.table_rows - 1) * problem.input_pitch, 0);
  highest += max((problem.segments - 1) * problem.batch_pitch, 0);
  for (const RowAxis& axis : planes_) highest += max((axis.size - 1) * axis.input, 0);
  input_extent_ = problem.table_rows > 0 ? (highest + 1) * input_size : 0;

  for (int i = 0; i < planes_.size(); ++i) {
    if (planes_[i].input != 1 || planes_[i].out != 1 || planes_[i].mean != 1) continue;
    columns_ = split(take(planes_, i).size, kTileColumns, kLine);
  }
  const bool is_flat =
      !problem.index.present && !problem.weights.present && problem.input_pitch == columns_.size;
  if (is_flat && columns_.size == 1) {
    reduce_runs = kernels.reduce_runs(problem.input_type, fold);
    const int64_t places = max(problem.members + problem.segments, 1);
    if (places <= kLongestRun && !planes_.empty()) {
      planes_ = in_memory_order(planes_, &RowAxis::input);
      grouped = take(planes_, planes_.size() - 1);
      groups_ = split(grouped.size, kGroupedPlaces / places);
    }
  }
  count_ = problem.width > 0 ? positions(planes_) * groups_.count * columns_.count : 0;
  if (is_flat && 4 * columns_.size <= kJoinedColumns) {
    while (2 * joined_rows * columns_.size <= kJoinedColumns) joined_rows *= 2;
    measure_joined = kernels.reduce(problem.input_type, fold, joined_rows * columns_.size, true);
  }
  for (const int last : {0, 1}) {
    const int64_t width = columns_.length(last ? columns_.count - 1 : 0);
    reduce_[last] = kernels.reduce(problem.input_type, fold, width, false);
    measure_[last] = kernels.reduce(problem.input_type, fold, width, true);
  }

  // Long rows at a power-of-two pitch share the sets of the first-level cache, which has 8 ways.
  const int64_t row_bytes = columns_.step * input_size;
  along_rows = row_bytes > kBytesAhead / 3;
  chain = along_rows ? kShortestChain : kLongestChain;
  // Rows from the second-level cache arrive soon, and an early request would only evict others.
  // Only small rows from memory need many requests under way to use its bandwidth.
  const bool is_near = input_extent_ <= caches().level2;
  const bool is_far = input_extent_ > caches().last_level / 2;
  ahead = is_near ? clamp(kBytesAhead / 2 / row_bytes, 4, 16)
                  : clamp(kBytesAhead * 3 / 2 / row_bytes, 8, 16);
  if (is_far && row_bytes <= 2 * kLine) ahead = kMostAhead;

  const double written =
      1.0 * problem.segments * problem.width * out_size * (1 + problem.with_spread);
  const double read =
      1.0 * (problem.index.present ? min(problem.members, problem.table_rows) : problem.members) *
      problem.width * input_size;
  // A small result is better left in cache for its reader, however large the table.
  streaming = written > 2 * caches().level2 && stores_for(read + written) == Stores::kStreaming &&
              (columns_.size | problem.out_pitch | problem.mean_pitch) * out_size % kLine == 0;
}

Tile Tiles::at(int64_t number, const Operands& operands) const {
  const int64_t piece = pop_digit(number, columns_.count);
  int64_t input = columns_.start(piece), out = input, mean = input;
  const auto advance = [&](const RowAxis& axis, int64_t i) {
    input += i * axis.input;
    out += i * axis.out;
    mean += i * axis.mean;
  };
  const int64_t group = pop_digit(number, groups_.count);
  advance(grouped, groups_.start(group));
  for_coordinates(planes_, number, advance);
  const bool is_last = piece + 1 == columns_.count;
  const char* origin = static_cast<const char*>(operands.input);
  return {
      input_extent_ > 0 ? origin + input * input_size : origin,
      origin + input_extent_,
      static_cast<char*>(operands.out) + out * out_size,
      static_cast<char*>(fold == Fold::kMoments ? operands.mean : operands.out) + mean * out_size,
      columns_.length(piece),
      reduce_[is_last],
      measure_[is_last],
      groups_.length(group)};
}

}  // namespace segments
}  // namespace aclnn_ops::cpu
