#include "cpu/segments/tiles.h"

#include "cpu/index_plan.h"
#include "cpu/isa.h"
#include "cpu/lookahead.h"
#include "cpu/machine.h"
#include "cpu/segments/lists.h"

namespace aclnn_ops::cpu {

ACLNN_OPS_CHOOSE_KERNELS(segments::Kernels, segment_kernels, kSegmentKernels)

namespace segments {
namespace {

constexpr int64_t kGroupedPlaces = 4 * kLongestRun;  // Enough work to hide setting up a tile.
constexpr int64_t kPackedBytes = 128 << 10;
constexpr int64_t kFewestPacked = 4;  // Fewer columns are quicker one at a time.
constexpr int64_t kMostPacked = 240;  // At a power of two, packed rows would evict each other.

Fold fold_of(const SegmentProblem& problem) {
  if (problem.with_spread) return Fold::kMoments;
  if (problem.reduction == Reduction::kMax) return Fold::kMax;
  if (problem.reduction == Reduction::kMin) return Fold::kMin;
  return problem.weights.present ? Fold::kWeightedSum : Fold::kSum;
}

bool is_flat(const SegmentProblem& problem) {
  return !problem.index.present && !problem.weights.present;
}

// Whether each segment is a run of evenly spaced elements, beside which any weights run too.
bool has_runs(const SegmentProblem& problem) {
  if (problem.is_batch()) return problem.input_pitch == 1 && !problem.weights.present;
  return !problem.index.present &&
         (!problem.weights.present || is_plain(problem.weights, real_type(problem.input_type)));
}

// Whether those run the way that the input lies, and are long enough to repay merging the lanes of
// a vector for each.
bool has_long_runs(const SegmentProblem& problem) {
  const int64_t least = fold_of(problem) == Fold::kSum ? 24 : 48;
  const auto is_closer = [&](const RowAxis& axis) {
    return axis.input != 0 && magnitude(axis.input) < magnitude(problem.input_pitch);
  };
  return has_runs(problem) && problem.members / least >= problem.segments &&
         std::none_of(problem.axes.begin(), problem.axes.end(), is_closer);
}

// Whether rows of 2 or 3 consecutive elements are quicker read as strided columns. They must lie
// close together, since each column reads their cache lines again.
bool is_too_narrow(const SegmentProblem& problem, int64_t width) {
  if (width >= kFewestPacked || magnitude(problem.input_pitch) > 4 || !has_runs(problem))
    return false;
  const int64_t length = problem.members / max(problem.segments, 1);
  if (length <= (problem.input_pitch == 2 ? 48 : kBlockRows)) return false;
  // Rows that follow each other are joined into wider ones, which pays in a very long segment.
  if (is_flat(problem) && problem.input_pitch == width) return length <= 512;
  return !problem.with_spread || length <= kLongestRun;  // Longer moments are measured by rows.
}

// The axis whose elements lie closest together among those that fill vectors, or else the longest.
int axis_to_pack(const Axes<RowAxis>& axes) {
  const auto merit = [](const RowAxis& axis) {
    return std::pair(min(axis.size, kPadding), -magnitude(axis.input));
  };
  int chosen = -1;
  for (int i = 0; i < axes.size(); ++i) {
    if (axes[i].size >= kFewestPacked && (chosen < 0 || merit(axes[i]) > merit(axes[chosen])))
      chosen = i;
  }
  return chosen;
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

  choose_columns(problem);
  if (columns_.size == 1) choose_runs(problem);
  count_ = problem.width > 0 ? positions(planes_) * groups_.count * columns_.count : 0;
  if (is_flat(problem) && !packs() && problem.input_pitch == columns_.size &&
      4 * columns_.size <= kJoinedColumns) {
    while (2 * joined_rows * columns_.size <= kJoinedColumns) joined_rows *= 2;
    joined = loops_for(problem.input_type, joined_rows * columns_.size);
  }
  loops_ = last_loops_ = loops_for(problem.input_type, columns_.step);
  if (columns_.count > 1)
    last_loops_ = loops_for(problem.input_type, columns_.length(columns_.count - 1));
  choose_prefetching();

  const double written =
      1.0 * problem.segments * problem.width * out_size * (1 + problem.with_spread);
  const double read =
      1.0 * (problem.index.present ? min(problem.members, problem.table_rows) : problem.members) *
      problem.width * input_size;
  // A small result is better left in cache for its reader, however large the table.
  streaming = !unpacks() && written > 2 * caches().level2 &&
              stores_for(read + written) == Stores::kStreaming &&
              (columns_.size | problem.out_pitch | problem.mean_pitch) * out_size % kLine == 0;
}

void Tiles::choose_columns(const SegmentProblem& problem) {
  int chosen = -1;
  for (int i = 0; i < planes_.size(); ++i) {
    if (planes_[i].input == 1 && planes_[i].out == 1 && planes_[i].mean == 1) chosen = i;
  }
  if (chosen >= 0 && is_too_narrow(problem, planes_[chosen].size)) return;
  if (chosen < 0 && !has_long_runs(problem)) chosen = axis_to_pack(planes_);
  if (chosen < 0) return;
  across = take(planes_, chosen);
  const int64_t rows = clamp(problem.members, 1, kWindowRows);
  const int64_t segments = min(problem.segments, kWindowSegments);
  const bool is_direct = !packs() && !unpacks();
  const int64_t fitting = kPackedBytes / input_size / max(rows, segments);
  columns_ = is_direct ? split(across.size, kTileColumns, kLine)
                       : split(across.size, min(fitting, kMostPacked), kPadding);
  // A vector load may pass the last row's end.
  if (packs()) packed_bytes = round_up(rows * widest() * input_size, kLine) + 2 * kLine;
  if (unpacks()) result_bytes = round_up(segments * widest() * out_size, kLine);
}

void Tiles::choose_runs(const SegmentProblem& problem) {
  reduce_runs = kernels.reduce_runs(problem.input_type, fold);
  const int64_t places = max(problem.members + problem.segments, 1);
  lists_runs = has_runs(problem);
  if (!lists_runs || problem.input_pitch != 1 || places > kLongestRun || planes_.empty()) return;
  planes_ = in_memory_order(planes_, &RowAxis::input);
  grouped = take(planes_, planes_.size() - 1);
  groups_ = split(grouped.size, kGroupedPlaces / places);
}

void Tiles::choose_prefetching() {
  // Long rows at a power-of-two pitch share the sets of the first-level cache, which has 8 ways.
  const int64_t row_bytes = columns_.step * input_size;
  along_rows = row_bytes > kBytesAhead / 3;
  chain = along_rows ? kShortestChain : longest_chain(fold);
  // Rows from the second-level cache arrive soon, and an early request would only evict others.
  // Only small rows from memory need many requests under way to use its bandwidth.
  const bool is_near = packs() || input_extent_ <= caches().level2;
  const bool is_far = !packs() && input_extent_ > caches().last_level / 2;
  ahead = is_near ? clamp(kBytesAhead / 2 / row_bytes, 4, 16)
                  : clamp(kBytesAhead * 3 / 2 / row_bytes, 8, 16);
  if (is_far && row_bytes <= 2 * kLine) ahead = kMostAhead;
}

Loops Tiles::loops_for(aclDataType type, int64_t width) const {
  return {
      kernels.reduce(type, fold, width, false), kernels.reduce(type, fold, width, true),
      fold == Fold::kMoments ? kernels.reduce(type, Fold::kMomentsInDouble, width, true) : nullptr};
}

Tile Tiles::at(int64_t number, const Operands& operands) const {
  const int64_t piece = pop_digit(number, columns_.count);
  int64_t input = 0, out = 0, mean = 0;
  const auto advance = [&](const RowAxis& axis, int64_t i) {
    input += i * axis.input;
    out += i * axis.out;
    mean += i * axis.mean;
  };
  const int64_t group = pop_digit(number, groups_.count);
  advance(across, columns_.start(piece));
  advance(grouped, groups_.start(group));
  for_coordinates(planes_, number, advance);
  const char* origin = static_cast<const char*>(operands.input);
  return {
      input_extent_ > 0 ? origin + input * input_size : origin,
      origin + input_extent_,
      static_cast<char*>(operands.out) + out * out_size,
      static_cast<char*>(fold == Fold::kMoments ? operands.mean : operands.out) + mean * out_size,
      columns_.length(piece),
      piece + 1 == columns_.count ? last_loops_ : loops_,
      groups_.length(group)};
}

}  // namespace segments
}  // namespace aclnn_ops::cpu
