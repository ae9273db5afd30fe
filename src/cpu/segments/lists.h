// Reads the offsets or lengths, the index and the weights of one call. Each value is checked as it
// is read, so not even a list that changes during the call can lead outside the input.
#pragma once

#include "api/segments.h"
#include "cpu/kernels.h"
#include "cpu/segments/kernels.h"

namespace aclnn_ops::cpu::segments {

// The row numbers of a window without an index, counted from its first member.
inline constexpr auto kCounting = [] {
  std::array<int64_t, kWindowRows + kMostAhead> numbers{};
  for (size_t i = 0; i < numbers.size(); ++i) numbers[i] = static_cast<int64_t>(i);
  return numbers;
}();

// The members from `first` up to `end`.
struct Span {
  int64_t first, end;

  int64_t length() const { return end - first; }
};

// Some consecutive segments, as a Batch takes them. The pointers lead to the caller's own lists
// where those have the right form, and else to the copies.
struct Window {
  int64_t segments;
  Span members;
  const int64_t* bounds;
  const int64_t* rows;
  const void* weights;
  int64_t copied_bounds[kWindowSegments + 1];
  int64_t copied_rows[kWindowRows + kMostAhead];
  double copied_weights[kWindowRows];
  int32_t kept_before[kWindowRows + 1];  // How many earlier members were not skipped.
};

// Whether the kernels can read a list where it lies.
inline bool is_plain(const ListView& list, aclDataType type) {
  return list.present && list.type == type && list.stride == 1 && list.line_length == 0;
}

class Lists {
 public:
  Lists(const SegmentProblem& problem, const Operands& operands, const Kernels& kernels);

  int64_t offset(int64_t segment) const;  // Unchecked. Padding counts.
  // Returns false if the segment's offsets, or its length, are bad. The span leaves out padding.
  bool span_of(int64_t segment, Span& span) const;

  // In elements from a tile's start: a member's row if there is no index, and the row that a
  // window's number 0 stands for.
  int64_t element_of(int64_t member) const;
  int64_t row_zero(const Window& window) const;
  // What the row numbers stay below. A padded batch numbers its rows by their first elements.
  int64_t row_limit() const { return problem_.is_batch() ? INT64_MAX : problem_.table_rows; }

  // From one row's number to that of the row that follows it in the input.
  int64_t row_step() const { return problem_.is_batch() ? problem_.input_pitch : 1; }

  // A segment's place in the work is its offset plus its number, since it costs a row to write as
  // each member costs one to read. Returns the first segment at or after `place`. That never falls
  // as `place` grows, even if the offsets are bad.
  int64_t segment_at(int64_t place) const;

  // Lists as many of the segments from `first` up to `end` as fit, and checks nothing.
  void list_segments(int64_t first, int64_t end, Window& window) const;
  // The same for short segments with good offsets only, and then resolve_members().
  bool list_resolved(int64_t first, int64_t end, Window& window) const;
  // Lists segments for the loop of runs, up to one that is long or bad: their first elements as the
  // bounds, and their lengths as the rows. The bounds count from the window's first member.
  // Elements that are not consecutive number at most kLongestRun in all.
  void list_runs(int64_t first, int64_t end, Window& window) const;
  // Takes as many members off the front of a long segment as the loop of runs can reduce.
  void list_front(Span& rest, Window& window) const;
  // Lists at most kWindowRows members of a long segment, with a segment for each block.
  void list_blocks(Span span, Window& window) const;
  // Wraps or drops the negative indices of what list_blocks() listed. Returns false at a bad one.
  bool resolve_members(Window& window) const;

  // The first fault among some of the offsets or lengths, or of the index without its padding. Its
  // position is that in its own list, or -1 if none is bad.
  aclnnOpsIndexFault check_bounds(Span entries) const;
  aclnnOpsIndexFault check_index(Span span) const;

  // Whether the index is broadcast. Those checks then read each stored value only once or twice.
  bool index_repeats() const;

 private:
  void list_padded(int64_t first, int64_t end, Window& window) const;
  void list_consecutive(Span span, Window& window) const;
  void list_members(Span span, Window& window) const;
  void copy_rows(Span span, int64_t* to) const;
  void copy_weights(Span span, int64_t at, Window& window) const;
  aclnnOpsIndexFault check_entries(Span span) const;

  const SegmentProblem& problem_;
  const Kernels& kernels_;
  const char *const offsets_, *const index_, *const weights_;
  const int64_t length_;     // Of every segment, if there are no offsets.
  const int64_t lowest_;     // In a padded batch, the lowest of the rows' first elements.
  const bool needs_copies_;  // Of the index or the weights.
};

}  // namespace aclnn_ops::cpu::segments
