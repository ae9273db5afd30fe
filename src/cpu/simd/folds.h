// How the rows of a segment are combined, for kLanes columns at a time.
//
// A fold is the running state of those columns. `add` takes a row and `merge` the state of other
// rows. `pivot` is the segment's first row, and only the moments use it.
#pragma once

#include "cpu/reductions.h"
#include "cpu/simd/floats.h"

namespace aclnn_ops::cpu::ACLNN_OPS_ISA {

// Applies an operation on native vectors to packs of either precision.
template <class Operation, class... Rest>
ACLNN_OPS_INLINE Floats lanewise(const Operation& operation, Floats a, Rest... rest) {
  return operation(a, rest...);
}
template <class Operation, class... Rest>
ACLNN_OPS_INLINE Doubles lanewise(const Operation& operation, Doubles a, Rest... rest) {
  return {operation(a.low, rest.low...), operation(a.high, rest.high...)};
}

template <class P>
ACLNN_OPS_INLINE P quotient(P a, P b) {
  return lanewise([](auto x, auto y) { return x / y; }, a, b);
}

template <int kDistance>
struct Swap {
  static constexpr int lane(int i) { return i ^ kDistance; }
};

template <int kDistance>
ACLNN_OPS_INLINE Floats swapped(Floats a) {
  return shuffle<Swap<kDistance>>(a, a);
}
template <int kDistance>
ACLNN_OPS_INLINE Doubles swapped(Doubles a) {
  if constexpr (kDistance == kLanes / 2) {
    return {a.high, a.low};
  } else {
    return {shuffle<Swap<kDistance>>(a.low, a.low), shuffle<Swap<kDistance>>(a.high, a.high)};
  }
}

// Merges the lanes of a state, and leaves the result in each of them.
template <class State, int kDistance = kLanes / 2>
ACLNN_OPS_INLINE void merge_lanes(State& state) {
  State other = state;
  other.total = swapped<kDistance>(state.total);
  if constexpr (State::kMoments) {
    other.deviations = swapped<kDistance>(state.deviations);
    other.squares = swapped<kDistance>(state.squares);
  }
  state.merge(other);
  if constexpr (kDistance > 1) merge_lanes<State, kDistance / 2>(state);
}

template <class R, bool kWeights>
struct SumFold {
  static constexpr bool kWeighted = kWeights, kMoments = false;
  Pack<R> total{};

  ACLNN_OPS_INLINE void add(Pack<R> x, Pack<R> weight, Pack<R>) {
    total = kWeighted ? multiply_add(x, weight, total) : total + x;
  }
  ACLNN_OPS_INLINE void merge(const SumFold& other) { total = total + other.total; }
};

template <class R, bool kMax>
struct ExtremeFold {
  static constexpr bool kWeighted = false, kMoments = false;
  Pack<R> total = spread(static_cast<R>(kMax ? -__builtin_inf() : __builtin_inf()));

  ACLNN_OPS_INLINE void add(Pack<R> x, Pack<R>, Pack<R>) { merge({x}); }
  ACLNN_OPS_INLINE void merge(const ExtremeFold& other) {
    total = lanewise([](auto a, auto b) { return Extreme<kMax>::apply(a, b); }, total, other.total);
  }
};

// Deviations from one of the rows make a constant exact, and a large mean harmless. Their squares
// add up to at most `count` times those around the mean, so a block of rows loses 7 bits at worst.
// The plain total gives the mean where the pivot is an outlier, or where there is an inf.
template <class R>
struct MomentFold {
  static constexpr bool kWeighted = false, kMoments = true;
  Pack<R> total{}, deviations{}, squares{};

  ACLNN_OPS_INLINE void add(Pack<R> x, Pack<R> one, Pack<R> pivot) {
    // Some processors have separate units for adding and for multiplying. This keeps both busy.
    total = multiply_add(x, one, total);
    const Pack<R> deviation = x - pivot;
    deviations = deviations + deviation;
    squares = multiply_add(deviation, deviation, squares);
  }
  ACLNN_OPS_INLINE void merge(const MomentFold& other) {
    total = total + other.total;
    deviations = deviations + other.deviations;
    squares = squares + other.squares;
  }

  // The mean is base + sum / count.
  struct Mean {
    Pack<R> base, sum;
  };
  ACLNN_OPS_INLINE Mean mean(Pack<R> pivot) const {
    const auto choose = [](auto shifted, auto plain, auto if_shifted, auto if_plain) {
      using Bits = decltype(shifted < plain);
      const Bits size = ~(Bits)splat(R{-0.0});
      const auto is_smaller =
          (decltype(plain))((Bits)shifted & size) < (decltype(plain))((Bits)plain & size);
      return is_smaller ? if_shifted : if_plain;
    };
    return {lanewise(choose, deviations, total, pivot, Pack<R>{}),
            lanewise(choose, deviations, total, deviations, total)};
  }

  // The centred sum of squares, times the count.
  ACLNN_OPS_INLINE Pack<R> scaled_squares(Pack<R> count) const {
    return squares * count - deviations * deviations;
  }
};

}  // namespace aclnn_ops::cpu::ACLNN_OPS_ISA
