// Gathers element by element.
#include "cpu/slices.h"
#include "cpu/walk.h"

namespace aclnn_ops::cpu {
namespace {

class ElementGather final : public IndexPlan {
 public:
  explicit ElementGather(const IndexProblem& problem)
      : IndexPlan(problem, false),
        placement_(choose_placement(problem, &IndexAxis::data, false)),
        strips_(problem, &IndexAxis::data, placement_, size_),
        walk_(problem, strips_, &IndexAxis::out),
        selector_(choose_selector()),
        sweeper_(selector_ ? selector_ : kernels_.gather(walk_.kind(), size_)),
        scouts_(are_distant(problem, placement_)),
        stores_(stores_for(footprint())),
        copy_(kernels_.move(problem.type, problem.type)) {
    // Long lanes are cut too, so that few strips still make many items. Each fetches the strip.
    const IndexAxis& along = problem.along;
    const bool fetches = placement_ != Placement::kMemory;
    const int64_t each = cost_per_index(problem, placement_);
    const int64_t least =
        max((512 << 10) / each / strips_.widest, fetches ? 8 * along.data_size : 0);
    pieces_ = split(along.size, least, kChunk);
    const double cost = lanes_ * along.size * each;
    schedule_ =
        Schedule(strips_.count * pieces_.count, cost, strips_.tile_slots * size_, footprint());
  }

 private:
  const char* layout_name() const override { return selector_ ? "selection" : name_of(placement_); }

  Sweeper choose_selector() const {
    if (placement_ != Placement::kTile || walk_.kind().addressing != Addressing::kStrip) {
      return nullptr;
    }
    return kernels_.gather_by_selection(problem_.index_type, size_, problem_.along.data_size);
  }

  double footprint() const {
    const IndexAxis& along = problem_.along;
    const double read = std::min(1.0 * along.data_size * size_, 1.0 * along.size * kLine);
    return lanes_ * (read + 1.0 * along.size * (size_ + index_size_));
  }

  bool execute(const Cursor& origin) const override {
    return all_of(schedule_, [&](int64_t item, char* tile) {
      const IndexAxis &along = problem_.along, &across = strips_.across;
      const int64_t piece = pop_digit(item, pieces_.count);
      const int64_t strip = pop_digit(item, strips_.per_plane), width = strips_.width(strip);
      const Cursor lane =
          advanced(advanced(origin, strips_.others, item), across, strips_.start(strip));
      if (placement_ == Placement::kTile) {
        const Panel data{lane.data, along.data * size_, across.data * size_};
        copy_(strips_.panel(tile, size_), data, along.data_size, width, Stores::kCached);
      }
      const Cursor at = advanced(lane, along, pieces_.start(piece));
      const int64_t bytes = strips_.are_runs ? width * along.data_size * size_ : 0;
      const Upcoming upcoming{lane.data + bytes, nullptr, bytes};
      return walk_.run({sweeper_, tile ? tile : lane.data, size_, at.index, at.out,
                        pieces_.length(piece), width, upcoming, stores_, scouts_});
    });
  }

  const Placement placement_;
  const Strips strips_;
  const Walk walk_;
  const Sweeper selector_, sweeper_;
  const bool scouts_;
  const Stores stores_;
  const Move copy_;
  Split pieces_;
  Schedule schedule_;
};

// Short lanes that follow each other in memory, as do their indices and outputs.
class PermutingGather final : public IndexPlan {
 public:
  // Null for any other problem.
  static Permute choose_loop(const IndexProblem& problem) {
    const IndexAxis& along = problem.along;
    const Axes<IndexAxis> lanes = lane_axes(problem);
    const bool is_dense = along.size == 1 || (along.index == 1 && along.out == 1);
    if (lanes.empty() || along.data != 1 || !is_dense) return nullptr;
    const IndexAxis& across = lanes.back();
    const bool are_adjacent =
        across.data == along.data_size && across.index == along.size && across.out == along.size;
    const int size = element_size(problem.type);
    // Its stores overlap, so they cannot be streamed.
    const double output = 1.0 * positions(lanes) * along.size * size;
    if (!are_adjacent || across.size < 16 || stores_for(2 * output) == Stores::kStreaming) {
      return nullptr;
    }
    return index_kernels().permute(problem.index_type, size, along.data_size, along.size);
  }

  PermutingGather(const IndexProblem& problem, Permute permute)
      : IndexPlan(problem, false),
        permute_(permute),
        others_(lane_axes(problem)),
        across_(take(others_, others_.size() - 1)),
        pieces_(split(across_.size, (8 << 10) / problem.along.size)),
        schedule_(positions(others_) * pieces_.count, 16 * lanes_ * problem.along.size) {}

 private:
  const char* layout_name() const override { return "permutation"; }

  bool execute(const Cursor& origin) const override {
    return all_of(schedule_, [&](int64_t item, char*) {
      const int64_t piece = pop_digit(item, pieces_.count);
      const Cursor at = advanced(advanced(origin, others_, item), across_, pieces_.start(piece));
      return permute_({at.data, at.index, at.out, pieces_.length(piece), problem_.along.size,
                       range_, problem_.fill});
    });
  }

  const Permute permute_;
  Axes<IndexAxis> others_;
  const IndexAxis across_;
  const Split pieces_;
  const Schedule schedule_;
};

}  // namespace
}  // namespace aclnn_ops::cpu

std::unique_ptr<aclnn_ops::Plan> aclnn_ops::plan_gather(const IndexProblem& problem) {
  const bool has_rows = cpu::gathers_slices(problem);
  if (cpu::moves_panels(problem, &IndexAxis::data, has_rows))
    return cpu::plan_panel_gather(problem);
  if (has_rows) return cpu::plan_slice_gather(problem);
  if (const cpu::Permute permute = cpu::PermutingGather::choose_loop(problem)) {
    return std::make_unique<cpu::PermutingGather>(problem, permute);
  }
  return std::make_unique<cpu::ElementGather>(problem);
}
