// Reduces short segments. A strip of columns stays in registers while a chain of rows is added to
// it, and a segment's last chain goes from there to the output.
#include "cpu/index_range.h"
#include "cpu/segments/kernels.h"
#include "cpu/simd/folds.h"

namespace aclnn_ops::cpu::ACLNN_OPS_ISA {
namespace {

using namespace segments;

template <class Index, Negative kNegative>
bool list_rows(int64_t* rows, const void* from, int64_t stride, int64_t count, int64_t size) {
  constexpr int kStep = kBytes / 8;
  using Wide = Vec<uint64_t>;
  const auto* index = static_cast<const Index*>(from);
  Wide faults{};
  int64_t i = 0;
  for (; stride == 1 && size > 0 && i + kStep <= count; i += kStep) {
    Wide values = (Wide) __builtin_convertvector(load<Vec<Index, kStep>>(index + i), Vec<int64_t>);
    faults |= fault_bit<kNegative>(values, Wide{} + uint64_t(size - 1));
    if (kNegative == Negative::kWrap) values += -(values >> 63) & uint64_t(size);
    store(rows + i, values);
  }
  for (; i < count; ++i) {
    rows[i] = index[i * stride];
    if (!resolve<kNegative>(rows[i], size)) return false;
  }
  return !any((Ints)(faults >> 63));
}

// A skipped index names no row, so the caller learns of it as it does of a bad one.
ListRows choose_list_rows(aclDataType type, Negative negative) {
  if (negative == Negative::kWrap) {
    return type == ACL_INT32 ? list_rows<int32_t, Negative::kWrap>
                             : list_rows<int64_t, Negative::kWrap>;
  }
  return type == ACL_INT32 ? list_rows<int32_t, Negative::kRaise>
                           : list_rows<int64_t, Negative::kRaise>;
}

// A strip is kVectors vectors. With 0 it is the whole of a row that is narrower than one.
template <class T, class State, int kVectors>
class Strip {
 public:
  static constexpr int kCount = kVectors > 0 ? kVectors : 1;
  static constexpr int64_t kColumns = kCount * kLanes;

  static void reduce(const Batch& shared_batch, const Results& shared_results) {
    // Copies, since the compiler must assume that any store changes the originals.
    const Batch batch = shared_batch;
    Results results = shared_results;
    // The last strip overlaps the one before it, so that every strip is whole.
    const int64_t last_column = kVectors > 0 ? batch.width - kColumns : 0;
    for (int64_t segment = 0; segment < batch.segments; ++segment) {
      const int64_t first = batch.bounds[segment], end = batch.bounds[segment + 1];
      if (first == end) fill(shared_results, segment, batch.width);
      for (int64_t row = first; row < end; row += batch.chain) {
        const int64_t stop = min(row + batch.chain, end);
        State* saved = static_cast<State*>(batch.totals);
        for (int64_t column = 0;; column = min(column + kColumns, last_column), saved += kCount) {
          const char* input = batch.input + column * sizeof(T);
          const char* pivot = input + batch.rows[first] * batch.pitch;
          State states[kCount];
          add_rows(states, batch, input, pivot, row, stop);
          if (row > first) {
            ACLNN_OPS_UNROLL
            for (int v = 0; v < kCount; ++v) states[v].merge(saved[v]);
          }
          if (stop < end) {
            ACLNN_OPS_UNROLL
            for (int v = 0; v < kCount; ++v) saved[v] = states[v];
          } else if constexpr (State::kMoments) {
            finish_moments(states, batch, results, column, pivot, end - first);
          } else {
            finish(states, batch, results, column, end - first);
          }
          if (column == last_column) break;
        }
      }
      results.out += results.out_pitch;
      if constexpr (State::kMoments) results.mean += results.mean_pitch;
    }
  }

 private:
  using R = Real<T>;
  using P = Pack<T>;

  // Lanes beyond the row are zero, so that what lies there cannot raise a floating-point flag.
  ACLNN_OPS_INLINE static P read(const Batch& batch, const char* row, int v) {
    const T* from = reinterpret_cast<const T*>(row) + v * kLanes;
    if constexpr (kVectors > 0) return load_as<R>(from);
    return keep_lanes(load_as<R>(from, batch.width, batch.input_end), batch.width);
  }

  ACLNN_OPS_INLINE static void add_rows(State* states, const Batch& batch, const char* input,
                                        const char* pivot, int64_t row, int64_t stop) {
    P pivots[kCount] = {};
    if constexpr (State::kMoments) {
      ACLNN_OPS_UNROLL
      for (int v = 0; v < kCount; ++v) pivots[v] = read(batch, pivot, v);
    }
    const int64_t* upcoming = batch.rows + batch.ahead;
    do {
      if (batch.ahead > 0) {
        constexpr int64_t kStripBytes = kColumns * sizeof(T);
        const int64_t next = upcoming[row] * batch.pitch;
        ACLNN_OPS_UNROLL
        for (int64_t i = 0; i < kStripBytes; i += kLine) prefetch(input, next + i);
        prefetch(input, next + kStripBytes - 1);
      }
      const P weight = spread(State::kWeighted ? static_cast<const R*>(batch.weights)[row] : R{1});
      const char* from = input + batch.rows[row] * batch.pitch;
      ACLNN_OPS_UNROLL
      for (int v = 0; v < kCount; ++v) states[v].add(read(batch, from, v), weight, pivots[v]);
    } while (++row < stop);
  }

  template <class Out, class Value>
  ACLNN_OPS_INLINE static void write_as(char* row, int64_t column, int64_t width, bool streaming,
                                        const Value* values) {
    Out* to = reinterpret_cast<Out*>(row) + column;
    if constexpr (kVectors == 0) {
      Out lanes[kLanes];
      store(lanes, encode<Out>(values[0]));
      for (int i = 0; i < kLanes - 1 && i < width; ++i) to[i] = lanes[i];
      return;
    }
    if constexpr (!kIsDouble<Out>) {
      if (streaming) {
        ACLNN_OPS_UNROLL
        for (int v = 0; v < kCount; ++v) stream(to + v * kLanes, encode<Out>(values[v]));
        return;
      }
    }
    ACLNN_OPS_UNROLL
    for (int v = 0; v < kCount; ++v) store(to + v * kLanes, encode<Out>(values[v]));
  }

  ACLNN_OPS_INLINE static void write(char* row, int64_t column, int64_t width,
                                     const Results& results, const P* values) {
    if (kIsHalf<T> && results.kind == Output::kNarrow) {
      write_as<T>(row, column, width, results.streaming, values);
    } else {
      write_as<R>(row, column, width, results.streaming, values);
    }
  }

  // Partial results are padded, so they are written in whole vectors.
  ACLNN_OPS_INLINE static void write_partial(char* row, int64_t column, int v, Doubles value) {
    store(reinterpret_cast<double*>(row) + column + v * kLanes, value);
  }

  ACLNN_OPS_INLINE static void finish(const State* states, const Batch& batch,
                                      const Results& results, int64_t column, int64_t count) {
    P values[kCount];
    ACLNN_OPS_UNROLL
    for (int v = 0; v < kCount; ++v) values[v] = states[v].total;
    if (results.kind == Output::kPartial) {
      ACLNN_OPS_UNROLL
      for (int v = 0; v < kCount; ++v) write_partial(results.out, column, v, to_doubles(values[v]));
      return;
    }
    if (std::is_same_v<State, SumFold<R, false>> && results.divide) {
      ACLNN_OPS_UNROLL
      for (int v = 0; v < kCount; ++v) values[v] = quotient(values[v], spread(R(count)));
    }
    write(results.out, column, batch.width, results, values);
  }

  ACLNN_OPS_INLINE static void finish_moments(const State* states, const Batch& batch,
                                              const Results& results, int64_t column,
                                              const char* pivot, int64_t count) {
    const P counts = spread(R(count));
    if (results.kind == Output::kPartial) {
      ACLNN_OPS_UNROLL
      for (int v = 0; v < kCount; ++v) {
        const auto mean = states[v].mean(read(batch, pivot, v));
        write_partial(results.mean, column, v,
                      to_doubles(mean.base) + to_doubles(quotient(mean.sum, counts)));
        write_partial(results.out, column, v,
                      to_doubles(quotient(states[v].scaled_squares(counts), counts)));
      }
      return;
    }
    const int64_t freedom = count - results.correction;
    const P scale = spread(freedom > 0 ? 1 / R(count * freedom) : R{0});
    P means[kCount], spreads[kCount];
    ACLNN_OPS_UNROLL
    for (int v = 0; v < kCount; ++v) {
      const auto mean = states[v].mean(read(batch, pivot, v));
      means[v] = mean.base + quotient(mean.sum, counts);
      spreads[v] =
          lanewise([](auto x) { return root(x); }, states[v].scaled_squares(counts) * scale);
    }
    write(results.out, column, batch.width, results, spreads);
    write(results.mean, column, batch.width, results, means);
  }

  [[gnu::noinline]] static void fill(const Results& results, int64_t segment, int64_t width) {
    P values[kCount];
    for (P& value : values) value = spread(static_cast<R>(results.fill));
    for (int64_t i = 0; i < width; i += kColumns) {
      const int64_t column = kVectors > 0 ? min(i, width - kColumns) : 0;
      write(results.out + segment * results.out_pitch, column, width, results, values);
      if constexpr (State::kMoments) {
        write(results.mean + segment * results.mean_pitch, column, width, results, values);
      }
    }
  }
};

// The widest strip that fits both the row and the registers.
template <class T, class State, int kVectors = State::kMostVectors / (kIsDouble<T> ? 2 : 1)>
Reduce widest_strip(int64_t width) {
  if constexpr (kVectors > 0) {
    if (width < kVectors * kLanes) return widest_strip<T, State, kVectors / 2>(width);
  }
  return Strip<T, State, kVectors>::reduce;
}

Reduce choose_reduce(aclDataType type, Fold fold, int64_t width) {
  return with_float(type, [=](auto tag) {
    using T = decltype(tag);
    using R = Real<T>;
    if (fold == Fold::kSum) return widest_strip<T, SumFold<R, false>>(width);
    if (fold == Fold::kWeightedSum) return widest_strip<T, SumFold<R, true>>(width);
    if (fold == Fold::kMax) return widest_strip<T, ExtremeFold<R, true>>(width);
    if (fold == Fold::kMin) return widest_strip<T, ExtremeFold<R, false>>(width);
    return widest_strip<T, MomentFold<R>>(width);
  });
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

extern const Kernels kSegmentKernels{choose_list_rows, choose_reduce, merge, divide};

}  // namespace aclnn_ops::cpu::ACLNN_OPS_ISA
