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

// The search ends once a tiling is this close to what the loads alone take.
constexpr double kGoodEnough = 1.02;
constexpr int32_t kLargestTile = 14 * 1024;  // Hardly any larger one fits.

class Search {
 public:
  Search(const Tiling& problem, int cores)
      : problem_(problem), cores_(cores), elements_(elements_of(problem, problem.input)) {}

  void try_style(Style style) {
    const double least = least_cycles(problem_, style.arrangement, cores_);
    for (int32_t budget = 1; budget <= kMaxKept && best_cost_ > kGoodEnough * least; budget *= 2) {
      const Cut cut = largest_cut(style, budget);
      const Tiling& tiling = cut.tiling;
      const bool even_share = try_splits(cut);
      try_smaller_tile(style, budget, cut);
      if (tiling.kept_tiles == 1) return;

      // More outputs can fill the buffer, and then a few less can fill the cores' last round.
      const int64_t outputs = tiling.kept * tiling.kept_tiles;
      const int64_t most =
          std::clamp(cut.room() / tiling.reduced, tiling.kept, 2 * tiling.kept - 1);
      const int64_t kept = divide_up(
          outputs, align_up(divide_up(outputs, std::min<int64_t>(most, kMaxKept)), cores_));
      if (kept != tiling.kept && 2 * kept > budget && (kept > tiling.kept || !even_share)) {
        try_splits(largest_cut(style, static_cast<int32_t>(kept)));
      }
    }
  }

  const Tiling& best() const { return best_; }

 private:
  // It may still be too large, if it has only one element for each output.
  Cut largest_cut(Style style, int32_t kept_budget) const {
    Cut cut(problem_, style, kept_budget, kLargestTile);
    while (!fit(cut.tiling.reducer) && cut.tiling.reduced > 1) {
      cut = Cut(problem_, style, kept_budget, std::min(cut.room(), cut.size() * 31 / 32));
    }
    return cut;
  }

  // That leaves less arithmetic for after the last load, and gives a small input to more cores.
  void try_smaller_tile(Style style, int32_t kept_budget, const Cut& largest) {
    constexpr double kTilesPerCore = 3;
    const double share = elements_ / cores_;
    const double tiles = std::max(kTilesPerCore, std::ceil(2 * share / largest.size()));
    if (largest.tiling.reduced == 1 || tiles > kMaxTilesPerPart) return;
    // With a margin, since extents are rounded down.
    const int32_t budget = static_cast<int32_t>(share / tiles) + kLineBytes / 2;
    try_splits(Cut(problem_, style, kept_budget, std::max(budget, 1024)));
  }

  // Tries the fewest parts and, unless those load the cores evenly, the numbers that just fill the
  // next few rounds of cores. Returns whether they do.
  bool try_splits(const Cut& cut) {
    const Tiling& tiling = cut.tiling;
    if (!fit(tiling.reducer)) return false;
    int64_t parts = divide_up(tiling.reduced_tiles, kMaxTilesPerPart);
    const int64_t rounds = divide_up(tiling.kept_tiles * parts, cores_);
    const auto is_even = [&] {
      return 100 * tiling.kept_tiles * parts >= 97 * align_up(tiling.kept_tiles * parts, cores_);
    };
    consider(cut, parts);
    if (is_even()) return true;
    for (int64_t extra = 0; extra < 3 && !is_even(); ++extra) {
      const int64_t more =
          std::min((rounds + extra) * cores_ / tiling.kept_tiles, tiling.reduced_tiles);
      if (more > parts) consider(cut, parts = more);
    }
    return false;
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
