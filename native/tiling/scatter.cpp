// Describes a scatter to the kernels, and chooses among the ways to run it.
#include "tiling/scatter.h"

#include "api/error.h"
#include "tiling/copy.h"
#include "tiling/device.h"
#include "tiling/saturation.h"

namespace aclnn_ops::ascend {
namespace {

Update describe_update(const ScatterProblem& problem) {
  Update how{};
  how.type = problem.type;
  how.mean = problem.reduction == Reduction::kMean;
  how.include_self = problem.include_self;
  how.counts_hits = how.mean || !how.include_self;
  how.constant = has_constant_updates(problem);
  if (problem.reduction == Reduction::kOverwrite) {
    const int size = element_size(problem.type);
    how.type = size == 1 ? ACL_INT8 : size == 2 ? ACL_INT16 : size == 4 ? ACL_INT32 : ACL_INT64;
    return how;
  }
  require(problem.type != ACL_DOUBLE,
          "an Ascend NPU has no float64 arithmetic, which this reduction needs; cast to float32");
  how.scale = std::ldexp(1.0f, -1 - std::ilogb(real(problem.along.size + 1)));
  how.widened = is_half(problem.type);
  how.combine = problem.reduction == Reduction::kMultiply ? Combine::kMultiply
                : problem.reduction == Reduction::kMax    ? Combine::kMax
                : problem.reduction == Reduction::kMin    ? Combine::kMin
                                                          : Combine::kAdd;
  return how;
}

// The size of the data, if it and the output each fill one span of memory in the same order.
std::optional<int64_t> dense_bytes(const ScatterProblem& problem) {
  Axes<IndexAxis> axes = problem.outer;
  for (const IndexAxis& axis : problem.inner) axes.push_back(axis);
  if (problem.along.data_size > 1) axes.push_back(problem.along);
  axes = in_memory_order(axes, &IndexAxis::data);
  int64_t count = 1;
  for (int i = axes.size() - 1; i >= 0; count *= axes[i--].data_size) {
    if (axes[i].data != count || axes[i].out != count) return std::nullopt;
  }
  return count * element_size(problem.type);
}

bool covers_every_lane(const ScatterProblem& problem) {
  const auto covered = [](const IndexAxis& axis) { return axis.size == axis.data_size; };
  return std::all_of(problem.outer.begin(), problem.outer.end(), covered) &&
         std::all_of(problem.inner.begin(), problem.inner.end(), covered);
}

// For a method that works in place, once `copy` has taken the data to the output, if it has to.
Method after_copy(Method method, const Method& copy) {
  if (!copy.launch || !method.launch) return method;
  method.cycles += copy.cycles;
  method.launch = [first = copy.launch, second = std::move(method.launch)](
                      IndexCall call, const EarlierReports& earlier) {
    first(call, {});
    call.data = call.out;
    second(call, earlier);
  };
  return method;
}

Method choose_method(const ScatterProblem& problem, int available) {
  const Update how = describe_update(problem);
  const std::optional<int64_t> bytes = problem.in_place ? 0 : dense_bytes(problem);
  require(bytes.has_value(),
          "on an Ascend NPU, self and out must be contiguous unless out is self");
  const Method no_copy{0, nullptr};
  const Method copy = *bytes > 0 ? copy_consecutive(*bytes, available) : no_copy;
  if (problem.along.size == 0) {
    return after_copy({0, [](const IndexCall&, const EarlierReports&) {}}, copy);
  }

  const Walk rows = walk_for_rows(problem);
  // Sorting and tiles carry the data to the output themselves, unless the index leaves lanes out.
  const bool needs_no_copy = covers_every_lane(problem) || problem.in_place;
  Method best = needs_no_copy ? scatter_by_sorting(rows, how, available) : Method{};
  const auto try_groups = [&] {
    if (copy.cycles + least_cycles_by_groups(rows, how, available) >= best.cycles) return;
    keep_faster(best, after_copy(scatter_by_groups(rows, how, problem.in_place, available), copy));
  };
  // The likely winner goes first, which often spares the other its tiling.
  const bool is_sparse = rows.along.size < rows.range.slots / 64;
  // Cores that share one lane in equal windows idle if its indices crowd, so tiles must beat
  // sorting clearly.
  const double sorting = best.cycles / (available > 1 ? 1.25 : 1);
  if (is_sparse) try_groups();
  if (rows.run.size == 1) {
    const Method& first = needs_no_copy ? no_copy : copy;
    const double limit = std::min(sorting, best.cycles) - first.cycles;
    keep_faster(
        best, after_copy(scatter_by_tiles(walk_for_tiles(problem), how, available, limit), first));
  }
  if (!is_sparse) try_groups();
  return best;
}

}  // namespace
}  // namespace aclnn_ops::ascend

namespace aclnn_ops {

std::unique_ptr<Plan> plan_scatter(const ScatterProblem& problem) {
  const int available = ascend::core_count();
  auto plan = ascend::plan_method(problem, ascend::choose_method(problem, available), available);
  if (problem.reduction == Reduction::kOverwrite) return plan;
  const bool wraps_on_vectors =
      (problem.type == ACL_INT16 || problem.type == ACL_INT32) &&
      (problem.reduction == Reduction::kAdd || problem.reduction == Reduction::kMultiply);
  if (wraps_on_vectors) return std::make_unique<ascend::UnsaturatedPlan>(std::move(plan));
  return ascend::converting(problem.type, std::move(plan));
}

}  // namespace aclnn_ops
