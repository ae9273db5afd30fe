// The inner loop of standardize along rows, which simd/standardize.cpp defines for each instruction
// set. It works on float32 alone; the plan converts other types while they are in cache.
#pragma once

#include <cstdint>

namespace aclnn_ops::cpu {

inline constexpr int64_t kMostGroupRows = 64;

// A row's scale is 1 / max(sqrt(squares * per_square + eps), least_root).
struct RowFormula {
  double per_square, eps, least_root;
  bool centres;  // Whether the squares are taken around the row's mean, and not around 0.
};

// Rows of consecutive floats, few enough to stay in cache from being measured to being scaled.
struct RowGroup {
  struct Rows {
    float* data;
    int64_t pitch;
  };

  int64_t rows, length;
  Rows x, out;           // They may be the same.
  Rows weight, bias;     // A row of these has an entry for each column, or just one.
  const char* upcoming;  // So many bytes are prefetched while the rows are scaled.
  int64_t upcoming_bytes;
};

using StandardizeRows = void (*)(const RowGroup&, const RowFormula&);

struct StandardizeKernels {
  int64_t shortest_row;
  StandardizeRows (*rows)(bool weight_by_column, bool bias_by_column);
};

}  // namespace aclnn_ops::cpu
