// Reads the offsets, the index and the weights of one call. Each value is checked as it is read,
// so not even a list that changes during the call can lead outside the input.
#pragma once

#include "api/segments.h"
#include "cpu/kernels.h"
#include "cpu/segments/kernels.h"

namespace aclnn_ops::cpu::segments {

inline constexpr int64_t kWindowRows = 8 * kBlockRows;
inline constexpr int64_t kWindowSegments = 512;

// The members from `first` up to `end`.
struct Span {
  int64_t first, end;

  int64_t length() const { return end - first; }
};

// Some consecutive members, as the kernels take them.
struct Window {
  int64_t rows[kWindowRows + kMostAhead];
  double weights[kWindowRows];  // Holds float32 unless the input is float64.
  int32_t bounds[kWindowSegments + 1];
  int32_t kept_before[kWindowRows + 1];  // How many earlier members were not skipped.
};

class Lists {
 public:
  Lists(const SegmentProblem& problem, const Operands& operands, ListRows copy_index);

  int64_t offset(int64_t segment) const;  // Unchecked.
  // Returns false if the segment's offsets are bad.
  bool span_of(int64_t segment, Span& span) const;

  // A segment's place in the work is its offset plus its number, since it costs a row to write as
  // each member costs one to read. Returns the first segment at or after `place`. That never falls
  // as `place` grows, even if the offsets are bad.
  int64_t segment_at(int64_t place) const;

  // Takes as many short segments from [first, end) as fit the window, and returns how many. It sets
  // their bounds, from the start of `span`. It stops at a long segment or a bad offset.
  int64_t take_short(int64_t first, int64_t end, Window& window, Span& span) const;

  // Lists the rows and weights of a span that fits the window. The first `segments` + 1 bounds are
  // moved down past members that are skipped. Returns false at a bad index.
  bool list(Span span, int64_t segments, Window& window) const;

  // The first fault among some of the offsets, or of the index. Its position is -1 if none is bad.
  aclnnOpsIndexFault check_offsets(Span entries) const;
  aclnnOpsIndexFault check_index(Span span) const;

 private:
  bool list_rows(Span span, Window& window) const;
  bool list_kept_rows(Span span, Window& window) const;
  void list_weights(Span span, Window& window) const;

  const SegmentProblem& problem_;
  const ListRows copy_index_;
  const char *const offsets_, *const index_, *const weights_;
  const int64_t length_;  // Of every segment, if there are no offsets.
};

}  // namespace aclnn_ops::cpu::segments
