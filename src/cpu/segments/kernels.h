// The inner loops of the segment operators, which simd/segments.cpp defines for each instruction
// set.
#pragma once

#include "api/problem.h"

namespace aclnn_ops::cpu::segments {

enum class Fold {
  kSum,
  kWeightedSum,
  kMax,
  kMin,
  kMoments,
  kMomentsInDouble,  // For float32 and bfloat16 whose squares have left float32's range.
};

// The most rows that are added in float32: chains of rows, and then the chains' totals. Longer
// segments are cut into such blocks, and those are merged in float64.
inline constexpr int64_t kBlockRows = 128;
inline constexpr int64_t kShortestChain = 8;
inline constexpr int64_t kLongestChain = 28;
inline constexpr int64_t kMomentChain = 20;  // The longest for the moments of a long segment.

// A rounding adds at most 2^-24 of the terms' summed magnitude to a sum's error, and the precision
// rule allows 2^-18.
inline constexpr int64_t kMostRoundings = 64;

// For a term of a block: its product with a weight, its chain, the totals, and a mean's division.
static constexpr int64_t roundings(int64_t chain) { return chain + (kBlockRows - 1) / chain + 1; }
static_assert(roundings(kShortestChain) <= kMostRoundings &&
              roundings(kLongestChain) <= kMostRoundings);

// Moments may take a mean from the sum of deviations from a pivot, but only where the pivots add up
// to less than twice the terms. On average, a pivot meets at most half the roundings, and 3 more.
// A short segment needs no such bound, since the pivots' share is then a small part of its mean.
static constexpr int64_t moment_roundings(int64_t chain) { return 2 * roundings(chain) + 7; }
static_assert(moment_roundings(kShortestChain) <= kMostRoundings &&
              moment_roundings(kMomentChain) <= kMostRoundings);

static constexpr int64_t longest_chain(Fold fold) {
  return fold == Fold::kMoments ? kMomentChain : kLongestChain;
}

inline constexpr int64_t kTileColumns = 1024;           // Wider rows are cut into tiles.
inline constexpr int64_t kWindowRows = 8 * kBlockRows;  // The most that are listed at a time,
inline constexpr int64_t kWindowSegments = 512;         // and the most segments.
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

inline constexpr int64_t kLongestRun = 4096;  // The most elements that the loop for runs takes.

// Segments whose rows are single, consecutive elements, in several planes that are cut alike.
struct Runs {
  const char* input;
  const void* input_end;
  const void *weights, *weights_end;  // As in Batch. They line up with each plane's elements.
  const int64_t *firsts, *lengths;    // In elements. They have been checked.
  int64_t segments;
  int64_t planes = 1;
  int64_t input_step = 0, out_step = 0, mean_step = 0;  // In bytes, from plane to plane.
};

// It finds by itself the sums that leave their range, and takes them again in a wider type.
using ReduceRuns = void (*)(const Runs&, const Results&);

struct Kernels {
  // With `partial`, for Output::kPartial too. Null for kMomentsInDouble of any other type.
  Reduce (*reduce)(aclDataType, Fold, int64_t width, bool partial);
  ReduceRuns (*reduce_runs)(aclDataType, Fold);  // For every fold but kMomentsInDouble.
  void (*copy_index)(int64_t* to, const void* from, aclDataType, int64_t stride, int64_t count);
  void (*count_up)(int64_t* to, int64_t first, int64_t step, int64_t count);
  // These two take padded arrays. `merge` is for every fold but kMoments.
  void (*merge)(Fold, double* totals, const double* partial, int64_t width);
  void (*divide)(double* totals, double count, int64_t width);
};

}  // namespace aclnn_ops::cpu::segments
