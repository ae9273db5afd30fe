#include "tiling/statistics_buffers.h"

#include <algorithm>
#include <numeric>

#include "tiling/statistics_cut.h"

namespace aclnn_ops::ascend::statistics {
namespace {

constexpr int32_t kFloat = sizeof(float);

Buffers moments_buffers(int32_t outputs) {
  Buffers buffers{};
  buffers.lanes = static_cast<int32_t>(align_up(outputs, kRepeatLanes));  // For Compare.
  for (const Buffer planes : {kTotals, kBatch, kResults}) {
    buffers.bytes[planes] = kPlanes * buffers.lanes * kFloat;
  }
  buffers.bytes[kMask] = static_cast<int32_t>(align_up(buffers.lanes / 8, kBlockBytes));
  return buffers;
}

}  // namespace

Buffers reducer_buffers(const Tiling& tiling, int32_t rows, int32_t pitch) {
  Buffers buffers = moments_buffers(tiling.kept);
  int32_t* const bytes = buffers.bytes;
  const Source& input = tiling.input;
  const int32_t grid = rows * pitch * kFloat;
  bytes[kInput] = kQueueDepth * input.staged * size_of(input.format);
  bytes[kFirstScratch] = std::max(grid, input.staged * kFloat);
  if (input.arrangement == Arrangement::kTransposed) {
    bytes[kSecondScratch] = padded(rows) * pitch * kFloat;
  } else if (input.arrangement == Arrangement::kGathered || input.format != Format::kFloat32) {
    bytes[kSecondScratch] = grid;
  }
  if (input.arrangement == Arrangement::kGathered) bytes[kInputOffsets] = grid;

  if (!tiling.kept_is_inner) {
    const int32_t planes = tiling.mean == Mean::kComputed ? 2 : 1;
    bytes[kFolds] = planes * rows * padded(divide_up(pitch, kBlockLanes)) * kFloat;
    bytes[kLastFolds] = planes * padded(rows) * kBlockBytes;
    bytes[kCentres] = padded(rows) * kBlockBytes;
  }
  if (tiling.mean != Mean::kComputed) {
    const Source& mean = tiling.given_mean;
    const bool per_element = tiling.mean == Mean::kGivenPerElement;
    const int32_t gathered = per_element ? grid : padded(tiling.kept) * kFloat;
    bytes[kGivenMean] = kQueueDepth * mean.staged * size_of(mean.format);
    bytes[kGivenMeanOffsets] = gathered;
    if (per_element) bytes[kCentres] = grid;
    bytes[kFirstScratch] = std::max({bytes[kFirstScratch], gathered, mean.staged * kFloat});
    bytes[kSecondScratch] = std::max(bytes[kSecondScratch], gathered);
  }
  return buffers;
}

Buffers merger_buffers(const Tiling& tiling) {
  Buffers buffers = moments_buffers(tiling.merge_width);
  const int32_t plane = tiling.merge_depth * tiling.merge_width * kFloat;
  buffers.bytes[kInput] = kQueueDepth * tiling.planes * plane;
  buffers.bytes[kFirstScratch] = buffers.bytes[kSecondScratch] = plane;
  return buffers;
}

bool fit(const Buffers& buffers) {
  const int32_t* const bytes = buffers.bytes;
  return std::accumulate(bytes, bytes + kBuffers, int64_t{0}) <= kBufferBytes &&
         bytes[kFirstScratch] <= kMaxRepeats * kRepeatBytes;
}

}  // namespace aclnn_ops::ascend::statistics
