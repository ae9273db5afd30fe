// The plan of the three statistics operators on an Ascend device.
#include <limits>

#include "api/backend.h"
#include "api/error.h"
#include "tiling/cores.h"
#include "tiling/device.h"
#include "tiling/saturation.h"
#include "tiling/statistics_search.h"

namespace aclnn_ops::ascend::statistics {
namespace {

static_assert(kMaxAxes == kMaxRank);

// An operand must fill its memory in the input's order, along the axes that it `spans`.
template <class Spans>
void require_dense(const StatisticsProblem& problem, int64_t StatisticsAxis::* stride,
                   const char* name, const Spans& spans) {
  int64_t expected = 1;
  for (int i = problem.axes.size() - 1; i >= 0; --i) {
    const StatisticsAxis& axis = problem.axes[i];
    if (!spans(axis)) continue;
    require(axis.*stride == expected, "on an Ascend device, ", name,
            " must be contiguous, and all operands must have their axes in one order");
    expected *= axis.size;
  }
}

void check_views(const StatisticsProblem& problem) {
  const auto kept = [](const StatisticsAxis& axis) { return !axis.reduced; };
  if (problem.count > 0) {
    require_dense(problem, &StatisticsAxis::input, "the input", [](auto&) { return true; });
  }
  require_dense(problem, &StatisticsAxis::spread, "every output", kept);
  if (!problem.mean_is_given) {
    require_dense(problem, &StatisticsAxis::mean, "every output", kept);
  } else if (problem.count > 0) {
    require_dense(problem, &StatisticsAxis::mean, "the mean",
                  [](const StatisticsAxis& axis) { return axis.mean != 0; });
  }
}

float scale_of(const StatisticsProblem& problem) {
  if (problem.count == 0) return std::numeric_limits<float>::quiet_NaN();
  if (problem.correction >= problem.count) return 0;  // inf and NaN still give NaN.
  return static_cast<float>(1 / static_cast<double>(problem.count - problem.correction));
}

Tiling describe(const StatisticsProblem& problem) {
  Tiling tiling{};
  tiling.input.type = problem.input_type;
  tiling.input.element_bytes = element_size(problem.input_type);
  tiling.spread_type = problem.spread_type;
  tiling.mean_type = tiling.given_mean.type = problem.mean_type;
  tiling.given_mean.element_bytes = element_size(problem.mean_type);
  tiling.given_mean.arrangement = Arrangement::kGathered;
  tiling.mean = problem.mean_is_given ? Mean::kGivenPerOutput : Mean::kComputed;
  tiling.planes = problem.mean_is_given ? 1 : kPlanes;
  tiling.scale = scale_of(problem);
  tiling.eps = static_cast<float>(problem.eps);
  tiling.least_root = static_cast<float>(problem.least_root);
  tiling.invert = problem.invert;
  tiling.around_zero = problem.around_zero;

  Axes<StatisticsAxis> axes = problem.axes;
  if (axes.empty() || problem.count == 0) {
    axes = {};
    axes.push_back({problem.outputs, false, 1, 1, 0});
  }
  for (const StatisticsAxis& axis : axes) {
    const int i = tiling.rank++;
    tiling.axes[i] = {axis.size, 0, 0, axis.reduced};
    tiling.input.strides[i] = axis.input;
    tiling.given_mean.strides[i] = problem.mean_is_given ? axis.mean : 0;
    if (axis.reduced && axis.mean != 0) tiling.mean = Mean::kGivenPerElement;
  }
  int32_t* next = tiling.order;
  for (const bool broadcast : {true, false}) {
    for (int i = tiling.rank - 1; i >= 0; --i) {
      if ((tiling.given_mean.strides[i] == 0) == broadcast) *next++ = i;
    }
  }
  return tiling;
}

const char* variant_of(const Tiling& tiling) {
  switch (tiling.input.arrangement) {
    case Arrangement::kTransposed:
      return "transposed";
    case Arrangement::kGathered:
      return tiling.kept_is_inner ? "gathered columns" : "gathered rows";
    default:
      if (tiling.subtraction == Subtraction::kByBlocks)
        return tiling.kept_is_inner ? "few columns" : "short rows";
      return tiling.kept_is_inner                          ? "columns"
             : tiling.subtraction == Subtraction::kScalars ? "long rows"
                                                           : "rows";
  }
}

class StatisticsPlan : public Plan {
 public:
  explicit StatisticsPlan(const StatisticsProblem& problem)
      : cores_(core_count()), tiling_(choose_tiling(describe(problem), cores_)) {
    if (problem.count == 0) tiling_.parts = 0;
  }

  uint64_t workspace_size() const override {
    if (tiling_.parts == 1) return 0;
    const int64_t rows = tiling_.kept_tiles * tiling_.parts * tiling_.planes;
    return static_cast<uint64_t>(rows * tiling_.partial_pitch) * sizeof(float);
  }

  void run(const Operands& operands, aclrtStream stream) const override {
    const Addresses addresses{operands.input, operands.mean, operands.residual, operands.out,
                              operands.workspace};
    if (tiling_.parts > 0) {
      name_variant(variant_of(tiling_));
      launch_reduce(tiling_, addresses, cores_for(tiling_.parts), stream);
    }
    if (tiling_.parts != 1) {
      launch_merge(tiling_, addresses, cores_for(divide_up(tiling_.kept, tiling_.merge_width)),
                   stream);
    }
  }

 private:
  int cores_for(int64_t items_per_kept_tile) const {
    return static_cast<int>(std::min<int64_t>(cores_, tiling_.kept_tiles * items_per_kept_tile));
  }

  int cores_;
  Tiling tiling_;
};

}  // namespace
}  // namespace aclnn_ops::ascend::statistics

std::unique_ptr<aclnn_ops::Plan> aclnn_ops::plan_statistics(const StatisticsProblem& problem) {
  require(problem.input_type != ACL_DOUBLE,
          "an Ascend device has no float64 arithmetic; cast to float32");
  ascend::statistics::check_views(problem);
  return ascend::converting(problem.input_type,
                            std::make_unique<ascend::statistics::StatisticsPlan>(problem));
}
