// The inner loops of the segment operators, which simd/segments.cpp defines for each instruction
// set.
#pragma once

#include "api/problem.h"

namespace aclnn_ops::cpu::segments {

enum class Fold { kSum, kWeightedSum, kMax, kMin, kMoments };

// The most rows that are added in float32: chains of 4 to 28 rows, and then the chains' totals. A
// term then passes through about 32 additions, which keeps the error within 2^-20 of the terms'
// magnitude. Longer segments are cut into such blocks, and those are merged in float64.
inline constexpr int64_t kBlockRows = 128;
inline constexpr int64_t kShortestChain = 4;
inline constexpr int64_t kLongestChain = 28;

inline constexpr int64_t kTileColumns = 1024;  // Wider rows are cut into tiles.
inline constexpr int64_t kMostAhead = 64;

// Segments of at most kBlockRows rows. Segment i has the rows from bounds[i] up to bounds[i + 1].
struct Batch {
  const char* input;
  const void* input_end;  // A vector load may pass the end of a row, but not this.
  int64_t pitch;          // In bytes, from row to row.
  const int64_t* rows;    // Their numbers, and then kMostAhead spare entries.
  const void* weights;    // One for each row: float32, or float64 beside float64.
  const int32_t* bounds;
  int64_t segments;
  int64_t width;
  int64_t chain;  // The rows that are added in registers.
  int64_t ahead;  // How many rows ahead to prefetch; 0 for none.
  void* totals;   // Room for kTotalsBytes.
};

inline constexpr int64_t kTotalsBytes = 4 * kTileColumns * sizeof(double);

enum class Output {
  kNarrow,   // Results, in the input's type.
  kWide,     // Results, in float32 for a half type.
  kPartial,  // For merging, in float64: totals, or centred sums of squares and means.
};

// A row for each segment. Pitches count bytes.
struct Results {
  Output kind;
  char* out;
  int64_t out_pitch;
  char* mean = nullptr;
  int64_t mean_pitch = 0;
  bool divide = false;     // Turns sums into means.
  bool streaming = false;  // Every row starts on a cache line, and fills its last one.
  int64_t correction = 0;
  double fill = 0;
};

using Reduce = void (*)(const Batch&, const Results&);

// Copies indices to `rows`, wrapped if so wanted. Returns false unless each then names a row.
using ListRows = bool (*)(int64_t* rows, const void* index, int64_t stride, int64_t count,
                          int64_t size);

struct Kernels {
  ListRows (*list_rows)(aclDataType index, Negative);
  Reduce (*reduce)(aclDataType, Fold, int64_t width);
  // These two take padded arrays. `merge` is for every fold but kMoments.
  void (*merge)(Fold, double* totals, const double* partial, int64_t width);
  void (*divide)(double* totals, double count, int64_t width);
};

}  // namespace aclnn_ops::cpu::segments
