// Chooses between the two gather kernels, and tiles the one chosen.
#include "tiling/index_plan.h"
#include "tiling/index_tiles.h"

namespace aclnn_ops::ascend {
namespace {

// The buffers of TileGatherer.
TileNeeds gather_needs(const Walk& walk) {
  const int size = walk.element_bytes;
  TileNeeds needs{};
  needs.tile_operands = kData;
  needs.chunk_operands = kIndex | kOut;
  needs.chunk_bytes = 2 * (walk.index_bytes + size) + (size == 8 ? 16 : 12);
  needs.window_chunk_bytes = 2 * size;
  return needs;
}

double tile_task_cycles(const TileShape& shape) {
  const Walk& walk = shape.walk;
  const int size = walk.element_bytes;
  const auto windows = static_cast<double>(shape.windows());
  // Gather moves 5 elements a cycle, and some ten other instructions 64 each.
  const double vector = walk.capacity * ((size == 8 ? 2 : 1) / 5.0 + 10 / 64.0);
  const double chunk = shape.chunk_placement.cycles(walk.index_bytes) +
                       shape.chunk_placement.cycles(size) * (2 - 1 / windows) + vector +
                       10 * kInstructionCycles;
  return windows * (shape.tile_placement.cycles(size) + shape.chunks() * chunk + kLatencyCycles);
}

// Of all cores together.
double row_cycles(const Walk& walk) {
  const double each = kScalarAccessCycles + 2 * kInstructionCycles +
                      2 * travel_cycles(walk.run.size * walk.element_bytes);
  return static_cast<double>(lane_count(walk) * walk.along.size) * each;
}

void shape_rows(Walk& walk, int cores) {
  // Both stages and both chunks fit, as an index takes up a block at most.
  constexpr int64_t kRowsBytes = 40 * 1024;
  const int64_t size = walk.element_bytes;
  const int64_t count = lane_count(walk) * walk.along.size;
  const int64_t pieces = divide_up(walk.run.size * size, kPieceBytes);
  const int64_t strips =
      pieces_to_fill(divide_up(pieces, kRowsBytes / kPieceBytes), pieces, count, cores);
  walk.run.step = std::min(divide_up(pieces, strips) * kPieceBytes / size, walk.run.size);
  // Four tasks a core overlap their loads and stores, and even out the last round.
  const int64_t elements = std::min(kRowsBytes / align_up(walk.run.step * size, kBlockBytes),
                                    divide_up(count * strips, cores == 1 ? 1 : 4 * cores));
  shape_index_chunk(walk, elements, elements, kRowsBytes / walk.index_bytes);
  split_rows_by_chunk(walk);
}

class GatherPlan final : public IndexPlan {
 public:
  explicit GatherPlan(const IndexProblem& problem)
      : IndexPlan(problem),
        fill_(problem.fill),
        rows_(walk_for_rows(problem)),
        cores_(cores_for(row_cycles(rows_))) {
    if (rows_.run.size == 1) {
      const Walk walk = walk_for_tiles(problem);
      const auto shape = best_tile_shape(walk, gather_needs(walk), cores_, tile_task_cycles);
      if (shape && shape->cycles < row_cycles(rows_) / cores_ + 2 * kLatencyCycles) {
        tiles_ = GatherTiles{shape->walk, shape->tile, problem.fill};
        return;
      }
    }
    shape_rows(rows_, cores_);
  }

 private:
  void launch(const IndexCall& call) const override {
    if (tiles_) return launch_gather_tiles(*tiles_, call, cores_of(tiles_->walk, cores_));
    launch_gather_rows(rows_, fill_, call, cores_of(rows_, cores_));
  }

  uint64_t fill_;
  Walk rows_;
  int cores_;
  std::optional<GatherTiles> tiles_;
};

}  // namespace
}  // namespace aclnn_ops::ascend

namespace aclnn_ops {

std::unique_ptr<Plan> plan_gather(const IndexProblem& problem) {
  return std::make_unique<ascend::GatherPlan>(problem);
}

}  // namespace aclnn_ops
