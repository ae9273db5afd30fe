// The inner loops of the segment operators, which simd/segments.cpp defines for each instruction
// set.
#pragma once

#include "api/problem.h"

namespace aclnn_ops::cpu::segments {

enum class Fold { kSum, kWeightedSum, kMax, kMin, kMoments };

// The most rows that are added in float32: chains of 8 to 28 rows, and then the chains' totals. A
// term then passes through about 32 additions, which keeps the error within 2^-20 of the terms'
// magnitude. Longer segments are cut into such blocks, and those are merged in float64.
inline constexpr int64_t kBlockRows = 128;
inline constexpr int64_t kShortestChain = 8;
inline constexpr int64_t kLongestChain = 28;

inline constexpr int64_t kTileColumns = 1024;  // Wider rows are cut into tiles.
inline constexpr int64_t kMostAhead = 32;

// Segment i has the members from bounds[i] up to bounds[i + 1]. The bounds and the row numbers may
// be the caller's own, so each is read once and checked.
struct Batch {
  const char* input;
  const void* input_end;  // A vector load may pass the end of a row, but not this.
  int64_t pitch;          // In bytes, from row to row.
  int64_t table_rows;
  const int64_t* bounds;
  int64_t segments;
  int64_t first, listed;  // These members have their rows and weights listed.
  const int64_t* rows;    // It has kMostAhead more entries, to prefetch.
  const void* weights;    // float32, or float64 beside float64.
  int64_t width;
  int64_t chain;    // The rows that are added in registers.
  int64_t ahead;    // How many rows ahead to prefetch.
  bool along_rows;  // Rows are so long that they are prefetched along themselves instead.
  void* totals;     // Room for kTotalsBytes.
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

// Returns how many segments it has reduced. It stops at one that has more than kBlockRows rows, or
// bounds that fall or are not listed, or a row outside the input.
using Reduce = int64_t (*)(const Batch&, const Results&);

// The most elements that the loop for runs takes. No term passes through over 54 additions there.
inline constexpr int64_t kLongestRun = 4096;

// Segments whose rows are single, consecutive elements, in several planes that are cut alike.
struct Runs {
  const char* input;
  const void* input_end;
  const int64_t *firsts, *lengths;  // In elements. They have been checked.
  int64_t segments;
  int64_t planes;
  int64_t input_step, out_step, mean_step;  // In bytes, from plane to plane.
};

// It finds by itself the sums that leave their range, and takes them again in a wider type.
using ReduceRuns = void (*)(const Runs&, const Results&);

struct Kernels {
  // With `partial`, for Output::kPartial.
  Reduce (*reduce)(aclDataType, Fold, int64_t width, bool partial);
  ReduceRuns (*reduce_runs)(aclDataType, Fold);  // Not for kWeightedSum.
  void (*copy_index)(int64_t* to, const void* from, aclDataType, int64_t stride, int64_t count);
  void (*count_up)(int64_t* to, int64_t first, int64_t step, int64_t count);
  // These two take padded arrays. `merge` is for every fold but kMoments.
  void (*merge)(Fold, double* totals, const double* partial, int64_t width);
  void (*divide)(double* totals, double count, int64_t width);
};

}  // namespace aclnn_ops::cpu::segments
