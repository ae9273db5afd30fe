// Some neighbouring columns of a segment, in registers: adding rows to them, and writing results.
#pragma once

#include "cpu/index_range.h"
#include "cpu/segments/kernels.h"
#include "cpu/simd/folds.h"

namespace aclnn_ops::cpu::ACLNN_OPS_ISA {

using segments::Batch;
using segments::Output;
using segments::Results;

// Defined in segment_runs.cpp.
segments::ReduceRuns choose_runs(aclDataType type, segments::Fold fold);

// The type in which a fold computes.
template <class State>
using RealOf = std::conditional_t<sizeof(State::total) == sizeof(Doubles), double, float>;

// How a strip's vectors cover its columns.
enum class Cover {
  kExact,    // One after another.
  kOverlap,  // The strip is the whole row, and its last vector is moved back to end with the row.
  kPart,     // The row is part of one vector.
  kSingle,   // The row is one element.
};

// The rows to prefetch: while member i is added, the strip at `input` in row number rows[i].
struct Upcoming {
  const char* input;
  const int64_t* rows;
};

template <class T, class State, int kVectors, Cover kCover>
class Strip {
 public:
  using Element = T;
  static constexpr int64_t kColumns = kVectors * kLanes;
  static constexpr bool kMoments = State::kMoments;

  // The functions that take a member return false if its row is outside the input.
  ACLNN_OPS_INLINE bool start(const Batch& batch, int64_t column, int64_t first_member) {
    column_ = column;
    input_ = pivot_ = batch.input + column * sizeof(T);
    return !kMoments || find_row(pivot_, batch, first_member);
  }

  // Starts afresh, with the members from `member` up to `stop`.
  ACLNN_OPS_INLINE bool add_chain(const Batch& batch, int64_t member, int64_t stop,
                                  Upcoming upcoming) {
    P pivots[kVectors] = {};
    ACLNN_OPS_UNROLL
    for (int v = 0; v < kVectors; ++v) {
      states_[v] = State{};
      if constexpr (kMoments) pivots[v] = read(batch, pivot_, v);
    }
    // If the compiler knew this to be 1, it would load it for every use, to free its register.
    const R one = static_cast<R>(batch.ahead > 0);
    do {
      request(batch, upcoming.input, upcoming.rows[member]);
      const P weight =
          spread(State::kWeighted ? static_cast<const R*>(batch.weights)[member] : one);
      const char* row = input_;
      if (!find_row(row, batch, member)) return false;
      ACLNN_OPS_UNROLL
      for (int v = 0; v < kVectors; ++v) states_[v].add(read(batch, row, v), weight, pivots[v]);
    } while (++member < stop);
    return true;
  }

  // Between two chains, the totals of each strip wait in memory.
  ACLNN_OPS_INLINE void save(const Batch& batch, int64_t strip) const {
    ACLNN_OPS_UNROLL
    for (int v = 0; v < kVectors; ++v) saved(batch, strip)[v] = states_[v];
  }
  ACLNN_OPS_INLINE void merge_saved(const Batch& batch, int64_t strip) {
    ACLNN_OPS_UNROLL
    for (int v = 0; v < kVectors; ++v) states_[v].merge(saved(batch, strip)[v]);
  }

  ACLNN_OPS_INLINE void finish(const Batch& batch, const Results& results, int64_t count) const {
    P values[kVectors];
    if constexpr (kMoments) {
      const int64_t freedom = count - results.correction;
      const P counts = spread(R(count));
      const P scale = spread(freedom > 0 ? 1 / R(count * freedom) : R{0});
      P means[kVectors];
      ACLNN_OPS_UNROLL
      for (int v = 0; v < kVectors; ++v) {
        const auto mean = states_[v].mean(read(batch, pivot_, v));
        means[v] = mean.base + quotient(mean.sum, counts);
        values[v] =
            lanewise([](auto x) { return root(x); }, states_[v].scaled_squares(counts) * scale);
      }
      write(batch, results, results.mean, means);
    } else {
      ACLNN_OPS_UNROLL
      for (int v = 0; v < kVectors; ++v) values[v] = states_[v].total;
      if (std::is_same_v<State, SumFold<R, false>> && results.divide) {
        ACLNN_OPS_UNROLL
        for (int v = 0; v < kVectors; ++v) values[v] = quotient(values[v], spread(R(count)));
      }
    }
    write(batch, results, results.out, values);
  }

  // Partial results are padded, so they are written in whole vectors.
  ACLNN_OPS_INLINE void finish_partial(const Batch& batch, const Results& results,
                                       int64_t count) const {
    const P counts = spread(R(count));
    ACLNN_OPS_UNROLL
    for (int v = 0; v < kVectors; ++v) {
      const int64_t at = (column_ + offset(batch, v)) * sizeof(double);
      if constexpr (kMoments) {
        const auto mean = states_[v].mean(read(batch, pivot_, v));
        store(results.mean + at, to_doubles(mean.base) + to_doubles(quotient(mean.sum, counts)));
        store(results.out + at, to_doubles(quotient(states_[v].scaled_squares(counts), counts)));
      } else {
        store(results.out + at, to_doubles(states_[v].total));
      }
    }
  }

 private:
  using R = RealOf<State>;
  using P = Pack<R>;
  static constexpr int64_t kOutputAhead = 1024;  // In bytes.

  ACLNN_OPS_INLINE static State* saved(const Batch& batch, int64_t strip) {
    return static_cast<State*>(batch.totals) + strip * kVectors;
  }

  ACLNN_OPS_INLINE static int64_t offset(const Batch& batch, int v) {
    return kCover == Cover::kOverlap && v == kVectors - 1 ? batch.width - kLanes : v * kLanes;
  }

  ACLNN_OPS_INLINE static bool find_row(const char*& row, const Batch& batch, int64_t member) {
    int64_t number = batch.rows[member];
    if (__builtin_expect(!resolve<Negative::kRaise>(number, batch.table_rows), false)) return false;
    row += number * batch.pitch;
    return true;
  }

  // The row's number may be bad. Its last byte is often in a line of its own.
  ACLNN_OPS_INLINE static void request(const Batch& batch, const char* input, uint64_t number) {
    const uint64_t row = number * batch.pitch;
    ACLNN_OPS_UNROLL
    for (size_t i = 0; i <= (kColumns - kLanes) * sizeof(T); i += kLine) prefetch(input, row + i);
    if constexpr (kCover != Cover::kSingle) {
      prefetch(input, row + (kCover == Cover::kExact ? kColumns : batch.width) * sizeof(T) - 1);
    }
  }

  // Lanes beyond the row are zero, so that what lies there cannot raise a floating-point flag.
  ACLNN_OPS_INLINE static P read(const Batch& batch, const char* row, int v) {
    const T* from = reinterpret_cast<const T*>(row) + offset(batch, v);
    if constexpr (kCover == Cover::kSingle) {
      return spread(R{decode_one(*from)});
    } else if constexpr (kCover == Cover::kPart) {
      return keep_lanes(load_as<R>(from, batch.width, batch.input_end), batch.width);
    } else {
      return load_as<R>(from);
    }
  }

  ACLNN_OPS_INLINE void write(const Batch& batch, const Results& results, char* row,
                              const P* values) const {
    if constexpr (kIsHalf<T>) {
      if (results.kind == Output::kNarrow) {
        return write_as(batch, results.streaming, reinterpret_cast<T*>(row) + column_, values);
      }
    }
    write_as(batch, results.streaming, reinterpret_cast<Real<T>*>(row) + column_, values);
  }

  template <class Out>
  ACLNN_OPS_INLINE static void write_as(const Batch& batch, bool streaming, Out* to,
                                        const P* values) {
    const auto encoded = [=](int v) __attribute__((always_inline)) {
      if constexpr (kIsDouble<R> && !kIsDouble<Out>) {
        return encode<Out>(to_floats(values[v]));
      } else {
        return encode<Out>(values[v]);
      }
    };
    if constexpr (kCover == Cover::kSingle || kCover == Cover::kPart) {
      Out lanes[kLanes];
      store(lanes, encoded(0));
      to[0] = lanes[0];
      for (int i = 1; kCover == Cover::kPart && i < kLanes && i < batch.width; ++i)
        to[i] = lanes[i];
    } else if (streaming) {
      ACLNN_OPS_UNROLL
      for (int v = 0; v < kVectors; ++v) stream(to + v * kLanes, encoded(v));
    } else {
      ACLNN_OPS_UNROLL
      for (size_t i = 0; i < kColumns * sizeof(Out); i += kLine) prefetch(to, kOutputAhead + i);
      ACLNN_OPS_UNROLL
      for (int v = 0; v < kVectors; ++v) store(to + offset(batch, v), encoded(v));
    }
  }

  State states_[kVectors];
  int64_t column_;
  const char* input_;  // The strip in row 0,
  const char* pivot_;  // and in the segment's first row.
};

}  // namespace aclnn_ops::cpu::ACLNN_OPS_ISA
