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

// For the same reason a mean of 0 may come out as a trace of the spread, which is a large number
// beside large data. This is far within the precision rule of any result but a float64 one.
void clear_traces(const Partial& partial, int64_t width) {
  for (int64_t i = 0; i < width; ++i) {
    const double scaled = partial.means[i] * 0x1p48, squares = partial.totals[i];
    if (scaled * scaled * partial.count < squares && std::isfinite(squares)) partial.means[i] = 0;
  }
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
      packed_(memory + sizeof(Memory)),
      watch_(flags_that_matter(problem, tiles.fold)),
      resolves_(tiles.packs()) {}

// What the window's row numbers count from.
const char* Reducer::row_zero() const {
  return tile_.input + lists_.row_zero(memory_.window) * tiles_.input_size;
}

Batch Reducer::batch_of(int64_t first, int64_t segments) const {
  const Window& window = memory_.window;
  Batch batch{row_zero(),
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
  if (tiles_.packs()) {
    batch.input = packed_;
    batch.input_end = packed_ + tiles_.packed_bytes;
    batch.pitch = tile_.width * tiles_.input_size;
    batch.table_rows = batch.listed;
    batch.rows = kCounting.data();
  }
  return batch;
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

// For segment i of the window that begins with segment `first`.
Results Reducer::window_results(int64_t first, int64_t i) const {
  Results results = results_at(first + i);
  if (!tiles_.unpacks()) return results;
  results.out_pitch = results.mean_pitch = tile_.width * tiles_.out_size;
  results.out = packed_ + tiles_.packed_bytes + i * results.out_pitch;
  results.mean = results.out + tiles_.result_bytes;
  return results;
}

// The window's members must be resolved. Rows that follow each other are transposed together.
void Reducer::pack() const {
  if (!tiles_.packs()) return;
  const int64_t* const rows = memory_.window.rows;
  const int64_t count = memory_.window.members.length(), size = tiles_.input_size,
                step = lists_.row_step();
  const Move copy = index_kernels().copy(size);
  char* const input = const_cast<char*>(row_zero());
  for (int64_t first = 0, end = 0; first < count; first = end) {
    while (++end < count && rows[end] == rows[end - 1] + step) continue;
    copy({packed_ + first * tile_.width * size, tile_.width * size, size},
         {input + rows[first] * tiles_.pitch, problem_.input_pitch * size,
          tiles_.across.input * size},
         end - first, tile_.width, Stores::kCached);
  }
}

void Reducer::unpack(int64_t first, int64_t count) const {
  if (!tiles_.unpacks() || count == 0) return;
  const int64_t size = tiles_.out_size;
  const Move copy = index_kernels().copy(size);
  const Results to = results_at(first), from = window_results(first, 0);
  copy({to.out, to.out_pitch, tiles_.across.out * size}, {from.out, from.out_pitch, size}, count,
       tile_.width, Stores::kCached);
  if (!problem_.with_spread) return;
  copy({to.mean, to.mean_pitch, tiles_.across.mean * size}, {from.mean, from.mean_pitch, size},
       count, tile_.width, Stores::kCached);
}

bool Reducer::reduce_short(int64_t& segment, int64_t end) const {
  if (tiles_.lists_runs) {
    reduce_runs(segment, end);
    return true;
  }
  for (Span span{}; segment < end;) {
    if (!lists_.span_of(segment, span)) return false;
    if (span.length() > kBlockRows) break;
    const int64_t count = reduce_window(segment, end);
    if (count == 0) return false;
    segment += count;
  }
  return true;
}

// These three return how many segments they have reduced. Negative indices take a pass to resolve,
// so the first try assumes that there are none.
int64_t Reducer::reduce_window(int64_t first, int64_t end) const {
  Window& window = memory_.window;
  // The slow path ends a window, so little is listed in vain.
  if (expects_flags_ && !tile_.loops.in_double) end = first + 1;
  if (!resolves_) {
    lists_.list_segments(first, end, window);
    if (const int64_t count = reduce_listed(first)) return count;
    resolves_ = true;
  }
  if (!lists_.list_resolved(first, end, window)) return 0;
  pack();
  return reduce_listed(first);
}

int64_t Reducer::reduce_listed(int64_t first) const {
  int64_t count = memory_.window.segments;
  if (expects_flags_) return reduce_singly(first, count);
  count = tile_.loops.reduce(batch_of(0, count), window_results(first, 0));
  if (watch_.take()) return reduce_singly(first, count);
  unpack(first, count);
  return count;
}

// Finds the segments that leave the range, so that no other segment's bits depend on them.
int64_t Reducer::reduce_singly(int64_t first, int64_t count) const {
  expects_flags_ = false;
  int64_t done = 0;
  for (; done < count; ++done) {
    const Batch batch = batch_of(done, 1);
    const Results results = window_results(first, done);
    const bool is_reduced = tile_.loops.reduce(batch, results), left_range = watch_.take();
    if (!is_reduced) break;
    if (!left_range) continue;
    expects_flags_ = true;
    if (!tile_.loops.in_double) {
      unpack(first, done);
      Span span{};
      const bool good = lists_.span_of(first + done, span) &&
                        finish(first + done, span, {nullptr, nullptr, 0, true});
      return good ? done + 1 : 0;
    }
    tile_.loops.in_double(batch, results);
    watch_.take();  // A result may round to inf or 0, which is no fault of the next segment.
  }
  unpack(first, done);
  return done;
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
  // The loop of runs rounds its mean to float32, which is too coarse for merging moments.
  if (tiles_.reduce_runs && tiles_.fold != Fold::kMoments) return measure_runs(span, partial);
  if (tiles_.joined_rows > 1) measure_joined(span, partial);
  while (span.length() > 0) {
    if (!list_blocks(span, tiles_.packs() || problem_.negative != Negative::kRaise)) return false;
    pack();
    for (int64_t i = 0; i < memory_.window.segments; ++i) {
      const int64_t count = memory_.window.bounds[i + 1] - memory_.window.bounds[i];
      if (count == 0) continue;
      const Partial& to = partial.count == 0 ? partial : block;
      if (!measure_block(tile_.loops, batch_of(i, 1), to)) return false;
      merge(partial, {to.totals, to.means, count});
    }
  }
  return true;
}

bool Reducer::measure_block(const Loops& loops, const Batch& batch, const Partial& to) const {
  const Results results = results_in(to);
  if (loops.measure(batch, results) == 0) return false;
  return !loops.in_double || !watch_.take() || loops.in_double(batch, results) > 0;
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
                      longest_chain(tiles_.fold),
                      kMostAhead,
                      false,
                      memory_.chain_totals};
    const Partial& to = done == 0 ? all : block;
    measure_block(tiles_.joined, batch, to);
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
    if (problem_.input_type != ACL_DOUBLE) clear_traces(partial, tile_.width);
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
                             problem_.input_type, tiles_.across.input, tile_.width);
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
  tiles_.statistics.write(results.out, problem_.out_type, tiles_.across.out, totals, tile_.width);
  if (problem_.with_spread) {
    tiles_.statistics.write(results.mean, problem_.out_type, tiles_.across.mean, means,
                            tile_.width);
  }
  watch_.take();  // A result may round to inf or 0, which is no fault of the next segment.
}

}  // namespace aclnn_ops::cpu::segments
