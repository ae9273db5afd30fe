// Chooses between the scatter kernels, and tiles the one chosen.
#include "api/error.h"
#include "tiling/index_plan.h"
#include "tiling/index_tiles.h"

namespace aclnn_ops::ascend {
namespace {

Update describe_update(const ScatterProblem& problem) {
  Update how{};
  how.type = problem.type;
  how.mean = problem.reduction == Reduction::kMean;
  how.include_self = problem.include_self;
  how.constant = has_constant_updates(problem);
  if (problem.reduction == Reduction::kOverwrite) {
    const int size = element_size(problem.type);
    how.type = size == 1 ? ACL_INT8 : size == 2 ? ACL_INT16 : size == 4 ? ACL_INT32 : ACL_INT64;
    return how;
  }
  require(problem.type != ACL_DOUBLE,
          "an Ascend NPU has no float64 arithmetic, which this reduction needs; cast to float32");
  how.widened = is_half(problem.type);
  how.combine = problem.reduction == Reduction::kMultiply ? Combine::kMultiply
                : problem.reduction == Reduction::kMax    ? Combine::kMax
                : problem.reduction == Reduction::kMin    ? Combine::kMin
                                                          : Combine::kAdd;
  return how;
}

bool counts_hits(const Update& how) { return how.mean || !how.include_self; }

// The buffers of TileScatterer.
TileNeeds scatter_needs(const Walk& walk, const Update& how, bool by_select) {
  TileNeeds needs{};
  needs.tile_operands = kData | kOut;
  needs.chunk_operands = how.constant ? kIndex : kIndex | kUpdates;
  needs.tile_extra_bytes = (how.widened ? 4 : 0) + (counts_hits(how) ? 4 : 0);
  needs.chunk_bytes = 2 * (walk.index_bytes + walk.element_bytes) + (how.widened ? 16 : 12);
  needs.windows_are_tasks = true;
  needs.whole_repeats = by_select;
  return needs;
}

double tile_task_cycles(const TileShape& shape, const Update& how, bool by_select) {
  const Walk& walk = shape.walk;
  const Placement& chunk = shape.chunk_placement;
  const bool overwrite = how.combine == Combine::kOverwrite;
  double each = chunk.cycles(walk.index_bytes) + walk.capacity * (14 / 64.0) +
                14 * kInstructionCycles + (how.constant ? 0 : chunk.cycles(walk.element_bytes));
  if (by_select) {
    // Select takes three instructions to start.
    each += static_cast<double>(walk.along.step * walk.range.slots) *
            ((overwrite ? 2 : 3) * walk.chunk.row / 64.0 + 5 * kInstructionCycles);
  } else {
    const double accesses = overwrite ? 2.5 : counts_hits(how) ? 6 : 3.5;
    const int64_t places = walk.batch.step * walk.along.step * walk.column.step;
    each += static_cast<double>(places) * accesses * kScalarAccessCycles * shape.tile.window /
            static_cast<double>(walk.range.slots);
  }
  return 2 * shape.tile_placement.cycles(walk.element_bytes) + shape.chunks() * each +
         kLatencyCycles;
}

struct TileChoice {
  ScatterTiles tiling;
  double cycles;
};

std::optional<TileChoice> choose_tiles(const Walk& walk, const Update& how, int cores) {
  const bool can_select =
      !how.constant && !counts_hits(how) && (walk.element_bytes == 2 || walk.element_bytes == 4);
  std::optional<TileChoice> best;
  for (const bool by_select : {false, true}) {
    if (by_select && !can_select) break;
    const auto shape = best_tile_shape(
        walk, scatter_needs(walk, how, by_select), cores,
        [&](const TileShape& candidate) { return tile_task_cycles(candidate, how, by_select); });
    if (!shape || (best && best->cycles <= shape->cycles)) continue;
    const Walk& tiled = shape->walk;
    const bool padded =
        tiled.chunk.row != tiled.column.step ||
        (tiled.batch.step > 1 && tiled.chunk.batch != tiled.along.step * tiled.chunk.row);
    best = {
        {tiled, shape->tile, how, by_select, padded || tiled.slot_parts > 1 || walk.range.skips},
        shape->cycles};
  }
  return best;
}

// To list an update, group it, load two rows, combine them and store one.
double group_update_cycles(int64_t row_bytes) {
  return 12 * kScalarAccessCycles + 5 * kInstructionCycles + 3 * travel_cycles(row_bytes);
}

// Multiplying by 2^32 over the golden ratio spreads any stretch of slots evenly over the keys, so
// the parts share the work even if the indices crowd together. A few slots are better dealt out.
Keys deal_keys(int64_t slots, int64_t parts) {
  if (slots <= 8 * parts) return {1, 0, 0, slots - 1, divide_up(slots, parts)};
  const int64_t count = align_up(slots, int64_t{1} << 32);
  constexpr uint32_t kFactor = 0x9E3779B1;
  // The offset gives a skipped index the least key, which no part has unless a slot needs it.
  const int64_t least = -kMaxInt32 - 1;
  return {static_cast<int32_t>(kFactor), static_cast<int32_t>(kFactor + 0x80000000),
          slots > kMaxInt32 ? least : least + 1, least + count - 1, divide_up(count, parts)};
}

ScatterGroups shape_groups(Walk walk, const Update& how, int cores) {
  constexpr int64_t kChunk = 1024;
  constexpr int64_t kRowBytes = kStageBytes / 3;
  const bool rounds = how.widened && how.combine != Combine::kMax && how.combine != Combine::kMin;
  const bool whole_groups = rounds || counts_hits(how);
  const int64_t rows = walk.along.size;
  const int64_t size = walk.element_bytes;
  const int64_t pieces = divide_up(walk.run.size * size, kPieceBytes);
  const auto cut_run = [&](int64_t strips) {
    walk.run.step = std::min(divide_up(pieces, strips) * kPieceBytes / size, walk.run.size);
  };
  const int64_t strips = divide_up(pieces, kRowBytes / kPieceBytes);
  cut_run(strips);

  // Lanes share a task only if all their updates fit in one list.
  const int64_t lanes = std::max<int64_t>(
      1, std::min(kMaxListed / rows, lane_count(walk) * strips / (cores == 1 ? 1 : 4 * cores)));
  shape_index_chunk(walk, lanes, kChunk, kChunk);
  Keys keys = deal_keys(walk.range.slots, 1);
  if (lanes == 1) {
    // Parts of the slots come first: each strip of the run would repeat the scalar work.
    const int64_t most = std::min(walk.range.slots, rows);
    const int64_t least = whole_groups ? std::min(divide_up(rows, kMaxListed * 3 / 4), most) : 1;
    keys = deal_keys(walk.range.slots, pieces_to_fill(least, most, walk.tasks, cores));
    walk.slot_parts = divide_up(keys.last - keys.first + 1, keys.per_part);
    cut_run(pieces_to_fill(strips, pieces, lane_count(walk) * walk.slot_parts, cores));
    walk.tasks = count_tasks(walk);
  }
  const bool filtered = walk.slot_parts > 1 && walk.range.slots <= kMaxInt32 && walk.chunk.row == 1;
  return {walk, how, keys, whole_groups, filtered};
}

double group_cycles(const ScatterGroups& groups, int cores) {
  const Walk& walk = groups.walk;
  const double scan = groups.filtered ? 1 : 3 * kScalarAccessCycles;
  const double each = scan + group_update_cycles(walk.run.step * walk.element_bytes) /
                                 static_cast<double>(walk.slot_parts);
  const auto updates = static_cast<double>(walk.batch.step * walk.along.size * walk.column.step);
  return busiest_core_cycles(walk, cores, updates * each + 2 * kLatencyCycles);
}

// The size of the data, if it and the output each fill one span of memory in the same order.
std::optional<int64_t> dense_bytes(const ScatterProblem& problem) {
  Axes<IndexAxis> axes = problem.outer;
  for (const IndexAxis& axis : problem.inner) axes.push_back(axis);
  if (problem.along.data_size > 1) axes.push_back(problem.along);
  axes = in_memory_order(axes, &IndexAxis::data);
  int64_t count = 1;
  for (int i = axes.size() - 1; i >= 0; count *= axes[i--].data_size) {
    if (axes[i].data != count || axes[i].out != count) return std::nullopt;
  }
  return count * element_size(problem.type);
}

bool covers_every_lane(const ScatterProblem& problem) {
  const auto covered = [](const IndexAxis& axis) { return axis.size == axis.data_size; };
  return std::all_of(problem.outer.begin(), problem.outer.end(), covered) &&
         std::all_of(problem.inner.begin(), problem.inner.end(), covered);
}

class ScatterPlan final : public IndexPlan {
 public:
  explicit ScatterPlan(const ScatterProblem& problem) : IndexPlan(problem) {
    const Update how = describe_update(problem);
    if (!problem.in_place) {
      const std::optional<int64_t> bytes = dense_bytes(problem);
      require(bytes.has_value(),
              "on an Ascend NPU, self and out must be contiguous unless out is self");
      copy_bytes_ = *bytes;
    }
    const double copy_cycles = 2 * travel_cycles(copy_bytes_);
    copy_cores_ = cores_for(copy_cycles);
    if (problem.along.size == 0) return;

    const Walk walk = walk_for_rows(problem);
    cores_ = cores_for(copy_cycles + static_cast<double>(lane_count(walk) * walk.along.size) *
                                         group_update_cycles(walk.run.size * walk.element_bytes));
    groups_ = shape_groups(walk, how, cores_);
    if (walk.run.size > 1) return;

    // Tiles carry the data to the output themselves, unless the index leaves lanes out.
    const bool saves_copy = covers_every_lane(problem);
    const auto tiles = choose_tiles(walk_for_tiles(problem), how, cores_);
    const double rival = group_cycles(*groups_, cores_) + (saves_copy ? copy_cycles / cores_ : 0);
    if (!tiles || tiles->cycles > rival) return;
    tiles_ = tiles->tiling;
    groups_.reset();
    if (saves_copy) copy_bytes_ = 0;
  }

 private:
  void launch(const IndexCall& call) const override {
    IndexCall update = call;
    if (copy_bytes_ > 0) {
      launch_copy(copy_bytes_, call, copy_cores_);
      update.data = call.out;
    }
    if (tiles_) launch_scatter_tiles(*tiles_, update, cores_of(tiles_->walk, cores_));
    if (groups_) launch_scatter_groups(*groups_, update, cores_of(groups_->walk, cores_));
  }

  int64_t copy_bytes_ = 0;
  int copy_cores_ = 0;
  int cores_ = 0;
  std::optional<ScatterTiles> tiles_;
  std::optional<ScatterGroups> groups_;
};

}  // namespace
}  // namespace aclnn_ops::ascend

namespace aclnn_ops {

std::unique_ptr<Plan> plan_scatter(const ScatterProblem& problem) {
  return std::make_unique<ascend::ScatterPlan>(problem);
}

}  // namespace aclnn_ops
