#include "tiling/normalize_search.h"

namespace aclnn_ops::ascend::normalize {
namespace {

// Every core loads the parameters that its tiles need, so a tiling can waste traffic on them.
constexpr double kMostTraffic = 1.045;

// The search ends once a tiling is this close to what the loads alone take.
constexpr double kGoodEnough = 1.04;

// Every call pays for the search, so it ends after this many cuts, if one of them fits.
constexpr int kMaxCuts = 9;

constexpr double kCyclesPerElement = 0.3;  // Roughly, to load, compute and store it.

constexpr int64_t kShortestRun = 128, kLongestRun = 2048;

// A tiling to try, with about `tile` elements.
struct Guess {
  int64_t tile;
  // With a `run`, rows of about that many elements come from this axis. Otherwise a tile lies
  // together in memory, and its rows start at this axis, if that lies within it.
  int axis;
  int64_t run;
};

// Guesses a size for each way to divide the axes into rows and columns, and varies the best.
class Search {
 public:
  Search(const NormalizeProblem& problem, double bytes)
      : problem_(problem),
        compulsory_(bytes),
        cores_(cores_for(kCyclesPerElement * real(problem.count), core_count())),
        rank_(problem.axes.size()) {
    const double lines = real(problem.count) * element_size(problem.input_type) / kLineBytes;
    good_enough_ = kGoodEnough *
                   (launch_cycles(cores_) + load_work({0, lines, kLineBytes, kLineBytes}).memory *
                                                (1 + store_misses(bytes)));
    // Small tiles wait for their copies, and a large first one overlaps nothing. The sum of the two
    // is least at about this size.
    const double share = real(problem.count) / cores_;
    const auto tile = static_cast<int64_t>(std::clamp(48 * std::sqrt(share), 1024.0, 8192.0));
    // The tables of this long a row, loaded by every core, add a few hundredths to the traffic.
    const auto run =
        std::clamp(static_cast<int64_t>(bytes / cores_ / 256), kShortestRun, kLongestRun);

    const int outermost = axis_of(tile);
    for (int axis = rank_ - 1; axis > outermost; --axis) try_guess({tile, axis, 0});
    try_guess({tile, 0, 0});
    for (int axis = axis_of(run) - 1; axis >= 0; --axis) try_guess({tile, axis, run});
    if (best_guess_.run > 0 && !scale(&Guess::run, 0.5)) scale(&Guess::run, 2);
    if (!scale(&Guess::tile, 0.6)) scale(&Guess::tile, 1.6);
  }

  const Candidate& best() const { return candidates_[best_]; }

 private:
  int64_t size(int axis) const { return problem_.axes[axis].size; }
  int64_t stride(int axis) const { return problem_.axes[axis].strides[kSelf]; }

  // The outermost axis that this many consecutive elements move along.
  int axis_of(int64_t elements) const {
    int axis = rank_ - 1;
    while (axis > 0 && 2 * stride(axis - 1) <= elements) --axis;
    return axis;
  }

  // About `most`, in equal pieces that end on a line, or as near to one as they can. If there are
  // `others` tiles for each piece, a few more pieces may fill the cores' last round.
  int64_t even_extent(int axis, int64_t most, int64_t others) const {
    if (most >= size(axis)) return size(axis);
    constexpr int64_t kHalvesInLine = kLineBytes / 2;
    int64_t multiple = kHalvesInLine / std::min(kHalvesInLine, stride(axis) & -stride(axis));
    while (multiple > 1 && multiple > most / (others > 0 ? 8 : 1)) multiple /= 2;
    int64_t pieces = divide_up(size(axis), most & -multiple);
    if (others > 0 && pieces * others > cores_ / 2)
      pieces = align_up(pieces * others, cores_) / others;
    return (divide_up(size(axis), pieces) + multiple - 1) & -multiple;
  }

  Cut cut_for(const Guess& guess) const {
    if (guess.run == 0) {
      const int axis = axis_of(guess.tile);
      const int64_t extent = even_extent(axis, guess.tile / stride(axis),
                                         problem_.count / (size(axis) * stride(axis)));
      if (guess.axis <= axis) return {-1, axis, 1, extent, false};
      return {axis, guess.axis, extent, size(guess.axis), true};
    }
    const int axis = std::max(axis_of(guess.run), guess.axis + 1);
    const int64_t extent = even_extent(axis, guess.run / stride(axis), 0);
    const int64_t others = problem_.count / (size(guess.axis) * size(axis) * stride(axis)) *
                           divide_up(size(axis), extent);
    const int64_t rows = std::max<int64_t>(guess.tile / (extent * stride(axis)), 1);
    return {guess.axis, axis, even_extent(guess.axis, rows, others), extent, false};
  }

  // Scales the best guess for as long as that helps, and returns whether it did.
  bool scale(int64_t Guess::* extent, double factor) {
    for (bool helped = false;; helped = true) {
      Guess guess = best_guess_;
      guess.*extent = static_cast<int64_t>(real(guess.*extent) * factor);
      if (guess.*extent < kShortestRun / 2 || guess.*extent > kMaxTileElements || !try_guess(guess))
        return helped;
    }
  }

  // Shrinks the guess until it fits, and returns whether it is the best so far. A tile that lies
  // together always comes to fit.
  bool try_guess(Guess guess) {
    Candidate& candidate = candidates_[1 - best_];
    for (;;) {
      if (score_ < (cuts_++ < kMaxCuts ? good_enough_ : HUGE_VAL)) return false;
      const Cut cut = cut_for(guess);
      const double growth = evaluate(problem_, cut, cores_, candidate);
      if (growth >= 1) break;
      if (guess.run > 0 && cut.row_extent == 1) return false;
      guess.tile = static_cast<int64_t>(
          real(std::min<int64_t>(guess.tile, candidate.tiling.floats)) * growth * 31 / 32);
    }
    const double waste = std::max(0.0, candidate.bytes / compulsory_ - kMostTraffic);
    const double score = candidate.cycles * (waste > 0 ? 2 + waste : 1);
    if (score >= score_) return false;
    score_ = score;
    best_ = 1 - best_;
    best_guess_ = guess;
    return true;
  }

  const NormalizeProblem& problem_;
  const double compulsory_;
  const int cores_;
  const int rank_;
  double good_enough_;
  int cuts_ = 0;
  Candidate candidates_[2] = {};
  int best_ = 0;
  Guess best_guess_{};
  double score_ = HUGE_VAL;
};

}  // namespace

Candidate choose_tiling(const NormalizeProblem& problem, double bytes) {
  return Search(problem, bytes).best();
}

}  // namespace aclnn_ops::ascend::normalize
