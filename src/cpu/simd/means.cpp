// A scatter's mean. Its sums are wider than the data, so that no number of duplicates spoils them
// and none overflows.
#include "cpu/simd/indexing.h"
#include "cpu/simd/sweep.h"

namespace aclnn_ops::cpu::ACLNN_OPS_ISA {
namespace {

// A sum of float64: high / kShrink + low. Fewer than 2^32 terms cannot overflow `high`, and `low`
// collects what it has lost to rounding.
struct LongSum {
  static constexpr double kShrink = 0x1p-32;
  double high, low;
};

ACLNN_OPS_INLINE void add(double& sum, double term) { sum += term; }

ACLNN_OPS_INLINE void add(LongSum& sum, double term) {
  const double shrunk = term * LongSum::kShrink, high = sum.high + shrunk, added = high - sum.high;
  const double rounding = (sum.high - (high - added)) + (shrunk - added);
  sum = {high, sum.low + (rounding / LongSum::kShrink + (term - shrunk / LongSum::kShrink))};
}

ACLNN_OPS_INLINE double mean(double sum, double count) { return sum / count; }

ACLNN_OPS_INLINE double mean(LongSum sum, double count) {
  const double low = __builtin_isfinite(sum.low) ? sum.low : 0;  // An infinite term makes it NaN.
  const double whole = sum.high / LongSum::kShrink + low;
  if (__builtin_isfinite(whole)) return whole / count;
  return (sum.high + low * LongSum::kShrink) / count / LongSum::kShrink;
}

template <class T>
using Sum = std::conditional_t<kIsDouble<T>, LongSum, double>;

// What a slot becomes after one or more hits.
template <class T>
ACLNN_OPS_INLINE T averaged(T self, Sum<T> sum, double hits, bool include_self) {
  if (include_self) add(sum, decode_one(self));
  return encode_one<T>(static_cast<Real<T>>(mean(sum, hits + include_self)));
}

ACLNN_OPS_INLINE Floats quotients(Doubles sums, Doubles counts) {
  return to_floats({sums.low / counts.low, sums.high / counts.high});
}

// The sum lies beside the count, so that an update touches one line.
template <class T>
struct alignas(2 * sizeof(Sum<T>)) Tally {
  Sum<T> sum;
  double hits;
};
static_assert(sizeof(Tally<float>) == tally_bytes(ACL_FLOAT) &&
              sizeof(Tally<double>) == tally_bytes(ACL_DOUBLE));

template <class T>
struct Count : Access<Tally<Real<T>>, T> {
  ACLNN_OPS_INLINE static void one(Tally<Real<T>>& slot, T value) {
    if constexpr (kIsDouble<T>) {
      add(slot.sum, value);
      ++slot.hits;
    } else {
      store(&slot, load<Vec<double, 2>>(&slot) + Vec<double, 2>{decode_one(value), 1});
    }
  }

  template <class Find>
  ACLNN_OPS_INLINE static bool step(const Find& find, const T* values) {
    if constexpr (kIsHalf<T>) {
      return step_widened<Count<float>>(find, values);
    } else {
      return step_by<kIsDouble<T> ? 1 : 2, Count>(find, values);
    }
  }
};

template <class T>
void average_tallies(char* tile, const char* tally_tile, int64_t count, bool include_self) {
  T* slots = reinterpret_cast<T*>(tile);
  const auto* tallies = reinterpret_cast<const Tally<T>*>(tally_tile);
  int64_t i = 0;
  if constexpr (!kIsDouble<T>) {
    for (; i + kLanes <= count; i += kLanes) {
      const auto* pairs = reinterpret_cast<const double*>(tallies + i);
      const Doubles a = load_as<double>(pairs), b = load_as<double>(pairs + kLanes);
      using Even = EveryOther<0>;
      using Odd = EveryOther<1>;
      Doubles sums{shuffle<Even>(a.low, a.high), shuffle<Even>(b.low, b.high)};
      const Doubles hits{shuffle<Odd>(a.low, a.high), shuffle<Odd>(b.low, b.high)};
      const Floats self = load<Floats>(slots + i);
      if (include_self) sums = sums + to_doubles(self);
      const Floats means = quotients(sums, hits + spread(1.0 * include_self));
      store(slots + i, to_floats(hits) > 0 ? means : self);
    }
  }
  for (; i < count; ++i) {
    const Tally<T>& tally = tallies[i];
    if (tally.hits > 0) slots[i] = averaged(slots[i], tally.sum, tally.hits, include_self);
  }
}

template <class T>
void add_rows(const RowList to, const RowList from, int64_t count, int64_t width, Stores) {
  const int64_t ahead = rows_ahead(width * sizeof(Sum<T>));
  for (int64_t r = -ahead; r < count; ++r) {
    if (r + ahead < count) {
      prefetch_row(to.data, to.offsets[r + ahead], width * sizeof(Sum<T>));
      prefetch_row(from.data, from.offsets[r + ahead], width * sizeof(T));
    }
    if (r < 0) continue;
    auto* sums = reinterpret_cast<Sum<T>*>(to.data + to.offsets[r]);
    const T* terms = reinterpret_cast<const T*>(from.data + from.offsets[r]);
    int64_t i = 0;
    if constexpr (!kIsDouble<T>) {
      for (; i + kLanes <= width; i += kLanes) {
        store(sums + i, load_as<double>(sums + i) + load_as<double>(terms + i));
      }
    }
    for (; i < width; ++i) add(sums[i], decode_one(terms[i]));
  }
}

template <class T>
void average_rows(const RowList to, const char* sum_rows, const uint32_t* hits, int64_t count,
                  int64_t width, bool include_self) {
  const auto* sums = reinterpret_cast<const Sum<T>*>(sum_rows);
  const int64_t ahead = rows_ahead(width * sizeof(T));
  for (int64_t r = 0; r < count; ++r, sums += width) {
    if (r + ahead < count) prefetch_row(to.data, to.offsets[r + ahead], width * sizeof(T));
    T* slots = reinterpret_cast<T*>(to.data + to.offsets[r]);
    int64_t i = 0;
    if constexpr (!kIsDouble<T>) {
      for (; i + kLanes <= width; i += kLanes) {
        Doubles total = load_as<double>(sums + i);
        if (include_self) total = total + load_as<double>(slots + i);
        store(slots + i, encode<T>(quotients(total, spread(1.0 * hits[r] + include_self))));
      }
    }
    for (; i < width; ++i) slots[i] = averaged(slots[i], sums[i], hits[r], include_self);
  }
}

}  // namespace

MeanKernels choose_mean(aclDataType type) {
  return with_float(type, [](auto value) -> MeanKernels {
    using T = decltype(value);
    return {sweeper<Count<T>>, average_tallies<Real<T>>, add_rows<T>, average_rows<T>};
  });
}

}  // namespace aclnn_ops::cpu::ACLNN_OPS_ISA
