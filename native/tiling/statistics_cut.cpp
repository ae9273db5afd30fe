#include "tiling/statistics_cut.h"

#include <algorithm>

#include "tiling/statistics_buffers.h"

namespace aclnn_ops::ascend::statistics {
namespace {

// From here on a row takes longer than the scalar unit needs to issue its Adds.
constexpr int32_t kLongRow = 4 * kRepeatLanes;

// An extent within the budget that makes the tiles about equal, in multiples of `unit`.
int64_t even_extent(int64_t size, int64_t budget, int64_t unit, bool gathers) {
  const int64_t fewest = divide_up(size, align_down(budget, unit));
  // A shorter last tile costs Gather a new table, which is worth a few more tiles to avoid.
  const int64_t most = fewest + std::min<int64_t>(fewest / 2, 8);
  for (int64_t tiles = fewest; gathers && tiles <= most; ++tiles) {
    if (size % tiles == 0) return size / tiles;
  }
  return align_up(divide_up(size, fewest), unit);
}

// What the last axis is cut into multiples of: whole lines or pieces if all rows start on one, and
// otherwise whole repeats if the budget has room.
int64_t unit_of_last_axis(const Tiling& tiling, int64_t budget) {
  const int64_t size = tiling.axes[tiling.rank - 1].size;
  const int64_t line = kLineBytes / tiling.input.element_bytes;
  const int64_t aligned = tiling.rank == 1 ? line : std::min(size & -size, line);
  for (const int64_t unit :
       {aligned >= kRepeatLanes ? aligned : kRepeatLanes, int64_t{kRepeatLanes}, line / 4}) {
    if (unit <= budget) return tiling.axes[tiling.rank - 1].reduced || unit <= aligned ? unit : 1;
  }
  return 1;
}

// Gives the axes of one kind at most `budget` positions per tile, and returns how many they got.
int32_t cut_axes(Tiling& tiling, bool reduced, int64_t budget, Arrangement arrangement) {
  const bool gathers = arrangement == Arrangement::kGathered;
  const bool becomes_columns = arrangement == Arrangement::kTransposed && !reduced;
  int32_t product = 1;
  int64_t tiles = 1;
  for (int i = tiling.rank - 1; i >= 0; --i) {
    Axis& axis = tiling.axes[i];
    if (axis.reduced != reduced) continue;
    int64_t unit = i == tiling.rank - 1 ? unit_of_last_axis(tiling, budget) : 1;
    if (becomes_columns && budget >= kTransposedRows) unit = kTransposedRows;
    const bool whole = axis.size <= budget;
    axis.extent =
        static_cast<int32_t>(whole ? axis.size : even_extent(axis.size, budget, unit, gathers));
    // Columns of a multiple of 64 floats would all start in the same few groups of banks.
    if (becomes_columns && !whole && axis.extent % kRepeatLanes == 0)
      axis.extent -= kTransposedRows;
    axis.tiles = divide_up(axis.size, axis.extent);
    budget = whole && gathers ? budget / axis.extent : 1;
    product *= axis.extent;
    tiles *= axis.tiles;
  }
  (reduced ? tiling.reduced_tiles : tiling.kept_tiles) = tiles;
  return product;
}

// Makes a run as long as it can be; but where runs are a grid's rows, those start on a block.
int64_t choose_run(const Tiling& tiling, Source& source, bool gathers) {
  int64_t run = 1;
  source.run_axis = tiling.rank;
  for (int i = tiling.rank - 1; i >= 0; --i) {
    if (source.strides[i] == 0) continue;
    const bool next_row = !gathers && i < tiling.rank - 1;
    if (source.strides[i] != run || (next_row && run != padded(run, source.element_bytes))) break;
    source.run_axis = i;
    run *= tiling.axes[i].extent;
  }
  return run;
}

Traffic plan_copies(const Tiling& tiling, Source& source) {
  const int64_t run = choose_run(tiling, source, source.arrangement == Arrangement::kGathered);
  const int64_t size = source.element_bytes;
  int64_t runs = 1;
  int64_t rows = 1;
  int64_t starts = kLineBytes;  // Its lowest bit ends up as the alignment of every run.
  bool cores_share_lines = false;
  source.row_axis = -1;
  for (int i = std::min(source.run_axis, tiling.rank - 1); i >= 0; --i) {
    const Axis& axis = tiling.axes[i];
    const int64_t stride = source.strides[i] * size;
    if (axis.tiles > 1) starts |= stride * axis.extent;
    cores_share_lines |= !axis.reduced && axis.tiles > 1 &&
                         (i == source.run_axis || stride * axis.extent < kLineBytes);
    if (i == source.run_axis || stride == 0 || axis.extent == 1) continue;
    starts |= stride;
    // A copy keeps the gap between its rows in 32 bits.
    if (runs == 1 && stride <= UINT32_MAX) {
      source.row_axis = i;
      rows = axis.extent;
    }
    runs *= axis.extent;
  }
  source.staged = static_cast<int32_t>(runs) * padded(run, source.element_bytes);
  const bool meets = cores_share_lines && (starts | run * size) % kLineBytes != 0;
  return {real(runs) / real(rows), real(runs), run * size, starts & -starts, meets ? 1.0 : 0.0};
}

int32_t pitch_unit(const Source& input) {
  if (input.arrangement == Arrangement::kTransposed) return kTransposedRows;
  return padded(1, input.arrangement == Arrangement::kAsLoaded ? input.element_bytes : 4);
}

Subtraction choose_subtraction(const Tiling& tiling, int32_t rows, int32_t pitch) {
  if (tiling.mean == Mean::kGivenPerElement) return Subtraction::kByRows;
  // With float32 the loads take longest, and waiting for the pivots would only delay them.
  if (!tiling.kept_is_inner && pitch >= kLongRow && tiling.input.type != ACL_FLOAT) {
    return Subtraction::kScalars;
  }
  const bool leaves_lanes_idle = pitch % kRepeatLanes != 0 && pitch <= kMaxRepeats;
  return leaves_lanes_idle && rows >= kRepeatLanes ? Subtraction::kByBlocks : Subtraction::kByRows;
}

}  // namespace

Cut::Cut(const Tiling& problem, Style style, int32_t kept_budget, int32_t tile_budget)
    : tiling(problem) {
  tiling.kept_is_inner = style.kept_is_inner;
  tiling.input.arrangement = style.arrangement;
  tiling.pitch_unit = pitch_unit(tiling.input);
  const auto pitch_of = [&](int32_t columns) {
    return static_cast<int32_t>(align_up(columns, tiling.pitch_unit));
  };
  tiling.kept = cut_axes(tiling, false, kept_budget, style.arrangement);
  const int32_t across = style.kept_is_inner ? pitch_of(tiling.kept) : tiling.kept;
  tiling.reduced = cut_axes(tiling, true, std::max(tile_budget / across, 1), style.arrangement);
  tiling.partial_pitch = padded(tiling.kept);
  rows = style.kept_is_inner ? tiling.reduced : tiling.kept;
  pitch = pitch_of(style.kept_is_inner ? tiling.kept : tiling.reduced);

  tiling.subtraction = choose_subtraction(tiling, rows, pitch);

  input = plan_copies(tiling, tiling.input);
  if (tiling.mean != Mean::kComputed) given_mean = plan_copies(tiling, tiling.given_mean);
  growth = lay_out_reducer(tiling, rows, pitch);
}

int32_t merge_width(const Tiling& tiling, int cores) {
  const int64_t strips = std::max<int64_t>(cores / tiling.kept_tiles, 1);
  const int64_t width = align_up(divide_up(tiling.kept, strips), kRepeatLanes);
  return static_cast<int32_t>(std::min<int64_t>({width, tiling.partial_pitch, 4 * kRepeatLanes}));
}

}  // namespace aclnn_ops::ascend::statistics
