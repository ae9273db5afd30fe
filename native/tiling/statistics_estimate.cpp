#include "tiling/statistics_estimate.h"

#include <algorithm>
#include <cmath>
#include <numeric>

namespace aclnn_ops::ascend::statistics {
namespace {

using namespace cost;

// The steps that the kernels take on their vectors of outputs, each with a barrier.
constexpr double kFirstPivotSteps = 5;
constexpr double kRecentringSteps = 17;
constexpr double kFinishingSteps = 12;
constexpr double kMergingSteps = 45;
constexpr double kPassesOverParts = 12;  // Of the merge.

double real(int64_t value) { return static_cast<double>(value); }
double repeats(int64_t floats) { return real(divide_up(floats, kRepeatLanes)); }

double gather_cycles(double elements) { return elements / kGatheredPerCycle + kDrainCycles; }

// How often `count` has to be divided by `factor` to be at most `goal`.
double folds(int64_t count, int64_t factor, int64_t goal) {
  double steps = 0;
  for (; count > goal; count = divide_up(count, factor)) ++steps;
  return steps;
}

// What the busiest core does.
class Estimator {
 public:
  Estimator(const Cut& cut, int64_t parts, int cores)
      : cut_(cut),
        tiling_(cut.tiling),
        parts_(parts),
        cores_(cores),
        items_(divide_up(tiling_.kept_tiles * parts, cores)),
        tiles_per_item_(divide_up(tiling_.reduced_tiles, parts)),
        tiles_(real(items_ * tiles_per_item_)),
        elements_(elements_of(tiling_, tiling_.input)),
        mean_reads_(tiling_.mean == Mean::kComputed ? 0 : mean_reads()) {}

  Estimate result() const {
    const double share = tiles_ * tiling_.kept * tiling_.reduced * cores_ / elements_;
    if (parts_ == 1) return {reduce_cycles(), traffic(), share};
    // Few cores take part in the merge, so its passes add to the busiest core's share.
    constexpr double kPassesOverInput = 5;
    const double merged = real(parts_) * repeats(merge_width(tiling_, cores_)) * kRepeatLanes;
    return {reduce_cycles() + merge_cycles(), traffic(),
            share + kPassesOverParts * merged / (kPassesOverInput * elements_ / cores_)};
  }

 private:
  double launch_cycles(int64_t items) const {
    return kLaunchCycles + kCoreStartCycles * real(std::min<int64_t>(items, cores_));
  }

  // Loading and arithmetic overlap, but for one tile.
  double reduce_cycles() const {
    const double whole_tiles = elements_ / (tiling_.kept * tiling_.reduced);
    const double all_mean_reads = mean_reads_ * whole_tiles / tiles_;
    const double loading = std::max(
        tiles_ * cut_.input.own_cycles + mean_reads_ * cut_.given_mean.own_cycles,
        whole_tiles * cut_.input.shared_cycles + all_mean_reads * cut_.given_mean.shared_cycles);
    const double computing = tiles_ * tile_cycles() + real(items_) * item_cycles() +
                             mean_reads_ * gather_cycles(gathered_means()) + table_cycles();
    // A buffer is loaded again only when its tile is done, so two tiles take at least this long.
    const double in_turns = (computing + tiles_ * (cut_.input.own_cycles + kLoadLatencyCycles)) / 2;
    return launch_cycles(tiling_.kept_tiles * parts_) + std::max({loading, computing, in_turns}) +
           std::min(loading, computing) / tiles_;
  }

  double grid_repeats() const { return repeats(cut_.rows * cut_.pitch); }
  double row_repeats() const { return cut_.rows * repeats(cut_.pitch); }
  double gathered_means() const {
    return tiling_.mean == Mean::kGivenPerElement ? cut_.rows * cut_.pitch : tiling_.kept;
  }

  double arranging_cycles() const {
    const Source& input = tiling_.input;
    const double cast =
        input.format == Format::kFloat32 ? 0 : repeats(input.staged) * kUnaryCycles + kDrainCycles;
    if (input.arrangement == Arrangement::kAsLoaded) return cast;
    if (input.arrangement == Arrangement::kGathered) {
      return cast + gather_cycles(cut_.rows * cut_.pitch);
    }
    // Rows that are a multiple of 16 blocks apart meet in one group of banks.
    const int32_t conflict = std::max(std::gcd(padded(cut_.rows, input.format) / kBlockLanes, 16),
                                      std::gcd(cut_.pitch / kBlockLanes, 16) / 2);
    return cast + kDrainCycles +
           repeats(padded(cut_.rows) * cut_.pitch) / 2 *
               std::max<double>(kTransposeCycles, conflict);
  }

  double subtracting_cycles() const {
    if (tiling_.subtraction == Subtraction::kScalars) return row_repeats() * kUnaryCycles;
    return (tiling_.subtraction == Subtraction::kByBlocks ? grid_repeats() : row_repeats()) *
           kBinaryCycles;
  }

  double sum_cycles() const {
    if (tiling_.kept_is_inner) return grid_repeats() * kBinaryCycles;
    const double later_folds = cut_.pitch > kRepeatLanes ? row_repeats() / 8 + cut_.rows : 0;
    return (row_repeats() + later_folds + cut_.rows / 4.0) * kUnaryCycles;
  }

  double sum_barriers() const {
    return tiling_.kept_is_inner ? folds(cut_.rows, 2, 1) : folds(cut_.pitch, 8, kRepeatLanes) + 2;
  }

  double tile_cycles() const {
    const double sums = tiling_.mean == Mean::kComputed ? 2 : 1;
    return arranging_cycles() + subtracting_cycles() + grid_repeats() * kBinaryCycles +
           sums * sum_cycles() + (2 + sum_barriers()) * kDrainCycles;
  }

  double item_cycles() const {
    const double step = repeats(tiling_.kept) * kBinaryCycles + kDrainCycles;
    const double finishing = (parts_ > 1 ? double{kPlanes} : kFinishingSteps) * step;
    if (tiling_.mean != Mean::kComputed) return finishing;
    if (tiles_per_item_ * tiling_.reduced <= kValuesPerSample) {
      return finishing + kFirstPivotSteps * step;
    }
    const double sampled_tiles = std::min(1.0, real(tiles_per_item_) / kValuesPerSample);
    return finishing + (2 * kFirstPivotSteps + sum_barriers()) * step +
           sampled_tiles * (row_repeats() * kBinaryCycles + sum_cycles()) +
           (tiles_per_item_ > kValuesPerSample ? kRecentringSteps * step : 0);
  }

  // Gather's tables are computed at the start, and before and after each shorter last tile.
  double table_cycles() const {
    double tables = 1;
    double passes = 3;
    for (int i = 0; i < tiling_.rank; ++i) {
      const Axis& axis = tiling_.axes[i];
      if (axis.extent > 1) passes += 3 * kUnaryCycles + 2 * kBinaryCycles;
      if (axis.tiles * axis.extent == axis.size) continue;
      tables += 2 * (axis.reduced ? tiles_ : real(items_ / parts_)) / real(axis.tiles);
    }
    const int32_t* bytes = tiling_.reducer.bytes;
    return tables * passes * (bytes[kInputOffsets] + bytes[kGivenMeanOffsets]) / kRepeatBytes;
  }

  // The kernel reads the given mean again only when a tile needs another part of it.
  double mean_reads() const {
    int64_t sharing[2] = {1, 1};  // Consecutive kept, and reduced, tiles that need the same part.
    for (int i = 0; i < tiling_.rank; ++i) {
      const Axis& axis = tiling_.axes[i];
      const bool equal_tiles = axis.tiles * axis.extent == axis.size;
      if (tiling_.given_mean.strides[i] == 0) {
        sharing[axis.reduced] *= equal_tiles ? axis.tiles : axis.tiles / 2;
      }
    }
    const auto reads = [](int64_t tiles, int64_t share) {
      return real(divide_up(tiles - 1, share) + 1);
    };
    if (tiling_.mean == Mean::kGivenPerElement && sharing[1] < tiling_.reduced_tiles) {
      return real(items_) * reads(tiles_per_item_, sharing[1]);
    }
    return reads(divide_up(items_, parts_), sharing[0]);
  }

  double partial_bytes() const {
    if (parts_ == 1) return 0;
    return real(tiling_.kept_tiles * parts_) * tiling_.planes * tiling_.partial_pitch * 4;
  }

  double merge_cycles() const {
    const int32_t width = merge_width(tiling_, cores_);
    const int64_t strips = tiling_.kept_tiles * divide_up(tiling_.kept, width);
    const double per_strip = kMergingSteps * (repeats(width) * kBinaryCycles + kDrainCycles) +
                             kPassesOverParts * real(parts_) * repeats(width) * kBinaryCycles;
    return launch_cycles(strips) + kL2LatencyCycles + kStoreLatencyCycles +
           real(divide_up(strips, cores_)) * per_strip + partial_bytes() / kMemoryBytesPerCycle;
  }

  double traffic() const {
    const double input = elements_ * size_of(tiling_.input.format);
    const double mean =
        elements_of(tiling_, tiling_.given_mean) * size_of(tiling_.given_mean.format);
    const double busy_cores = real(tiling_.kept_tiles * parts_) / real(items_);
    const double means = busy_cores * mean_reads_ * real(cut_.given_mean.bytes);
    return (input + means + 2 * partial_bytes()) / (input + mean);
  }

  const Cut& cut_;
  const Tiling& tiling_;
  int64_t parts_;
  int cores_;
  int64_t items_;
  int64_t tiles_per_item_;
  double tiles_;
  double elements_;
  double mean_reads_;
};

}  // namespace

double elements_of(const Tiling& tiling, const Source& source) {
  double count = 1;
  for (int i = 0; i < tiling.rank; ++i) {
    if (source.strides[i] != 0) count *= real(tiling.axes[i].size);
  }
  return count;
}

double least_cycles(const Tiling& problem, Arrangement arrangement, int cores) {
  const double elements = elements_of(problem, problem.input);
  const double loading = elements * size_of(problem.input.format) *
                         (1 / kMemoryBytesPerCycle + kMemoryLineCycles / kLineBytes);
  const double gathering = arrangement == Arrangement::kGathered ? 1 / kGatheredPerCycle : 0;
  const double computing =
      elements / cores * (gathering + (kBinaryCycles + 3 * kUnaryCycles) / kRepeatLanes);
  // Starting another core pays only while it takes off more work than its start costs.
  const double starts =
      std::min(kCoreStartCycles * cores, std::sqrt(kCoreStartCycles * computing * cores));
  return kLaunchCycles + starts + std::max(loading, computing);
}

Estimate estimate(const Cut& cut, int64_t parts, int cores) {
  return Estimator(cut, parts, cores).result();
}

}  // namespace aclnn_ops::ascend::statistics
