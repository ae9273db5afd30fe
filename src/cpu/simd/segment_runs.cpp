// Reduces segments whose rows are single, consecutive elements, with a member in each lane.
#include "cpu/range_watch.h"
#include "cpu/simd/segment_strip.h"

namespace aclnn_ops::cpu::ACLNN_OPS_ISA {
namespace {

using namespace segments;

constexpr int64_t kChain = 32;           // Additions in one register.
constexpr double kMinSquare = 0x1p-100;  // A smaller sum of float32 squares may have lost terms.

ACLNN_OPS_INLINE float first_lane(Floats a) { return a[0]; }
ACLNN_OPS_INLINE double first_lane(Doubles a) { return a.low[0]; }
ACLNN_OPS_INLINE Floats roots(Floats a) { return root(a); }
ACLNN_OPS_INLINE Doubles roots(Doubles a) { return {root(a.low), root(a.high)}; }

// The type whose range holds the squares of any R.
template <class R>
using Wider = std::conditional_t<kIsDouble<R>, long double, double>;

template <class R>
struct Outcome {
  R value, mean;  // For moments, the value is the standard deviation.
};

// The maximum or minimum of at least kStep elements, in their own type. So a vector holds more
// integers than it would floats, and floats need only one comparison, since NaN is looked for
// apart.
template <class T, bool kMax>
struct LongExtreme {
  using V = Vec<T>;
  static constexpr int kChains = 4, kCount = kBytes / sizeof(T);
  static constexpr int64_t kStep = kChains * kCount;

  ACLNN_OPS_INLINE static V better(V a, V b) { return kMax ? (a > b ? a : b) : (a < b ? a : b); }

  template <int kDistance = kCount / 2>
  ACLNN_OPS_INLINE static T best_lane(V a) {
    a = better(a, shuffle<Swap<kDistance>>(a, a));
    if constexpr (kDistance > 1) return best_lane<kDistance / 2>(a);
    return a[0];
  }

  // Returns false if there is a NaN.
  ACLNN_OPS_INLINE static bool find(const T* x, int64_t count, T& best) {
    V chains[kChains];
    Ints nans{};
    ACLNN_OPS_UNROLL
    for (V& chain : chains) chain = splat(*x);
    // The last step overlaps the one before it.
    for (int64_t next = 0; next < count; next += kStep) {
      const T* const from = x + min(next, count - kStep);
      for (size_t byte = 0; byte < kStep * sizeof(T); byte += kLine)
        prefetch(from, kBytesAhead + byte);
      ACLNN_OPS_UNROLL
      for (int c = 0; c < kChains; c += 2) {
        const V a = load<V>(from + c * kCount), b = load<V>(from + (c + 1) * kCount);
        if constexpr (!kIsInteger<T>) nans |= (Ints)((a != a) | (b != b));
        chains[c] = better(chains[c], a);
        chains[c + 1] = better(chains[c + 1], b);
      }
    }
    best = best_lane(better(better(chains[0], chains[1]), better(chains[2], chains[3])));
    return !any(nans);
  }
};

template <class T, class State>
struct RunLoop {
  using R = RealOf<State>;
  using P = Pack<R>;
  static constexpr bool kSums =
      State::kMoments || std::is_same_v<State, SumFold<R, State::kWeighted>>;
  static constexpr int kChains = State::kMoments || kIsDouble<T> ? 2 : 4;
  static constexpr int64_t kStep = kChains * kLanes;
  // A term meets its chain, the other chains, the later rounds, the last vectors, up to 16 lanes,
  // and its weight or a mean's division.
  static_assert(kChain + kChains + kLongestRun / (kChain * kStep) + kChains + 4 + 1 <=
                kMostRoundings);

  // The state of at least one element, in every lane.
  ACLNN_OPS_INLINE static State fold(const T* x, const R* weights, int64_t count, P pivot,
                                     const Runs& runs) {
    const auto weight = [=](int64_t i) __attribute__((always_inline)) {
      return State::kWeighted ? load_as<R>(weights + i) : spread(R{1});
    };
    State state;
    int64_t i = 0;
    while (count - i > kStep) {
      State chains[kChains];
      for (const int64_t stop = min(count - kStep, i + kChain * kStep); i < stop; i += kStep) {
        for (size_t byte = 0; byte < kStep * sizeof(T); byte += kLine) {
          prefetch(x + i, kBytesAhead + byte);
        }
        ACLNN_OPS_UNROLL
        for (int c = 0; c < kChains; ++c)
          chains[c].add(load_as<R>(x + i + c * kLanes), weight(i + c * kLanes), pivot);
      }
      ACLNN_OPS_UNROLL
      for (int c = 1; c < kChains; ++c) chains[0].merge(chains[c]);
      state.merge(chains[0]);
    }
    prefetch(x + i, kBytesAhead);
    for (; count - i > kLanes; i += kLanes) state.add(load_as<R>(x + i), weight(i), pivot);
    // The spare lanes hold what changes nothing: 0 in a sum, and any member in a maximum.
    const auto rest = [=](const auto* from, const void* end) __attribute__((always_inline)) {
      return keep_lanes(load_as<R>(from + i, count - i, end), count - i);
    };
    const P last = rest(x, runs.input_end);
    const P last_weight = State::kWeighted ? rest(weights, runs.weights_end) : weight(i);
    const P kept_pivot = keep_lanes(pivot, count - i);
    const auto with_spare = [](auto members, auto all, auto kept) {
      return (decltype(members))((Words)members | ((Words)all ^ (Words)kept));
    };
    state.add(kSums ? last : lanewise(with_spare, last, pivot, kept_pivot), last_weight,
              kept_pivot);
    merge_lanes(state);
    return state;
  }

  // Two passes, in a type that no sum leaves.
  [[gnu::noinline]] static Outcome<R> slowly(const T* x, const R* weights, int64_t count,
                                             const Results& results) {
    Wider<R> total = 0, deviations = 0, squares = 0;
    for (int64_t i = 0; i < count; ++i)
      total += Wider<R>{State::kWeighted ? weights[i] : 1} * decode_one(x[i]);
    const Wider<R> mean = total / count;
    if constexpr (!State::kMoments) return {R(results.divide ? mean : total), 0};
    for (int64_t i = 0; i < count; ++i) {
      const Wider<R> deviation = decode_one(x[i]) - mean;
      deviations += deviation;
      squares += deviation * deviation;
    }
    const int64_t freedom = count - results.correction;
    const Wider<R> shift = deviations / count, centred = squares - deviations * shift;
    const Wider<R> variance = freedom > 0 ? centred / freedom : centred * 0;
    return {R(__builtin_sqrtl(__builtin_fabsl(variance))), R(shift == shift ? mean + shift : mean)};
  }

  ACLNN_OPS_INLINE static Outcome<R> std_and_mean(const State& state, P pivot, int64_t count,
                                                  int64_t correction) {
    const int64_t freedom = count - correction;
    const auto mean = state.mean(pivot);
    const P scale = spread(freedom > 0 ? 1 / R(count * freedom) : R{0});
    return {first_lane(roots(state.scaled_squares(spread(R(count))) * scale)),
            first_lane(mean.base) + first_lane(mean.sum) / R(count)};
  }

  // For a run whose squares have left R's range.
  [[gnu::noinline]] static Outcome<R> measure_again(const T* x, int64_t count, const Runs& runs,
                                                    const Results& results) {
    if constexpr (kIsDouble<T>) {
      return slowly(x, nullptr, count, results);
    } else {
      using InDouble = RunLoop<T, MomentFold<double>>;
      const Doubles pivot = spread(double{decode_one(*x)});
      const auto outcome = InDouble::std_and_mean(InDouble::fold(x, nullptr, count, pivot, runs),
                                                  pivot, count, results.correction);
      return {R(outcome.value), R(outcome.mean)};
    }
  }

  ACLNN_OPS_INLINE static Outcome<R> reduce(const T* x, const R* weights, int64_t count,
                                            const Runs& runs, const Results& results) {
    if constexpr (!kSums && !kIsHalf<T>) {
      using Loop = LongExtreme<T, std::is_same_v<State, ExtremeFold<R, true>>>;
      if (T best; count >= Loop::kStep && Loop::find(x, count, best)) return {R(best), 0};
    }
    P pivot = spread(decode_one(*x));
    if constexpr (State::kMoments) {
      // Squares around the first element lose up to `count` times their precision. Those around
      // the mean of the first block lose only as many times as there are blocks.
      State state;
      for (int64_t taken = min(count, kBlockRows);; taken = count) {
        state = fold(x, weights, taken, pivot, runs);
        if (taken == count) break;
        pivot = pivot + state.deviations * spread(R{1} / kBlockRows);
      }
      const R squares = first_lane(state.squares);
      const R size = first_lane(state.scaled_squares(spread(R(count))));
      constexpr R kLeast = kIsDouble<R> ? 0x1p-900 : kMinSquare;
      if (__builtin_expect(squares < kLeast || size - size != 0 || size < 0, false)) {
        // A constant, inf and NaN raise no flag, and have the right result already.
        const bool is_plain = squares == 0 || size - size != 0;
        if (take_flags(kOverflow | kUnderflow) || !is_plain) {
          return measure_again(x, count, runs, results);
        }
      }
      return std_and_mean(state, pivot, count, results.correction);
    } else {
      const R total = first_lane(fold(x, weights, count, pivot, runs).total);
      if constexpr (kSums) {
        if (__builtin_expect(total - total != 0, false) && take_flags(kOverflow)) {
          return slowly(x, weights, count, results);
        }
      }
      return {kSums && results.divide ? total / R(count) : total, 0};
    }
  }

  ACLNN_OPS_INLINE static void put(char* to, Output kind, R value) {
    if constexpr (kIsHalf<T>) {
      if (kind == Output::kNarrow) return store(to, encode_one<T>(value));
    }
    store(to, value);
  }

  static void run(const Runs& shared_runs, const Results& shared_results) {
    // Copies, since the compiler must assume that any store changes the originals.
    const Runs runs = shared_runs;
    const Results results = shared_results;
    for (int64_t plane = 0; plane < runs.planes; ++plane) {
      const T* x = reinterpret_cast<const T*>(runs.input + plane * runs.input_step);
      char *out = results.out + plane * runs.out_step,
           *mean = results.mean + plane * runs.mean_step;
      for (int64_t i = 0; i < runs.segments; ++i) {
        const int64_t first = runs.firsts[i], count = runs.lengths[i];
        const R* weights = State::kWeighted ? static_cast<const R*>(runs.weights) + first : nullptr;
        const Outcome<R> outcome =
            count > 0 ? reduce(x + first, weights, count, shared_runs, shared_results)
                      : Outcome<R>{R(results.fill), R(results.fill)};
        put(out + i * results.out_pitch, results.kind, outcome.value);
        if constexpr (State::kMoments)
          put(mean + i * results.mean_pitch, results.kind, outcome.mean);
      }
    }
  }
};

}  // namespace

ReduceRuns choose_runs(aclDataType type, Fold fold) {
  return with_number(type, [=](auto tag) {
    using T = decltype(tag);
    using R = Real<T>;
    return fold == Fold::kSum           ? RunLoop<T, SumFold<R, false>>::run
           : fold == Fold::kWeightedSum ? RunLoop<T, SumFold<R, true>>::run
           : fold == Fold::kMax         ? RunLoop<T, ExtremeFold<R, true>>::run
           : fold == Fold::kMin         ? RunLoop<T, ExtremeFold<R, false>>::run
                                        : RunLoop<T, MomentFold<R>>::run;
  });
}

}  // namespace aclnn_ops::cpu::ACLNN_OPS_ISA
