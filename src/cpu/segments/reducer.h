// One thread's work on one tile. Every function that returns a bool returns false at a bad index or
// offset.
#pragma once

#include "cpu/range_watch.h"
#include "cpu/segments/lists.h"
#include "cpu/segments/tiles.h"

namespace aclnn_ops::cpu::segments {

// What is known of part of a long segment, in float64. The arrays are padded.
struct Partial {
  double* totals;  // For moments, the centred sums of squares.
  double* means;
  int64_t count = 0;
  bool left_range = false;  // Something overflowed or underflowed, so the arrays are void.
};

class Reducer {
 public:
  // Its scratch begins with this. The packed rows and results follow, if there are any.
  struct Memory {
    alignas(kLine) char chain_totals[kTotalsBytes];
    double totals[kTileColumns], means[kTileColumns];
    double block_totals[kTileColumns], block_means[kTileColumns];
    Window window;
  };

  static int64_t scratch_bytes(const Tiles& tiles) {
    return sizeof(Memory) + tiles.packed_bytes + 2 * tiles.result_bytes;
  }

  Reducer(const SegmentProblem& problem, const Tiles& tiles, const Lists& lists, const Tile& tile,
          char* memory);

  // Reduces short segments from `segment` on, and advances it. It stops at `end`, or at a long
  // segment.
  bool reduce_short(int64_t& segment, int64_t end) const;
  bool reduce_long(int64_t segment, Span span) const;

  // The steps of reduce_long, for a segment that threads share.
  bool measure(Span span, Partial& partial) const;
  void merge(Partial& partial, const Partial& later) const { merge(partial, later, tile_.width); }
  bool finish(int64_t segment, Span span, const Partial& partial) const;

 private:
  const char* row_zero() const;
  Batch batch_of(int64_t first, int64_t segments) const;
  Results results_at(int64_t segment) const;
  Results window_results(int64_t first, int64_t i) const;
  void pack() const;
  void unpack(int64_t first, int64_t count) const;
  Runs line_up(int64_t segments, const int64_t* firsts, const int64_t* lengths) const;
  void reduce_runs(int64_t& segment, int64_t end) const;
  int64_t reduce_window(int64_t first, int64_t end) const;
  int64_t reduce_listed(int64_t first) const;
  int64_t reduce_singly(int64_t first, int64_t count) const;
  bool measure_runs(Span span, Partial& partial) const;
  bool measure_block(const Loops& loops, const Batch& batch, const Partial& to) const;
  void measure_joined(Span& rest, Partial& partial) const;
  void merge(Partial& partial, const Partial& later, int64_t width) const;
  bool list_blocks(Span& rest, bool resolved) const;
  template <class Wide>
  bool reduce_slowly(int64_t segment, Span span) const;
  template <class Visit>
  bool for_rows(Span span, const Visit& visit) const;
  void write(int64_t segment, const double* totals, const double* means) const;

  const SegmentProblem& problem_;
  const Tiles& tiles_;
  const Lists& lists_;
  const Tile tile_;
  Memory& memory_;
  char* const packed_;
  const RangeWatch watch_;
  mutable bool resolves_;  // The index is checked and made non-negative before a kernel sees it.
  mutable bool expects_flags_ = false;  // A segment of the last window left the range.
};

}  // namespace aclnn_ops::cpu::segments
