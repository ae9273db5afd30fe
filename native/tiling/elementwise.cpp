// The plans of normalize, cast and fill, and the search for a normalize's tiling.
#include <cmath>
#include <cstring>
#include <numeric>

#include "api/error.h"
#include "kernels/index.h"
#include "tiling/cores.h"
#include "tiling/device.h"
#include "tiling/normalize_cut.h"
#include "tiling/saturation.h"

namespace aclnn_ops::ascend::normalize {
namespace {

// Every core loads the parameters that its tiles need, so a tiling can waste traffic on them.
constexpr double kMostTraffic = 1.045;

// Returns the bytes of all operands, or refuses what the kernels cannot address.
double check_operands(const NormalizeProblem& problem) {
  constexpr const char* kNames[kOperands] = {"mean", "scale", "weight", "bias", "self", "out"};
  double bytes = 0;
  for (int operand = 0; operand < kOperands; ++operand) {
    const bool is_parameter = operand < kParameters;
    if (is_parameter && problem.parameters[operand].kind != Parameter::kTensor) continue;
    int64_t count = 1;
    for (int i = problem.axes.size() - 1; i >= 0; --i) {
      const int64_t stride = problem.axes[i].strides[operand];
      if (is_parameter && stride == 0) continue;
      require(stride == count, kNames[operand], " must be contiguous on this device");
      count *= problem.axes[i].size;
    }
    const aclDataType type = is_parameter       ? problem.parameters[operand].type
                             : operand == kSelf ? problem.input_type
                                                : problem.out_type;
    bytes += static_cast<double>(count) * element_size(type);
  }
  return bytes;
}

class Search {
 public:
  explicit Search(const NormalizeProblem& problem)
      : problem_(problem), compulsory_(check_operands(problem)), cores_(core_count()) {
    for (int column_axis = 0; column_axis < problem.axes.size(); ++column_axis) {
      const int64_t size = problem.axes[column_axis].size, inner = stride(column_axis);
      if (inner > kMaxTileElements) continue;
      try_sizes({-1, column_axis, 1, 1, false});
      for (int row_axis = 0; row_axis < column_axis; ++row_axis) {
        try_sizes({row_axis, column_axis, 1, size, true});
        for (int64_t run = kShortestRun; run <= kLongestRun && run < size * inner; run *= 2) {
          if (run < inner) continue;
          try_sizes({row_axis, column_axis, 1, even_extent(column_axis, run / inner), false});
        }
        if (row_axis < column_axis - 1) try_sizes({row_axis, column_axis, 1, size, false});
      }
    }
  }

  // There always is one, since a piece of the last axis fits.
  const Candidate& best() const { return best_; }

 private:
  static constexpr int64_t kShortestRun = 128, kLongestRun = 8192;

  int64_t stride(int axis) const { return problem_.axes[axis].strides[kSelf]; }

  // About `most`, in equal pieces that end on a line, or as near to one as they can.
  int64_t even_extent(int axis, int64_t most) const {
    const int64_t size = problem_.axes[axis].size;
    if (most >= size) return size;
    constexpr int64_t kHalvesInLine = kLineBytes / 2;
    int64_t multiple = kHalvesInLine / std::gcd(kHalvesInLine, stride(axis));
    while (multiple > most) multiple /= 2;
    const int64_t pieces = divide_up(size, align_down(most, multiple));
    return align_up(divide_up(size, pieces), multiple);
  }

  // Tries ever smaller tiles by shrinking the outer axis, until they are too many to be of use.
  void try_sizes(Cut cut) {
    const bool one_row = cut.row_axis < 0;
    const int axis = one_row ? cut.column_axis : cut.row_axis;
    const int64_t unit =
        one_row || cut.all_rows ? stride(axis) : cut.column_extent * stride(cut.column_axis);
    int64_t& extent = one_row ? cut.column_extent : cut.row_extent;
    int fitting = 0;
    for (int64_t most = kMaxTileElements / unit; most >= (one_row ? 1 : 2);
         most = std::min(most, extent) * 4 / 5) {
      extent = even_extent(axis, most);
      Candidate candidate;
      if (!evaluate(problem_, cut, cores_, candidate)) continue;
      const double waste = std::max(0.0, candidate.bytes / compulsory_ - kMostTraffic);
      const double score = candidate.cycles * (waste > 0 ? 2 + waste : 1);
      if (score < score_) best_ = candidate, score_ = score;
      if (++fitting >= 3 && (candidate.tiling.tiles > 4 * cores_ || extent * unit < 1024)) return;
    }
  }

  const NormalizeProblem& problem_;
  const double compulsory_;
  const int cores_;
  Candidate best_{};
  double score_ = HUGE_VAL;
};

// For tests: how the mean's table is made.
const char* variant_of(const Tiling& tiling) {
  const Table& table = tiling.tables[kMean];
  const bool gathered = table.offsets_of >= 0;
  if (table.form <= Form::kNumber) return "no table";
  if (table.span > 1) return gathered ? "spread, gathered" : "spread";
  if (table.form == Form::kByRow) return gathered ? "by row, gathered" : "by row";
  if (table.form == Form::kByColumn) return gathered ? "by column, gathered" : "by column";
  return gathered ? "by element, gathered" : "by element";
}

class NormalizePlan final : public Plan {
 public:
  explicit NormalizePlan(const NormalizeProblem& problem)
      : problem_(problem), choice_(Search(problem).best()) {}

  uint64_t workspace_size() const override { return 0; }

  void run(const Operands& operands, aclrtStream stream) const override {
    const Addresses addresses{operands.input,
                              {operands.mean, operands.scale, operands.weights, operands.bias},
                              operands.out};
    Tiling tiling = choice_.tiling;
    for (int i = 0; i < kTables; ++i) {
      if (problem_.parameters[i].kind != Parameter::kNumber) continue;
      std::memcpy(&tiling.tables[i].number, &(operands.*kNumberFields[i]), sizeof(float));
    }
    name_variant(variant_of(tiling));
    launch_normalize(tiling, addresses, choice_.cores, stream);
  }

 private:
  const NormalizeProblem problem_;
  const Candidate choice_;
};

// Each further core saves its share of the time, and delays the launch.
int cores_to_stream(int64_t bytes) {
  const double cycles = static_cast<double>(bytes) / cost::kLoadBytesPerCycle;
  return static_cast<int>(
      std::clamp<double>(std::sqrt(cycles / cost::kCoreStartCycles), 1, core_count()));
}

class CopyPlan final : public Plan {
 public:
  explicit CopyPlan(int64_t bytes) : bytes_(bytes), cores_(cores_to_stream(2 * bytes)) {}

  uint64_t workspace_size() const override { return 0; }

  void run(const Operands& operands, aclrtStream stream) const override {
    IndexCall call{};
    call.data = static_cast<uint8_t*>(operands.input);
    call.out = static_cast<uint8_t*>(operands.out);
    call.stream = stream;
    launch_copy(bytes_, call, cores_);
  }

 private:
  const int64_t bytes_;
  const int cores_;
};

class FillPlan final : public Plan {
 public:
  explicit FillPlan(const FillProblem& problem)
      : problem_(problem), cores_(cores_to_stream(problem.count * problem.size)) {}

  uint64_t workspace_size() const override { return 0; }

  void run(const Operands& operands, aclrtStream stream) const override {
    launch_fill(operands.out, problem_.pattern(operands.value), problem_.count * problem_.size,
                cores_, stream);
  }

 private:
  const FillProblem problem_;
  const int cores_;
};

}  // namespace
}  // namespace aclnn_ops::ascend::normalize

namespace aclnn_ops {

std::unique_ptr<Plan> plan_normalize(const NormalizeProblem& problem) {
  require(problem.input_type != ACL_DOUBLE && problem.out_type != ACL_DOUBLE,
          "this device has no float64 arithmetic");
  return ascend::converting(
      element_size(problem.input_type) == 2 ? problem.input_type : problem.out_type,
      std::make_unique<ascend::normalize::NormalizePlan>(problem));
}

std::unique_ptr<Plan> plan_cast(const CastProblem& problem) {
  const NormalizeProblem plain{problem, {}, false, 0, false};
  if (problem.input_type != problem.out_type) return plan_normalize(plain);
  ascend::normalize::check_operands(plain);
  return std::make_unique<ascend::normalize::CopyPlan>(problem.count *
                                                       element_size(problem.input_type));
}

std::unique_ptr<Plan> plan_fill(const FillProblem& problem) {
  return std::make_unique<ascend::normalize::FillPlan>(problem);
}

}  // namespace aclnn_ops
