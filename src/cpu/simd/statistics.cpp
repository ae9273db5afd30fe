// From sums to moments, and from moments to results.
//
// A block is first summed in float32: as it is, or around a pivot where a few samples suggest a
// large mean. That is accurate unless the guess was wrong or the squares leave float32's range, and
// the sums themselves show both. Only the outputs in doubt are summed again, from cache: in float32
// around a better pivot if that was their only trouble, and in float64 if that fails too. So no
// output's bits depend on its neighbours' data.
#include "cpu/range_watch.h"
#include "cpu/simd/byte_statistics.h"
#include "cpu/simd/few.h"
#include "cpu/simd/pivots.h"
#include "cpu/simd/sums.h"

namespace aclnn_ops::cpu::ACLNN_OPS_ISA {
namespace {

using V = Vec<double>;
constexpr int kHalfLanes = kLanes / 2;

// Stands in m2 until the output has been summed again, in the precision `Sum`.
template <class Sum>
constexpr double kInDoubt = kIsDouble<Sum> ? -1 : -2;

template <class Value>
auto is_finite(Value x) {
  return x - x == 0;
}

// Results narrower than float64 cannot see the rounding of a reciprocal, and it is much faster.
template <class T>
struct Divisor {
  explicit Divisor(double n) : value(kIsDouble<T> ? n : 1 / n) {}
  V operator()(V x) const { return kIsDouble<T> ? x / value : x * value; }
  const double value;
};

// Whether the terms x - pivot, which have these squares, are on average no larger than x. The error
// of their sum follows their size, and must stay within the bound for a plain sum.
template <class Value>
auto pivot_does_no_harm(Value pivot, Value squares, Value mean, double count) {
  return (pivot == 0) | (squares <= mean * mean * count);
}

// Returns whether any output is in doubt. Its mean is then the pivot for the second pass.
template <class T>
bool settle_first_pass(const Block& block, bool mean_is_given, Sums sums, Moments moments) {
  const double count = count_of(block), least = kIsDouble<T> ? 0 : count * kMinSquare;
  const double true_zero =
      take_flags(kUnderflow) ? -1 : 0;  // The squares of a constant, if trusted.
  const Divisor<T> per_element(count);
  Ints doubts{};
  for (int64_t o = 0; o < block.outputs; o += kHalfLanes) {
    const V sum = load<V>(sums.sum + o), squares = load<V>(sums.squares + o);
    const V pivot = load<V>(sums.pivot + o);
    const V shift = mean_is_given ? V{} : per_element(sum), mean = pivot + shift;
    V m2 = mean_is_given ? squares : squares - sum * shift;
    // Near a pivot that passes kMinSquare, squares are multiples of 2^-148, and lose nothing.
    const auto in_range =
        ((squares >= least) | (squares == true_zero) | (pivot * pivot >= kMinSquare)) &
        is_finite(m2);
    auto precise = m2 * kMaxCancellation >= squares;
    if (!mean_is_given) {
      precise &= pivot_does_no_harm(pivot, squares, mean, count);
      const auto prefers_zero = in_range & ~precise & (2 * m2 > mean * mean * count);
      store(moments.mean + o, prefers_zero ? V{} : mean);
    }
    const auto sound = (squares != squares) | (in_range & precise);
    if constexpr (kIsDouble<T>) m2 = squares == true_zero ? splat(-0.0) : m2;
    const V doubt = in_range ? splat(kInDoubt<Real<T>>) : splat(kInDoubt<double>);
    store(moments.m2 + o, sound ? m2 : doubt);
    doubts |= keep_first((Ints)~sound, min(kHalfLanes, block.outputs - o) * 8);
  }
  return any(doubts);
}

// Sums that are no wider than the data need the first pass's mean as their pivot. In float64 any
// element will do, with 29 bits to spare, and it makes a constant exact. A pivot of 0 lets inf and
// NaN through to the mean.
template <class T, class Sum>
double second_pivot(const T* first, double mean) {
  const Sum pivot = std::is_same_v<Sum, Real<T>> ? static_cast<Sum>(mean) : decode_one(*first);
  return is_finite(pivot) ? pivot : 0;
}

template <class T, class Sum, template <class, class, bool> class Loop>
void remeasure(Block block, bool mean_is_given, Moments moments, MomentScratch& scratch) {
  const T* x = static_cast<const T*>(block.x) + block.row_offsets[0];
  for (int64_t o = 0; o < block.outputs; ++o) {
    const double mean = moments.mean[o];
    scratch.pivot[o] =
        mean_is_given ? mean : second_pivot<T, Sum>(x + o * block.output_stride, mean);
  }
  Loop<T, Sum, true>::sum(block, {scratch.sum, scratch.squares, scratch.pivot}, scratch);
  const double count = count_of(block);
  for (int64_t o = 0; o < block.outputs; ++o) {
    if (moments.m2[o] != kInDoubt<Sum>) continue;
    const double pivot = scratch.pivot[o], squares = scratch.squares[o];
    const double shift = mean_is_given ? 0 : scratch.sum[o] / count, mean = pivot + shift;
    const double m2 = squares - (mean_is_given ? 0 : scratch.sum[o] * shift);
    // Underflow loses nothing: near a mean that passed kMinSquare, squares are multiples of 2^-148.
    const bool sound = kIsDouble<Sum> || (is_finite(m2) && m2 * kMaxCancellation >= squares &&
                                          pivot_does_no_harm(pivot, squares, mean, count));
    const double special = squares == squares ? __builtin_inf() : squares;
    moments.mean[o] = mean;
    moments.m2[o] = !sound ? kInDoubt<double> : !is_finite(m2) ? special : m2 < 0 ? 0 : m2;
  }
}

// Takes another pass over each stretch of outputs in doubt, bridging gaps of up to `bridge`.
template <class T, class Sum, template <class, class, bool> class Loop>
void resolve_doubts(const Block& block, int64_t bridge, bool mean_is_given, Moments moments,
                    MomentScratch& scratch) {
  for (int64_t first = 0; first < block.outputs; ++first) {
    if (moments.m2[first] != kInDoubt<Sum>) continue;
    if (block.repeats > 1) return remeasure<T, Sum, Loop>(block, mean_is_given, moments, scratch);
    int64_t last = first;
    for (int64_t o = first + 1; o < block.outputs && o <= last + 1 + bridge; ++o) {
      if (moments.m2[o] == kInDoubt<Sum>) last = o;
    }
    Block part = block;
    part.x = static_cast<const T*>(block.x) + first * block.output_stride;
    part.outputs = last + 1 - first;
    remeasure<T, Sum, Loop>(part, mean_is_given, {moments.mean + first, moments.m2 + first},
                            scratch);
    first = last;
  }
}

template <class T, template <class, class, bool> class Loop, int kBridge>
void measure(const Block& block, bool mean_is_given, Moments moments, MomentScratch& scratch) {
  const Sums sums{scratch.sum, scratch.squares, moments.mean};
  take_flags(kUnderflow);
  if (mean_is_given || choose_pivots<T>(block, moments.mean)) {
    Loop<T, Real<T>, true>::sum(block, sums, scratch);
  } else {
    // Integers subtract their pivots of 0, which keeps the library small.
    Loop<T, Real<T>, kIsInteger<T>>::sum(block, sums, scratch);
  }
  if (!settle_first_pass<T>(block, mean_is_given, sums, moments)) return;
  if constexpr (!kIsDouble<T>) {
    resolve_doubts<T, float, Loop>(block, kBridge, mean_is_given, moments, scratch);
  }
  resolve_doubts<T, double, Loop>(block, kBridge, mean_is_given, moments, scratch);
}

// Exactly 0 for a constant, whose deviations are all the same few units in the last place.
template <class Value, class Count>
ACLNN_OPS_INLINE Value count_times_m2(Value sum, Value squares, Count count) {
  return squares * count - sum * sum;
}

void measure_few_doubles(const Block& block, bool, Moments moments, MomentScratch& scratch) {
  take_flags(kUnderflow);
  sum_few<double, false>(block, {moments.mean, scratch.sum, moments.m2});
  const double count = count_of(block), true_zero = take_flags(kUnderflow) ? -1 : 0;
  for (int64_t o = 0; o < block.outputs; o += kHalfLanes) {
    const V pivot = load<V>(moments.mean + o), sum = load<V>(scratch.sum + o);
    const V squares = load<V>(moments.m2 + o), m2 = count_times_m2(sum, squares, count) / count;
    const V special = pivot == pivot ? splat(__builtin_inf()) : pivot;
    store(moments.mean + o, pivot + sum / count);
    store(moments.m2 + o, squares == true_zero ? splat(-0.0) : is_finite(m2) ? m2 : special);
  }
}

Measure choose_measure(aclDataType type, Summation summation) {
  if (summation == Summation::kFew) return type == ACL_DOUBLE ? measure_few_doubles : nullptr;
  return with_number(type, [summation](auto tag) -> Measure {
    using T = decltype(tag);
    if constexpr (sizeof(T) == 1) {
      return choose_byte_measure(std::is_signed_v<T>, summation);
    } else {
      return summation == Summation::kRuns ? measure<T, Runs, 0> : measure<T, Columns, 4 * kLanes>;
    }
  });
}

void merge(Moments total, int64_t total_count, Moments piece, int64_t count, int64_t outputs,
           bool mean_is_given) {
  const double share = static_cast<double>(count) / (total_count + count);
  for (int64_t o = 0; o < outputs; o += kHalfLanes) {
    V m2 = load<V>(total.m2 + o) + load<V>(piece.m2 + o);
    if (!mean_is_given) {
      const V a = load<V>(total.mean + o), b = load<V>(piece.mean + o), step = b - a;
      store(total.mean + o, is_finite(step) ? a + step * share : a + b);
      const V between = step == step ? step * step * (share * total_count) : splat(__builtin_inf());
      m2 = step == 0 ? m2 : m2 + between;
    }
    store(total.m2 + o, m2);
  }
}

template <class T>
void finish_as(double* m2, int64_t outputs, const StatisticsProblem& problem) {
  const int64_t freedom = problem.count - problem.correction;
  const Divisor<T> per_freedom(freedom > 0 ? freedom : __builtin_inf());
  const bool invert = problem.invert;
  const bool keeps_inf = problem.around_zero;
  const V eps = splat(problem.eps), least = splat(problem.least_root);
  for (int64_t o = 0; o < outputs; o += kHalfLanes) {
    const V squares = load<V>(m2 + o);
    const V variance = per_freedom(squares) + (keeps_inf ? V{} : squares - squares);  // inf: NaN.
    const V spread = root(variance + eps);
    store(m2 + o, invert ? 1 / (spread < least ? least : spread) : spread);
  }
}

void finish(double* m2, int64_t outputs, const StatisticsProblem& problem) {
  (problem.input_type == ACL_DOUBLE ? finish_as<double> : finish_as<float>)(m2, outputs, problem);
}

// Turns the sums, which lie in `results`, into results. Returns whether any spread is in doubt, and
// therefore negative. With so few elements, a detour through float64 would cost more than the sums.
bool finish_in_float(FloatResults results, int64_t outputs, const StatisticsProblem& problem) {
  const int64_t freedom = problem.count - problem.correction;
  const float count = problem.count, reciprocal = 1 / count;
  const Floats per_freedom = splat(freedom > 0 ? 1 / (count * freedom) : 0);
  const bool invert = problem.invert, around_zero = problem.around_zero;
  const Floats least = splat(static_cast<float>(problem.least_root));
  const bool eps_fits =
      problem.eps == 0 || (problem.eps > kMinSquare && problem.eps < 1 / kMinSquare);
  const Floats eps = splat(eps_fits ? static_cast<float>(problem.eps) : 0);
  Ints doubts{};
  for (int64_t o = 0; o < outputs; o += kLanes) {
    const Floats pivot = load<Floats>(results.mean + o), sum = load<Floats>(results.residual + o);
    const Floats squares = load<Floats>(results.spread + o);
    const Floats shift = sum * reciprocal, mean = pivot + shift;
    Floats scaled = count_times_m2(sum, squares, count);
    Ints is_large = squares >= float{kFew * kMinSquare};
    Ints is_known = (squares == 0) | (pivot != pivot);
    if (around_zero) {
      scaled = multiply_add(mean * count, mean * count, scaled);
      is_large = scaled >= float{kFew * kFew * kMinSquare};
      is_known = (squares == 0) & (pivot == 0);
    }
    const Ints doubt = ~(((is_large & is_finite(scaled)) | is_known) & -int32_t{eps_fits});
    Floats deviation = root(multiply_add(scaled, per_freedom, eps));
    deviation = deviation < least ? least : deviation;
    store(results.spread + o, doubt ? splat(-1.0f) : invert ? 1 / deviation : deviation);
    store(results.mean + o, mean);
    store(results.residual + o, pivot - mean + shift);
    doubts |= doubt;
  }
  return any(doubts);
}

template <class T>
void compute_few(const Block& block, const StatisticsProblem& problem, FloatResults results,
                 Moments moments, MomentScratch& scratch) {
  const CentredSums<float> sums{results.mean, results.residual, results.spread};
  (block.run > 1 ? sum_few<T, true> : sum_few<T, false>)(block, sums);
  if (!finish_in_float(results, block.outputs, problem)) return;

  for (int64_t o = 0; o < round_up(block.outputs, kLanes); ++o) {
    moments.mean[o] = 0;
    moments.m2[o] = results.spread[o] < 0 ? kInDoubt<double> : 0;
  }
  resolve_doubts<T, double, Runs>(block, 0, problem.around_zero, moments, scratch);
  finish(moments.m2, block.outputs, problem);
  for (int64_t o = 0; o < block.outputs; ++o) {
    if (!(results.spread[o] < 0)) continue;
    results.spread[o] = static_cast<float>(moments.m2[o]);
    results.mean[o] = static_cast<float>(moments.mean[o]);
    results.residual[o] = static_cast<float>(moments.mean[o] - results.mean[o]);
  }
}

ComputeFew choose_few(aclDataType type) {
  if (type == ACL_FLOAT) return compute_few<float>;
  return type == ACL_FLOAT16 ? compute_few<Float16> : compute_few<BFloat16>;
}

void read(double* to, const void* from, aclDataType type, int64_t stride, int64_t count) {
  with_number(type, [=](auto tag) {
    const auto* x = static_cast<const decltype(tag)*>(from);
    int64_t i = 0;
    if (stride == 1) {
      for (; i + kLanes <= count; i += kLanes) store(to + i, load_as<double>(x + i));
    }
    for (; i < count; ++i) to[i] = decode_one(x[i * stride]);
  });
}

void write(void* to, aclDataType type, int64_t stride, const double* from, int64_t count) {
  with_float(type, [=](auto tag) {
    using T = decltype(tag);
    for (int64_t i = 0; i < count; i += kLanes) {
      Stored<T> values;
      if constexpr (kIsDouble<T>) {
        values = load_as<double>(from + i);
      } else {
        values = encode<T>(to_floats(load_as<double>(from + i)));
      }
      T* out = static_cast<T*>(to) + i * stride;
      if (stride == 1 && i + kLanes <= count) {
        store(out, values);
        continue;
      }
      T lanes[kLanes];
      store(lanes, values);
      for (int64_t j = 0; j < min(kLanes, count - i); ++j) out[j * stride] = lanes[j];
    }
  });
}

}  // namespace

extern const StatisticsKernels kStatisticsKernels{choose_measure, choose_few, merge,
                                                  finish,         read,       write};

}  // namespace aclnn_ops::cpu::ACLNN_OPS_ISA
