#include "cpu/segments/reducer.h"

#include <cmath>

#include "cpu/processor.h"

namespace aclnn_ops::cpu::segments {
namespace {

// A sum may overflow on its way to a result that fits. Squares may also underflow. The moments of
// float16 do neither in float32, though rounding them to float16 often raises a flag.
uint64_t flags_that_matter(const SegmentProblem& problem, Fold fold) {
  if (fold == Fold::kSum || fold == Fold::kWeightedSum) return kOverflow;
  if (fold != Fold::kMoments || problem.input_type == ACL_FLOAT16) return 0;
  return kOverflow | kUnderflow;
}

// Merging works from the blocks' means, which are rounded to float64. That shows only in a float64
// result, and only if a mean is over 2^15 times the spread.
bool has_huge_mean(const Partial& partial, int64_t width) {
  for (int64_t i = 0; i < width; ++i) {
    const double scaled = std::abs(partial.means[i]) * 0x1p-15, squares = partial.totals[i];
    if (squares > 0 && scaled * scaled * partial.count > squares) return true;
  }
  return false;
}

Results results_in(const Partial& partial) {
  return {Output::kPartial, reinterpret_cast<char*>(partial.totals), 0,
          reinterpret_cast<char*>(partial.means)};
}

}  // namespace

Reducer::Reducer(const SegmentProblem& problem, const Tiles& tiles, const Lists& lists,
                 const Tile& tile, char* memory)
    : problem_(problem),
      tiles_(tiles),
      lists_(lists),
      tile_(tile),
      memory_(*reinterpret_cast<Memory*>(memory)),
      watch_(flags_that_matter(problem, tiles.fold)) {}

// What the window's row numbers count from.
const char* Reducer::row_zero() const {
  return tile_.input + lists_.row_zero(memory_.window) * tiles_.input_size;
}

Batch Reducer::batch_of(int64_t first, int64_t segments) const {
  const Window& window = memory_.window;
  return {row_zero(),
          tile_.input_end,
          tiles_.pitch,
          lists_.row_limit(),
          window.bounds + first,
          segments,
          window.members.first,
          window.members.length(),
          window.rows,
          window.weights,
          tile_.width,
          tiles_.chain,
          tiles_.ahead,
          tiles_.along_rows,
          memory_.chain_totals};
}

Results Reducer::results_at(int64_t segment) const {
  const int64_t out_pitch = problem_.out_pitch * tiles_.out_size;
  const int64_t mean_pitch = problem_.mean_pitch * tiles_.out_size;
  const auto starts =
      reinterpret_cast<uintptr_t>(tile_.out) | reinterpret_cast<uintptr_t>(tile_.mean);
  return {problem_.out_type == problem_.input_type ? Output::kNarrow : Output::kWide,
          tile_.out + segment * out_pitch,
          out_pitch,
          tile_.mean + segment * mean_pitch,
          mean_pitch,
          problem_.reduction == Reduction::kMean,
          tiles_.streaming && starts % kLine == 0,
          problem_.correction,
          problem_.fill};
}

void Reducer::reduce_runs(int64_t& segment, int64_t end) const {
  Window& window = memory_.window;
  const RowAxis& axis = tiles_.grouped;
  do {
    lists_.list_runs(segment, end, window);
    tiles_.reduce_runs(
        {tile_.input, tile_.input_end, window.bounds, window.rows, window.segments, tile_.planes,
         axis.input * tiles_.input_size, axis.out * tiles_.out_size, axis.mean * tiles_.out_size},
        results_at(segment));
    segment += window.segments;
  } while (window.segments == kWindowSegments && segment < end);
  watch_.take();  // The loop has dealt with whatever raised a flag.
}

bool Reducer::reduce_short(int64_t& segment, int64_t end) const {
  if (tiles_.reduce_runs) {
    reduce_runs(segment, end);
    return true;
  }
  for (Span span{}; segment < end;) {
    if (!lists_.span_of(segment, span)) return false;
    if (span.length() > kBlockRows) break;
    const int64_t count = reduce_window(segment, end);
    if (count == 0 || (watch_.take() && !reduce_singly(segment, segment + count))) return false;
    segment += count;
  }
  return true;
}

// Returns how many segments it has reduced. Negative indices take a pass to resolve, so the first
// try assumes that there are none.
int64_t Reducer::reduce_window(int64_t first, int64_t end) const {
  Window& window = memory_.window;
  if (!has_met_negatives_) {
    lists_.list_segments(first, end, window);
    if (const int64_t count = tile_.reduce(batch_of(0, window.segments), results_at(first)))
      return count;
    has_met_negatives_ = true;
  }
  if (!lists_.list_resolved(first, end, window)) return 0;
  return tile_.reduce(batch_of(0, window.segments), results_at(first));
}

// Finds the segments that left the range, so that no other segment's bits depend on them.
bool Reducer::reduce_singly(int64_t first, int64_t end) const {
  for (int64_t segment = first; segment < end; ++segment) {
    Span span{};
    if (!lists_.span_of(segment, span) || reduce_window(segment, segment + 1) == 0) return false;
    if (watch_.take() && !finish(segment, span, {nullptr, nullptr, 0, true})) return false;
  }
  return true;
}

bool Reducer::reduce_long(int64_t segment, Span span) const {
  Partial partial{memory_.totals, memory_.means};
  return measure(span, partial) && finish(segment, span, partial);
}

// Takes a window off the front of `rest`.
bool Reducer::list_blocks(Span& rest, bool resolved) const {
  const Span span{rest.first, min(rest.end, rest.first + kWindowRows)};
  rest.first = span.end;
  lists_.list_blocks(span, memory_.window);
  return !resolved || lists_.resolve_members(memory_.window);
}

bool Reducer::measure(Span span, Partial& partial) const {
  const Partial block{memory_.block_totals, memory_.block_means};
  for (double* array : {partial.totals, partial.means, block.totals, block.means}) {
    std::fill(array + tile_.width, array + round_up(tile_.width, kPadding), 0.0);
  }
  if (tiles_.joined_rows > 1) measure_joined(span, partial);
  while (span.length() > 0) {
    if (!list_blocks(span, problem_.negative != Negative::kRaise)) return false;
    for (int64_t i = 0; i < memory_.window.segments; ++i) {
      const int64_t count = memory_.window.bounds[i + 1] - memory_.window.bounds[i];
      if (count == 0) continue;
      const Partial& to = partial.count == 0 ? partial : block;
      if (tile_.measure(batch_of(i, 1), results_in(to)) == 0) return false;
      merge(partial, {to.totals, to.means, count});
    }
  }
  return true;
}

// Measures the front of `rest` as rows that are several times as wide, into an empty `partial`.
// Their columns are then merged by halves.
void Reducer::measure_joined(Span& rest, Partial& partial) const {
  const int64_t joined = tiles_.joined_rows, rows = rest.length() / joined;
  if (rows == 0) return;
  double arrays[4][kJoinedColumns + kPadding] = {};
  Partial all{arrays[0], arrays[1]};
  const Partial block{arrays[2], arrays[3]};
  for (int64_t done = 0; done < rows; done += kBlockRows) {
    const int64_t count = min(kBlockRows, rows - done), bounds[] = {0, count};
    const Batch batch{tile_.input + lists_.element_of(rest.first) * tiles_.input_size,
                      tile_.input_end,
                      joined * tile_.width * tiles_.input_size,
                      count,
                      bounds,
                      1,
                      0,
                      count,
                      kCounting.data(),
                      nullptr,
                      joined * tile_.width,
                      kLongestChain,
                      kMostAhead,
                      false,
                      memory_.chain_totals};
    const Partial& to = done == 0 ? all : block;
    tiles_.measure_joined(batch, results_in(to));
    merge(all, {to.totals, to.means, count}, batch.width);
    rest.first += count * joined;
  }
  for (int64_t half = joined / 2 * tile_.width; half >= tile_.width; half /= 2) {
    merge(all, {all.totals + half, all.means + half, all.count}, half);
  }
  std::copy_n(all.totals, tile_.width, partial.totals);
  std::copy_n(all.means, tile_.width, partial.means);
  partial.count = all.count;
  partial.left_range = all.left_range;
}

void Reducer::merge(Partial& partial, const Partial& later, int64_t width) const {
  if (later.count == 0) return;
  if (partial.count == 0) {
    partial.totals = later.totals;
    partial.means = later.means;
  } else if (tiles_.fold == Fold::kMoments) {
    tiles_.statistics.merge({partial.means, partial.totals}, partial.count,
                            {later.means, later.totals}, later.count, width, false);
  } else {
    tiles_.kernels.merge(tiles_.fold, partial.totals, later.totals, width);
  }
  partial.count += later.count;
  partial.left_range |= watch_.take() || later.left_range;
}

bool Reducer::finish(int64_t segment, Span span, const Partial& partial) const {
  if (partial.left_range) {
    return problem_.input_type == ACL_DOUBLE ? reduce_slowly<long double>(segment, span)
                                             : reduce_slowly<double>(segment, span);
  }
  if (problem_.with_spread && problem_.input_type == ACL_DOUBLE && partial.count > 0 &&
      has_huge_mean(partial, tile_.width)) {
    return reduce_slowly<double>(segment, span);
  }
  if (partial.count == 0) {
    std::fill_n(partial.totals, tile_.width, problem_.fill);
    std::fill_n(partial.means, tile_.width, problem_.fill);
  } else if (tiles_.fold == Fold::kMoments) {
    StatisticsProblem formula{};
    formula.input_type = problem_.input_type;
    formula.count = partial.count;
    formula.correction = problem_.correction;
    tiles_.statistics.finish(partial.totals, tile_.width, formula);
  } else if (problem_.reduction == Reduction::kMean) {
    tiles_.kernels.divide(partial.totals, partial.count, tile_.width);
  }
  write(segment, partial.totals, partial.means);
  return true;
}

// Calls visit(row, weight), with the row in float64.
template <class Visit>
bool Reducer::for_rows(Span span, const Visit& visit) const {
  const Window& window = memory_.window;
  const auto weight = [&](int64_t i) -> double {
    if (tiles_.fold != Fold::kWeightedSum) return 1;
    if (problem_.input_type == ACL_DOUBLE) return static_cast<const double*>(window.weights)[i];
    return static_cast<const float*>(window.weights)[i];
  };
  while (span.length() > 0) {
    if (!list_blocks(span, true)) return false;
    for (int64_t i = 0; i < window.members.length(); ++i) {
      tiles_.statistics.read(memory_.block_totals, row_zero() + window.rows[i] * tiles_.pitch,
                             problem_.input_type, 1, tile_.width);
      visit(memory_.block_totals, weight(i));
    }
  }
  return true;
}

// The slow path: two passes, in a type whose range holds the squares.
template <class Wide>
bool Reducer::reduce_slowly(int64_t segment, Span span) const {
  const int64_t width = tile_.width;
  static_assert(2 * kTileColumns * sizeof(Wide) <= kTotalsBytes);
  Wide* const sums = reinterpret_cast<Wide*>(memory_.chain_totals);
  Wide* const squares = sums + width;
  double *const totals = memory_.totals, *const means = memory_.means;
  std::fill_n(sums, 2 * width, Wide{0});
  int64_t count = 0;
  bool good = for_rows(span, [&](const double* row, Wide weight) {
    for (int64_t i = 0; i < width; ++i) sums[i] += weight * row[i];
    ++count;
  });
  const Wide divisor = problem_.reduction == Reduction::kMean ? count : 1;
  for (int64_t i = 0; i < width; ++i) {
    totals[i] = means[i] = count > 0 ? static_cast<double>(sums[i] / divisor) : problem_.fill;
    sums[i] = 0;
  }
  if (tiles_.fold == Fold::kMoments && count > 0) {
    good &= for_rows(span, [&](const double* row, Wide) {
      for (int64_t i = 0; i < width; ++i) {
        const Wide deviation = Wide{row[i]} - means[i];
        sums[i] += deviation;
        squares[i] += deviation * deviation;
      }
    });
    const int64_t freedom = count - problem_.correction;
    for (int64_t i = 0; i < width; ++i) {
      const Wide shift = sums[i] / count, centred = std::abs(squares[i] - sums[i] * shift);
      totals[i] = static_cast<double>(std::sqrt(freedom > 0 ? centred / freedom : centred * 0));
      if (std::isfinite(means[i])) means[i] = static_cast<double>(means[i] + shift);
    }
  }
  write(segment, totals, means);
  return good;
}

void Reducer::write(int64_t segment, const double* totals, const double* means) const {
  const Results results = results_at(segment);
  if (results.streaming) drain_streaming_stores();  // These may replace streamed results.
  tiles_.statistics.write(results.out, problem_.out_type, 1, totals, tile_.width);
  if (problem_.with_spread) {
    tiles_.statistics.write(results.mean, problem_.out_type, 1, means, tile_.width);
  }
  watch_.take();  // A result may round to inf or 0, which is no fault of the next segment.
}

}  // namespace aclnn_ops::cpu::segments
