// The time of a launch, from the traces of its cores.
#pragma once

#include "model/timeline/memory_system.h"
#include "model/timeline/trace.h"

namespace aclnn_ops::model {

// In cycles.
struct LaunchTime {
  double total;
  std::array<double, kPipes> busy;  // On the core that ends last, without any waiting.
  Demand shared;
};

class Timeline {
 public:
  // Every cost that kernels/chip.h marks as a guess is multiplied by `guess_scale`.
  explicit Timeline(double guess_scale) : guess_scale_(guess_scale), cache_(guess_scale) {}

  LaunchTime replay(const std::deque<Trace>& traces);

 private:
  double guess_scale_;
  Cache cache_;
};

}  // namespace aclnn_ops::model
