// How long a tiling of the statistics takes, from the costs of kernels/chip.h.
#pragma once

#include "tiling/statistics_cut.h"

namespace aclnn_ops::ascend::statistics {

struct Estimate {
  double cycles;
  double traffic;  // The bytes requested, over those of the inputs.
  double share;    // The busiest core's work, over an even share.
};

// With each output's reduction split into `parts`.
Estimate estimate(const Cut& cut, int64_t parts, int cores);

// What no tiling can beat, with Gather or without.
double least_cycles(const Tiling& problem, bool gathers, int cores);

double elements_of(const Tiling& tiling, const Source& source);

}  // namespace aclnn_ops::ascend::statistics
