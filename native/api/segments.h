// A validated call of a segment operator. Strides count elements.
#pragma once

#include "api/backend.h"

namespace aclnn_ops {

// An axis within a row, with the strides of the input and both outputs.
struct RowAxis {
  int64_t size;
  int64_t input;
  int64_t out;
  int64_t mean;  // Equal to `out` unless the operator has a second output.

  bool absorb(const RowAxis& inner) {
    const int64_t n = inner.size;
    if (input != inner.input * n || out != inner.out * n || mean != inner.mean * n) return false;
    *this = {size * n, inner.input, inner.out, inner.mean};
    return true;
  }
};

// The offsets, the lengths, the index or the weights, as one list in C order.
struct ListView {
  bool present = false;
  aclDataType type = ACL_INT64;
  int64_t stride = 0;
  // If one stride cannot describe a tensor of rank 2, the list is lines of `line_length` entries.
  int64_t line_length = 0;
  int64_t line_stride = 0;
};

// A member is a place in the list of rows: an entry of the index, or else a row of the input.
// Padding counts, so a padded segment's members start at its number times the padded size.
struct SegmentProblem {
  aclDataType input_type;
  aclDataType out_type;  // It passes is_result_type().
  Reduction reduction;   // Not kOverwrite or kMultiply.
  bool with_spread;      // The reduction is kMean, and Operands::out takes the standard deviation.
  int64_t correction;
  Negative negative;
  double fill;

  int64_t table_rows;  // The input's size along dim. Any of these four may be 0.
  int64_t members;
  int64_t segments;
  int64_t width;  // The elements in a row.

  ListView offsets;  // If absent, the segments are of equal length, with their padding.
  ListView lengths;
  ListView index;
  ListView weights;
  int64_t input_pitch;  // From row to row.
  int64_t batch_pitch;  // If is_batch(), from one segment's first row to the next one's.
  int64_t out_pitch;
  int64_t mean_pitch;
  Axes<RowAxis> axes;  // In C order, merged, each of size 2 or more. There may be none.
  bool is_contiguous;  // Every operand is.

  // Whether each segment has rows of its own, at its place on the input's first axis.
  bool is_batch() const { return lengths.present && !index.present; }
};

// Throws Error for a type or view that the back end cannot handle.
std::unique_ptr<Plan> plan_segments(const SegmentProblem& problem);

}  // namespace aclnn_ops
