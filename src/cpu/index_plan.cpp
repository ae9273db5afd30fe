#include "cpu/index_plan.h"

#include "api/error.h"
#include "cpu/last_layout.h"
#include "cpu/machine.h"

namespace aclnn_ops::cpu {
namespace {

// An axis along which the index does not repeat itself, as IndexAxis has it.
struct StoredAxis {
  int64_t size, index, position;

  // The position is void afterwards.
  bool absorb(const StoredAxis& inner) {
    if (index != inner.index * inner.size) return false;
    *this = {size * inner.size, inner.index, 0};
    return true;
  }
};

// In C order.
Axes<StoredAxis> stored_axes(const IndexProblem& problem) {
  Axes<StoredAxis> axes;
  const auto add = [&axes](const IndexAxis& axis) {
    if (axis.size > 1 && axis.index != 0) axes.push_back({axis.size, axis.index, axis.position});
  };
  for (const IndexAxis& axis : problem.outer) add(axis);
  add(problem.along);
  for (const IndexAxis& axis : problem.inner) add(axis);
  return axes;
}

StoredAxis take_last(Axes<StoredAxis>& axes) {
  return axes.empty() ? StoredAxis{1, 0, 0} : take(axes, axes.size() - 1);
}

// Whether the index is broadcast so far that a bad value could turn up only after long work.
bool is_mostly_repeats(const IndexProblem& problem) {
  const double visits = 1.0 * count_lanes(problem) * problem.along.size;
  return visits > (1 << 24) && visits > 64.0 * positions(stored_axes(problem));
}

}  // namespace

Axes<IndexAxis> lane_axes(const IndexProblem& problem) {
  Axes<IndexAxis> axes;
  for (const auto* side : {&problem.outer, &problem.inner}) {
    for (const IndexAxis& axis : *side) {
      if (axis.size > 1) axes.push_back(axis);
    }
  }
  return axes;
}

Stores stores_for(double bytes) {
  // A virtual machine reports a whole socket's cache, of which it has only a share.
  return bytes > min(caches().last_level, 32 << 20) ? Stores::kStreaming : Stores::kCached;
}

IndexPlan::IndexPlan(const IndexProblem& problem, bool in_place)
    : problem_(problem),
      range_{problem.along.data_size, problem.negative},
      kernels_(index_kernels()),
      size_(element_size(problem.type)),
      index_size_(element_size(problem.index_type)),
      lanes_(count_lanes(problem)),
      checks_first_(in_place || is_mostly_repeats(problem)) {}

void IndexPlan::run(const Operands& operands, aclrtStream) const {
  note_layout(layout_name());
  uint64_t value = operands.value;
  const Cursor origin{static_cast<char*>(operands.input), static_cast<char*>(operands.index),
                      static_cast<char*>(operands.updates ? operands.updates : &value),
                      static_cast<char*>(operands.out)};
  const bool good = (!(checks_first_ || operands.check_before_writing) || check(origin)) &&
                    (operands.is_stopped || execute(origin));
  if (operands.report)
    std::fill_n(operands.report, ACLNN_OPS_INDEX_REPORT_SLOTS, aclnnOpsIndexFault{-1, 0});
  if (good) return;
  const aclnnOpsIndexFault fault = first_fault(origin);
  require(operands.report != nullptr, "index ", fault.value, " at position ", fault.position,
          " is out of range for size ", problem_.along.data_size);
  operands.report[0] = fault;
}

// Visits each stored index once, in memory order.
bool IndexPlan::check(const Cursor& origin) const {
  Axes<StoredAxis> rows = merged(in_memory_order(stored_axes(problem_), &StoredAxis::index));
  const StoredAxis run = take_last(rows);
  const Split pieces = split(run.size, 16 << 10);
  const int64_t count = positions(rows);
  const Schedule schedule(count * pieces.count, 1.0 * count * run.size * index_size_);
  return all_of(schedule, [&](int64_t item, char*) {
    const int64_t piece = pop_digit(item, pieces.count);
    int64_t offset = pieces.start(piece) * run.index;
    for_coordinates(rows, item,
                    [&](const StoredAxis& axis, int64_t i) { offset += i * axis.index; });
    return kernels_.in_range(origin.index + offset * index_size_, problem_.index_type, run.index,
                             pieces.length(piece), range_);
  });
}

aclnnOpsIndexFault IndexPlan::first_fault(const Cursor& origin) const {
  Axes<StoredAxis> rows = stored_axes(problem_);
  const StoredAxis run = take_last(rows);
  for (int64_t row = 0, count = positions(rows); row < count; ++row) {
    int64_t offset = 0, position = 0;
    for_coordinates(rows, row, [&](const StoredAxis& axis, int64_t i) {
      offset += i * axis.index;
      position += i * axis.position;
    });
    for (int64_t i = 0; i < run.size; ++i, offset += run.index) {
      const int64_t value = index_size_ == 4 ? reinterpret_cast<int32_t*>(origin.index)[offset]
                                             : reinterpret_cast<int64_t*>(origin.index)[offset];
      if (!range_.allows(value)) return {position + i * run.position, value};
    }
  }
  fail(ACLNN_ERR_PARAM_INVALID, "the index was changed during the call");
}

}  // namespace aclnn_ops::cpu
