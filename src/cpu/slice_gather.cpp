// Gathers whole rows.
#include <cstring>
#include <vector>

#include "cpu/slice_plan.h"
#include "cpu/slices.h"

namespace aclnn_ops::cpu {
namespace {

bool is_row(const IndexAxis& axis) { return axis.index == 0 && axis.data == 1 && axis.out == 1; }

// The row that a skipped index copies.
std::vector<char> fill_row(const IndexProblem& problem, int64_t width) {
  const int64_t size = element_size(problem.type);
  std::vector<char> row(problem.negative == Negative::kSkip ? width * size : 0);
  for (size_t i = 0; i < row.size(); i += size) std::memcpy(&row[i], &problem.fill, size);
  return row;
}

int64_t distance(const char* from, const char* to) {
  return reinterpret_cast<intptr_t>(to) - reinterpret_cast<intptr_t>(from);
}

class SliceGather final : public SlicePlan {
 public:
  explicit SliceGather(const IndexProblem& problem)
      : SlicePlan(problem, false, Rows(problem, is_row)),
        copy_(kernels_.update_rows(problem.type, problem.type, Reduction::kOverwrite)),
        pieces_(split(problem.along.size, min(kChunk, (128 << 10) / (rows_.strips.step * size_)))),
        fill_(fill_row(problem, rows_.strips.step)) {
    const double bytes = lanes_ * problem.along.size * size_;
    const bool long_rows = rows_.strips.step * size_ >= 4 * kLine;
    stores_ = long_rows ? stores_for(2 * bytes) : Stores::kCached;
    schedule_ = Schedule(strip_count() * pieces_.count,
                         2 * bytes + 128.0 * strip_count() * problem.along.size);
  }

 private:
  const char* layout_name() const override { return "slices"; }

  bool execute(const Cursor& origin) const override {
    return all_of(schedule_, [&](int64_t item, char*) {
      const int64_t piece = pop_digit(item, pieces_.count);
      const int64_t first = pieces_.start(piece), count = pieces_.length(piece);
      Cursor at = origin;
      const int64_t width = enter_strip(at, item);
      int64_t from[kChunk], to[kChunk];
      const uint64_t from_pitch = problem_.along.data * size_;
      const int64_t to_pitch = problem_.along.out * size_, fill = distance(at.data, fill_.data());
      const auto list = [=, &from, &to](int64_t i, int64_t slot, auto mode) {
        const int64_t offset = slot * from_pitch;
        from[i] = mode == Negative::kSkip ? unless_negative(slot, offset, fill) : offset;
        to[i] = (first + i) * to_pitch;
      };
      if (!for_each_slot(at, first, count, list)) return false;
      copy_({at.out, to}, {at.data, from}, count, width, stores_);
      return true;
    });
  }

  const UpdateRows copy_;
  const Split pieces_;
  const std::vector<char> fill_;
  Stores stores_;
  Schedule schedule_;
};

}  // namespace

bool gathers_slices(const IndexProblem& problem) { return Rows(problem, is_row).row.size > 1; }

std::unique_ptr<Plan> plan_slice_gather(const IndexProblem& problem) {
  return std::make_unique<SliceGather>(problem);
}

}  // namespace aclnn_ops::cpu
