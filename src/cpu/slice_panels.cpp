// Gathers or overwrites slices that are not long rows. Each index moves a panel of lanes with one
// strided copy, so the index need not be repeated for each element.
#include "cpu/copy.h"
#include "cpu/slices.h"

namespace aclnn_ops::cpu {
namespace {

constexpr int64_t kShortestSide = 8;  // A copy's loop over fewer lanes is mostly overhead.

bool is_side(const IndexAxis& axis) { return axis.index == 0 && axis.size >= kShortestSide; }

// The side along which an operand's elements lie closest, if any is left.
IndexAxis take_side(Axes<IndexAxis>& lanes, Stride stride) {
  lanes = in_memory_order(lanes, stride);
  for (int i = lanes.size() - 1; i >= 0; --i) {
    if (is_side(lanes[i])) return take(lanes, i);
  }
  return kSingleLane;
}

class SlicePanels final : public IndexPlan {
 public:
  SlicePanels(const IndexProblem& problem, bool scatters, bool in_place)
      : IndexPlan(problem, in_place),
        scatters_(scatters),
        source_(scatters ? &IndexAxis::updates : &IndexAxis::data),
        data_(problem,
              scatters && !in_place ? DataCopy::Part::kEverything : DataCopy::Part::kNothing),
        others_(lane_axes(problem)),
        columns_(take_side(others_, &IndexAxis::out)),
        rows_(take_side(others_, source_)),
        copy_(kernels_.copy(size_)) {
    const IndexAxis& along = problem.along;
    const int64_t elements = panel_elements();
    const bool transposes =
        rows_.size > 1 && magnitude(rows_.*source_) < magnitude(columns_.*source_);
    column_pieces_ =
        split(columns_.size, transposes ? max(16, elements / min(rows_.size, 64)) : elements, 16);
    row_pieces_ = split(rows_.size, max(1, elements / column_pieces_.step));
    // A scatter's duplicates must meet in order, so threads share only its lanes.
    const int64_t each = row_pieces_.step * column_pieces_.step;
    pieces_ = split(along.size, scatters ? along.size : max(kChunk, (64 << 10) / each));
    schedule_ =
        Schedule(positions(others_) * row_pieces_.count * column_pieces_.count * pieces_.count,
                 24 * lanes_ * along.size);
  }

 private:
  const char* layout_name() const override { return "panels"; }

  // Where several slices share a line, a panel's lines should stay in cache from index to index.
  int64_t panel_elements() const {
    const IndexAxis& along = problem_.along;
    const int64_t step = min(magnitude(along.out), magnitude(along.*source_)) * size_;
    if (step >= kLine) return 4096;
    const int64_t lane = max(step, 1) * max(along.size, along.data_size);
    return clamp((16 << 10) / lane, 64, 2048);
  }

  bool execute(const Cursor& origin) const override {
    data_.run(origin.out, origin.data);
    return all_of(schedule_, [&](int64_t item, char*) {
      const IndexAxis& along = problem_.along;
      const int64_t piece = pop_digit(item, pieces_.count);
      const int64_t column = pop_digit(item, column_pieces_.count);
      const int64_t row = pop_digit(item, row_pieces_.count);
      const Cursor at =
          advanced(advanced(advanced(origin, others_, item), rows_, row_pieces_.start(row)),
                   columns_, column_pieces_.start(column));
      uint64_t fill = problem_.fill;
      const auto panel = [&](char* corner, Stride stride, int64_t position) {
        return Panel{corner + position * (along.*stride) * size_, rows_.*stride * size_,
                     columns_.*stride * size_};
      };
      const auto move = [&](const Panel& to, const Panel& from) {
        copy_(to, from, row_pieces_.length(row), column_pieces_.length(column), Stores::kCached);
      };
      for (int64_t i = pieces_.start(piece), end = i + pieces_.length(piece); i < end; ++i) {
        int64_t slot = index_at(advanced(at, along, i));
        if (!range_.resolve(slot)) return false;
        if (scatters_) {
          if (slot >= 0) move(panel(at.out, &IndexAxis::out, slot), panel(at.updates, source_, i));
        } else {
          move(panel(at.out, &IndexAxis::out, i),
               slot >= 0 ? panel(at.data, source_, slot)
                         : Panel{reinterpret_cast<char*>(&fill), 0, 0});
        }
      }
      return true;
    });
  }

  const bool scatters_;
  const Stride source_;
  const DataCopy data_;
  Axes<IndexAxis> others_;
  const IndexAxis columns_, rows_;
  const Move copy_;
  Split column_pieces_, row_pieces_, pieces_;
  Schedule schedule_;
};

}  // namespace

// The limits were measured on Zen 3, over random layouts.
bool moves_panels(const IndexProblem& problem, Stride source, bool has_rows) {
  const IndexAxis& along = problem.along;
  int64_t lanes = 1, row = 1;
  int closer = 0;  // In how many of the two operands some side has shorter steps than dim.
  for (const auto* axes : {&problem.outer, &problem.inner}) {
    for (const IndexAxis& axis : *axes) {
      if (axis.out == 1) row = axis.size;
      if (!is_side(axis)) continue;
      lanes *= axis.size;
      closer = max(closer, (magnitude(axis.out) < magnitude(along.out)) +
                               (magnitude(axis.*source) < magnitude(along.*source)));
    }
  }
  if (lanes == 1) return false;
  if (!has_rows) return along.size < 32 || (closer > 0 && lanes >= (closer == 2 ? 16 : 64));
  // A list of rows is quicker, unless it is so short that making it is most of the work.
  return lanes > row && along.size < 16 && along.size * row * element_size(problem.type) <= 1024;
}

std::unique_ptr<Plan> plan_panel_gather(const IndexProblem& problem) {
  return std::make_unique<SlicePanels>(problem, false, false);
}

std::unique_ptr<Plan> plan_panel_scatter(const ScatterProblem& problem) {
  return std::make_unique<SlicePanels>(problem, true, problem.in_place);
}

}  // namespace aclnn_ops::cpu
