// standardize on a group of rows: all are measured, and then all are scaled.
//
// A row is summed in float32 around 0, and the sums show whether that was precise enough. If the
// mean dwarfs the spread, the row is summed again around that mean. If the squares leave float32's
// range, it is summed in float64. So no row's bits depend on another row.
#include "cpu/simd/folds.h"
#include "cpu/simd/sums.h"
#include "cpu/standardize_kernels.h"

namespace aclnn_ops::cpu::ACLNN_OPS_ISA {
namespace {

constexpr int kChains = 4;  // Independent sums, which hide the latency of an addition.

template <bool kCentres>
ACLNN_OPS_INLINE Floats deviations(const float* x, Floats pivot) {
  return kCentres ? load<Floats>(x) - pivot : load<Floats>(x);
}

// Zeroes the lanes of a row's last vector that whole vectors from its start have covered.
ACLNN_OPS_INLINE Floats keep_rest(Floats last, int64_t length) {
  return (Floats)((Words)last & ~keep_first(~Words{}, (-length & (kLanes - 1)) * sizeof(float)));
}

// These two leave each lane's share of a row's sums. This one takes kChains rows, of at most kDepth
// vectors.
template <bool kCentres>
ACLNN_OPS_INLINE void sum_short_rows(const float* const* rows, int64_t length, const float* pivots,
                                     Floats* sums, Floats* squares) {
  Totals<float> chains[kChains];
  ACLNN_OPS_UNROLL
  for (int c = 0; c < kChains; ++c) {
    const Floats last = deviations<kCentres>(rows[c] + length - kLanes, splat(pivots[c]));
    chains[c].sum = keep_rest(last, length);
    chains[c].squares = chains[c].sum * chains[c].sum;
  }
  for (int64_t i = 0; i < length - kLanes; i += kLanes) {
    ACLNN_OPS_UNROLL
    for (int c = 0; c < kChains; ++c)
      chains[c].add(deviations<kCentres>(rows[c] + i, splat(pivots[c])));
  }
  ACLNN_OPS_UNROLL
  for (int c = 0; c < kChains; ++c) {
    if (kCentres) sums[c] = chains[c].sum;
    squares[c] = chains[c].squares;
  }
}

template <bool kCentres>
ACLNN_OPS_INLINE void sum_long_row(const float* x, int64_t length, float centre, Floats& sum,
                                   Floats& squares) {
  constexpr int64_t kStep = kChains * kLanes, kSpan = kDepth * kStep;
  const Floats pivot = splat(centre);
  const auto span = [&](int64_t i, int64_t end) __attribute__((always_inline)) {
    Totals<float> chains[kChains];
    for (; i + kStep <= end; i += kStep) {
      ACLNN_OPS_UNROLL
      for (int c = 0; c < kChains; ++c)
        chains[c].add(deviations<kCentres>(x + i + c * kLanes, pivot));
    }
    for (; i + kLanes <= end; i += kLanes) chains[0].add(deviations<kCentres>(x + i, pivot));
    if (i < end) chains[1].add(keep_rest(deviations<kCentres>(x + end - kLanes, pivot), end));
    chains[0].add(chains[1]);
    chains[2].add(chains[3]);
    chains[0].add(chains[2]);
    return chains[0];
  };
  Totals<double> all;
  for (int64_t i = 0; i < length; i += kSpan) {
    const Totals<float> part = span(i, min(i + kSpan, length));
    if (length <= kSpan) {
      if (kCentres) sum = part.sum;
      squares = part.squares;
      return;
    }
    all.add(Totals<double>{to_doubles(part.sum), to_doubles(part.squares)});
  }
  if (kCentres) sum = to_floats(all.sum);
  squares = to_floats(all.squares);
}

template <int kBit>
struct Blend {
  static constexpr int lane(int i) { return i & kBit ? i + kLanes : i; }
};

// Lane i gets the sum of all lanes of vectors[i]. The order of a sum is the same for every i.
template <int kCount = kLanes>
ACLNN_OPS_INLINE Floats sum_each(const Floats* vectors) {
  if constexpr (kCount == 1) {
    return *vectors;
  } else {
    constexpr int kHalf = kCount / 2;
    const Floats a = sum_each<kHalf>(vectors), b = sum_each<kHalf>(vectors + kHalf);
    return shuffle<Blend<kHalf>>(a, b) + swapped<kHalf>(shuffle<Blend<kHalf>>(b, a));
  }
}

void measure_in_float64(const float* x, int64_t length, const RowFormula& formula, float& mean,
                        float& scale) {
  const auto sum_around = [=](double pivot) {
    Totals<double> totals;
    for (int64_t i = 0; i < length; i += kLanes) {
      const int64_t count = min(kLanes, length - i);
      totals.add(keep_lanes(load_as<double>(x + i, count, x + length) - spread(pivot), count));
    }
    return sum_lanes(totals);
  };
  const double centre = formula.centres ? sum_around(0)[0] / length : 0;
  const double size = root(splat(sum_around(centre)[1] * formula.per_square + formula.eps))[0];
  mean = static_cast<float>(centre);
  scale = static_cast<float>(1 / (size < formula.least_root ? formula.least_root : size));
}

// Writes whole vectors of means and scales.
template <bool kCentres>
void measure(const RowGroup& shared, const RowFormula& formula, float* means, float* scales) {
  // A constant takes the most: its second pivot is a few roundings off, and its third is exact.
  constexpr int kMostPasses = kCentres ? 3 : 1;
  const RowGroup group = shared;
  const float per_element = 1.0f / group.length, least_squares = group.length * float{kMinSquare};
  const float per_square = formula.per_square, eps = formula.eps;
  const Floats least_root = splat<float>(formula.least_root);
  const int32_t eps_hides_underflow = -(formula.eps + formula.least_root * formula.least_root >=
                                        least_squares * formula.per_square);
  for (int64_t first = 0; first < group.rows; first += kLanes) {
    const int64_t rows = min(kLanes, group.rows - first);
    const float* const x = group.x.data + first * group.x.pitch;
    Floats sums[kLanes], squares[kLanes], pivot{};
    for (int64_t r = rows; r < kLanes; ++r) sums[r] = squares[r] = Floats{};
    const Ints present = keep_first(~Ints{}, rows * sizeof(float));
    Ints moves = present, doubts;
    for (int pass = 1;; ++pass) {
      float pivots[kLanes];
      store(pivots, pivot);
      if (group.length <= kDepth * kLanes) {
        for (int64_t r = 0; r < rows; r += kChains) {
          const float* starts[kChains];
          ACLNN_OPS_UNROLL
          for (int c = 0; c < kChains; ++c) starts[c] = x + min(r + c, rows - 1) * group.x.pitch;
          sum_short_rows<kCentres>(starts, group.length, pivots + r, sums + r, squares + r);
        }
      } else {
        for (int64_t r = 0; r < rows; ++r) {
          if (!moves[r]) continue;
          sum_long_row<kCentres>(x + r * group.x.pitch, group.length, pivots[r], sums[r],
                                 squares[r]);
        }
      }
      const Floats sum = kCentres ? sum_each(sums) : Floats{}, square = sum_each(squares);
      const Floats shift = sum * per_element, m2 = square - sum * shift;
      const Floats radicand = m2 * per_square + eps, size = root(radicand);
      store(means + first, pivot + shift);
      store(scales + first, 1 / (size < least_root ? least_root : size));

      const Ints in_range = (radicand - radicand == 0) &
                            ((square >= least_squares) | ((sum == 0) & eps_hides_underflow));
      const Ints cancels = m2 * float{kMaxCancellation} < square;
      doubts = present & (square == square) & (cancels | ~in_range);
      moves = doubts & in_range;
      if (pass == kMostPasses || !any(moves)) break;
      pivot = moves ? pivot + shift : pivot;
    }
    for (int64_t r = 0; any(doubts) && r < rows; ++r) {
      if (!doubts[r]) continue;
      measure_in_float64(x + r * group.x.pitch, group.length, formula, means[first + r],
                         scales[first + r]);
    }
  }
}

// Scales kRows rows at a time, which share their weight and bias, for as long as there are so many.
// Returns the first row that is left.
template <int kRows, bool kWeightByColumn, bool kBiasByColumn>
int64_t scale_rows(const RowGroup& shared, int64_t first, const float* means, const float* scales) {
  const RowGroup group = shared;
  const int64_t last = group.length - kLanes, vectors = ceil_div(group.length, kLanes);
  const int64_t pace = ceil_div(group.upcoming_bytes, group.rows * vectors);
  for (; first + kRows <= group.rows; first += kRows) {
    const float* const x = group.x.data + first * group.x.pitch;
    const float* const weight = group.weight.data + first * group.weight.pitch;
    const float* const bias = group.bias.data + first * group.bias.pitch;
    float* const out = group.out.data + first * group.out.pitch;
    const Floats one_weight = splat(*weight), one_bias = splat(*bias);
    Floats mean[kRows], scale[kRows], ending[kRows], results[kRows];
    ACLNN_OPS_UNROLL
    for (int r = 0; r < kRows; ++r)
      mean[r] = splat(means[first + r]), scale[r] = splat(scales[first + r]);
    const auto compute = [&](int64_t i, Floats* to) __attribute__((always_inline)) {
      const Floats factor = kWeightByColumn ? load<Floats>(weight + i) : one_weight;
      const Floats term = kBiasByColumn ? load<Floats>(bias + i) : one_bias;
      ACLNN_OPS_UNROLL
      for (int r = 0; r < kRows; ++r) {
        to[r] = multiply_add((load<Floats>(x + r * group.x.pitch + i) - mean[r]) * scale[r], factor,
                             term);
      }
    };
    const auto put = [&](int64_t i, const Floats* from) __attribute__((always_inline)) {
      ACLNN_OPS_UNROLL
      for (int r = 0; r < kRows; ++r) store(out + r * group.out.pitch + i, from[r]);
    };
    compute(last, ending);  // In place, the loop overwrites some of its input.
    const char* upcoming = group.upcoming + first * vectors * pace;
    const auto request = [&]() __attribute__((always_inline)) {
      for (int64_t byte = 0; byte < kRows * kBytes; byte += kLine) prefetch(upcoming, byte);
      upcoming += kRows * pace;
    };
#pragma GCC unroll 2
    for (int64_t i = 0; i < last; i += kLanes) {
      request();
      compute(i, results);
      put(i, results);
    }
    request();
    put(last, ending);
  }
  return first;
}

template <bool kWeightByColumn, bool kBiasByColumn>
void standardize_rows(const RowGroup& group, const RowFormula& formula) {
  float means[kMostGroupRows], scales[kMostGroupRows];
  (formula.centres ? measure<true> : measure<false>)(group, formula, means, scales);
  int64_t done = 0;
  if (group.weight.pitch == 0 && group.bias.pitch == 0) {
    done = scale_rows<2, kWeightByColumn, kBiasByColumn>(group, 0, means, scales);
  }
  if (done < group.rows) scale_rows<1, kWeightByColumn, kBiasByColumn>(group, done, means, scales);
}

StandardizeRows choose_rows(bool weight_by_column, bool bias_by_column) {
  if (weight_by_column) {
    return bias_by_column ? standardize_rows<true, true> : standardize_rows<true, false>;
  }
  return bias_by_column ? standardize_rows<false, true> : standardize_rows<false, false>;
}

}  // namespace

extern const StandardizeKernels kStandardizeKernels{kLanes, choose_rows};

}  // namespace aclnn_ops::cpu::ACLNN_OPS_ISA
