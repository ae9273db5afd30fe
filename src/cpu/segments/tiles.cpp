#include "cpu/segments/tiles.h"

#include "cpu/index_plan.h"
#include "cpu/isa.h"
#include "cpu/lookahead.h"
#include "cpu/machine.h"

namespace aclnn_ops::cpu {

ACLNN_OPS_CHOOSE_KERNELS(segments::Kernels, segment_kernels, kSegmentKernels)

namespace segments {
namespace {

Fold fold_of(const SegmentProblem& problem) {
  if (problem.with_spread) return Fold::kMoments;
  if (problem.reduction == Reduction::kMax) return Fold::kMax;
  if (problem.reduction == Reduction::kMin) return Fold::kMin;
  return problem.weights.present ? Fold::kWeightedSum : Fold::kSum;
}

}  // namespace

Tiles::Tiles(const SegmentProblem& problem)
    : kernels(segment_kernels()),
      statistics(statistics_kernels()),
      fold(fold_of(problem)),
      input_size(element_size(problem.input_type)),
      out_size(element_size(problem.out_type)),
      pitch(problem.input_pitch * input_size),
      planes_(problem.axes) {
  int64_t last = max((problem.table_rows - 1) * problem.input_pitch, 0);
  for (const RowAxis& axis : planes_) last += max((axis.size - 1) * axis.input, 0);
  input_extent_ = problem.table_rows > 0 ? (last + 1) * input_size : 0;

  for (int i = 0; i < planes_.size(); ++i) {
    if (planes_[i].input != 1 || planes_[i].out != 1 || planes_[i].mean != 1) continue;
    columns_ = split(take(planes_, i).size, kTileColumns, kLine);
  }
  count_ = problem.width > 0 ? positions(planes_) * columns_.count : 0;
  reduce_ = kernels.reduce(problem.input_type, fold, columns_.step);
  reduce_last_ = kernels.reduce(problem.input_type, fold, columns_.length(columns_.count - 1));

  const int64_t row_bytes = columns_.step * input_size;
  chain = clamp(8192 / row_bytes, kShortestChain, kLongestChain);
  ahead = clamp(max(rows_ahead(row_bytes), chain), 1, kMostAhead);
  if (input_extent_ <= caches().level2) ahead = 0;

  const double written =
      1.0 * problem.segments * problem.width * out_size * (1 + problem.with_spread);
  streaming = stores_for(written) == Stores::kStreaming &&
              (columns_.size | problem.out_pitch | problem.mean_pitch) * out_size % kLine == 0;
}

Tile Tiles::at(int64_t number, const Operands& operands) const {
  const int64_t piece = pop_digit(number, columns_.count);
  int64_t input = columns_.start(piece), out = input, mean = input;
  for_coordinates(planes_, number, [&](const RowAxis& axis, int64_t i) {
    input += i * axis.input;
    out += i * axis.out;
    mean += i * axis.mean;
  });
  const char* origin = static_cast<const char*>(operands.input);
  return {
      input_extent_ > 0 ? origin + input * input_size : origin,
      origin + input_extent_,
      static_cast<char*>(operands.out) + out * out_size,
      static_cast<char*>(fold == Fold::kMoments ? operands.mean : operands.out) + mean * out_size,
      columns_.length(piece),
      piece + 1 < columns_.count ? reduce_ : reduce_last_};
}

}  // namespace segments
}  // namespace aclnn_ops::cpu
