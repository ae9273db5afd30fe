// Gathers whole rows, into another array or in place.
#include <cstring>
#include <utility>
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
      : SlicePlan(problem, false, is_row),
        copy_(kernels_.update_rows(problem.type, problem.type, Reduction::kOverwrite)),
        pieces_(split(problem.along.size, min(kChunk, (32 << 10) / (rows_.strips.step * size_)))),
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

// Reorders the rows of one array, as a beam search does with its cache. A row is overwritten only
// after every row that takes its value, so each is copied once, and one that stays is not touched.
class GatherInPlace final : public SlicePlan {
 public:
  explicit GatherInPlace(const IndexProblem& problem)
      : SlicePlan(problem, true, is_row, strip_bytes(problem)),
        copy_(kernels_.update_rows(problem.type, problem.type, Reduction::kOverwrite)),
        fill_(fill_row(problem, rows_.strips.step)),
        spare_bytes_(round_up(rows_.strips.step * size_, kLine)) {
    const double bytes = lanes_ * problem.along.size * size_;
    schedule_ = Schedule(strip_count(), 2 * bytes + 512.0 * strip_count() * problem.along.size,
                         spare_bytes_ + problem.along.size * sizeof(Link), bytes);
  }

 private:
  struct Link {
    int64_t source;   // The row whose value this one takes. Negative for the fill.
    int64_t readers;  // The rows that have yet to take this one's value, or kWritten.
  };
  static constexpr int64_t kWritten = -1;

  // Threads can share only strips, so a row is cut finer where there would be few.
  static int64_t strip_bytes(const IndexProblem& problem) {
    return clamp(count_lanes(problem) * element_size(problem.type) / 16, 2 << 10,
                 Rows::kStripBytes);
  }

  const char* layout_name() const override { return "slices in place"; }

  bool execute(const Cursor& origin) const override {
    return all_of(schedule_, [&](int64_t item, char* scratch) {
      Cursor at = origin;
      const int64_t width = enter_strip(at, item), count = problem_.along.size;
      Link* links = reinterpret_cast<Link*>(scratch + spare_bytes_);
      std::fill_n(links, count, Link{});
      const auto link = [=](int64_t i, int64_t slot, auto) {
        links[i].source = slot;
        if (slot >= 0) ++links[slot].readers;
      };
      if (!for_each_slot(at, 0, count, link)) return false;
      move_rows(at.out, width, links, scratch);
      return true;
    });
  }

  void move_rows(char* strip, int64_t width, Link* links, const char* spare_row) const {
    const int64_t count = problem_.along.size, pitch = problem_.along.out * size_;
    const int64_t fill = distance(strip, fill_.data()), spare = distance(strip, spare_row);
    int64_t to[kChunk], from[kChunk], listed = 0;
    const auto flush = [&] {
      copy_({strip, to}, {strip, from}, std::exchange(listed, 0), width, Stores::kCached);
    };
    const auto move = [&](int64_t target, int64_t source) {
      to[listed] = target;
      from[listed] = source;
      if (++listed == kChunk) flush();
    };

    // Writing a row that nobody needs may leave its source needed by nobody.
    for (int64_t first = 0; first < count; ++first) {
      for (int64_t row = first; row >= 0 && links[row].readers == 0; row = links[row].source) {
        const int64_t source = links[row].source;
        move(row * pitch, source < 0 ? fill : source * pitch);
        links[row].readers = kWritten;
        if (source >= 0) --links[source].readers;
      }
    }
    // The rest form cycles. Each is opened by setting one row aside.
    for (int64_t first = 0; first < count; ++first) {
      if (links[first].readers == kWritten || links[first].source == first) continue;
      move(spare, first * pitch);
      for (int64_t row = first; links[row].readers != kWritten; row = links[row].source) {
        const int64_t source = links[row].source;
        move(row * pitch, source == first ? spare : source * pitch);
        links[row].readers = kWritten;
      }
    }
    flush();
  }

  const UpdateRows copy_;
  const std::vector<char> fill_;
  const int64_t spare_bytes_;
  Schedule schedule_;
};

}  // namespace

bool gathers_slices(const IndexProblem& problem) { return has_rows(problem, is_row); }

std::unique_ptr<Plan> plan_slice_gather(const IndexProblem& problem) {
  return std::make_unique<SliceGather>(problem);
}

}  // namespace aclnn_ops::cpu

std::unique_ptr<aclnn_ops::Plan> aclnn_ops::plan_gather_in_place(const IndexProblem& problem) {
  return std::make_unique<cpu::GatherInPlace>(problem);
}
