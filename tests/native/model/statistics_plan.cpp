// The statistics' host plan: the views that it refuses, and shapes too large to run.
#include <cmath>
#include <random>

#include "api/backend.h"
#include "api/error.h"
#include "bench.h"
#include "tiling/statistics_search.h"

using namespace aclnn_ops;
using namespace aclnn_ops::ascend::statistics;
using model_test::expect;

namespace {

// Shape (4, 6, 5), reduced along its middle axis.
StatisticsProblem contiguous() {
  StatisticsProblem problem{ACL_FLOAT, ACL_FLOAT, ACL_FLOAT, false, false, 0, 1, 6, 20, {}};
  problem.axes.push_back({4, false, 30, 5, 5});
  problem.axes.push_back({6, true, 5, 0, 0});
  problem.axes.push_back({5, false, 1, 1, 1});
  return problem;
}

void expect_refusal(const std::string& message, void (*spoil)(StatisticsProblem&)) {
  StatisticsProblem problem = contiguous();
  spoil(problem);
  std::string error;
  try {
    plan_statistics(problem);
  } catch (const Error& refusal) {
    if (refusal.status() == ACLNN_ERR_PARAM_INVALID) error = refusal.what();
  }
  expect(error.find(message) != std::string::npos, "expected '" + message + "', got: " + error);
}

void other_views_are_refused() {
  expect(plan_statistics(contiguous()) != nullptr, "a contiguous problem is planned");
  expect_refusal("float64", [](auto& p) { p.input_type = p.spread_type = ACL_DOUBLE; });
  expect_refusal("the input must be contiguous", [](auto& p) { p.axes[0].input = 31; });
  expect_refusal("the input must be contiguous", [](auto& p) { p.axes[0].input = 0; });
  expect_refusal("the input must be contiguous", [](auto& p) { p.axes[2].input = -1; });
  expect_refusal("every output must be contiguous", [](auto& p) { p.axes[0].spread = 6; });
  expect_refusal("every output must be contiguous", [](auto& p) { p.axes[0].mean = 6; });
  expect_refusal("the mean must be contiguous", [](auto& p) {
    p.mean_is_given = true;
    p.axes[2].mean = 0;
  });
}

// Up to 2^35 elements, which fill the largest A2's memory.
Tiling random_problem(std::mt19937_64& random) {
  Tiling problem{};
  problem.rank = 1 + static_cast<int32_t>(random() % kMaxAxes);
  constexpr aclDataType kInputs[] = {ACL_FLOAT, ACL_FLOAT16, ACL_UINT8};
  problem.input.type = kInputs[random() % 3];
  problem.input.element_bytes = element_size(problem.input.type);
  problem.planes = kPlanes;
  bool reduced = random() % 2 == 0;
  int64_t stride = 1;
  for (int i = problem.rank - 1; i >= 0; --i, reduced = !reduced) {
    const double room = 35 - i - std::log2(static_cast<double>(stride));
    const double bits = 1 + static_cast<double>(random() % 1000) / 1000 * (room - 1);
    problem.axes[i] = {static_cast<int64_t>(std::exp2(bits)), 0, 0, reduced};
    problem.input.strides[i] = stride;
    problem.order[i] = i;
    stride *= problem.axes[i].size;
  }
  return problem;
}

// Whether they fit the unified buffer, and one instruction can cover each grid.
bool fit(const Buffers& buffers) {
  int64_t bytes = 0;
  for (const ascend::Space& space : buffers.spaces) bytes += int64_t{space.bytes} * space.count;
  return bytes <= ascend::kBufferBytes &&
         buffers.spaces[kFirstScratch].bytes <= ascend::kMaxRepeats * ascend::kRepeatBytes;
}

void every_shape_has_a_tiling_within_the_limits_of_a_copy() {
  std::mt19937_64 random(0);
  for (int trial = 0; trial < 2000; ++trial) {
    const Tiling tiling = choose_tiling(random_problem(random), trial % 3 == 0 ? 1 : 48);
    const std::string name = "trial " + std::to_string(trial);
    expect(tiling.parts >= 1 && tiling.parts <= tiling.reduced_tiles, name + " has parts");
    expect(fit(tiling.reducer) && fit(tiling.merger), name + " fits");
    const int32_t rows = tiling.input.row_axis;
    const int64_t size = tiling.input.element_bytes;
    expect(rows < 0 || (tiling.input.strides[rows] * size <= UINT32_MAX &&
                        tiling.axes[rows].extent <= ascend::kMaxCopyRows),
           name + " has rows that one copy can move");
  }
}

}  // namespace

int main() {
  other_views_are_refused();
  every_shape_has_a_tiling_within_the_limits_of_a_copy();
  return model_test::failures == 0 ? 0 : 1;
}
