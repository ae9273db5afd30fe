// The plans of cast and fill. Each cuts its output into pieces that threads share.
#include "cpu/box_plan.h"
#include "cpu/isa.h"

namespace aclnn_ops::cpu {

ACLNN_OPS_CHOOSE_KERNELS(ElementwiseKernels, elementwise_kernels, kElementwiseKernels)

namespace {

class CastPlan final : public BoxPlan {
 public:
  explicit CastPlan(const CastProblem& problem)
      : BoxPlan(problem,
                Boxes(problem.axes, kBoxBytes / max(element_size(problem.input_type),
                                                    element_size(problem.out_type))),
                bytes_of(problem), false),
        convert_(problem.input_type == problem.out_type
                     ? nullptr
                     : elementwise_kernels().convert(problem.out_type, problem.input_type)),
        schedule_(boxes_.count(), bytes_, convert_ ? sizeof(Staging) : 0, bytes_) {}

  void run(const Operands& operands, aclrtStream) const override {
    parallel_for(schedule_, [&](int64_t number, char* scratch) {
      const Box box = boxes_[number];
      if (!convert_) {
        return boxes_.copy({address(operands, box, kOut, out_size_), kOut},
                           {address(operands, box, kSelf, input_size_), kSelf}, box.extents,
                           out_size_, stores_);
      }
      through(operands, box, *reinterpret_cast<Staging*>(scratch),
              [&](char* to, const char* from, Stores stores) {
                convert_(to, from, box.count, stores);
              });
    });
  }

 private:
  const Convert convert_;  // Null for a copy.
  const Schedule schedule_;
};

class FillPlan final : public Plan {
 public:
  explicit FillPlan(const FillProblem& problem)
      : problem_(problem),
        kernels_(elementwise_kernels()),
        pieces_(split(problem.count * problem.size, kBoxBytes, kLine)),
        stores_(stores_for(pieces_.size)),
        schedule_(pieces_.count, pieces_.size) {}

  uint64_t workspace_size() const override { return 0; }

  void run(const Operands& operands, aclrtStream) const override {
    const uint64_t pattern = problem_.pattern(operands.value);
    parallel_for(schedule_, [&](int64_t piece, char*) {
      kernels_.fill(static_cast<char*>(operands.out) + pieces_.start(piece), pattern,
                    pieces_.length(piece), stores_);
    });
  }

 private:
  const FillProblem problem_;
  const ElementwiseKernels& kernels_;
  const Split pieces_;
  const Stores stores_;
  const Schedule schedule_;
};

}  // namespace
}  // namespace aclnn_ops::cpu

namespace aclnn_ops {

std::unique_ptr<Plan> plan_cast(const CastProblem& problem) {
  return std::make_unique<cpu::CastPlan>(problem);
}

std::unique_ptr<Plan> plan_fill(const FillProblem& problem) {
  return std::make_unique<cpu::FillPlan>(problem);
}

}  // namespace aclnn_ops
