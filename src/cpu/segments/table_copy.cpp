#include "cpu/segments/table_copy.h"

#include "api/elementwise.h"
#include "cpu/arithmetic.h"

namespace aclnn_ops::cpu::segments {
namespace {

constexpr double kMostCopiedBytes = 64 << 20;

class AfterACopy final : public Plan {
 public:
  explicit AfterACopy(SegmentProblem problem)
      : bytes_(problem.table_rows * problem.width * element_size(problem.input_type)) {
    Axes<ElementAxis> axes;
    const int64_t count = problem.table_rows * problem.width;
    int64_t dense = count;
    // Adds an axis to the copy, and gives the problem the copy's stride for it.
    const auto lay_out = [&](int64_t size, int64_t& stride) {
      axes.push_back({size, {}});
      axes.back().strides[kSelf] = stride;
      axes.back().strides[kOut] = stride = dense /= size;
    };
    lay_out(problem.table_rows, problem.input_pitch);
    for (RowAxis& axis : problem.axes) lay_out(axis.size, axis.input);
    problem.axes = merged(problem.axes);
    copy_ = plan_cast({problem.input_type, problem.input_type, count, merged(axes)});
    reduce_ = plan_segments(problem);
  }

  uint64_t workspace_size() const override { return 0; }

  void run(const Operands& operands, aclrtStream stream) const override {
    const std::unique_ptr<char[]> table(new char[bytes_]);
    Operands copying, reducing = operands;
    copying.input = operands.input;
    copying.out = reducing.input = table.get();
    copy_->run(copying, stream);
    reduce_->run(reducing, stream);
  }

 private:
  const int64_t bytes_;
  std::unique_ptr<Plan> copy_, reduce_;
};

}  // namespace

bool gains_from_a_copy(const SegmentProblem& problem) {
  const auto is_consecutive = [](const RowAxis& axis) { return axis.input == 1; };
  const double bytes = 1.0 * problem.table_rows * problem.width * element_size(problem.input_type);
  return problem.index.present && !problem.axes.empty() &&
         std::none_of(problem.axes.begin(), problem.axes.end(), is_consecutive) &&
         problem.table_rows > 1 && problem.members >= problem.table_rows / 2 &&
         bytes <= kMostCopiedBytes;
}

std::unique_ptr<Plan> plan_after_a_copy(const SegmentProblem& problem) {
  return std::make_unique<AfterACopy>(problem);
}

}  // namespace aclnn_ops::cpu::segments
