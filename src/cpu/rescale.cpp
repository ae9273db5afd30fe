#include "cpu/rescale.h"

#include <cmath>

#include "cpu/arithmetic.h"

namespace aclnn_ops::cpu {

bool out_of_range(double mean, double m2) {
  if (std::isnan(m2) || (m2 == 0 && std::signbit(m2))) return false;
  // Beside a mean of 2^-400, any deviation is at least 2^-453, and its square is normal.
  return !(m2 >= 0 && m2 < HUGE_VAL) || (m2 < 0x1p-900 && std::abs(mean) < 0x1p-400);
}

void measure_rescaled(const StatisticsProblem& problem, const double* x, const void* given,
                      double& mean, double& spread) {
  Axes<StatisticsAxis> outer;
  for (const StatisticsAxis& axis : problem.axes) {
    if (axis.reduced) outer.push_back(axis);
  }
  const StatisticsAxis inner =
      outer.empty() ? StatisticsAxis{1, true, 0, 0, 0} : take(outer, outer.size() - 1);
  const auto given_at = [&](int64_t at) -> double {
    if (!problem.mean_is_given || problem.around_zero) return 0;
    if (problem.mean_type == ACL_FLOAT) return static_cast<const float*>(given)[at];
    return static_cast<const double*>(given)[at];
  };
  const auto for_each = [&](const auto& visit) {
    for (int64_t row = 0, rows = positions(outer); row < rows; ++row) {
      int64_t input = 0, centre = 0;
      for_coordinates(outer, row, [&](const StatisticsAxis& axis, int64_t i) {
        input += i * axis.input;
        centre += i * axis.mean;
      });
      for (int64_t i = 0; i < inner.size; ++i) {
        visit(x[input + i * inner.input], given_at(centre + i * inner.mean));
      }
    }
  };

  double largest = 0, special = 0;
  for_each([&](double value, double centre) {
    if (!std::isfinite(value) || !std::isfinite(centre))
      special += problem.around_zero ? std::abs(value) : value - centre;
    largest = std::max({largest, std::abs(value), std::abs(centre)});
  });
  if (special != 0) {
    mean = special;
    spread = problem.around_zero ? 1 / special : NAN;
    return;
  }
  if (largest == 0) return;

  const double scale = std::ldexp(1.0, -clamp(std::ilogb(largest), -1000, 1000));
  const auto count = static_cast<double>(problem.count);
  double pivot = 0, sum = 0, squares = 0;
  // The second round takes out the first's rounding errors, and leaves a constant exact.
  for (int round = 0; round < (problem.mean_is_given ? 0 : 2); ++round, sum = 0) {
    for_each([&](double value, double) { sum += value * scale - pivot; });
    pivot += sum / count;
  }
  for_each([&](double value, double centre) {
    const double deviation = value * scale - centre * scale - pivot;
    squares += deviation * deviation;
  });
  const int64_t freedom = problem.count - problem.correction;
  const double deviation = freedom > 0 ? std::sqrt(squares / freedom) / scale : 0;
  mean = pivot / scale;
  const double root = std::max(std::hypot(deviation, std::sqrt(problem.eps)), problem.least_root);
  spread = problem.invert ? 1 / root : deviation;
}

}  // namespace aclnn_ops::cpu
