#include "tiling/copy_tiles.h"

#include "api/error.h"
#include "tiling/budget.h"

namespace aclnn_ops::ascend {
namespace {

// A tile doubles until it no longer fits. It grows along the next axis of the view in which it has
// the shorter stretch of neighbours, so that the rows get long on both sides.
class Search {
 public:
  Search(const CopyTiles& axes, bool gathers, Misses misses, int available)
      : tiling_(axes), rank_(axes.rank), gathers_(gathers), misses_(misses), available_(available) {
    const int64_t* strides = axes.from.strides;
    const auto step = [strides](int i) { return strides[i] == 0 ? INT64_MAX : strides[i]; };
    int64_t multiples = 4 | axes.sizes[0];
    for (int i = 0; i < rank_; ++i) {
      int place = i;
      for (; place > 0 && step(from_order_[place - 1]) > step(i); --place) {
        from_order_[place] = from_order_[place - 1];
      }
      from_order_[place] = to_order_[i] = i;
      set_limit(i, i == 0 ? kPieceBytes : 1);
      if (i > 0) multiples |= strides[i];
    }
    tiling_.word = static_cast<int32_t>(grain_of(multiples));
  }

  TiledCopy run() {
    // Small tiles are worth an estimate only if the cores would otherwise have too few.
    double total = 1;
    for (int i = 0; i < rank_; ++i) total *= real(tiling_.sizes[i]);
    const double least = std::clamp(total / (8 * available_), 2048.0, gathers_ ? 4096.0 : 16384.0);
    TiledCopy best;
    int axis = 0;
    while (lay_out()) {
      const auto [from_axis, from_stretch] = next_axis(from_order_);
      const auto [to_axis, to_stretch] = next_axis(to_order_);
      if (to_axis < 0 || std::max(tiling_.from.bytes, tiling_.to.bytes) >= least) estimate(best);
      if (to_axis < 0) return best;
      axis = from_stretch < to_stretch ? from_axis : to_axis;
      set_limit(axis, 2 * limits_[axis]);
    }
    // Gathering pays for its barriers once a tile, so a size between the last two is worth a try.
    set_limit(axis, limits_[axis] * 3 / 4);
    if (gathers_ && lay_out()) estimate(best);
    return best;
  }

 private:
  using Order = int[kMaxCopyAxes];

  // Cuts an axis into nearly equal extents, which are multiples of an eighth of the limit.
  void set_limit(int i, int64_t limit) {
    const int64_t size = tiling_.sizes[i];
    limits_[i] = limit;
    counts_[i] = divide_up(size, limit);
    const int64_t extent =
        counts_[i] > 8 ? limit : align_up(divide_up(size, counts_[i]), divide_up(limit, 8));
    tiling_.extents[i] = static_cast<int32_t>(std::min({size, limit, extent}));
  }

  // The first axis that the tile does not fill, or -1, and the tile's bytes up to there.
  std::pair<int, int64_t> next_axis(const Order& order) const {
    int64_t stretch = 1;
    for (int place = 0; place < rank_; ++place) {
      const int i = order[place];
      stretch *= tiling_.extents[i];
      if (counts_[i] > 1) return {i, stretch};
    }
    return {-1, stretch};
  }

  // Puts the axes that `joins` the row so far into the row, and stacks such rows along the others.
  template <class Joins>
  void lay_out(CopySide& side, const Order& order, const Joins& joins) const {
    int64_t bytes = tiling_.extents[0];
    side.row_axes = 1;
    for (int place = 1; place < rank_; ++place) {
      const int i = order[place];
      if (tiling_.extents[i] == 1 || !joins(side.strides[i], bytes)) continue;
      side.row_axes |= 1u << i;
      side.pitches[i] = static_cast<int32_t>(side.strides[i]);
      bytes += (tiling_.extents[i] - 1) * side.strides[i];
    }
    bytes = align_up(bytes, kBlockBytes);
    for (int place = 1; place < rank_; ++place) {
      const int i = order[place];
      if (is_in_row(side, i)) continue;
      side.pitches[i] = static_cast<int32_t>(bytes);
      bytes *= tiling_.extents[i];
    }
    side.bytes = static_cast<int32_t>(bytes);
  }

  // Returns whether the tile fits.
  bool lay_out() {
    CopySide &from = tiling_.from, &to = tiling_.to;
    // A stored row has no gap. Rows that are loaded one by one have to start on blocks.
    lay_out(to, to_order_, [this](int64_t stride, int64_t row) {
      return stride == row && (gathers_ || row % kBlockBytes == 0);
    });
    if (!gathers_) {
      std::copy_n(to.pitches, rank_, from.pitches);
      from.row_axes = 1;
      from.bytes = to.bytes;
      return to.bytes <= kLongestTile;
    }
    // A loaded row includes the gaps that would travel with its neighbours' pieces anyway.
    lay_out(from, from_order_, [](int64_t stride, int64_t row) {
      return stride <= std::max<int64_t>(kPieceBytes / 2, row + kBlockBytes);
    });
    const int64_t tiles = tiles_at_once(), table = to.bytes / tiling_.word * 4;
    Budget budget(kReportBufferBytes);
    tiling_.spaces = {
        budget.take(tiles * from.bytes, 2), budget.take(tiles * to.bytes, 2), budget.take(table),
        budget.take(std::max(table, tiles > 1 ? 2 * tiles * from.bytes : 0)), budget.take(table)};
    return budget.spare() >= 0;
  }

  int64_t tiles_at_once() const { return gathers_ && tiling_.word == 1 ? kPairedTiles : 1; }

  static bool is_in_row(const CopySide& side, int i) { return (side.row_axes >> i & 1) != 0; }

  // Stacks the rows along the axis that leaves the fewest copies, and describes those.
  Traffic stack_rows(CopySide& side) const {
    int64_t row = 1, rows = 1, starts = 0, stacked = 1;
    for (int i = 0; i < rank_; ++i) {
      const int64_t extent = tiling_.extents[i];
      if (is_in_row(side, i)) {
        row += (extent - 1) * side.strides[i];
        if (counts_[i] > 1) starts |= extent * side.strides[i];
      } else {
        rows *= extent;
        starts |= side.strides[i];
      }
    }
    side.stacked_axis = 0;
    for (int i = 1; i < rank_; ++i) {
      // One copy can only step forwards.
      if (is_in_row(side, i) || side.strides[i] < row || tiling_.extents[i] <= stacked) continue;
      side.stacked_axis = i;
      stacked = tiling_.extents[i];
    }
    return {real(rows) / real(stacked), real(rows), row, grain_of(starts)};
  }

  // Of Rearranger::run().
  Work rearranging_work() const {
    const double words = real(tiling_.to.bytes) / tiling_.word;
    const Work gathering = vector_work(1, 64 / cost::kGatheredPerCycle, words);
    if (tiling_.word > 1) return gathering;
    return gathering + vector_work(8, 3.5, words + tiling_.from.bytes);
  }

  void estimate(TiledCopy& best) {
    tiling_.tiles = 1;
    // Whether tiles share their source, and whether they differ in it.
    bool broadcasts = false, advances = false;
    int mapped_axes = 0;
    for (int i = 0; i < rank_; ++i) {
      tiling_.tiles *= counts_[i];
      if (counts_[i] > 1) (tiling_.from.strides[i] == 0 ? broadcasts : advances) = true;
      if (tiling_.extents[i] > (i == 0 ? tiling_.word : 1)) ++mapped_axes;
    }
    tiling_.repeats = gathers_ && broadcasts && !advances;
    Traffic loads = stack_rows(tiling_.from), stores = stack_rows(tiling_.to);
    loads.misses = misses_.loads;
    loads.meetings = broadcasts ? 1 : 0;
    stores.misses = misses_.stores;

    const double at_once = real(tiles_at_once());
    Work step = store_work(stores) * at_once, once;
    (tiling_.repeats ? once : step) +=
        load_work(loads) * at_once + (gathers_ ? rearranging_work() : Work{});
    once = once * 2;
    double cleared = 2.0 * tiling_.to.bytes;
    if (gathers_) {
      once += vector_work(2 + 4 * mapped_axes, 3 + 7 * mapped_axes,
                          real(tiling_.to.bytes) / tiling_.word);
      cleared = at_once * (cleared + 2.0 * tiling_.from.bytes) + 3.0 * tiling_.spaces.offsets.bytes;
    }
    // A buffer is busy from its load to the end of its store, and there are two.
    const double round = step.in_turn(1) + cost::kLoadLatencyCycles + cost::kStoreLatencyCycles;
    const double all_steps = std::ceil(real(tiling_.tiles) / at_once);
    const int most = cores_for(all_steps * std::max(step.overlapped(1), round / 2), available_);
    const double steps = std::ceil(all_steps / most);
    const double cores = std::ceil(all_steps / steps);
    const double cycles = launch_cycles(static_cast<int>(cores)) + cleared / kRepeatBytes +
                          once.in_turn(cores) + step.in_turn(cores) +
                          (steps - 1) * std::max(step.overlapped(cores), round / 2);
    if (cycles < best.cycles) best = {tiling_, static_cast<int>(cores), cycles};
  }

  static constexpr int32_t kLongestTile = 64 * 1024;

  CopyTiles tiling_;
  const int rank_;
  const bool gathers_;
  const Misses misses_;
  const int available_;
  Order from_order_{};  // The axes by their strides, with those of 0 last.
  Order to_order_{};
  int64_t limits_[kMaxCopyAxes];  // Of the extents.
  int64_t counts_[kMaxCopyAxes];  // The tiles along each axis.
};

}  // namespace

CopyTiles describe_copy(const CastProblem& problem) {
  static_assert(kMaxCopyAxes == kMaxRank + 1);
  const int64_t size = element_size(problem.input_type);
  CopyTiles axes{};
  axes.rank = 1;
  axes.sizes[0] = size;
  axes.from.strides[0] = axes.to.strides[0] = 1;
  for (int i = problem.axes.size() - 1; i >= 0; --i) {
    const ElementAxis& axis = problem.axes[i];
    const int64_t from = axis.strides[kSelf], to = axis.strides[kOut];
    require(from >= 0 && to >= 0, "self and out may have no negative stride on this device");
    if (from == 1 && to == 1) {
      axes.sizes[0] *= axis.size;
      continue;
    }
    axes.sizes[axes.rank] = axis.size;
    axes.from.strides[axes.rank] = from * size;
    axes.to.strides[axes.rank++] = to * size;
  }
  return axes;
}

TiledCopy choose_copy_tile(const CopyTiles& axes, bool gathers, Misses misses, int available) {
  return Search(axes, gathers, misses, available).run();
}

}  // namespace aclnn_ops::ascend
