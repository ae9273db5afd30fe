#include "cpu/segments/lists.h"

#include <cstring>

#include "cpu/elementwise_kernels.h"
#include "cpu/index_range.h"
#include "cpu/statistics_kernels.h"

namespace aclnn_ops::cpu::segments {
namespace {

template <class Visit>
auto with_integers(const ListView& list, const char* data, const Visit& visit) {
  if (list.type == ACL_INT32) return visit(reinterpret_cast<const int32_t*>(data));
  return visit(reinterpret_cast<const int64_t*>(data));
}

// Calls visit(offset in the list, entries done so far, count) for each run with a single stride.
template <class Visit>
void for_runs(const ListView& list, Span span, const Visit& visit) {
  if (list.line_length == 0) return visit(span.first * list.stride, 0, span.length());
  int64_t line = span.first / list.line_length, column = span.first % list.line_length;
  for (int64_t done = 0; done < span.length(); ++line, column = 0) {
    const int64_t count = min(list.line_length - column, span.length() - done);
    visit(line * list.line_stride + column * list.stride, done, count);
    done += count;
  }
}

bool lines_repeat(const ListView& list) { return list.line_length > 0 && list.line_stride == 0; }

int64_t entry_of(const ListView& list, const char* data, int64_t i) {
  return with_integers(list, data,
                       [&](auto* entries) -> int64_t { return entries[i * list.stride]; });
}

template <class Real>
void drop_skipped(Window& window, int64_t count) {
  const Real* from = static_cast<const Real*>(window.weights);
  Real* to = reinterpret_cast<Real*>(window.copied_weights);
  for (int64_t i = 0; i < count; ++i) to[window.kept_before[i]] = from[i];
  window.weights = to;
}

}  // namespace

Lists::Lists(const SegmentProblem& problem, const Operands& operands, const Kernels& kernels)
    : problem_(problem),
      kernels_(kernels),
      offsets_(static_cast<const char*>(operands.offsets)),
      index_(static_cast<const char*>(operands.index)),
      weights_(static_cast<const char*>(operands.weights)),
      length_(problem.offsets.present ? 0 : problem.members / max(problem.segments, 1)),
      lowest_(min((problem.segments - 1) * problem.batch_pitch, 0) +
              min((length_ - 1) * problem.input_pitch, 0)),
      needs_copies_(
          !is_plain(problem.index, ACL_INT64) ||
          (problem.weights.present && !is_plain(problem.weights, real_type(problem.input_type)))) {}

int64_t Lists::offset(int64_t segment) const {
  return problem_.offsets.present ? entry_of(problem_.offsets, offsets_, segment)
                                  : segment * length_;
}

int64_t Lists::element_of(int64_t member) const {
  const int64_t column = problem_.is_batch() ? pop_digit(member, length_) : member;
  return member * problem_.batch_pitch + column * problem_.input_pitch;
}

int64_t Lists::row_zero(const Window& window) const {
  if (problem_.index.present) return 0;
  return problem_.is_batch() ? lowest_ : element_of(window.members.first);
}

bool Lists::span_of(int64_t segment, Span& span) const {
  if (problem_.lengths.present) {
    const int64_t length = entry_of(problem_.lengths, offsets_, segment);
    span = {segment * length_, segment * length_ + clamp(length, 0, length_)};
    return span.length() == length;
  }
  span = {offset(segment), offset(segment + 1)};
  return 0 <= span.first && span.first <= span.end && span.end <= problem_.members;
}

int64_t Lists::segment_at(int64_t place) const {
  if (place <= 0) return 0;
  if (place >= problem_.members + problem_.segments) return problem_.segments;
  int64_t low = 0;
  for (int64_t count = problem_.segments; count > 1; count -= count / 2) {
    const int64_t middle = low + count / 2;
    low = offset(middle) < place - middle ? middle : low;
  }
  return low + (offset(low) < place - low);
}

void Lists::list_segments(int64_t first, int64_t end, Window& window) const {
  if (problem_.lengths.present) return list_padded(first, end, window);
  const ListView& list = problem_.offsets;
  const int64_t count = window.segments = min(end - first, kWindowSegments);
  window.bounds = window.copied_bounds;
  if (!list.present) {
    kernels_.count_up(window.copied_bounds, first * length_, length_, count + 1);
  } else if (is_plain(list, ACL_INT64)) {
    window.bounds = reinterpret_cast<const int64_t*>(offsets_) + first;
  } else {
    kernels_.copy_index(window.copied_bounds,
                        offsets_ + first * list.stride * element_size(list.type), list.type,
                        list.stride, count + 1);
  }
  // Lists that need no copy can be of any length, but for the last members, which lack successors.
  const int64_t start = clamp(window.bounds[0], 0, problem_.members);
  const int64_t room = max(kWindowRows, needs_copies_ ? 0 : problem_.members - kMostAhead - start);
  list_members({start, clamp(window.bounds[count], start, min(start + room, problem_.members))},
               window);
}

// Packs the members of short segments together, and so leaves out their padding.
void Lists::list_padded(int64_t first, int64_t end, Window& window) const {
  int64_t count = 0, listed = window.copied_bounds[0] = 0;
  for (Span span{}; count < min(end - first, kWindowSegments) && span_of(first + count, span) &&
                    span.length() <= min(kBlockRows, kWindowRows - listed);) {
    copy_rows(span, window.copied_rows + listed);
    copy_weights(span, listed, window);
    window.copied_bounds[++count] = listed += span.length();
  }
  std::fill_n(window.copied_rows + listed, kMostAhead, 0);
  window.segments = count;
  window.members = {0, listed};
  window.bounds = window.copied_bounds;
  window.rows = window.copied_rows;
  window.weights = window.copied_weights;
}

// Inlining its callees matters: the calls would cost a short segment more than its sum does.
[[gnu::flatten]] void Lists::list_runs(int64_t first, int64_t end, Window& window) const {
  const int64_t most = min(end - first, kWindowSegments);
  const int64_t room = problem_.input_pitch == 1 ? INT64_MAX : kLongestRun;
  const bool is_batch = problem_.is_batch();
  int64_t count = 0;
  Span all{};
  for (Span span{}; count < most && span_of(first + count, span) && span.length() <= kLongestRun;
       ++count) {
    if (count == 0) all.first = span.first;
    if (span.first < all.first) break;  // The offsets have been changed during the call.
    if (span.end - all.first > room) break;
    all.end = max(all.end, span.end);
    window.copied_bounds[count] = is_batch ? count * problem_.batch_pitch : span.first - all.first;
    window.copied_rows[count] = span.length();
  }
  window.segments = count;
  window.bounds = window.copied_bounds;
  window.rows = window.copied_rows;
  list_consecutive(all, window);
}

void Lists::list_front(Span& rest, Window& window) const {
  list_consecutive({rest.first, min(rest.end, rest.first + kLongestRun)}, window);
  rest.first = window.members.end;
}

void Lists::list_consecutive(Span span, Window& window) const {
  const ListView& list = problem_.weights;
  window.members = span;
  window.weights = list.present ? weights_ + span.first * element_size(list.type) : nullptr;
}

void Lists::list_blocks(Span span, Window& window) const {
  window.segments = ceil_div(span.length(), kBlockRows);
  window.bounds = window.copied_bounds;
  for (int64_t i = 0; i <= window.segments; ++i) {
    window.copied_bounds[i] = min(span.first + i * kBlockRows, span.end);
  }
  list_members(span, window);
}

bool Lists::list_resolved(int64_t first, int64_t end, Window& window) const {
  if (problem_.lengths.present) {
    list_padded(first, end, window);
    return resolve_members(window);
  }
  int64_t* const bounds = window.copied_bounds;
  const int64_t start = bounds[0] = offset(first), most = min(end - first, kWindowSegments);
  if (start < 0 || start > problem_.members) return false;
  const int64_t last = min(start + kWindowRows, problem_.members);
  int64_t count = 0;
  for (; count < most; ++count) {
    const int64_t next = bounds[count + 1] = offset(first + count + 1);
    if (next < bounds[count] || next > min(last, bounds[count] + kBlockRows)) break;
  }
  window.segments = count;
  window.bounds = bounds;
  list_members({start, bounds[count]}, window);
  return resolve_members(window);
}

void Lists::list_members(Span span, Window& window) const {
  window.members = span;
  const aclDataType real = real_type(problem_.input_type);
  if (is_plain(problem_.weights, real)) {
    window.weights = weights_ + span.first * element_size(real);
  } else {
    window.weights = window.copied_weights;
    copy_weights(span, 0, window);
  }
  const ListView& list = problem_.index;
  window.rows = kCounting.data();
  if (!list.present && !problem_.is_batch()) return;
  const Span with_next{span.first, min(span.end + kMostAhead, problem_.members)};
  const int64_t count = with_next.length();
  if (is_plain(list, ACL_INT64) && count == span.length() + kMostAhead) {
    window.rows = reinterpret_cast<const int64_t*>(index_) + span.first;
    return;
  }
  int64_t* const rows = window.copied_rows;
  window.rows = rows;
  std::fill(rows + count, rows + span.length() + kMostAhead, 0);
  copy_rows(with_next, rows);
}

// Without an index, the span's members count on from its first one's segment.
void Lists::copy_rows(Span span, int64_t* to) const {
  const ListView& list = problem_.index;
  if (span.length() == 0) return;
  if (!list.present) {
    return kernels_.count_up(to, element_of(span.first) - lowest_, problem_.input_pitch,
                             span.length());
  }
  for_runs(list, span, [&](int64_t at, int64_t done, int64_t length) {
    kernels_.copy_index(to + done, index_ + at * element_size(list.type), list.type, list.stride,
                        length);
  });
}

bool Lists::resolve_members(Window& window) const {
  if (!problem_.index.present) return true;
  const int64_t start = window.members.first, count = window.members.length(),
                size = problem_.table_rows;
  const int64_t* const from = window.rows;
  int64_t* const rows = window.copied_rows;
  window.rows = rows;
  window.kept_before[0] = 0;
  const int64_t kept = with_negative(problem_.negative, [=, &window](auto negative) -> int64_t {
    constexpr bool kSkips = negative == Negative::kSkip;
    int64_t next = 0;
#pragma GCC unroll 4
    for (int64_t i = 0; i < count; ++i) {
      int64_t row = from[i];
      if (!resolve<negative>(row, size)) return -1;
      rows[next] = row;
      next += !kSkips || row >= 0;
      if (kSkips) window.kept_before[i + 1] = next;
    }
    return next;
  });
  if (kept < 0) return false;
  std::memmove(rows + kept, from + count, kMostAhead * sizeof *rows);
  if (kept == count) return true;
  window.members.end = start + kept;
  for (int64_t i = 0; i <= window.segments; ++i) {
    window.copied_bounds[i] = start + window.kept_before[window.copied_bounds[i] - start];
  }
  if (!problem_.weights.present) return true;
  if (problem_.input_type == ACL_DOUBLE) {
    drop_skipped<double>(window, count);
  } else {
    drop_skipped<float>(window, count);
  }
  return true;
}

// Into the window's own list, from entry `at` on.
void Lists::copy_weights(Span span, int64_t at, Window& window) const {
  const ListView& list = problem_.weights;
  if (!list.present || span.length() == 0) return;
  const bool is_double = problem_.input_type == ACL_DOUBLE;
  for_runs(list, span, [&](int64_t offset, int64_t done, int64_t count) {
    const char* from = weights_ + offset * element_size(list.type);
    if (is_double) {
      return statistics_kernels().read(window.copied_weights + at + done, from, list.type,
                                       list.stride, count);
    }
    float* to = reinterpret_cast<float*>(window.copied_weights) + at + done;
    if (list.stride == 1) {
      return elementwise_kernels().convert(ACL_FLOAT, list.type)(to, from, count, Stores::kCached);
    }
    double wide[kWindowRows];
    statistics_kernels().read(wide, from, list.type, list.stride, count);
    std::copy_n(wide, count, to);
  });
}

bool Lists::index_repeats() const {
  return problem_.index.present && (problem_.index.stride == 0 || lines_repeat(problem_.index));
}

aclnnOpsIndexFault Lists::check_bounds(Span entries) const {
  const ListView& list = problem_.lengths.present ? problem_.lengths : problem_.offsets;
  if (!list.present) return {-1, 0};
  if (list.stride == 0) entries.end = min(entries.end, entries.first + 1);
  if (problem_.lengths.present) {
    for (int64_t i = entries.first; i < min(entries.end, problem_.segments); ++i) {
      const int64_t value = entry_of(list, offsets_, i);
      if (value < 0 || value > length_) return {i, value};
    }
    return {-1, 0};
  }
  int64_t before = entries.first > 0 ? max(offset(entries.first - 1), 0) : 0;
  for (int64_t i = entries.first; i < entries.end; ++i) {
    const int64_t value = offset(i);
    if (value < before || value > problem_.members) return {i, value};
    before = value;
  }
  return {-1, 0};
}

aclnnOpsIndexFault Lists::check_index(Span span) const {
  if (!problem_.index.present || span.length() <= 0) return {-1, 0};
  if (!problem_.lengths.present) return check_entries(span);
  int64_t known = 0;  // So many entries at the start of every line have been found good.
  for (int64_t segment = span.first / length_; segment * length_ < span.end; ++segment) {
    Span used{};
    span_of(segment, used);
    const aclnnOpsIndexFault fault =
        check_entries({max(used.first + known, span.first), min(used.end, span.end)});
    if (fault.position >= 0) return fault;
    if (lines_repeat(problem_.index) && used.first >= span.first) known = max(known, used.length());
  }
  return {-1, 0};
}

aclnnOpsIndexFault Lists::check_entries(Span span) const {
  aclnnOpsIndexFault fault{-1, 0};
  if (span.length() <= 0) return fault;
  const IndexRange range{problem_.table_rows, problem_.negative};
  const ListView& list = problem_.index;
  const int64_t stride = list.stride;
  if (lines_repeat(list)) span.end = min(span.end, span.first + list.line_length);
  with_integers(list, index_, [&](auto* index) {
    for_runs(list, span, [&](int64_t at, int64_t done, int64_t count) {
      if (stride == 0) count = 1;
      if (fault.position >= 0 ||
          (range.size > 0 &&
           index_kernels().in_range(index + at, list.type, stride, count, range))) {
        return;
      }
      for (int64_t i = 0; i < count && fault.position < 0; ++i) {
        const int64_t value = index[at + i * stride];
        if (!range.allows(value)) fault = {span.first + done + i, value};
      }
    });
  });
  return fault;
}

}  // namespace aclnn_ops::cpu::segments
