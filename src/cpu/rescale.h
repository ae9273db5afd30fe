// The slow path for float64, which has no wider type in which squares cannot leave the range.
#pragma once

#include "api/problem.h"

namespace aclnn_ops::cpu {

// Whether moments may have been spoiled by overflow or underflow. See Moments for the marks.
bool out_of_range(double mean, double m2);

// Computes one output again, scaled by a power of two. `x` and `given` address its first element.
void measure_rescaled(const StatisticsProblem& problem, const double* x, const void* given,
                      double& mean, double& spread);

}  // namespace aclnn_ops::cpu
