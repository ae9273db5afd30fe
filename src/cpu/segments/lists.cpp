#include "cpu/segments/lists.h"

#include <numeric>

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

template <class Real>
void drop_skipped(Real* weights, const int32_t* kept_before, int64_t count) {
  for (int64_t i = 0; i < count; ++i) weights[kept_before[i]] = weights[i];
}

}  // namespace

Lists::Lists(const SegmentProblem& problem, const Operands& operands, ListRows copy_index)
    : problem_(problem),
      copy_index_(copy_index),
      offsets_(static_cast<const char*>(operands.offsets)),
      index_(static_cast<const char*>(operands.index)),
      weights_(static_cast<const char*>(operands.weights)),
      length_(problem.offsets.present ? 0 : problem.members / max(problem.segments, 1)) {}

int64_t Lists::offset(int64_t segment) const {
  if (!problem_.offsets.present) return segment * length_;
  return with_integers(problem_.offsets, offsets_, [&](auto* offsets) -> int64_t {
    return offsets[segment * problem_.offsets.stride];
  });
}

bool Lists::span_of(int64_t segment, Span& span) const {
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

int64_t Lists::take_short(int64_t first, int64_t end, Window& window, Span& span) const {
  const int64_t most = min(end - first, kWindowSegments);
  const auto take = [&](const auto& offset_after) {
    const int64_t start = offset_after(0);
    if (start < 0 || start > problem_.members) return int64_t{0};
    const uint64_t room = min(kWindowRows, problem_.members - start);
    uint64_t bound = 0;
    int64_t count = 0;
    for (window.bounds[0] = 0; count < most; window.bounds[++count] = bound) {
      const uint64_t next = static_cast<uint64_t>(offset_after(count + 1)) - start;
      if (next > room || next - bound > kBlockRows) break;
      bound = next;
    }
    span = {start, start + static_cast<int64_t>(bound)};
    return count;
  };
  if (!problem_.offsets.present) {
    return take([first, length = length_](int64_t i) { return (first + i) * length; });
  }
  return with_integers(problem_.offsets, offsets_, [&](auto* offsets) {
    return take([=, stride = problem_.offsets.stride](int64_t i) -> int64_t {
      return offsets[(first + i) * stride];
    });
  });
}

bool Lists::list(Span span, int64_t segments, Window& window) const {
  if (problem_.weights.present && span.length() > 0) list_weights(span, window);
  if (!list_rows(span, window)) {
    if (problem_.negative != Negative::kSkip || !list_kept_rows(span, window)) return false;
    for (int64_t i = 0; i <= segments; ++i) window.bounds[i] = window.kept_before[window.bounds[i]];
    if (problem_.weights.present && problem_.input_type == ACL_DOUBLE) {
      drop_skipped(window.weights, window.kept_before, span.length());
    } else if (problem_.weights.present) {
      drop_skipped(reinterpret_cast<float*>(window.weights), window.kept_before, span.length());
    }
  }
  std::fill_n(window.rows + window.bounds[segments], kMostAhead, 0);
  return true;
}

// Returns false at an index that is bad, or to be skipped.
bool Lists::list_rows(Span span, Window& window) const {
  if (!problem_.index.present) {
    std::iota(window.rows, window.rows + span.length(), span.first);
    return true;
  }
  bool good = true;
  for_runs(problem_.index, span, [&](int64_t at, int64_t done, int64_t count) {
    good = good && copy_index_(window.rows + done, index_ + at * element_size(problem_.index.type),
                               problem_.index.stride, count, problem_.table_rows);
  });
  return good;
}

bool Lists::list_kept_rows(Span span, Window& window) const {
  const int64_t size = problem_.table_rows, stride = problem_.index.stride;
  bool good = true;
  int32_t kept = window.kept_before[0] = 0;
  with_integers(problem_.index, index_, [&](auto* index) {
    for_runs(problem_.index, span, [&](int64_t at, int64_t done, int64_t count) {
      for (int64_t i = 0; i < count; ++i) {
        int64_t row = window.rows[kept] = index[at + i * stride];
        good &= resolve<Negative::kSkip>(row, size);
        window.kept_before[done + i + 1] = kept += row >= 0;
      }
    });
  });
  return good;
}

void Lists::list_weights(Span span, Window& window) const {
  const ListView& list = problem_.weights;
  const int64_t size = element_size(list.type);
  for_runs(list, span, [&](int64_t at, int64_t done, int64_t count) {
    char* from = const_cast<char*>(weights_) + at * size;
    if (problem_.input_type == ACL_DOUBLE) {
      return statistics_kernels().read(window.weights + done, from, list.type, list.stride, count);
    }
    char* to = reinterpret_cast<char*>(window.weights) + done * sizeof(float);
    index_kernels().move(ACL_FLOAT, list.type)(
        {to, 0, sizeof(float)}, {from, 0, list.stride * size}, 1, count, Stores::kCached);
  });
}

aclnnOpsIndexFault Lists::check_offsets(Span entries) const {
  if (!problem_.offsets.present) return {-1, 0};
  const int64_t first_position = problem_.index.present ? problem_.members : 0;
  int64_t before = entries.first > 0 ? max(offset(entries.first - 1), 0) : 0;
  for (int64_t i = entries.first; i < entries.end; ++i) {
    const int64_t value = offset(i);
    if (value < before || value > problem_.members) return {first_position + i, value};
    before = value;
  }
  return {-1, 0};
}

aclnnOpsIndexFault Lists::check_index(Span span) const {
  aclnnOpsIndexFault fault{-1, 0};
  if (!problem_.index.present || span.length() <= 0) return fault;
  const IndexRange range{problem_.table_rows, problem_.negative};
  const int64_t stride = problem_.index.stride;
  with_integers(problem_.index, index_, [&](auto* index) {
    for_runs(problem_.index, span, [&](int64_t at, int64_t done, int64_t count) {
      if (range.size > 0 &&
          index_kernels().in_range(index + at, problem_.index.type, stride, count, range))
        return;
      for (int64_t i = 0; i < count && fault.position < 0; ++i) {
        const int64_t value = index[at + i * stride];
        if (!range.allows(value)) fault = {span.first + done + i, value};
      }
    });
  });
  return fault;
}

}  // namespace aclnn_ops::cpu::segments
