// Reduces short segments. A strip of columns stays in registers while a chain of rows is added to
// it, and a segment's last chain goes from there to the output.
#include "cpu/simd/segment_strip.h"

namespace aclnn_ops::cpu::ACLNN_OPS_ISA {
namespace {

using namespace segments;

enum class Loop { kNarrow, kWide };

template <class T>
[[gnu::noinline]] void fill_row(char* row, int64_t width, double fill) {
  const Stored<T> values = encode<T>(spread(static_cast<Real<T>>(fill)));
  T* to = reinterpret_cast<T*>(row);
  int64_t i = 0;
  for (; i + kLanes <= width; i += kLanes) store(to + i, values);
  for (; i < width; ++i) std::memcpy(to + i, &values, sizeof(T));
}

// A segment whose rows are one strip. They take so little time that every instruction counts.
template <class Strip>
ACLNN_OPS_INLINE bool reduce_narrow(const Batch& batch, const Results& results, int64_t first,
                                    int64_t end) {
  const Upcoming upcoming{batch.input, batch.rows + batch.ahead};
  int64_t stop = min(first + kLongestChain, end);
  Strip strip;
  if (!strip.start(batch, 0, first) || !strip.add_chain(batch, first, stop, upcoming)) return false;
  while (stop < end) {
    strip.save(batch, 0);
    const int64_t member = stop;
    stop = min(member + kLongestChain, end);
    if (!strip.add_chain(batch, member, stop, upcoming)) return false;
    strip.merge_saved(batch, 0);
  }
  strip.finish(batch, results, end - first);
  return true;
}

// Any segment. The last strip overlaps the one before it, so that every strip is whole.
template <class Strip>
ACLNN_OPS_INLINE bool reduce_wide(const Batch& batch, const Results& results, int64_t first,
                                  int64_t end) {
  constexpr int64_t kSize = sizeof(typename Strip::Element);
  const int64_t width = batch.width, last_column = max(width - Strip::kColumns, 0);
  for (int64_t member = first; member < end; member += batch.chain) {
    const int64_t stop = min(member + batch.chain, end);
    // Long rows are prefetched along themselves, and near their ends the next chain's are.
    const uint32_t count = stop - member;
    const int64_t lead =
        batch.along_rows
            ? min(width, round_up(uint32_t{kBytesAhead / kSize} / count, Strip::kColumns))
            : width;
    const int64_t* next_rows = batch.rows + (batch.along_rows ? count : batch.ahead);
    for (int64_t i = 0, column = 0;; ++i, column = min(column + Strip::kColumns, last_column)) {
      const bool turns = column + lead >= width;
      const Upcoming upcoming{batch.input + (column + lead - (turns ? width : 0)) * kSize,
                              turns ? next_rows : batch.rows};
      Strip strip;
      if (!strip.start(batch, column, first)) return false;
      if (!strip.add_chain(batch, member, stop, upcoming)) return false;
      if (member > first) strip.merge_saved(batch, i);
      if (stop < end) {
        strip.save(batch, i);
      } else if (__builtin_expect(results.kind == Output::kPartial, false)) {
        strip.finish_partial(batch, results, end - first);
      } else {
        strip.finish(batch, results, end - first);
      }
      if (column == last_column) break;
    }
  }
  return true;
}

template <class Strip, Loop kLoop>
int64_t reduce(const Batch& shared_batch, const Results& shared_results) {
  using T = typename Strip::Element;
  // Copies, since the compiler must assume that any store changes the originals.
  const Batch batch = shared_batch;
  Results results = shared_results;
  // Members count from the first that is listed. Unsigned, a bound below that is too large.
  const uint64_t listed = batch.listed;
  uint64_t first = uint64_t(batch.bounds[0]) - batch.first;
  int64_t segment = 0;
  for (const int64_t count = first <= listed ? batch.segments : 0; segment < count; ++segment) {
    const uint64_t end = uint64_t(batch.bounds[segment + 1]) - batch.first;
    if (__builtin_expect(end - first - 1 < kBlockRows && end <= listed, true)) {
      if constexpr (kLoop == Loop::kNarrow) {
        if (!reduce_narrow<Strip>(batch, results, first, end)) break;
      } else {
        if (!reduce_wide<Strip>(batch, results, first, end)) break;
      }
    } else if (end == first) {
      using Narrow = std::conditional_t<kIsHalf<T>, T, Real<T>>;
      const auto fill = results.kind == Output::kNarrow ? fill_row<Narrow> : fill_row<Real<T>>;
      fill(results.out, batch.width, results.fill);
      if constexpr (Strip::kMoments) fill(results.mean, batch.width, results.fill);
    } else {
      break;
    }
    first = end;
    results.out += results.out_pitch;
    if constexpr (Strip::kMoments) results.mean += results.mean_pitch;
  }
  return segment;
}

// Picks a strip that fits the registers. To keep the library small, only the commonest work has a
// kernel for every width: sums and moments of float32, where the vectors have a multiply-add.
// The rest has one for each power of two, and of those only sums have narrow ones. Among integers,
// only the sums of bytes, which are a quantised table's bags, have wide strips.
template <class T, class State>
struct Choice {
  static constexpr bool kIsSum =
      std::is_same_v<State, SumFold<float, State::kWeighted>> && (!kIsInteger<T> || sizeof(T) == 1);
#if defined(__x86_64__) && !defined(__AVX2__)
  static constexpr bool kEveryWidth = false;
#else
  static constexpr bool kEveryWidth = std::is_same_v<T, float> && (kIsSum || State::kMoments);
#endif
#if defined(ACLNN_OPS_SANITIZED)
  static constexpr int kMost = kEveryWidth ? 2 : 1;  // The others would take minutes to compile.
#else
  static constexpr int kMost = kIsSum ? (kEveryWidth ? 14 : 8) : kIsDouble<T> ? 2 : 4;
#endif

  // Null unless one strip takes the whole row.
  template <int kVectors = kMost>
  static Reduce narrow(int64_t width) {
    if constexpr (kVectors > 1) {
      constexpr int kNext = kEveryWidth ? kVectors - 1 : kVectors / 2;
      if (ceil_div(width, kLanes) != kVectors) return narrow<kNext>(width);
      return reduce<Strip<T, State, kVectors, Cover::kOverlap>, Loop::kNarrow>;
    } else if constexpr (kEveryWidth) {
      if (width == 1) return reduce<Strip<T, State, 1, Cover::kSingle>, Loop::kNarrow>;
      if (width < kLanes) return reduce<Strip<T, State, 1, Cover::kPart>, Loop::kNarrow>;
      if (width == kLanes) return reduce<Strip<T, State, 1, Cover::kExact>, Loop::kNarrow>;
    }
    return nullptr;
  }

  // A strip costs its vectors, and one more for going through the rows again.
  template <int kVectors = kMost>
  static Reduce wide(int64_t width, int64_t& cost) {
    constexpr int kNext = kVectors > 8                ? kVectors - 2
                          : kEveryWidth && kMost == 4 ? kVectors - 1
                          : kIsInteger<T> && !kIsSum  ? kVectors / 4
                                                      : kVectors / 2;
    Reduce best = nullptr;
    if constexpr (kNext > 0) {
      best = wide<kNext>(width, cost);
    } else {
      best = reduce<Strip<T, State, 1, Cover::kPart>, Loop::kWide>;
    }
    const int64_t own = ceil_div(width, kVectors * kLanes) * (kVectors + 1);
    if (width < kVectors * kLanes || own > cost) return best;
    cost = own;
    return reduce<Strip<T, State, kVectors, Cover::kExact>, Loop::kWide>;
  }

  static Reduce choose(int64_t width, bool partial) {
    if constexpr (kEveryWidth || kIsSum) {
      if (const Reduce whole = partial ? nullptr : narrow(width)) return whole;
    }
    int64_t cost = INT64_MAX;
    return wide(width, cost);
  }
};

template <class T>
Reduce choose_in_double(int64_t width) {
  if (width < kLanes) return reduce<Strip<T, MomentFold<double>, 1, Cover::kPart>, Loop::kWide>;
  return reduce<Strip<T, MomentFold<double>, 1, Cover::kExact>, Loop::kWide>;
}

Reduce choose_reduce(aclDataType type, Fold fold, int64_t width, bool partial) {
  if (fold == Fold::kMomentsInDouble) {
    if (type == ACL_FLOAT) return choose_in_double<float>(width);
    return type == ACL_BF16 ? choose_in_double<BFloat16>(width) : nullptr;
  }
  return with_number(type, [=](auto tag) {
    using T = decltype(tag);
    using R = Real<T>;
    const auto choose = fold == Fold::kSum           ? Choice<T, SumFold<R, false>>::choose
                        : fold == Fold::kWeightedSum ? Choice<T, SumFold<R, true>>::choose
                        : fold == Fold::kMax         ? Choice<T, ExtremeFold<R, true>>::choose
                        : fold == Fold::kMin         ? Choice<T, ExtremeFold<R, false>>::choose
                                                     : Choice<T, MomentFold<R>>::choose;
    return choose(width, partial);
  });
}

void copy_index(int64_t* to, const void* from, aclDataType type, int64_t stride, int64_t count) {
  const auto copy = [=](auto* index) {
    constexpr int kStep = kBytes / 8;
    using Narrow = Vec<std::decay_t<decltype(*index)>, kStep>;
    int64_t i = 0;
    for (; stride == 1 && i + kStep <= count; i += kStep) {
      store(to + i, __builtin_convertvector(load<Narrow>(index + i), Vec<int64_t>));
    }
    for (; i < count; ++i) to[i] = index[i * stride];
  };
  if (type == ACL_INT32) return copy(static_cast<const int32_t*>(from));
  copy(static_cast<const int64_t*>(from));
}

void count_up(int64_t* to, int64_t first, int64_t step, int64_t count) {
  constexpr int kStep = kBytes / 8;
  Vec<int64_t> numbers;
  for (int i = 0; i < kStep; ++i) numbers[i] = first + i * step;
  int64_t i = 0;
  for (; i + kStep <= count; i += kStep, numbers += kStep * step) store(to + i, numbers);
  for (; i < count; ++i) to[i] = first + i * step;
}

template <class State>
void merge_as(double* totals, const double* partial, int64_t width) {
  for (int64_t i = 0; i < width; i += kLanes) {
    State state{load_as<double>(totals + i)};
    state.merge({load_as<double>(partial + i)});
    store(totals + i, state.total);
  }
}

void merge(Fold fold, double* totals, const double* partial, int64_t width) {
  if (fold == Fold::kMax) return merge_as<ExtremeFold<double, true>>(totals, partial, width);
  if (fold == Fold::kMin) return merge_as<ExtremeFold<double, false>>(totals, partial, width);
  merge_as<SumFold<double, false>>(totals, partial, width);
}

void divide(double* totals, double count, int64_t width) {
  for (int64_t i = 0; i < width; i += kLanes) {
    store(totals + i, quotient(load_as<double>(totals + i), spread(count)));
  }
}

}  // namespace

extern const Kernels kSegmentKernels{choose_reduce, choose_runs, copy_index,
                                     count_up,      merge,       divide};

}  // namespace aclnn_ops::cpu::ACLNN_OPS_ISA
