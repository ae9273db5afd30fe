// Tiles the kernels of scatter_tiles.cpp.
#include "tiling/index_tiles.h"
#include "tiling/scatter.h"

namespace aclnn_ops::ascend {
namespace {

bool repeats_along(const WalkAxis& axis) { return axis.size > 1 && axis.strides.updates == 0; }

// Skipped updates go to the margin, which is whole blocks in every type.
int32_t margin_of(const Walk& walk) { return walk.range.skips ? kBlockBytes : 0; }

class ScatterKernel final : public TileKernel {
 public:
  // kLanes stands for kWindows too, where the slots do not fit.
  ScatterKernel(const Update& how, bool repeats, TileMethod method)
      : how_(how), repeats_(repeats), method_(method) {
    tile_operands = kDataBit | kOutBit;
    chunk_operands = how.constant || repeats ? kIndexBit : kIndexBit | kUpdatesBit;
    scatters = true;
    whole_repeats = method == TileMethod::kSelects;
    has_windows = method == TileMethod::kLanes;
    if (inverts()) fixed_chunk = kMaxInverted;
  }

  // The search calls this most. Inlining lay_out() lets the compiler drop all but its sum.
  [[gnu::flatten]] int64_t spare_bytes(const TileShape& shape) const override {
    ScatterTiles tiling;
    const int64_t spare = lay_out(shape, kLeastStretch, tiling);
    if (whole_repeats) return spare;
    return std::min(
        spare, (kMaxTilePlaces - tiling.tile.margin - shape.places()) * shape.walk.element_bytes);
  }

  int64_t place_bytes(const Walk& walk) const override {
    const int64_t totals = 4 * (how_.widened + how_.counts_hits + how_.mean);
    return (walk.element_bytes + totals) * (inverts() ? 2 : 1);  // The inverter needs half of all.
  }

  Work chunk_work(const TileShape& shape, Misses misses) const override {
    const Walk& walk = shape.walk;
    const int size = walk.element_bytes;
    const double share = real(shape.window) / real(walk.range.slots);
    Work work = load_work(shape.chunk.traffic(walk.index_bytes, misses.loads)) +
                guard_work(walk.index_bytes, walk.capacity);
    if (!how_.constant) work += load_work(place_updates(shape).traffic(size, misses.loads));
    if (picks(shape)) work += pick_work(size, walk.capacity * share);
    if (inverts()) {
      return work + inverting_work(how_, size, walk.capacity, real(shape.places()),
                                   real(walk.along.step) / real(walk.range.slots));
    }
    if (whole_repeats) {
      const double tries = real(walk.along.step * walk.range.slots);
      const bool combines = how_.combine != Combine::kOverwrite;
      const double selecting = size == 2 && !how_.widened ? 1 : 2;
      work += vector_work(2 * (combines ? tries : real(walk.along.step)),
                          (1 + selecting + (combines ? 2 : 0)) * tries, walk.chunk.row);
      work.scalar += 2 * tries * cost::kIssueCycles;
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
    lay_out(shape, stretch_of(shape), tiling);
    tiling.walk = shape.walk;
    launch_scatter_tiles(tiling, call, cores);
  }

 private:
  static constexpr int64_t kLeastStretch = 512, kLongestStretch = 2048;

  bool inverts() const { return method_ == TileMethod::kInverts; }

  // As long as the other spaces allow, since each stretch pays for its barriers.
  int64_t stretch_of(const TileShape& shape) const {
    if (!inverts()) return 0;
    const int64_t repeats = divide_up(shape.places(), kRepeatPlaces);
    const int64_t fewest = kLeastStretch / kRepeatPlaces;
    int64_t most = std::min(repeats, kLongestStretch / kRepeatPlaces);
    ScatterTiles tiling;
    while (most > fewest && lay_out(shape, most * kRepeatPlaces, tiling) < 0) {
      most = std::max(most * 3 / 4, fewest);
    }
    return even_step(repeats, most) * kRepeatPlaces;
  }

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
    return place(walk, walk.along.step, walk.along.size, kUpdatesBit,
                 kBlockBytes / walk.element_bytes);
  }

  int64_t lay_out(const TileShape& shape, int64_t stretch, ScatterTiles& tiling) const {
    const Walk& walk = shape.walk;
    tiling.update = how_;
    tiling.method = shape.is_windowed() ? TileMethod::kWindows : method_;
    const bool lanes = tiling.method == TileMethod::kLanes;
    tiling.tile = {shape.tile.pitches, static_cast<int32_t>(shape.window),
                   lanes ? margin_of(walk) : 0};
    const Pitches pitches = place_updates(shape).pitches;
    const int64_t updates = !repeats_
                                ? walk.capacity
                                : (repeats_along(walk.batch) ? 1 : walk.batch.step) * pitches.batch;
    tiling.update_pitches = {repeats_along(walk.batch) ? 0 : pitches.batch,
                             repeats_along(walk.along) ? 0 : pitches.row};
    tiling.update_column_pitch = repeats_along(walk.column) ? 0 : 1;

    const int64_t size = walk.element_bytes;
    const int64_t places = walk.capacity;
    const int64_t tile = align_up(tiling.tile.margin + shape.places(),
                                  inverts() ? kRepeatPlaces : kBlockBytes / size);
    const int64_t turns = lanes ? 2 : 1;  // Of what the vector unit makes for the scalar unit.
    Budget budget(kCheckingBytes);
    auto& spaces = tiling.spaces;
    spaces.tile = budget.take(tile * size, shape.buffers);
    spaces.totals = take_totals(budget, how_, tile);
    spaces.index = budget.take(places * walk.index_bytes, 2);
    spaces.updates = budget.take(updates * size, how_.constant ? 1 : 2);
    spaces.picked = budget.take(picks(shape) ? places * size : 0, turns);
    spaces.wide_updates = budget.take(how_.widened ? places * 4 : 0, turns);
    spaces.places = budget.take(has_windows ? places * 2 : kBlockBytes, turns);
    spaces.lanes = budget.take(whole_repeats ? 0 : places * 4);
    spaces.sources = budget.take(picks(shape) ? places * 4 : 0);

    tiling.stretch = static_cast<int32_t>(stretch = inverts() ? std::min(stretch, tile) : 0);
    const int64_t merged = inverts() ? merged_places(places, stretch) : places;
    spaces.slots = budget.take(std::max(places, stretch) * 4);
    spaces.scratch = budget.take(std::max(picks(shape) ? places * size : 0, merged * 4));
    spaces.mask = budget.take(
        whole_repeats ? shape.window * align_up(walk.chunk.row / 8, kBlockBytes) : merged / 8);
    spaces.inverter =
        inverts() ? take_inverter(budget, how_, size, places, stretch) : InverterSpaces{};
    return budget.spare();
  }

  Update how_;
  bool repeats_;
  TileMethod method_;
};

}  // namespace

Method scatter_by_tiles(const Walk& walk, const Update& how, int available, double limit) {
  const bool repeats = !how.constant && (repeats_along(walk.batch) || repeats_along(walk.along) ||
                                         repeats_along(walk.column));
  const int size = walk.element_bytes;
  const double updates = real(lane_count(walk)) * real(walk.along.size);
  const double slots = real(walk.range.slots);
  const bool overwrites = how.combine == Combine::kOverwrite;
  // About the least cycles that each method takes for an update.
  std::pair<double, TileMethod> methods[] = {
      {scalar_work(accesses_to_apply(how, size)).scalar, TileMethod::kLanes},
      {HUGE_VAL, TileMethod::kSelects},
      {HUGE_VAL, TileMethod::kInverts}};
  if (!how.counts_hits && (size == 2 || size == 4)) {
    const double strips = real(divide_up(walk.column.size, kRepeatPlaces));
    const double barriers = (overwrites ? 2 : 2 * slots) * cost::kDrainCycles;
    methods[1].first = (slots * (overwrites ? 2 : 5) * strips + barriers) / real(walk.column.size);
  }
  if (can_invert(how, size)) {
    const double markers = slots / real(std::min<int64_t>(walk.along.size, kMaxInverted));
    methods[2].first = 3.5 + (overwrites ? 1.4 : 2) * markers;
  }
  std::sort(std::begin(methods), std::end(methods));
  Method best{limit, nullptr};
  for (const auto& [cycles, method] : methods) {
    const int cores = cores_for_tiles(walk, cycles + 1, available);
    // These cycles leave out all that a task pays once, so a close second is not worth tiling.
    const double rival = best.launch ? 0.8 * best.cycles : limit;
    if (launch_cycles(cores) + updates * cycles / cores >= rival) break;
    keep_faster_tiles(best, walk, std::make_shared<ScatterKernel>(how, repeats, method), cores,
                      updates * cycles / cores, !repeats && method != TileMethod::kSelects);
  }
  return best.launch ? std::move(best) : Method{};
}

}  // namespace aclnn_ops::ascend
