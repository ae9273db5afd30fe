// Tiles the two gather kernels, and chooses among the ways to use them.
#include "tiling/index_tiles.h"

namespace aclnn_ops::ascend {
namespace {

class GatherKernel final : public TileKernel {
 public:
  explicit GatherKernel(uint64_t fill) : fill_(fill) {
    tile_operands = kDataBit;
    chunk_operands = kIndexBit | kOutBit;
  }

  int64_t spare_bytes(const TileShape& shape) const override {
    GatherTiles tiling;
    return lay_out(shape, tiling);
  }

  Work chunk_work(const TileShape& shape, Misses misses) const override {
    const Walk& walk = shape.walk;
    Traffic output = shape.chunk.traffic(walk.element_bytes, misses.stores);
    if (walk.along.step == 1) output.copies = 1;  // Even if the index takes one for each batch.
    Work work = store_work(output) + guard_work(walk.index_bytes, walk.capacity) +
                vector_work(2, 3, walk.capacity) + pick_work(walk.element_bytes, walk.capacity);
    // IndexLoader keeps a chunk that all tasks share.
    const bool is_kept = walk.batch.strides.index == 0 && walk.loop_count == 0 &&
                         walk.column.step == walk.column.size && walk.along.step == walk.along.size;
    if (!is_kept) work += load_work(shape.chunk.traffic(walk.index_bytes, misses.loads));
    if (shape.is_windowed()) work += load_work(output) + vector_work(4, 5, walk.capacity);
    return work;
  }

  void launch(const TileShape& shape, const IndexCall& call, int cores) const override {
    GatherTiles tiling;
    lay_out(shape, tiling);
    tiling.walk = shape.walk;
    launch_gather_tiles(tiling, call, cores);
  }

 private:
  // A tile starts with a block of the fill value, and a window has a row of zeros on each side.
  int64_t lay_out(const TileShape& shape, GatherTiles& tiling) const {
    const Walk& walk = shape.walk;
    const int64_t size = walk.element_bytes;
    const int64_t places = walk.capacity;
    const int64_t zeros =
        shape.is_windowed() ? align_up(shape.tile.pitches.row * size, kBlockBytes) : 0;
    tiling.tile = {shape.tile.pitches, static_cast<int32_t>(shape.window),
                   static_cast<int32_t>((kBlockBytes + zeros) / size)};
    tiling.fill = fill_;
    Budget budget(kCheckingBytes);
    auto& spaces = tiling.spaces;
    spaces.tile = budget.take(kBlockBytes + 2 * zeros + shape.places() * size, shape.buffers);
    spaces.input = budget.take(places * (walk.index_bytes + (shape.is_windowed() ? size : 0)), 2);
    spaces.output = budget.take(places * size, 2);
    spaces.lanes = budget.take(places * 4);
    spaces.offsets = budget.take(places * 4);
    spaces.scratch = budget.take(places * std::max<int64_t>(size, 4));
    spaces.mask = budget.take(places / 8);
    return budget.spare();
  }

  uint64_t fill_;
};

// For each index.
Work row_work(int64_t bytes) {
  return scalar_work(1) + load_work(lone_row(bytes)) + store_work({0, 1, bytes, bytes & -bytes});
}

Method gather_by_rows(Walk walk, uint64_t fill, int cores) {
  // Both stages, both chunks and the filler fit, as an index takes up a block at most.
  constexpr int64_t kStageBytes = 40 * 1024;
  const int64_t size = walk.element_bytes;
  const int64_t count = lane_count(walk) * walk.along.size;
  const int64_t lines = divide_up(walk.run.size * size, kLineBytes);
  const int64_t strips =
      pieces_to_fill(divide_up(lines, kStageBytes / kLineBytes), lines, count, cores);
  walk.run.step = std::min(divide_up(lines, strips) * kLineBytes / size, walk.run.size);
  const int64_t pitch = align_up(walk.run.step * size, kBlockBytes);
  Work all = row_work(walk.run.step * size) * (real(count * strips) / cores);
  // A core's tasks overlap their loads and stores, but each has to wait for its index.
  const auto rounds = static_cast<int64_t>(
      std::clamp(all.overlapped(cores) / (2 * cost::kLoadLatencyCycles), 1.0, 8.0));
  const int64_t elements = std::min(kStageBytes / pitch, divide_up(count * strips, rounds * cores));
  shape_index_chunk(walk, elements, elements, kStageBytes / walk.index_bytes);
  split_rows_by_chunk(walk);
  const Placement index =
      place(walk, walk.along.step, walk.along.size, kIndexBit, kBlockBytes / walk.index_bytes);
  all += load_work(index.traffic(walk.index_bytes, 1)) * (real(walk.tasks) / cores);

  Budget budget(kCheckingBytes);
  const GatherRows tiling{
      walk,
      fill,
      {budget.take(walk.capacity * walk.index_bytes, 2),
       budget.take(walk.batch.step * walk.along.step * walk.column.step * pitch, 2),
       budget.take(walk.range.skips ? pitch : 0)}};
  return {launch_cycles(cores) + cost::kLoadLatencyCycles + all.overlapped(cores),
          [=](const IndexCall& call, const EarlierReports&) {
            launch_gather_rows(tiling, call, cores_of(tiling.walk, cores));
          }};
}

Method choose_method(const IndexProblem& problem, int available) {
  const Walk rows = walk_for_rows(problem);
  const double count = real(lane_count(rows) * rows.along.size);
  const double cycles = row_work(rows.run.size * rows.element_bytes).overlapped(1) * count;
  const int cores = cores_for(cycles, available);
  if (rows.run.size > 1) return gather_by_rows(rows, problem.fill, cores);

  const Walk walk = walk_for_tiles(problem);
  Method best;
  keep_faster_tiles(best, walk, std::make_shared<GatherKernel>(problem.fill),
                    cores_for_tiles(walk, 1, available), 0, true);
  if (launch_cycles(cores) + cycles / cores < best.cycles) {
    keep_faster(best, gather_by_rows(rows, problem.fill, cores));
  }
  return best;
}

}  // namespace
}  // namespace aclnn_ops::ascend

namespace aclnn_ops {

std::unique_ptr<Plan> plan_gather(const IndexProblem& problem) {
  const int available = ascend::core_count();
  return ascend::plan_method(problem, ascend::choose_method(problem, available), available);
}

}  // namespace aclnn_ops
