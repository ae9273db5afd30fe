// The plan of normalize. It cuts its output into boxes that threads share.
#include "cpu/normalize.h"

#include <numeric>

#include "cpu/box_plan.h"
#include "cpu/last_layout.h"

namespace aclnn_ops::cpu {
namespace {

// A box is a set of rows, and a row is usually the last axis. But a short last axis would waste
// most of each vector. So if the parameters repeat along some axis, a row is several periods.
// Failing that, the shortest axes make the whole box one row.
struct RowShape {
  int first_axis;   // The outermost axis within a row.
  int64_t periods;  // The positions of that axis in a row, or 0 for all that the box has.
  const char* name = "rows";
  int64_t box_bytes = kBoxBytes;

  explicit RowShape(const Axes<ElementAxis>& axes) : first_axis(axes.size() - 1), periods(0) {
    constexpr int64_t kShort = 64, kLong = 256, kLongestPeriod = 8192, kLeastBox = 1024;
    if (axes.back().size >= kShort) return;
    int64_t period = axes.back().size;
    for (int i = first_axis - 1; i >= 0 && period <= kLongestPeriod; period *= axes[i--].size) {
      const int64_t* strides = axes[i].strides;
      const bool repeats = std::all_of(strides, strides + kParameters, std::logical_not<>());
      if (!repeats || period * axes[i].size < max(kLeastBox, 8 * period)) continue;
      const int64_t whole_vectors =
          period < kLong ? kTablePadding / std::gcd(kTablePadding, period) : 1;
      first_axis = i;
      periods = round_up(ceil_div(kLong, period), whole_vectors);
      name = "periods";
      return;
    }
    // Rows of 4 to 7 gain from it only if some table has to be as large as the box anyway.
    bool has_full_table = false;
    for (int i = 0; i < first_axis; ++i) {
      for (int p = 0; p < kParameters; ++p)
        has_full_table |= axes[i].strides[p] && axes.back().strides[p];
    }
    if (axes.back().size >= (has_full_table ? 8 : 4)) return;
    first_axis = 0;
    name = "one row";
    box_bytes /= 2;  // Its tables are written for each box, so they should stay close.
  }
};

class NormalizePlan final : public BoxPlan {
 public:
  NormalizePlan(const NormalizeProblem& problem, const RowShape& row, double call_bytes)
      : BoxPlan(problem,
                Boxes(problem.axes, row.box_bytes / element_size(real_type(problem.input_type)),
                      row.periods ? row.first_axis : 0, max(row.periods, 1)),
                call_bytes, problem.in_place),
        problem_(problem),
        row_(row),
        real_(real_type(problem.input_type)),
        loaded_(is_small_integer(problem.input_type) ? ACL_FLOAT : problem.input_type),
        kernels_(elementwise_kernels()),
        widen_(loaded_ == problem.input_type ? nullptr
                                             : kernels_.convert(loaded_, problem.input_type)),
        write_(kernels_.convert(problem.out_type, keeps_type() ? problem.out_type : real_)) {
    for (int p = 0; p < kParameters; ++p) {
      const Parameter& parameter = problem.parameters[p];
      Source& source = sources_[p];
      source.size = element_size(parameter.type);
      source.widen = parameter.type == real_ ? nullptr : kernels_.convert(real_, parameter.type);
      for (int i = 0; i < problem.axes.size(); ++i) {
        if (problem.axes[i].strides[p] == 0 || boxes_.extent(i) == 1) continue;
        // The loops take mean and scale in one form, and likewise weight and bias.
        if (i >= row.first_axis) source.by_column = sources_[p ^ 1].by_column = true;
        if (i < row.first_axis) source.by_row = true;
      }
    }
    const bool statistics = sources_[kMean].by_column, affine = sources_[kWeight].by_column;
    normalize_ = kernels_.normalize(loaded_, keeps_type(), statistics, affine);
    if (statistics || affine) boxes_.visit_last_axis_last();
    schedule_ = Schedule(boxes_.count(), bytes_ + 4.0 * problem.count, sizeof(Scratch), bytes_);
    // Tables last for as long as a thread's claim does.
    schedule_.grain = max(schedule_.grain, min(16, boxes_.count() / 16));
  }

  void run(const Operands& operands, aclrtStream) const override {
    note_layout(row_.name);
    struct Call {
      const NormalizePlan& plan;
      const Operands& operands;
    } call{*this, operands};
    const Task task = [](const void* context, int64_t first, int64_t last, char* scratch) noexcept {
      const auto& [plan, arguments] = *static_cast<const Call*>(context);
      Tables tables{};
      for (int64_t number = first; number < last; ++number) {
        plan.normalize(arguments, plan.boxes_[number], tables,
                       *reinterpret_cast<Scratch*>(scratch));
      }
    };
    run_tasks(schedule_, task, &call);
  }

 private:
  struct Scratch : Staging {
    Buffer tables[kParameters], widened;
  };

  // The part of a parameter that a table holds, which often serves the next box too.
  struct Table {
    const void* data;
    int64_t offset;
    Extents extents;
  };
  using Tables = std::array<Table, kParameters>;

  struct Source {
    bool by_row, by_column;  // Whether its table has an entry for each.
    int size;
    Convert widen;  // Null if it has the type of the arithmetic.
  };

  bool keeps_type() const { return problem_.out_type == loaded_; }

  void normalize(const Operands& operands, const Box& box, Tables& tables, Scratch& scratch) const {
    Extents row = box.extents;
    if (row_.periods) row[row_.first_axis] = min(row_.periods, row[row_.first_axis]);
    NormalizeTile tile{nullptr, box.count, 1, {}, nullptr, out_size_, write_, stores_};
    for (int i = row_.first_axis; i < problem_.axes.size(); ++i) tile.columns *= row[i];
    for (int p = 0; p < kParameters; ++p) {
      const Source& source = sources_[p];
      Extents extents{};
      for (int i = 0; i < problem_.axes.size(); ++i) {
        extents[i] = (i < row_.first_axis ? source.by_row : source.by_column) ? row[i] : 1;
      }
      if (tables[p].extents != extents || tables[p].offset != box.offsets[p]) {
        const bool overshoots = source.by_column && tile.columns % kTablePadding != 0;
        tables[p] = {
            make_table(operands, box, static_cast<Operand>(p), extents, overshoots, scratch),
            box.offsets[p], extents};
      }
      tile.tables[p] = {tables[p].data, !source.by_row ? 0 : source.by_column ? tile.columns : 1};
    }
    through(operands, box, scratch, [&](char* out, const char* x, Stores stores) {
      if (widen_) {
        widen_(scratch.widened.bytes, x, box.count, Stores::kCached);
        x = scratch.widened.bytes;
      }
      tile.x = x;
      tile.out = out;
      tile.stores = stores;
      normalize_(tile);
    });
  }

  char* first_value(const Operands& operands, const Box& box, Operand p) const {
    const Parameter::Kind kind = problem_.parameters[p].kind;
    if (kind == Parameter::kTensor) return address(operands, box, p, sources_[p].size);
    return static_cast<char*>(number_of(operands, p, kind, real_));
  }

  // Returns the parameter itself where that will do, and otherwise a copy in `scratch`.
  const void* make_table(const Operands& operands, const Box& box, Operand p,
                         const Extents& extents, bool overshoots, Scratch& scratch) const {
    const Source& source = sources_[p];
    const bool inverts = p == kScale && problem_.scale_is_std;
    char* from = first_value(operands, box, p);
    if (boxes_.is_compact(extents, p) && !source.widen && !inverts && !overshoots) return from;

    // Each value is converted once, and then repeated along one axis after another.
    Extents distinct = extents;
    int64_t count = 1;
    char *table = scratch.tables[p].bytes, *other = scratch.out.bytes;
    for (int i = 0; i < problem_.axes.size(); ++i) {
      if (problem_.axes[i].strides[p] == 0) distinct[i] = 1;
      if (distinct[i] < extents[i])
        std::swap(table, other);  // So that it ends up in its own buffer.
      count *= distinct[i];
    }
    if (!source.widen || !boxes_.is_compact(distinct, p)) {
      char* copy = source.widen ? other : table;
      boxes_.copy({copy, Boxes::kCompact}, {from, p}, distinct, source.size);
      from = copy;
    }
    if (source.widen) source.widen(table, from, count, Stores::kCached);
    if (inverts) kernels_.invert(table, real_, count, problem_.root_eps);
    int64_t bytes = element_size(real_);
    for (int i = problem_.axes.size() - 1; i >= 0; bytes *= extents[i--]) {
      count /= distinct[i];
      if (distinct[i] == extents[i]) continue;
      kernels_.repeat_rows(other, table, count, bytes, extents[i]);
      std::swap(table, other);
    }
    return table;
  }

  const NormalizeProblem problem_;
  const RowShape row_;
  const aclDataType real_;    // The type of the arithmetic.
  const aclDataType loaded_;  // What the loops read: a box of integers is widened first.
  const ElementwiseKernels& kernels_;
  const Convert widen_, write_;
  Normalize normalize_;
  Source sources_[kParameters] = {};
  Schedule schedule_;
};

}  // namespace

std::unique_ptr<Plan> plan_normalize_slab(const NormalizeProblem& slab, double call_bytes) {
  return std::make_unique<NormalizePlan>(slab, RowShape(slab.axes), call_bytes);
}

}  // namespace aclnn_ops::cpu

std::unique_ptr<aclnn_ops::Plan> aclnn_ops::plan_normalize(const NormalizeProblem& problem) {
  return cpu::plan_normalize_slab(problem, cpu::bytes_of(problem));
}
