// Tiles the segment operators. The offsets are on the device, so only their number is known here.
// Nothing but the launches' core counts depends on the device, so results do not either.
#include "tiling/segments.h"

#include <cmath>
#include <numeric>

#include "api/error.h"
#include "kernels/segments.h"
#include "tiling/device.h"
#include "tiling/index_plan.h"
#include "tiling/saturation.h"

namespace aclnn_ops::ascend::segments {
namespace {

constexpr int64_t kMaxColumns = 256;

// Squares are taken around a group's first row, which can cost a factor of its rows in precision.
constexpr int32_t kMaxMomentRows = 128;

// Storing and loading a hub's pieces may add this share to the traffic of its rows.
constexpr int64_t kPieceTrafficDivisor = 25;

// Fewer rows take one core less time than merging their pieces would.
constexpr int64_t kLeastHubRows = 128;

// With less to move, a core's search for its segments and its report would be a large share.
constexpr double kLeastCoreBytes = 48 << 10;

int64_t in_repeats(int64_t bytes) { return align_up(bytes, kRepeatBytes); }

// Takes the spaces that both kernels have.
void lay_out_results(Tiling& tiling, Budget& budget) {
  const Grids& grids = tiling.grids;
  const bool moments = tiling.fold == Fold::kMoments;
  const int64_t plane = in_repeats(grids.results * grids.pitch * 4);
  const int64_t results = (moments ? 2 : 1) * grids.results * grids.pitch * tiling.out_bytes;
  Spaces& spaces = tiling.spaces = {};
  spaces.records = budget.take(kMaxCells * kRecordBytes);
  spaces.planes = budget.take(plane, tiling.planes);
  spaces.mask = budget.take(moments ? plane / 32 : 0);
  spaces.counts = budget.take(grids.results * 4, 2);
  spaces.blocks = budget.take(spaces.counts.bytes * kBlockLanes, 2);
  spaces.outputs =
      budget.take(in_repeats(std::max<int64_t>(results, tiling.planes * grids.pitch * 4)), 2);
}

// These two return the bytes that they leave free.
int64_t lay_out_reduction(Tiling& tiling) {
  Budget budget(kReportBufferBytes + 2 * kReaderBytes + kPeekedBytes + kSampleBytes);
  lay_out_results(tiling, budget);
  const Grids& grids = tiling.grids;
  const int64_t grid = in_repeats(grids.rows * grids.pitch * 4), row = in_repeats(grids.pitch * 4);
  const int64_t weights = tiling.weight_bytes > 0 ? align_up(grids.rows * 4, kBlockBytes) : 0;
  tiling.weights_at =
      static_cast<int32_t>(in_repeats(loaded_bytes(grids.rows * grids.pitch, tiling.input_bytes)));
  Spaces& spaces = tiling.spaces;
  spaces.inputs = budget.take(
      tiling.weights_at + std::max(weights, loaded_bytes(grids.rows, tiling.weight_bytes)), 2);
  spaces.widened = budget.take(tiling.input_bytes < 4 ? grid : 0);
  spaces.deviations = budget.take(tiling.fold == Fold::kMoments ? grid : 0, 2);
  spaces.weights = budget.take(weights, 2);
  spaces.weight_blocks = budget.take(weights * kBlockLanes);
  const bool drops_rows = tiling.lists.range.skips || tiling.lists.length_bytes > 0;
  spaces.picks = budget.take(drops_rows ? weights : 0, 2);
  for (Space* planes : {&spaces.kept, &spaces.added, &spaces.lost}) {
    *planes = budget.take(row, tiling.planes);
  }
  spaces.carry_mask = budget.take(tiling.planes * row / 32);
  return budget.spare();
}

int64_t lay_out_merge(Tiling& tiling) {
  Budget budget(kReportBufferBytes);
  lay_out_results(tiling, budget);
  const Grids& grids = tiling.grids;
  Spaces& spaces = tiling.spaces;
  spaces.pieces = budget.take(in_repeats(grids.rows * grids.pitch * 4), tiling.planes);
  spaces.piece_rows = budget.take(grids.rows * 4);
  spaces.piece_blocks = budget.take(spaces.piece_rows.bytes * kBlockLanes);
  return budget.spare();
}

void set_columns(Tiling& tiling, int64_t most, int64_t multiple, int32_t element_bytes) {
  const int64_t even = align_up(divide_up(tiling.width, divide_up(tiling.width, most)), multiple);
  tiling.grids.columns = static_cast<int32_t>(std::min(even, tiling.width));
  tiling.grids.pitch =
      static_cast<int32_t>(align_up(tiling.grids.columns, kBlockBytes / element_bytes));
}

int64_t strips_of(const Tiling& tiling) {
  return tiling.slabs * divide_up(tiling.width, tiling.grids.columns);
}

Lists lists_of(const SegmentProblem& problem) {
  const auto size = [](const ListView& list) { return list.present ? element_size(list.type) : 0; };
  return {
      index_range(problem.table_rows, problem.index.present ? problem.negative : Negative::kRaise),
      problem.members,
      problem.segments,
      problem.members / std::max<int64_t>(problem.segments, 1),
      size(problem.offsets),
      size(problem.lengths),
      size(problem.index)};
}

Fold fold_of(const SegmentProblem& problem) {
  if (problem.with_spread) return Fold::kMoments;
  if (problem.reduction == Reduction::kMax) return Fold::kMax;
  if (problem.reduction == Reduction::kMin) return Fold::kMin;
  return problem.reduction == Reduction::kMean ? Fold::kMean : Fold::kSum;
}

Tiling describe(const SegmentProblem& problem) {
  Tiling tiling{};
  tiling.lists = lists_of(problem);
  tiling.fold = fold_of(problem);
  tiling.input_type = problem.input_type;
  tiling.out_type = problem.out_type;
  tiling.weights_type = problem.weights.type;
  tiling.input_bytes = element_size(problem.input_type);
  tiling.out_bytes = element_size(problem.out_type);
  tiling.weight_bytes = problem.weights.present ? element_size(problem.weights.type) : 0;
  tiling.planes = problem.with_spread ? kMomentPlanes : 1;
  tiling.correction = static_cast<float>(problem.correction);
  tiling.fill = static_cast<float>(problem.fill);
  const Slabs slabs = slabs_of(problem);
  tiling.slabs = slabs.count;
  tiling.width = slabs.width;
  tiling.input_slab_pitch = slabs.input_pitch;
  tiling.out_slab_pitch = slabs.out_pitch;
  tiling.out_pitch = problem.out_pitch;
  tiling.batch_pitch = problem.batch_pitch;
  return tiling;
}

Tiling tile_reduction(Tiling tiling) {
  const Lists& lists = tiling.lists;
  set_columns(tiling, kMaxColumns, kPieceBytes / tiling.input_bytes, tiling.input_bytes);
  const int64_t strips = strips_of(tiling);
  const int64_t places = lists.members + lists.segments;
  const int64_t least = kPieceTrafficDivisor * 2 * 4 * tiling.planes / tiling.input_bytes;
  int64_t cells = std::clamp<int64_t>(places / least, 1, divide_up(kMaxCells, strips));
  // A multiple of this gives the cores equal shares.
  const int64_t even = kUsualCores / std::gcd(kUsualCores, strips);
  if (cells > even) cells = align_down(cells, even);
  tiling.cell_places = divide_up(places, cells);
  tiling.cells = divide_up(places, tiling.cell_places);
  tiling.longest_whole = std::max(tiling.cell_places, kLeastHubRows);
  tiling.may_have_hubs =
      (lists.offset_bytes > 0 ? lists.members : lists.length) > tiling.longest_whole;

  // The longer the segments, the fewer of them share a stage.
  const int64_t length = std::clamp<int64_t>(lists.length / 2, 1, 4);
  Grids& grids = tiling.grids;
  grids.rows = tiling.fold == Fold::kMoments ? kMaxMomentRows : kMaxStageRows;
  for (;; grids.rows -= divide_up(grids.rows, 16)) {
    grids.results = static_cast<int32_t>(divide_up(grids.rows, length));
    if (lay_out_reduction(tiling) >= 0) return tiling;
  }
}

Tiling tile_merge(Tiling tiling) {
  tiling.grids.rows = static_cast<int32_t>(tiling.cells);
  tiling.grids.results = 1;
  // One core merges a strip of a hub, so the more planes there are, the narrower the strips.
  for (int64_t most =
           std::clamp<int64_t>(tiling.width / tiling.planes, kPieceBytes / 4, kMaxColumns);
       ; most /= 2) {
    set_columns(tiling, most, kPieceBytes / 4, tiling.out_bytes);
    if (lay_out_merge(tiling) >= 0) return tiling;
  }
}

// Of the counts near the best, the lowest that gives the busiest core as few units.
int cores_to_share(double cycles, double bytes, int64_t units, int available) {
  const auto cores = static_cast<int64_t>(
      std::clamp<double>(bytes / kLeastCoreBytes, 1, cores_for(cycles, available)));
  return static_cast<int>(divide_up(units, divide_up(units, cores)));
}

class SegmentPlan final : public Plan {
 public:
  SegmentPlan(const SegmentProblem& problem, int available) : reduction_(describe(problem)) {
    const auto places = static_cast<double>(problem.members + problem.segments);
    check_cores_ = cores_to_share(scalar_work(places).scalar, INFINITY, available, available);
    if (problem.segments == 0 || problem.width == 0) return;
    reduction_ = tile_reduction(reduction_);
    const double rows = places * static_cast<double>(strips_of(reduction_));
    const Traffic row = lone_row(reduction_.grids.columns * reduction_.input_bytes);
    reduce_cores_ = cores_to_share(rows * load_work(row).load, rows * real(row.row_bytes),
                                   strips_of(reduction_) * reduction_.cells, available);
    if (!reduction_.may_have_hubs) return;
    merge_ = tile_merge(reduction_);
    merge_cores_ = static_cast<int>(divide_up(reduce_cores_, 3));
  }

  // A report for a caller who wants none, the records and the pieces.
  uint64_t workspace_size() const override {
    const int64_t pieces =
        2 * reduction_.planes * reduction_.cells * reduction_.slabs * reduction_.width * 4;
    return kReportBytes + (merge_cores_ > 0 ? kRecordsBytes + pieces : 0);
  }

  void run(const Operands& operands, aclrtStream stream) const override {
    uint8_t* const records =
        merge_cores_ > 0 ? as_bytes(operands.workspace) + kReportBytes : nullptr;
    const Call call{as_bytes(operands.input),
                    as_bytes(operands.offsets),
                    as_bytes(operands.index),
                    as_bytes(operands.weights),
                    as_bytes(operands.out),
                    as_bytes(operands.mean),
                    report_of(operands),
                    records,
                    merge_cores_ > 0 ? records + kRecordsBytes : nullptr,
                    operands.check_before_writing || reduce_cores_ == 0,
                    stream};
    if (call.checked) launch_check(reduction_.lists, call, check_cores_);
    if (reduce_cores_ > 0) launch_reduce(reduction_, call, reduce_cores_);
    if (merge_cores_ > 0) launch_merge(merge_, call, merge_cores_);
  }

 private:
  static constexpr int64_t kRecordsBytes = align_up(kMaxCells * kRecordBytes, kLineBytes);

  Tiling reduction_;
  Tiling merge_{};
  int check_cores_ = 0;
  int reduce_cores_ = 0;  // 0 if there are no results.
  int merge_cores_ = 0;   // 0 if there can be no hub.
};

}  // namespace

Slabs slabs_of(const SegmentProblem& problem) {
  Slabs slabs;
  for (const RowAxis& axis : problem.axes) {
    if (axis.input == 1 && axis.out == 1) {
      slabs.width = axis.size;
    } else {
      slabs = {axis.size, slabs.width, axis.input, axis.out};
    }
  }
  return slabs;
}

std::unique_ptr<Plan> plan_kernels(const SegmentProblem& problem, int available) {
  return std::make_unique<SegmentPlan>(problem, available);
}

}  // namespace aclnn_ops::ascend::segments

std::unique_ptr<aclnn_ops::Plan> aclnn_ops::plan_segments(const SegmentProblem& problem) {
  require(problem.input_type != ACL_DOUBLE, "an NPU has no float64 arithmetic");
  require(problem.is_contiguous, "the segment operators need contiguous operands on an NPU");
  const int available = ascend::core_count();
  std::unique_ptr<Plan> plan = ascend::segments::plan_transposed(problem, available);
  if (!plan) plan = ascend::segments::plan_kernels(problem, available);
  return ascend::converting(problem.input_type, std::move(plan));
}
