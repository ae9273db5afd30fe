#include "tiling/statistics_search.h"

#include <algorithm>
#include <cmath>

#include "tiling/statistics_buffers.h"
#include "tiling/statistics_estimate.h"

namespace aclnn_ops::ascend::statistics {
namespace {

constexpr int32_t kMaxKept = 1024;

// A part adds its tiles one after another, so their number bounds its rounding error.
constexpr int64_t kMaxTilesPerPart = 64;

// No cost has been measured on these kernels. So for a large input a tiling is a last resort,
// whatever the costs say, if it requests many more bytes than it must or loads the cores unevenly.
constexpr double kMaxTraffic = 1.09;
constexpr double kMaxShare = 1.3;
constexpr double kLargeInput = 1e6;
constexpr double kLastResort = 4;

// The search ends once a tiling is this close to what the loads alone take.
constexpr double kGoodEnough = 1.02;
constexpr int32_t kLargestTile = 14 * 1024;         // Hardly any larger one fits.
constexpr int32_t kLargestGatheredTile = 8 * 1024;  // The same, beside Gather's table.
constexpr int32_t kSmallestTile = 1024;
constexpr double kCyclesPerElement = 0.1;  // Roughly, to load and sum it.

// Every call pays for the search, so it improves its first guesses only up to this many cuts, or
// twice as many to avoid a last resort.
constexpr int kMaxCuts = 11;

// A tiling to try, with about this many outputs and elements for each tile, and how it fared.
struct Guess {
  Style style;
  int32_t kept;
  int32_t tile;
  double cycles = HUGE_VAL;
  double cost = HUGE_VAL;   // Its cycles, or several times as many for a last resort.
  int32_t outputs = 0;      // What rounding left of `kept`.
  bool is_stunted = false;  // The axes leave its many tiles under half of `tile`.
};

// Makes two guesses for each style, and then varies the fastest of all.
class Search {
 public:
  Search(const Tiling& problem, int cores)
      : problem_(problem), cores_(cores), elements_(elements_of(problem, problem.input)) {
    for (int i = 0; i < problem.rank; ++i) {
      if (!problem.axes[i].reduced) outputs_ *= problem.axes[i].size;
    }
    for (const bool gathers : {false, true}) {
      good_enough_[gathers] = kGoodEnough * least_cycles(problem, gathers, cores);
    }
    useful_cores_ =
        elements_ > kLargeInput ? cores : cores_for(kCyclesPerElement * elements_, cores);
    // Small tiles spend their time in barriers, and a large last one overlaps nothing. The sum of
    // the two is least at about this size.
    const double share = elements_ / useful_cores_;
    const double tiles = std::ceil(share / std::min<double>(kLargestTile, 48 * std::sqrt(share)));
    // With a margin, since extents are rounded down.
    tile_ = std::clamp(static_cast<int32_t>(share / tiles) + kLineBytes / 2, kSmallestTile,
                       kLargestTile);
  }

  // One tile lies together in memory. The other has as many outputs as keep its rows long,
  // or fewer, so that all cores get some.
  void try_style(Style style) {
    const bool gathers = style.arrangement == Arrangement::kGathered;
    if (is_good_enough(style)) return;
    // The side of a gathered grid along which the instructions run must fill a repeat, or be the
    // longer one.
    const double inner = style.kept_is_inner ? real(outputs_) : elements_ / real(outputs_);
    if (gathers && inner < kRepeatLanes && inner * inner < elements_) return;
    const int32_t tile = gathers ? std::min(tile_, kLargestGatheredTile) : tile_;
    const Guess together = tried({style, kept_in_span(tile), tile});
    const Axis& last = problem_.axes[problem_.rank - 1];
    const int64_t most =
        last.reduced ? together.tile / std::min<int64_t>(last.size, 512) : together.kept;
    int32_t kept = filling_rounds(most);
    // Narrower strips of columns would travel slowly.
    if (!last.reduced && style.arrangement == Arrangement::kAsLoaded) {
      kept = std::max(kept, kLineBytes / problem_.input.element_bytes / 2);
    }
    Guess shared = together;
    if (kept != together.kept && !is_good_enough(style)) {
      // The second guess cannot win if it rounds to the first's cut, or shrinks a stunted tile.
      const bool is_futile =
          (together.outputs <= kept && kept < together.kept) || (!gathers && together.is_stunted);
      if (is_futile) {
        ++cuts_;
      } else {
        shared = tried({style, kept, together.tile});
      }
    }
    const Guess& better = shared.cost < together.cost ? shared : together;
    if (better.cycles < fastest_.cycles) fastest_ = better;
  }

  void vary_fastest() {
    if (!scale(&Guess::kept, 0.5)) scale(&Guess::kept, 2);
    if (!scale(&Guess::tile, 0.5)) scale(&Guess::tile, 2);
    const int32_t kept = filling_rounds(fastest_.kept * 3 / 2);
    if (kept != fastest_.kept && may_go_on()) tried({fastest_.style, kept, fastest_.tile});
  }

  const Tiling& best() const { return best_; }

 private:
  bool is_good_enough(Style style) const {
    return best_cost_ <= good_enough_[style.arrangement == Arrangement::kGathered];
  }
  bool may_go_on() const {
    return cuts_ < (best_is_last_resort_ ? 2 * kMaxCuts : kMaxCuts) &&
           !is_good_enough(fastest_.style);
  }

  // The outputs that this many consecutive elements of the input belong to.
  int32_t kept_in_span(int64_t span) const {
    int64_t kept = 1;
    for (int i = problem_.rank - 1; i >= 0 && span > 1; --i) {
      const int64_t extent = std::min(problem_.axes[i].size, span);
      if (!problem_.axes[i].reduced) kept *= extent;
      span /= extent;
    }
    return static_cast<int32_t>(std::min<int64_t>(kept, kMaxKept));
  }

  // At most `most` outputs for each tile, so that the cores' last round is full.
  int32_t filling_rounds(int64_t most) const {
    const int64_t tiles = divide_up(outputs_, std::clamp<int64_t>(most, 1, kMaxKept));
    return static_cast<int32_t>(divide_up(outputs_, align_up(tiles, useful_cores_)));
  }

  // Scales the fastest guess for as long as that helps, or it is a last resort. Returns whether it
  // helped.
  bool scale(int32_t Guess::* extent, double factor) {
    const int64_t most =
        extent == &Guess::kept ? std::min<int64_t>(outputs_, kMaxKept) : kLargestTile;
    bool helped = false;
    for (Guess guess = fastest_; may_go_on();) {
      const int32_t before = guess.*extent;
      guess.*extent = static_cast<int32_t>(std::min(std::ceil(before * factor), real(most)));
      if (guess.*extent == before || guess.tile < kSmallestTile / 4) break;
      const Guess result = tried(guess);
      if (result.cost < fastest_.cost) {
        fastest_ = result;
        helped = true;
      } else if (fastest_.cost == fastest_.cycles) {
        break;
      }
    }
    return helped;
  }

  // Shrinks the guess until it fits.
  Guess tried(Guess guess) {
    for (guess.cost = HUGE_VAL;;) {
      const Cut cut(problem_, guess.style, guess.kept, guess.tile);
      ++cuts_;
      if (cut.fits()) {
        guess.outputs = cut.tiling.kept;
        guess.is_stunted = 2 * cut.size() < guess.tile &&
                           cut.tiling.kept_tiles * cut.tiling.reduced_tiles > 8 * cores_;
        try_splits(cut, guess);
        return guess;
      }
      const double factor = std::min(cut.growth, 31.0 / 32);
      guess.tile = static_cast<int32_t>(cut.size() * factor);
      // With many outputs, having fewer leaves the runs of a reduction in one piece.
      const Tiling& tiling = cut.tiling;
      if (tiling.reduced <= tiling.kept && (tiling.reduced_tiles == 1 || tiling.reduced == 1 ||
                                            problem_.axes[problem_.rank - 1].reduced)) {
        guess.kept = std::max(static_cast<int32_t>(tiling.kept * factor), 1);
      }
    }
  }

  // Tries the fewest parts, and the number that best fills one of the next few rounds of cores.
  void try_splits(const Cut& cut, Guess& guess) {
    const Tiling& tiling = cut.tiling;
    const int64_t fewest = divide_up(tiling.reduced_tiles, kMaxTilesPerPart);
    const int64_t rounds = divide_up(tiling.kept_tiles * fewest, useful_cores_);
    consider(cut, fewest, guess);
    int64_t parts = fewest;
    double least = 0.97 * real(rounds * divide_up(tiling.reduced_tiles, fewest));
    for (int64_t items = rounds; items < rounds + 3 && parts < tiling.reduced_tiles; ++items) {
      const int64_t more =
          std::min(items * useful_cores_ / tiling.kept_tiles, tiling.reduced_tiles);
      // Each further item takes the busiest core about as long as a third of a tile.
      const double tiles =
          real(items * divide_up(tiling.reduced_tiles, more)) + real(items - rounds) / 3;
      if (tiles >= least) continue;
      least = tiles;
      parts = more;
    }
    if (parts > fewest) consider(cut, parts, guess);
  }

  void consider(const Cut& cut, int64_t parts, Guess& guess) {
    const Estimate expected = estimate(cut, parts, cores_);
    double cost = expected.cycles;
    if (elements_ > kLargeInput) {
      if (expected.traffic > kMaxTraffic) cost *= kLastResort * expected.traffic;
      if (expected.share > kMaxShare) cost *= kLastResort * expected.share;
    }
    if (cost >= guess.cost) return;
    guess.cost = cost;
    guess.cycles = expected.cycles;
    if (cost >= best_cost_) return;
    best_cost_ = cost;
    best_is_last_resort_ = cost > expected.cycles;
    best_ = cut.tiling;
    best_.parts = parts;
  }

  const Tiling& problem_;
  int cores_;
  double elements_;
  int64_t outputs_ = 1;
  double good_enough_[2];  // Without Gather, and with it.
  int useful_cores_;
  int32_t tile_;
  int cuts_ = 0;
  Guess fastest_{};
  Tiling best_{};
  double best_cost_ = HUGE_VAL;
  bool best_is_last_resort_ = true;
};

}  // namespace

Tiling choose_tiling(const Tiling& problem, int cores) {
  const Axis& last = problem.axes[problem.rank - 1];
  Search search(problem, cores);
  search.try_style({!last.reduced, Arrangement::kAsLoaded});
  if (last.reduced && last.size < kRepeatLanes) search.try_style({true, Arrangement::kTransposed});
  search.try_style({true, Arrangement::kGathered});
  search.try_style({false, Arrangement::kGathered});
  search.vary_fastest();

  Tiling tiling = search.best();
  tiling.merge_width = merge_width(tiling, cores);
  tiling.merge_depth = kMergeFloats / std::max(tiling.merge_width, kRepeatLanes);
  lay_out_merger(tiling);
  return tiling;
}

}  // namespace aclnn_ops::ascend::statistics
