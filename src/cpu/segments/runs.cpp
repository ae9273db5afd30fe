// The Reducer's work on rows of one element, which it reads along each segment.
#include <cmath>

#include "cpu/panel_copy.h"
#include "cpu/reductions.h"
#include "cpu/segments/reducer.h"

namespace aclnn_ops::cpu::segments {

// Describes the window's members as consecutive elements, in scratch unless they are already.
Runs Reducer::line_up(int64_t segments, const int64_t* firsts, const int64_t* lengths) const {
  const Window& window = memory_.window;
  const int64_t count = window.members.length(), size = tiles_.input_size;
  Runs runs{tile_.input, tile_.input_end, window.weights, nullptr, firsts, lengths, segments};
  if (problem_.weights.present) {
    runs.weights_end = static_cast<const char*>(window.weights) +
                       count * element_size(real_type(problem_.input_type));
  }
  char* const line = memory_.chain_totals;
  static_assert(kLongestRun * sizeof(double) <= kTotalsBytes);
  if (count == 0) return runs;
  if (problem_.index.present) {
    with_bits(size, [&](auto bits) {
      const auto* from = reinterpret_cast<const decltype(bits)*>(tile_.input);
      auto* to = reinterpret_cast<decltype(bits)*>(line);
      const int64_t* const rows = window.rows;
      const int64_t pitch = problem_.input_pitch;
#pragma GCC unroll 4
      for (int64_t i = 0; i < count; ++i) to[i] = from[rows[i] * pitch];
    });
  } else {
    runs.input += lists_.element_of(window.members.first) * size;
    if (problem_.input_pitch == 1) return runs;
    const CopyAxis one_row{1, 0, 0}, members{count, size, problem_.input_pitch * size};
    PanelCopy(one_row, members, size, Stores::kCached)(line, runs.input);
  }
  runs.input = line;
  runs.input_end = line + kTotalsBytes;
  return runs;
}

void Reducer::reduce_runs(int64_t& segment, int64_t end) const {
  Window& window = memory_.window;
  const RowAxis& axis = tiles_.grouped;
  do {
    lists_.list_runs(segment, end, window);
    if (window.segments == 0) break;
    Runs runs = line_up(window.segments, window.bounds, window.rows);
    runs.planes = tile_.planes;
    runs.input_step = axis.input * tiles_.input_size;
    runs.out_step = axis.out * tiles_.out_size;
    runs.mean_step = axis.mean * tiles_.out_size;
    tiles_.reduce_runs(runs, results_at(segment));
    segment += window.segments;
  } while (segment < end);
  watch_.take();  // The loop has dealt with whatever raised a flag.
}

// Each window is one run.
bool Reducer::measure_runs(Span span, Partial& partial) const {
  while (span.length() > 0) {
    if (tiles_.lists_runs) {
      lists_.list_front(span, memory_.window);
    } else if (!list_blocks(span, true)) {
      return false;
    }
    const int64_t first = 0, count = memory_.window.members.length();
    if (count == 0) continue;
    double* const total = partial.count == 0 ? partial.totals : memory_.block_totals;
    float narrow = 0;
    void* const out = problem_.input_type == ACL_DOUBLE ? static_cast<void*>(total) : &narrow;
    tiles_.reduce_runs(line_up(1, &first, &count),
                       {Output::kWide, static_cast<char*>(out), 0, static_cast<char*>(out)});
    if (out != total) *total = narrow;
    // The loop redoes a float64 sum in long double, whose overflow raises none of our flags.
    const bool is_sum = tiles_.fold != Fold::kMax && tiles_.fold != Fold::kMin;
    merge(partial, {total, partial.means, count, is_sum && out == total && std::isinf(*total)});
  }
  return true;
}

}  // namespace aclnn_ops::cpu::segments
