// A validated call with its axes merged: all that a back end needs to choose a kernel.
// Strides count elements, and may be zero (inputs only) or negative.
#pragma once

#include <cstdint>

#include "aclnn_ops/extensions.h"
#include "api/axes.h"
#include "api/dtype.h"

namespace aclnn_ops {

struct StatisticsAxis {
  int64_t size;
  bool reduced;
  int64_t input;   // The strides of the three operands.
  int64_t spread;  // 0 on a reduced axis.
  int64_t mean;    // 0 on a reduced axis, unless a given mean varies along it.

  bool absorb(const StatisticsAxis& inner) {
    if (reduced != inner.reduced || input != inner.input * inner.size ||
        spread != inner.spread * inner.size || mean != inner.mean * inner.size) {
      return false;
    }
    *this = {size * inner.size, reduced, inner.input, inner.spread, inner.mean};
    return true;
  }
};

// All three statistics operators. With var = sum((x - mean)^2) / (count - correction), or 0 for
// finite data when correction >= count, spread is sqrt(var), or 1 / sqrt(var + eps) if inverted.
struct StatisticsProblem {
  aclDataType input_type;
  aclDataType spread_type;  // These two pass is_result_type(). But a given mean has input_type or
  aclDataType mean_type;    // is float32.
  bool mean_is_given;       // The mean is an input; otherwise it is the second output.
  bool invert;
  double eps;
  int64_t correction;
  int64_t count;    // Elements per output. If 0, every output is NaN and `axes` are all kept.
  int64_t outputs;  // At least 1.
  // In the input's memory order, merged, each of size 2 or more. There may be none.
  Axes<StatisticsAxis> axes;
  // The given mean is 0, and has no operand. The spread is inverted, and inf data gives 0.
  bool around_zero = false;
  double least_root = 0;  // An inverted spread is 1 / max(sqrt(var + eps), least_root).
};

struct IndexAxis {
  int64_t size;       // The index's extent.
  int64_t data_size;  // The data's extent.
  int64_t data;       // The strides of the four operands; `updates` is 0 in a gather.
  int64_t index;
  int64_t updates;
  int64_t out;
  int64_t position;  // The stride in C order over the index's shape, for reporting a bad index.

  bool absorb(const IndexAxis& inner) {
    const int64_t n = inner.size;
    if (n != inner.data_size || data != inner.data * n || index != inner.index * n ||
        updates != inner.updates * n || out != inner.out * n || position != inner.position * n) {
      return false;
    }
    const IndexAxis outer = *this;
    *this = inner;
    size = outer.size * n;
    data_size = outer.data_size * n;
    return true;
  }
};

// What an index below 0 means. With kWrap, one below -size is still bad.
enum class Negative {
  kRaise = ACLNN_OPS_NEGATIVE_RAISE,
  kWrap = ACLNN_OPS_NEGATIVE_WRAP,
  kSkip = ACLNN_OPS_NEGATIVE_SKIP,
};

// A gather or scatter is a set of independent lanes, one for each position off `dim`.
struct IndexProblem {
  aclDataType type;        // Of the data, the updates and the output.
  aclDataType index_type;  // int32 or int64.
  // `dim` itself. Indices must lie in [0, along.data_size), and data_size is at least 1.
  IndexAxis along;
  // The axes before and after `dim`, in the caller's order, merged, each with size >= 1 and
  // data_size >= 2. data_size exceeds size only where a scatter has lanes to copy unchanged.
  Axes<IndexAxis> outer;
  Axes<IndexAxis> inner;
  Negative negative = Negative::kRaise;
  uint64_t fill = 0;  // The bits that a gather gives for a skipped index.
};

// The values are CANN's codes.
enum class Reduction {
  kOverwrite = ACLNN_OPS_REDUCE_OVERWRITE,
  kAdd = ACLNN_OPS_REDUCE_ADD,
  kMultiply = ACLNN_OPS_REDUCE_MULTIPLY,
  kMax = ACLNN_OPS_REDUCE_MAX,
  kMin = ACLNN_OPS_REDUCE_MIN,
  kMean = ACLNN_OPS_REDUCE_MEAN,
};

// With an empty index, along.size is 0 and the scatter is a copy of the data.
struct ScatterProblem : IndexProblem {
  Reduction reduction;
  bool include_self;  // Always true for kOverwrite.
  bool in_place;      // The output is the data, so slots that are not hit need no work.
};

struct WidenProblem {
  aclDataType index_type;  // int8, uint8, int16, uint16 or uint32.
  int64_t count;           // At least 1; both operands are contiguous.
};

}  // namespace aclnn_ops
