// Tiles scatter_tiles and scatter_winners.
#include "tiling/index_tiles.h"
#include "tiling/scatter.h"

namespace aclnn_ops::ascend {
namespace {

bool repeats_along(const WalkAxis& axis) { return axis.size > 1 && axis.strides.updates == 0; }

// Skipped updates go to the margin, which is whole blocks in every type.
int32_t margin_of(const Walk& walk) { return walk.range.skips ? kBlockBytes : 0; }

class ScatterKernel final : public TileKernel {
 public:
  ScatterKernel(const Update& how, bool repeats, bool selects) : how_(how), repeats_(repeats) {
    tile_operands = kData | kOut;
    chunk_operands = how.constant || repeats ? kIndex : kIndex | kUpdates;
    scatters = true;
    whole_repeats = selects;
  }

  int64_t spare_bytes(const TileShape& shape) const override {
    ScatterTiles tiling;
    const int64_t spare = lay_out(shape, tiling);
    if (whole_repeats) return spare;
    return std::min(
        spare, (kMaxTilePlaces - tiling.tile.margin - shape.places()) * shape.walk.element_bytes);
  }

  Work chunk_work(const TileShape& shape, double misses) const override {
    const Walk& walk = shape.walk;
    const int size = walk.element_bytes;
    const double share = real(shape.window) / real(walk.range.slots);
    Work work = load_work(shape.chunk.traffic(walk.index_bytes, misses)) +
                guard_work(walk.index_bytes, walk.capacity);
    if (!how_.constant) work += load_work(place_updates(shape).traffic(size, misses));
    if (picks(shape)) work += pick_work(size, walk.capacity * share);
    if (whole_repeats) {
      const double tries = real(walk.along.step * walk.range.slots);
      const bool combines = how_.combine != Combine::kOverwrite;
      const double selecting = size == 2 && !how_.widened ? 1 : 2;
      work += vector_work(2 * (combines ? tries : real(walk.along.step)),
                          (1 + selecting + (combines ? 2 : 0)) * tries, walk.chunk.row);
      // Two instructions a try. Their cost is a guess, so the strips must be wide enough for twice
      // it.
      work.scalar += 2 * tries * 2 * cost::kIssueCycles;
      return work;
    }
    const Work applying =
        scalar_work(real(walk.batch.step * walk.along.step * walk.column.step) * share *
                    accesses_to_apply(how_, size) * (1 + 0.5 / real(shape.chunk.span_elements)));
    if (!shape.is_windowed()) return work + vector_work(4, 5, walk.capacity) + applying;
    work += vector_work(12, 16, walk.capacity);
    work.scalar = work.vector + applying.scalar;  // It waits for the count.
    return work;
  }

  void launch(const TileShape& shape, const IndexCall& call, int cores) const override {
    ScatterTiles tiling;
    lay_out(shape, tiling);
    tiling.walk = shape.walk;
    launch_scatter_tiles(tiling, call, cores);
  }

 private:
  bool picks(const TileShape& shape) const {
    return !how_.constant && (repeats_ || shape.is_windowed());
  }

  // Without the axes along which they repeat.
  Placement place_updates(const TileShape& shape) const {
    if (!repeats_) return shape.chunk;
    Walk walk = shape.walk;
    for (WalkAxis* axis : {&walk.batch, &walk.along, &walk.column}) {
      if (repeats_along(*axis)) axis->size = axis->step = 1;
    }
    return place(walk, walk.along.step, walk.along.size, kUpdates,
                 kBlockBytes / walk.element_bytes);
  }

  int64_t lay_out(const TileShape& shape, ScatterTiles& tiling) const {
    const Walk& walk = shape.walk;
    tiling.update = how_;
    tiling.method = whole_repeats         ? TileMethod::kSelects
                    : shape.is_windowed() ? TileMethod::kWindows
                                          : TileMethod::kLanes;
    const bool lanes = tiling.method == TileMethod::kLanes;
    tiling.tile = {shape.tile.pitches, static_cast<int32_t>(shape.window),
                   lanes ? margin_of(walk) : 0};
    const Pitches pitches = place_updates(shape).pitches;
    const int64_t updates = !repeats_
                                ? walk.capacity
                                : (repeats_along(walk.batch) ? 1 : walk.batch.step) * pitches.batch;
    tiling.repeats = repeats_;
    tiling.update_pitches = {repeats_along(walk.batch) ? 0 : pitches.batch,
                             repeats_along(walk.along) ? 0 : pitches.row};
    tiling.update_column_pitch = repeats_along(walk.column) ? 0 : 1;

    const int64_t size = walk.element_bytes;
    const int64_t places = walk.capacity;
    const int64_t tile = tiling.tile.margin + shape.places();
    const int64_t turns = lanes ? 2 : 1;  // Of what the vector unit makes for the scalar unit.
    Budget budget;
    auto& spaces = tiling.spaces;
    spaces.tile = budget.take(tile * size, shape.buffers);
    spaces.totals = take_totals(budget, how_, tile);
    spaces.index = budget.take(places * walk.index_bytes, 2);
    spaces.updates = budget.take(updates * size, how_.constant ? 1 : 2);
    spaces.picked = budget.take(picks(shape) ? places * size : 0, turns);
    spaces.wide_updates = budget.take(how_.widened ? places * 4 : 0, turns);
    spaces.places = budget.take(whole_repeats ? kBlockBytes : places * 2, turns);
    spaces.lanes = budget.take(whole_repeats ? 0 : places * 4);
    spaces.sources = budget.take(picks(shape) ? places * 4 : 0);
    spaces.slots = budget.take(places * 4);
    spaces.scratch = budget.take(places * (picks(shape) ? std::max<int64_t>(size, 4) : 4));
    spaces.mask = budget.take(
        whole_repeats ? shape.window * align_up(walk.chunk.row / 8, kBlockBytes) : places / 8);
    return budget.spare();
  }

  Update how_;
  bool repeats_;
};

class WinnerKernel final : public TileKernel {
 public:
  WinnerKernel() {
    tile_operands = kData | kOut;
    chunk_operands = kIndex | kUpdates;
    scatters = whole_lanes = true;
  }

  int64_t spare_bytes(const TileShape& shape) const override {
    ScatterWinners tiling;
    return lay_out(shape, tiling);
  }

  Work chunk_work(const TileShape& shape, double misses) const override {
    const Walk& walk = shape.walk;
    const double updates = real(walk.batch.step * walk.along.step * walk.column.step);
    return load_work(shape.chunk.traffic(walk.index_bytes, misses)) +
           load_work(shape.chunk.traffic(walk.element_bytes, misses)) +
           guard_work(walk.index_bytes, walk.capacity) + vector_work(5, 7, walk.capacity) +
           pick_work(walk.element_bytes, real(shape.places())) +
           scalar_work(updates * (1.25 + 0.4 / real(shape.chunk.span_elements)));
  }

  void launch(const TileShape& shape, const IndexCall& call, int cores) const override {
    ScatterWinners tiling;
    lay_out(shape, tiling);
    tiling.walk = shape.walk;
    launch_scatter_winners(tiling, call, cores);
  }

 private:
  static int64_t lay_out(const TileShape& shape, ScatterWinners& tiling) {
    const Walk& walk = shape.walk;
    tiling.tile = {shape.tile.pitches, static_cast<int32_t>(shape.window), margin_of(walk)};
    const int64_t size = walk.element_bytes;
    const int64_t places = walk.capacity;
    const int64_t tile = align_up(tiling.tile.margin + shape.places(), kRepeatPlaces);
    Budget budget;
    auto& spaces = tiling.spaces;
    spaces.sources = budget.take((tile + places) * size);
    spaces.output = budget.take(tile * size);
    spaces.index = budget.take(places * walk.index_bytes);
    spaces.places = budget.take(places * 2, 2);
    spaces.winners = budget.take(tile * 4, 2);
    spaces.keepers = budget.take(tile * 4);
    spaces.lanes = budget.take(places * 4);
    spaces.slots = budget.take(places * 4);
    // Only elements of 1 or 8 bytes need scratch to be picked.
    spaces.scratch = budget.take(std::max(places * 4, size == 1   ? tile * 4
                                                      : size == 8 ? tile * 8
                                                                  : 0));
    spaces.mask = budget.take(std::max(places, tile) / 8);
    return budget.spare();
  }
};

}  // namespace

std::optional<Method> scatter_by_tiles(const Walk& walk, const Update& how) {
  const bool repeats = !how.constant && (repeats_along(walk.batch) || repeats_along(walk.along) ||
                                         repeats_along(walk.column));
  const int size = walk.element_bytes;
  const int cores = cores_for_tiles(walk, accesses_to_apply(how, size) * cost::kAccessCycles);
  const double updates = real(lane_count(walk)) * real(walk.along.size) / cores;
  Method best{HUGE_VAL, nullptr};
  // A kernel is tiled only if its work for each update leaves it a chance.
  const auto consider = [&](double cycles, bool may_transpose,
                            std::shared_ptr<const TileKernel> kernel) {
    const double least = updates * cycles;
    if (least + launch_cycles(cores) < best.cycles)
      keep_faster(best, tile_directly(walk, kernel, cores));
    if (may_transpose && least + 4 * launch_cycles(cores) < best.cycles) {
      keep_faster(best, tile_transposed(walk, kernel, cores));
    }
  };
  const double applying = scalar_work(accesses_to_apply(how, size)).scalar;
  const double selecting = real(walk.range.slots) * 2 / 64;
  if (!counts_hits(how) && (size == 2 || size == 4) && selecting < applying) {
    consider(selecting, false, std::make_shared<ScatterKernel>(how, repeats, true));
  }
  if (how.combine == Combine::kOverwrite && !how.constant && !repeats) {
    consider(scalar_work(1.25).scalar, true, std::make_shared<WinnerKernel>());
  }
  consider(applying, !repeats, std::make_shared<ScatterKernel>(how, repeats, false));
  if (!best.launch) return std::nullopt;
  return best;
}

}  // namespace aclnn_ops::ascend
