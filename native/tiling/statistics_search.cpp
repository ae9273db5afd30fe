#include "tiling/statistics_search.h"

#include <algorithm>
#include <cmath>
#include <limits>

#include "tiling/statistics_buffers.h"
#include "tiling/statistics_estimate.h"

namespace aclnn_ops::ascend::statistics {
namespace {

constexpr int32_t kMaxKept = 1024;

// A part adds its tiles one after another, so their number bounds its rounding error.
constexpr int64_t kMaxTilesPerPart = 64;

// Some costs are only guesses. So a tiling is a last resort, whatever they say, if it requests many
// more bytes than it must, or loads the cores unevenly with a large input.
constexpr double kMaxTraffic = 1.09;
constexpr double kMaxShare = 1.3;
constexpr double kLargeInput = 1e6;
constexpr double kLastResort = 4;

class Search {
 public:
  Search(const Tiling& problem, int cores)
      : problem_(problem), cores_(cores), elements_(elements_of(problem, problem.input)) {}

  void try_style(Style style) {
    const bool gathers = style.arrangement == Arrangement::kGathered;
    if (gathers &&
        best_cost_ < cost::kLaunchCycles + elements_ / cores_ / cost::kGatheredPerCycle) {
      return;
    }
    for (int32_t budget = 1; budget <= kMaxKept; budget *= 2) {
      const Tiling tiling = try_outputs(style, budget);
      // Fewer outputs to a tile can fill the cores' last round.
      const int64_t filled = align_up(tiling.kept_tiles, cores_);
      const auto fewer = static_cast<int32_t>(divide_up(tiling.kept * tiling.kept_tiles, filled));
      if (fewer < tiling.kept && 2 * fewer > budget) try_outputs(style, fewer);
      if (tiling.kept_tiles == 1) return;
    }
  }

  const Tiling& best() const { return best_; }

 private:
  // Tries the largest tile that fits, and a smaller one, which leaves less arithmetic for after the
  // last load. Returns the first.
  Tiling try_outputs(Style style, int32_t kept_budget) {
    constexpr double kTilesPerCore = 3;
    Cut cut(problem_, style, kept_budget, kMaxRepeats * kRepeatLanes);
    while (!fit(cut.tiling.reducer)) {
      if (cut.tiling.reduced == 1) return cut.tiling;
      cut = Cut(problem_, style, kept_budget, cut.tile_budget_to_fit());
    }
    try_splits(cut);
    if (cut.tiling.reduced > 1) {
      // It divides a core's share evenly, with a margin since extents are rounded down.
      const double share = elements_ / cores_;
      const double tiles = std::max(kTilesPerCore, std::ceil(2 * share / (cut.rows * cut.pitch)));
      const int32_t budget = static_cast<int32_t>(share / tiles) + kLineBytes / 2;
      try_splits(Cut(problem_, style, kept_budget, std::max(budget, 1024)));
    }
    return cut.tiling;
  }

  // Tries the fewest parts, and the numbers that just fill the next few rounds of cores.
  void try_splits(const Cut& cut) {
    const Tiling& tiling = cut.tiling;
    if (!fit(tiling.reducer)) return;
    int64_t parts = divide_up(tiling.reduced_tiles, kMaxTilesPerPart);
    const int64_t rounds = divide_up(tiling.kept_tiles * parts, cores_);
    consider(cut, parts);
    for (int64_t extra = 0; extra < 3; ++extra) {
      const int64_t more =
          std::min((rounds + extra) * cores_ / tiling.kept_tiles, tiling.reduced_tiles);
      if (more > parts) consider(cut, parts = more);
    }
  }

  void consider(const Cut& cut, int64_t parts) {
    const Estimate expected = estimate(cut, parts, cores_);
    double cost = expected.cycles;
    if (expected.traffic > kMaxTraffic) cost *= kLastResort;
    if (expected.share > kMaxShare && elements_ > kLargeInput) {
      cost *= kLastResort * expected.share;
    }
    if (cost >= best_cost_) return;
    best_cost_ = cost;
    best_ = cut.tiling;
    best_.parts = parts;
  }

  const Tiling& problem_;
  int cores_;
  double elements_;
  Tiling best_{};
  double best_cost_ = std::numeric_limits<double>::infinity();
};

}  // namespace

Tiling choose_tiling(const Tiling& problem, int cores) {
  const Axis& last = problem.axes[problem.rank - 1];
  Search search(problem, cores);
  search.try_style({!last.reduced, Arrangement::kAsLoaded});
  if (last.reduced && last.size < kRepeatLanes) search.try_style({true, Arrangement::kTransposed});
  search.try_style({true, Arrangement::kGathered});
  search.try_style({false, Arrangement::kGathered});

  Tiling tiling = search.best();
  tiling.merge_width = merge_width(tiling, cores);
  tiling.merge_depth = kMergeFloats / std::max(tiling.merge_width, kRepeatLanes);
  tiling.merger = merger_buffers(tiling);
  return tiling;
}

}  // namespace aclnn_ops::ascend::statistics
