// Along the last axis, as for features of (batch, channels, time), a row is a single element, and
// still takes a copy and a block. So the slabs are first copied side by side into the workspace,
// where they make one slab of wide rows.
#include "tiling/copy.h"
#include "tiling/device.h"
#include "tiling/segments.h"

namespace aclnn_ops::ascend::segments {
namespace {

// Copies (outer, rows, columns, width) to (outer, columns, rows, width).
Method swap_axes(aclDataType type, int64_t outer, int64_t rows, int64_t columns, int64_t width,
                 int available) {
  const int64_t matrix = rows * columns * width;
  CastProblem problem{type, type, outer * matrix, {}};
  const auto add_axis = [&problem](int64_t size, int64_t from, int64_t to) {
    ElementAxis axis{size, {}};
    axis.strides[kSelf] = from;
    axis.strides[kOut] = to;
    if (size > 1) problem.axes.push_back(axis);
  };
  add_axis(outer, matrix, matrix);
  add_axis(columns, width, rows * width);
  add_axis(rows, columns * width, width);
  add_axis(width, 1, 1);
  problem.axes = merged(problem.axes);
  return copy_views(problem, available);
}

int64_t batches_of(const SegmentProblem& problem) {
  return problem.is_batch() ? problem.segments : 1;
}

// In a padded batch each segment has its own slabs, so its results already lie side by side.
int outputs_to_copy(const SegmentProblem& problem) {
  return problem.is_batch() ? 0 : problem.with_spread ? 2 : 1;
}

SegmentProblem side_by_side(SegmentProblem problem) {
  problem.input_pitch = problem.out_pitch = problem.mean_pitch = problem.width;
  problem.axes = {};
  problem.axes.push_back({problem.width, 1, 1, 1});
  return problem;
}

class TransposedPlan final : public Plan {
 public:
  TransposedPlan(const SegmentProblem& problem, const Slabs& slabs, int available)
      : kernels_(plan_kernels(side_by_side(problem), available)),
        inward_(swap_axes(problem.input_type, batches_of(problem), slabs.count, problem.table_rows,
                          slabs.width, available)),
        outputs_(outputs_to_copy(problem)) {
    const auto bytes = [&problem](int64_t rows, aclDataType type) {
      return align_up(rows * problem.width * element_size(type), kLineBytes);
    };
    input_at_ = align_up(static_cast<int64_t>(kernels_->workspace_size()), kLineBytes);
    outputs_at_ = input_at_ + bytes(batches_of(problem) * problem.table_rows, problem.input_type);
    output_bytes_ = bytes(problem.segments, problem.out_type);
    if (outputs_ == 0) return;
    outward_ =
        swap_axes(problem.out_type, 1, problem.segments, slabs.count, slabs.width, available);
  }

  uint64_t workspace_size() const override {
    return static_cast<uint64_t>(outputs_at_ + outputs_ * output_bytes_);
  }

  void run(const Operands& operands, aclrtStream stream) const override {
    constexpr void* Operands::* kOutputs[] = {&Operands::out, &Operands::mean};
    uint8_t* const workspace = as_bytes(operands.workspace);
    Operands inner = operands;
    inner.input = workspace + input_at_;
    for (int i = 0; i < outputs_; ++i) {
      inner.*kOutputs[i] = workspace + outputs_at_ + i * output_bytes_;
    }
    allow_unwritten(operands.input);  // The padding is copied too.
    inward_.launch(copy_call(operands.input, inner.input, stream), {});
    kernels_->run(inner, stream);
    for (int i = 0; i < outputs_; ++i) {
      IndexCall call = copy_call(inner.*kOutputs[i], operands.*kOutputs[i], stream);
      call.report = report_of(operands);
      call.checked = operands.check_before_writing;
      outward_.launch(call, {});
    }
  }

 private:
  const std::unique_ptr<Plan> kernels_;
  const Method inward_;
  const int outputs_;
  Method outward_;
  int64_t input_at_;  // These two are offsets in the workspace.
  int64_t outputs_at_;
  int64_t output_bytes_;  // Of each.
};

}  // namespace

std::unique_ptr<Plan> plan_transposed(const SegmentProblem& problem, int available) {
  const Slabs slabs = slabs_of(problem);
  const int64_t row_bytes = slabs.width * element_size(problem.input_type);
  if (slabs.count == 1 || problem.table_rows == 0 || row_bytes >= kPieceBytes / 2) return nullptr;

  // In cycles of one core. Half of a padded batch is taken to be padding, which is never loaded.
  const double rows = real(problem.members) / (problem.lengths.present ? 2 : 1);
  const double saved = rows * real(slabs.count - 1) * cost::kShortRowCycles;
  const int outputs = outputs_to_copy(problem);
  const double copied =
      real(batches_of(problem) * problem.table_rows + outputs * problem.segments) *
      real(problem.width);
  const double copying = copied / cost::kGatheredPerCycle +
                         (1 + outputs) * launch_cycles(kUsualCores) * real(kUsualCores);
  if (copying >= saved) return nullptr;
  return std::make_unique<TransposedPlan>(problem, slabs, available);
}

}  // namespace aclnn_ops::ascend::segments
