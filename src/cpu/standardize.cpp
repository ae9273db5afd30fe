// The plan of standardize, which applies its statistics while the data is still in cache: row by
// row where it can, and otherwise slab by slab.
#include "cpu/box_plan.h"
#include "cpu/last_layout.h"
#include "cpu/normalize.h"
#include "cpu/standardize_rows.h"

namespace aclnn_ops::cpu {
namespace {

constexpr int64_t kSlabBytes = 4 << 20;    // Of input. A last-level cache holds that much.
constexpr int64_t kShortestRun = 4 << 10;  // Memory delivers shorter pieces too slowly.

// Cuts the kept axis that is outermost in the input, and takes two steps on each slab.
class SlabPlan final : public Plan {
 public:
  explicit SlabPlan(const StandardizeProblem& problem) {
    const int size = element_size(problem.input_type);
    int cut = 0;
    int64_t stride = 0;
    for (int i = 0; i < problem.axes.size(); ++i) {
      const int64_t* strides = problem.axes[i].strides;
      if (strides[kScale] == 0 || magnitude(strides[kSelf]) <= stride) continue;
      cut = i;
      stride = magnitude(strides[kSelf]);
    }
    const ElementAxis& axis = problem.axes[cut];
    const int64_t most = max(kSlabBytes / size / (problem.count / axis.size), 1);
    slabs_ = split(axis.size, stride >= ceil_div(kShortestRun / size, most) ? most : axis.size);

    steps_[kSelf] = axis.strides[kSelf] * size;
    steps_[kOut] = axis.strides[kOut] * element_size(problem.out_type);
    for (const Operand p : {kWeight, kBias}) {
      steps_[p] = axis.strides[p] * element_size(problem.parameters[p].type);
    }
    last_ = plan_slab(problem, cut, slabs_.length(slabs_.count - 1));
    if (slabs_.count > 1) whole_ = plan_slab(problem, cut, slabs_.step);
  }

  uint64_t workspace_size() const override {
    return std::max(last_->workspace_size(), whole_ ? whole_->workspace_size() : 0);
  }

  void run(const Operands& operands, aclrtStream stream) const override {
    for (int64_t slab = 0; slab < slabs_.count; ++slab) {
      Operands moved = operands;
      for (const Operand p : {kWeight, kBias, kSelf, kOut}) {
        void*& address = moved.*kOperandFields[p];
        address = static_cast<char*>(address) + slabs_.start(slab) * steps_[p];
      }
      (slab + 1 < slabs_.count ? whole_ : last_)->run(moved, stream);
    }
    note_layout(slabs_.count > 1 ? "slabs" : "one slab");
  }

 private:
  static std::unique_ptr<Plan> plan_slab(const StandardizeProblem& problem, int cut,
                                         int64_t extent) {
    StandardizeProblem slab = problem;
    slab.count = problem.count / problem.axes[cut].size * extent;
    slab.axes[cut].size = extent;
    // The statistics stay dense.
    int64_t stride = 1;
    for (int i = slab.axes.size() - 1; i >= 0; --i) {
      int64_t* strides = slab.axes[i].strides;
      if (strides[kScale] == 0) continue;
      if (strides[kMean] != 0) strides[kMean] = stride;
      strides[kScale] = stride;
      stride *= slab.axes[i].size;
    }
    // The loops take no axis of size 1, unless it is the only one.
    if (extent == 1 && slab.axes.size() > 1) take(slab.axes, cut);
    return plan_in_two_steps(slab, plan_normalize_slab(slab, bytes_of(problem)));
  }

  Split slabs_;
  int64_t steps_[kOperands] = {};  // In bytes, along the axis that is cut.
  std::unique_ptr<Plan> whole_, last_;
};

}  // namespace
}  // namespace aclnn_ops::cpu

std::unique_ptr<aclnn_ops::Plan> aclnn_ops::plan_standardize(const StandardizeProblem& problem) {
  if (auto rows = cpu::plan_standardize_rows(problem)) return rows;
  return std::make_unique<cpu::SlabPlan>(problem);
}
