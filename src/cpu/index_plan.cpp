#include "cpu/index_plan.h"

#include "api/error.h"
#include "cpu/last_layout.h"
#include "cpu/machine.h"

namespace aclnn_ops::cpu {
namespace {

// In C order, without those along which the index repeats itself.
Axes<IndexAxis> stored_axes(const IndexProblem& problem) {
  Axes<IndexAxis> axes;
  const auto add = [&axes](const IndexAxis& axis) {
    if (axis.size > 1 && axis.index != 0) axes.push_back(axis);
  };
  for (const IndexAxis& axis : problem.outer) add(axis);
  add(problem.along);
  for (const IndexAxis& axis : problem.inner) add(axis);
  return axes;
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
      lanes_(positions(lane_axes(problem))),
      in_place_(in_place) {
  for (const IndexAxis& axis : in_memory_order(stored_axes(problem), &IndexAxis::index)) {
    check_rows_.push_back({axis.size, axis.size, 0, axis.index, 0, 0, 0});
  }
  check_rows_ = merged(check_rows_);
  const double bytes = static_cast<double>(positions(check_rows_)) * index_size_;
  check_run_ = check_rows_.empty() ? kSingleLane : take(check_rows_, check_rows_.size() - 1);
  check_pieces_ = split(check_run_.size, 16 << 10);
  checking_ = Schedule(positions(check_rows_) * check_pieces_.count, bytes);
}

void IndexPlan::run(const Operands& operands, aclrtStream) const {
  note_layout(layout_name());
  uint64_t value = operands.value;
  const Cursor origin{static_cast<char*>(operands.input), static_cast<char*>(operands.index),
                      static_cast<char*>(operands.updates ? operands.updates : &value),
                      static_cast<char*>(operands.out)};
  const bool good = (!(in_place_ || operands.check_before_writing) || check(origin)) &&
                    (operands.is_stopped || execute(origin));
  if (operands.report)
    std::fill_n(operands.report, ACLNN_OPS_INDEX_REPORT_SLOTS, aclnnOpsIndexFault{-1, 0});
  if (good) return;
  const aclnnOpsIndexFault fault = first_fault(origin);
  require(operands.report != nullptr, "index ", fault.value, " at position ", fault.position,
          " is out of range for size ", problem_.along.data_size);
  operands.report[0] = fault;
}

bool IndexPlan::check(const Cursor& origin) const {
  return all_of(checking_, [&](int64_t item, char*) {
    const int64_t piece = pop_digit(item, check_pieces_.count);
    const Cursor at =
        advanced(advanced(origin, check_rows_, item), check_run_, check_pieces_.start(piece));
    return kernels_.in_range(at.index, problem_.index_type, check_run_.index,
                             check_pieces_.length(piece), range_);
  });
}

aclnnOpsIndexFault IndexPlan::first_fault(const Cursor& origin) const {
  Axes<IndexAxis> rows = stored_axes(problem_);
  const IndexAxis run = rows.empty() ? kSingleLane : take(rows, rows.size() - 1);
  for (int64_t row = 0, count = positions(rows); row < count; ++row) {
    int64_t offset = 0, position = 0;
    for_coordinates(rows, row, [&](const IndexAxis& axis, int64_t i) {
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
