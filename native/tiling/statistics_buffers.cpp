#include "tiling/statistics_buffers.h"

#include "tiling/budget.h"
#include "tiling/statistics_cut.h"

namespace aclnn_ops::ascend::statistics {
namespace {

constexpr int32_t kFloat = sizeof(float);

Budget lay_out_moments(Buffers& buffers, int32_t outputs) {
  Budget budget;
  buffers.lanes = static_cast<int32_t>(align_up(outputs, kRepeatLanes));  // For Compare.
  for (const Buffer planes : {kTotals, kBatch, kResults}) {
    buffers.spaces[planes] = budget.take(kPlanes * buffers.lanes * kFloat);
  }
  buffers.spaces[kMask] = budget.take(buffers.lanes / 8);
  return budget;
}

}  // namespace

double lay_out_reducer(Tiling& tiling, int32_t rows, int32_t pitch) {
  Budget budget = lay_out_moments(tiling.reducer, tiling.kept);
  const int64_t room = budget.spare();
  Space* const spaces = tiling.reducer.spaces;
  const Source &input = tiling.input, &mean = tiling.given_mean;
  const int32_t grid = rows * pitch * kFloat;
  const bool is_given = tiling.mean != Mean::kComputed;
  const bool per_element = tiling.mean == Mean::kGivenPerElement;
  const int32_t means = per_element ? grid : is_given ? padded(tiling.kept) * kFloat : 0;
  const bool gathers = input.arrangement == Arrangement::kGathered;
  const int32_t arranged = input.arrangement == Arrangement::kTransposed
                               ? padded(rows) * pitch * kFloat
                           : gathers || input.type != ACL_FLOAT ? grid
                                                                : 0;
  const int32_t summed_rows = tiling.kept_is_inner ? 0 : rows;
  const int32_t sums = is_given ? 1 : 2;
  const int32_t scratch = std::max({grid, means, std::max(input.staged, mean.staged) * kFloat});

  spaces[kInput] = budget.take(loaded_bytes(input.staged, input.element_bytes), kQueueDepth);
  spaces[kInputOffsets] = budget.take(gathers ? grid : 0);
  spaces[kGivenMean] = budget.take(loaded_bytes(mean.staged, mean.element_bytes), kQueueDepth);
  spaces[kGivenMeanOffsets] = budget.take(means);
  spaces[kCentres] = budget.take(per_element ? grid : padded(summed_rows) * kBlockBytes);
  spaces[kFirstScratch] = budget.take(scratch);
  spaces[kSecondScratch] = budget.take(std::max(arranged, means));
  spaces[kFolds] = budget.take(sums * summed_rows * padded(pitch / kBlockLanes) * kFloat);
  spaces[kLastFolds] = budget.take(sums * padded(summed_rows) * kBlockBytes);
  return std::min(real(room) / real(room - budget.spare()),
                  real(kMaxRepeats * kRepeatBytes) / scratch);
}

int64_t lay_out_merger(Tiling& tiling) {
  Budget budget = lay_out_moments(tiling.merger, tiling.merge_width);
  Space* const spaces = tiling.merger.spaces;
  const int32_t plane = tiling.merge_depth * tiling.merge_width * kFloat;
  spaces[kInput] = budget.take(tiling.planes * plane, kQueueDepth);
  spaces[kFirstScratch] = budget.take(plane);
  spaces[kSecondScratch] = budget.take(plane);
  return budget.spare();
}

}  // namespace aclnn_ops::ascend::statistics
