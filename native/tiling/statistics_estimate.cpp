#include "tiling/statistics_estimate.h"

namespace aclnn_ops::ascend::statistics {
namespace {

using namespace cost;

// The steps that the kernels take on their vectors of outputs, each with a barrier.
constexpr double kFirstPivotSteps = 5;
constexpr double kRecentringSteps = 17;
constexpr double kFinishingSteps = 12;
constexpr double kMergingSteps = 45;
constexpr double kPassesOverParts = 12;  // Of the merge.

double in_repeats(int32_t floats) { return real(align_up(floats, kRepeatLanes)); }

Work steps(double count, int32_t outputs) {
  return vector_work(count, count * kBinaryCycles, in_repeats(outputs));
}

Work gather_work(double floats) { return vector_work(1, kRepeatLanes / kGatheredPerCycle, floats); }

// The floats of a grid, as instructions see them that take a repeat for each row.
double by_rows(const Cut& cut) { return cut.rows * in_repeats(cut.pitch); }

Work arranging_work(const Cut& cut) {
  const Source& input = cut.tiling.input;
  const Work cast = widening_work(input.type, input.staged);
  if (input.arrangement == Arrangement::kAsLoaded) return cast;
  if (input.arrangement == Arrangement::kGathered) return cast + gather_work(cut.rows * cut.pitch);
  // Rows that are a multiple of 16 blocks apart meet in one group of banks.
  const auto in_one_group = [](int32_t blocks) { return std::min(blocks & -blocks, 16); };
  const int32_t conflict =
      std::max(in_one_group(padded(cut.rows, input.element_bytes) / kBlockLanes),
               in_one_group(cut.pitch / kBlockLanes) / 2);
  return cast + vector_work(1, std::max<double>(kTransposeCycles, conflict) / 2,
                            padded(cut.rows) * cut.pitch);
}

// The cycles of summing one grid.
double sum_cycles(const Cut& cut) {
  if (cut.tiling.kept_is_inner) return kBinaryCycles * cut.rows * cut.pitch / kRepeatLanes;
  const double repeats = by_rows(cut) / kRepeatLanes;
  const double later_folds = cut.pitch > kRepeatLanes ? repeats / 8 + cut.rows : 0;
  return (repeats + later_folds + cut.rows / 4.0) * kUnaryCycles;
}

double sum_barriers(const Cut& cut) {
  int folds = 0;
  if (cut.tiling.kept_is_inner) {
    while (1 << folds < cut.rows) ++folds;
    return folds;
  }
  while (kRepeatLanes << 3 * folds < cut.pitch) ++folds;
  return folds + 2;
}

Work tile_work(const Cut& cut) {
  const Tiling& tiling = cut.tiling;
  const double grid = cut.rows * cut.pitch;
  const Work subtracting =
      vector_work(1, tiling.subtraction == Subtraction::kScalars ? kUnaryCycles : kBinaryCycles,
                  tiling.subtraction == Subtraction::kByBlocks ? grid : by_rows(cut));
  Work work =
      arranging_work(cut) + subtracting + vector_work(1 + sum_barriers(cut), kBinaryCycles, grid);
  work.vector += (tiling.mean == Mean::kComputed ? 2 : 1) * sum_cycles(cut);
  if (tiling.subtraction == Subtraction::kScalars) {
    work.scalar += cut.rows * (kAccessCycles + kIssueCycles);
  }
  return work;
}

// Of an item, which is one part of some outputs' reduction, beside the work of its tiles.
Work item_work(const Cut& cut, int64_t parts, int64_t tiles) {
  const Tiling& tiling = cut.tiling;
  const double finishing = parts > 1 ? double{kPlanes} : kFinishingSteps;
  if (tiling.mean != Mean::kComputed) return steps(finishing, tiling.kept);
  if (tiles * tiling.reduced <= kValuesPerSample) {
    return steps(finishing + kFirstPivotSteps, tiling.kept);
  }
  const double recentring = tiles > kValuesPerSample ? kRecentringSteps : 0;
  Work work = steps(finishing + 2 * kFirstPivotSteps + sum_barriers(cut) + recentring, tiling.kept);
  work.vector += std::min(1.0, real(tiles) / kValuesPerSample) *
                 (by_rows(cut) / kRepeatLanes * kBinaryCycles + sum_cycles(cut));
  return work;
}

// What the busiest core takes on.
struct Share {
  int64_t parts;  // Of each reduction.
  int64_t items;
  int64_t tiles_per_item;
  double tiles;
};

// Gather's tables are computed at the start, and before and after each shorter last tile.
Work table_work(const Tiling& tiling, const Share& share) {
  const Space* spaces = tiling.reducer.spaces;
  const double entries = (spaces[kInputOffsets].bytes + spaces[kGivenMeanOffsets].bytes) / 4;
  if (entries == 0) return {};
  double tables = 1;
  double passes = 3;
  for (int i = 0; i < tiling.rank; ++i) {
    const Axis& axis = tiling.axes[i];
    if (axis.extent > 1) passes += 3 * kUnaryCycles + 2 * kBinaryCycles;
    if (axis.tiles * axis.extent == axis.size) continue;
    tables += 2 * (axis.reduced ? share.tiles : real(share.items / share.parts)) / real(axis.tiles);
  }
  return vector_work(0, tables * passes, entries);
}

// The kernel reads the given mean again only when a tile needs another part of it.
double mean_reads(const Tiling& tiling, const Share& share) {
  int64_t sharing[2] = {1, 1};  // Consecutive kept, and reduced, tiles that need the same part.
  for (int i = 0; i < tiling.rank; ++i) {
    const Axis& axis = tiling.axes[i];
    const bool equal_tiles = axis.tiles * axis.extent == axis.size;
    if (tiling.given_mean.strides[i] == 0) {
      sharing[axis.reduced] *= equal_tiles ? axis.tiles : axis.tiles / 2;
    }
  }
  const auto reads = [](int64_t tiles, int64_t run) { return real(divide_up(tiles - 1, run) + 1); };
  if (tiling.mean == Mean::kGivenPerElement && sharing[1] < tiling.reduced_tiles) {
    return real(share.items) * reads(share.tiles_per_item, sharing[1]);
  }
  return reads(divide_up(share.items, share.parts), sharing[0]);
}

}  // namespace

double elements_of(const Tiling& tiling, const Source& source) {
  double count = 1;
  for (int i = 0; i < tiling.rank; ++i) {
    if (source.strides[i] != 0) count *= real(tiling.axes[i].size);
  }
  return count;
}

double least_cycles(const Tiling& problem, bool gathers, int cores) {
  const double elements = elements_of(problem, problem.input);
  const double lines = elements * problem.input.element_bytes / kLineBytes;
  const double gathering = gathers ? gather_work(elements).vector : 0;
  const double computing =
      gathering + vector_work(0, kBinaryCycles + 3 * kUnaryCycles, elements).vector;
  cores = cores_for(computing, cores);
  return launch_cycles(cores) +
         std::max(load_work({0, lines, kLineBytes, kLineBytes}).memory, computing / cores);
}

Estimate estimate(const Cut& cut, int64_t parts, int cores) {
  const Tiling& tiling = cut.tiling;
  const int64_t all_items = tiling.kept_tiles * parts;
  Share share{parts, divide_up(all_items, cores), divide_up(tiling.reduced_tiles, parts), 0};
  const double tiles = share.tiles = real(share.items * share.tiles_per_item);
  const double elements = elements_of(tiling, tiling.input);
  const double busy_cores = elements / (tiling.kept * tiling.reduced * tiles);  // As if all equal.
  // Single bytes take as long to sum as halves do, so the same other traffic is as harmless.
  double needed = elements * std::max(tiling.input.element_bytes, 2), requested = needed;

  Work all = (load_work(cut.input) + tile_work(cut)) * tiles + table_work(tiling, share) +
             item_work(cut, parts, share.tiles_per_item) * real(share.items);
  if (tiling.mean != Mean::kComputed) {
    const double reads = mean_reads(tiling, share);
    const bool per_element = tiling.mean == Mean::kGivenPerElement;
    all += (load_work(cut.given_mean) +
            gather_work(per_element ? cut.rows * cut.pitch : tiling.kept)) *
           reads;
    needed += elements_of(tiling, tiling.given_mean) * tiling.given_mean.element_bytes;
    requested += real(all_items) / real(share.items) * reads * cut.given_mean.rows *
                 real(cut.given_mean.row_bytes);
  }
  const double cycles = launch_cycles(static_cast<int>(std::min<int64_t>(all_items, cores))) +
                        all.pipelined(tiles, busy_cores);
  if (parts == 1) return {cycles, requested / needed, cores / busy_cores};

  const int32_t width = merge_width(tiling, cores);
  const int64_t strips = tiling.kept_tiles * divide_up(tiling.kept, width);
  const Work passes = vector_work(0, kPassesOverParts * real(parts), in_repeats(width));
  const double partials = real(all_items) * tiling.planes * tiling.partial_pitch * 4;
  const double merging = launch_cycles(static_cast<int>(std::min<int64_t>(strips, cores))) +
                         real(divide_up(strips, cores)) *
                             (steps(kMergingSteps, width) + passes * kBinaryCycles).vector +
                         2 * partials / kL2BytesPerCycle;
  // Few cores take part in the merge, so its passes add to the busiest core's share.
  constexpr double kPassesOverInput = 5;
  return {
      cycles + merging, (requested + 2 * partials) / needed,
      cores / busy_cores + passes.vector * kRepeatLanes / (kPassesOverInput * elements / cores)};
}

}  // namespace aclnn_ops::ascend::statistics
