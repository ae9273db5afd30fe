#include "model/timeline/trace.h"

#include "kernels/chip.h"

namespace aclnn_ops::model {

using namespace ascend::cost;

Step& Trace::add(Step::Kind kind, Pipe pipe, double issue_cycles) {
  const double lead = static_cast<double>(*accesses_ - accesses_seen_) * kAccessCycles;
  accesses_seen_ = *accesses_;
  return steps.emplace_back(
      Step{kind, pipe, 0, false, static_cast<float>(lead + issue_cycles), 0, 0});
}

// The run that the next vector instruction or barrier can join, if nothing came in between.
Step* Trace::open_run() {
  constexpr float kLongestRun = 1e5;  // Beyond that a float would drop fractions of a cycle.
  if (steps.empty() || *accesses_ != accesses_seen_) return nullptr;
  Step& last = steps.back();
  return last.kind == Step::kCompute && last.cycles < kLongestRun ? &last : nullptr;
}

void Trace::compute(double cycles) {
  Step* run = open_run();
  if (run == nullptr) {
    run = &add(Step::kCompute, kVector, kIssueCycles);
  } else {
    run->scalar_along += static_cast<float>(kIssueCycles);
  }
  run->cycles += static_cast<float>(cycles);
  run->drained = false;
}

void Trace::copy(Pipe pipe, const Transfer& transfer) {
  add(Step::kCopy, pipe, kIssueCycles);
  transfers.push_back(transfer);
}

void Trace::set(Pipe pipe, int flag) {
  add(Step::kSet, pipe, kFlagIssueCycles).flag = static_cast<uint8_t>(flag);
}

void Trace::wait(Pipe pipe, int flag) {
  add(Step::kWait, pipe, kFlagIssueCycles).flag = static_cast<uint8_t>(flag);
}

void Trace::barrier(Pipe pipe) {
  Step* run = pipe == kVector ? open_run() : nullptr;
  if (run == nullptr) {
    add(Step::kBarrier, pipe, kFlagIssueCycles);
    return;
  }
  run->scalar_along += static_cast<float>(kFlagIssueCycles);
  if (!run->drained) run->cycles += static_cast<float>(kDrainCycles);
  run->drained = true;
}

void Trace::barrier_all() { add(Step::kBarrierAll, kScalar, kFlagIssueCycles); }

}  // namespace aclnn_ops::model
