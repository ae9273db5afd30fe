// What one core did in a launch, as far as it takes time. Cores run one after another on the host,
// so each leaves a trace, and the traces are then replayed side by side.
#pragma once

#include <deque>

#include "model/clocks.h"

namespace aclnn_ops::model {

// The side of a copy that lies in global memory.
struct Transfer {
  uintptr_t allocation;
  uint64_t offset;
  uint64_t stride;
  uint32_t bytes;
  uint16_t rows;
  bool uses_l2;
};

struct Step {
  enum Kind : uint8_t {
    kCompute,  // A run of vector instructions.
    kCopy,     // The trace's next transfer.
    kSet,
    kWait,
    kBarrier,
    kBarrierAll,
  };

  Kind kind;
  Pipe pipe;
  uint8_t flag;        // Of kSet and kWait.
  bool drained;        // The run ends with a barrier.
  float scalar_lead;   // The scalar unit's cycles before the step.
  float scalar_along;  // Those that it needs to issue the rest of the run.
  float cycles;        // Of the run.
};

class Trace {
 public:
  static constexpr int kFlags = 256;

  // `accesses` counts the core's GetValue and SetValue calls, so that those need not come here.
  explicit Trace(const uint64_t& accesses) : accesses_(&accesses) {}

  void compute(double cycles);
  void copy(Pipe pipe, const Transfer& transfer);
  void set(Pipe pipe, int flag);
  void wait(Pipe pipe, int flag);
  void barrier(Pipe pipe);
  void barrier_all();

  std::deque<Step> steps;
  std::deque<Transfer> transfers;

 private:
  Step& add(Step::Kind kind, Pipe pipe, double issue_cycles);
  Step* open_run();

  const uint64_t* accesses_;
  uint64_t accesses_seen_ = 0;
};

}  // namespace aclnn_ops::model
