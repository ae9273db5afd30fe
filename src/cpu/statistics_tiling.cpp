#include "cpu/statistics_tiling.h"

namespace aclnn_ops::cpu {
namespace {

constexpr StatisticsAxis kNoAxis{1, false, 1, 0, 0};

constexpr int64_t kBlockBytes = 128 << 10;  // A second pass finds it in any second-level cache.
constexpr int64_t kShortBatch = 256;        // Outputs whose moments fit the first-level cache.
constexpr int64_t kShortRun = 512;          // Too short to pay for a horizontal sum in every row.
constexpr int64_t kItems = 128;             // To share among threads, where the input has as many.
constexpr int64_t kFewBlocks = 4;           // A smaller input gains nothing from a second thread.

}  // namespace

StatisticsTiling::StatisticsTiling(const StatisticsProblem& problem) {
  assign_roles(forwards(problem.axes), problem);
  cut_blocks(problem);
}

const char* StatisticsTiling::name() const {
  if (summation == Summation::kFew) {
    return staged ? "few, staged" : run.size > 1 ? "few in a run" : "few in rows";
  }
  if (summation == Summation::kRuns) {
    return staged ? "runs, staged" : parts.count > 1 ? "runs in parts" : "runs";
  }
  if (staged) return "columns, staged";
  return repeat.size > 1 ? "narrow columns" : run.size > 1 ? "folded columns" : "columns";
}

Axes<StatisticsAxis> StatisticsTiling::forwards(Axes<StatisticsAxis> axes) {
  for (StatisticsAxis& axis : axes) {
    if (axis.input < 0) {
      origin.advance(axis, axis.size - 1);
      axis = {axis.size, axis.reduced, -axis.input, -axis.spread, -axis.mean};
    }
    extent += (axis.size - 1) * axis.input;
    mean_varies |= axis.reduced && axis.mean != 0;
  }
  return merged(axes);
}

void StatisticsTiling::assign_roles(Axes<StatisticsAxis> axes, const StatisticsProblem& problem) {
  const bool takes_zero = problem.around_zero && problem.input_type != ACL_DOUBLE;
  const bool few = problem.count <= kFew && (!problem.mean_is_given || takes_zero);
  bool has_run = !axes.empty() && axes.back().reduced;
  // Unless kFew can transpose the elements itself, they are staged as rows.
  if (few && has_run) {
    const StatisticsAxis& last = axes.back();
    has_run = last.size == problem.count && last.input == 1 && problem.input_type != ACL_DOUBLE;
  }
  run = has_run ? take(axes, axes.size() - 1) : kNoAxis;
  for (const StatisticsAxis& axis : axes) (axis.reduced ? rows : others).push_back(axis);

  int chosen = others.size() - 1;
  for (int i = chosen - 1; few && i >= 0; --i) {
    // An axis too short to fill a vector gives way.
    if (others[chosen].size < kPadding / 2 && others[i].size > others[chosen].size) chosen = i;
  }
  // Up to 4 channels that do not merge with their pixels are quicker to copy out one at a time than
  // to read as rows.
  const bool has_pixels = !has_run && axes.size() > 1 && !axes[axes.size() - 2].reduced;
  if (!few && has_pixels && others[chosen].size <= 4 && others[chosen - 1].size >= 32) --chosen;
  across = others.empty() ? kNoAxis : take(others, chosen);
  staged = mean_varies || (has_run ? run.input != 1 : across.input != 1);
  staged |= few && is_small_integer(problem.input_type);

  const bool short_adjacent_runs = run.size < kShortRun && across.input == run.size && !staged;
  if (few) {
    summation = Summation::kFew;
  } else if (!has_run || (short_adjacent_runs && positions(rows) >= max(8, run.size / 8))) {
    summation = Summation::kColumns;
  } else {
    summation = Summation::kRuns;
  }

  const int64_t period = across.size * run.size;
  const bool repeats = summation == Summation::kColumns && !staged && !rows.empty() &&
                       rows.back().input == period && period < kMinColumns;
  repeat = repeats ? take(rows, rows.size() - 1) : kNoAxis;
}

void StatisticsTiling::cut_blocks(const StatisticsProblem& problem) {
  const int64_t size = element_size(problem.input_type), row_count = positions(rows);
  const int64_t block = staged ? kStagedElements : kBlockBytes / size;
  int64_t most_rows = kMaxRows;
  if (summation == Summation::kRuns) {
    slices = split(run.size, block, kLine);
    int64_t per_output = slices.step;
    for (const StatisticsAxis& axis : rows) per_output *= axis.input < across.input ? axis.size : 1;
    const int64_t batch = block / per_output;
    outputs = split(across.size, min(batch, kShortBatch), kPadding);
    most_rows = min(most_rows, block / (outputs.step * slices.step));
  } else if (summation == Summation::kFew) {
    outputs = split(across.size, kShortBatch, kPadding);
  } else if (repeat.size > 1) {
    outputs = split(across.size, across.size);
    const int64_t period = across.size * run.size;
    int64_t abreast = 1;
    while (abreast * period < kMinColumns && 2 * abreast <= repeat.size) abreast *= 2;
    slices = split(repeat.size, abreast * kMaxRows, abreast);
    // Rows that are not in a full group lengthen the chain of additions one by one.
    most_rows = min(kMaxRows / 8, kMaxRows / ceil_div(slices.step, abreast));
  } else {
    outputs = split(across.size, (staged ? kShortBatch : kMaxColumns) / run.size, kPadding);
    if (staged) most_rows = min(most_rows, block / outputs.step);
  }
  row_pieces = split(row_count, most_rows, 4);
  batches = outputs.count * positions(others);

  // Each part is worth claiming, and the parts' moments stay small beside the input.
  const double bytes = static_cast<double>(problem.count) * outputs.step * size;
  const double part_bytes = max(kBlockBytes, 64 * outputs.step * sizeof(double));
  const auto most_parts = static_cast<int64_t>(std::min<double>(bytes / part_bytes, kItems));
  const int64_t blocks = row_pieces.count * slices.count;
  const bool is_small = bytes * batches < kFewBlocks * block * size / (size == 1 ? 2 : 1);
  const int64_t wanted = is_small ? 1 : clamp(ceil_div(kItems, batches), 1, most_parts);
  parts = split(blocks, ceil_div(blocks, wanted));
}

}  // namespace aclnn_ops::cpu
