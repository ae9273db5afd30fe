// One pass over a block: each output's sum of x - pivot, and of its square, in the precision `Sum`.
//
// A term is rounded at most 56 times in `Sum` before its sum moves to float64: kDepth times in its
// chain, and the rest as chains, lanes and leftover rows are combined. So the error of a float32
// sum is below 2^-18 of its terms' magnitude, even if every step rounds the same way.
#pragma once

#include "cpu/lookahead.h"
#include "cpu/simd/floats.h"
#include "cpu/statistics_kernels.h"

namespace aclnn_ops::cpu::ACLNN_OPS_ISA {

inline constexpr int64_t kDepth = 32;
inline constexpr double kMaxCancellation = 16;  // Of squares / m2: at most four bits are lost.
// A smaller mean square may have lost terms to underflow.
inline constexpr double kMinSquare = 0x1p-100;

// Padded arrays with an entry for each output. `pivot` is read only by kShifted loops.
struct Sums {
  double* sum;
  double* squares;
  const double* pivot;
};

// The elements of each output.
ACLNN_OPS_INLINE int64_t count_of(const Block& block) {
  return block.rows * block.repeats * block.run;
}

template <class Sum>
struct Totals {
  Pack<Sum> sum{}, squares{};

  ACLNN_OPS_INLINE void add(Pack<Sum> x) {
    sum = sum + x;
    squares = multiply_add(x, x, squares);
  }
  ACLNN_OPS_INLINE void add(const Totals& other) {
    sum = sum + other.sum;
    squares = squares + other.squares;
  }
};

// Subtracts a pivot. Where adders and multipliers are separate units, as on Zen, the adders are
// busy with the sums and with widening float16. So this is x * 1 - pivot, which has the same bits.
template <class Sum, bool kShifted>
struct Shift {
  Sum one = 1;

  ACLNN_OPS_INLINE Shift() {
#if defined(__FMA__)
    asm("" : "+x"(one));  // Or the compiler would make it a subtraction again.
#endif
  }
  ACLNN_OPS_INLINE Pack<Sum> operator()(Pack<Sum> x, Pack<Sum> negated_pivot) const {
    return kShifted ? multiply_add(x, spread(one), negated_pivot) : x;
  }
};

template <int kCount, int kOffset>
struct Alternate {
  static constexpr int lane(int i) { return i / 2 * 2 + kOffset + i % 2 * kCount; }
};

// Sums the even and the odd lanes, into lanes 0 and 1.
template <class T, int kCount>
ACLNN_OPS_INLINE Vec<T, 2> sum_pairs(Vec<T, kCount> pairs) {
  if constexpr (kCount == 2) {
    return pairs;
  } else {
    using Part = Vec<T, kCount / 2>;
    const char* bytes = reinterpret_cast<const char*>(&pairs);
    return sum_pairs<T, kCount / 2>(load<Part>(bytes) + load<Part>(bytes + sizeof(Part)));
  }
}

// Both horizontal sums for the price of one.
template <class T>
ACLNN_OPS_INLINE Vec<T, 2> sum_lanes(Vec<T> a, Vec<T> b) {
  constexpr int kCount = kBytes / sizeof(T);
  return sum_pairs<T, kCount>(shuffle<Alternate<kCount, 0>>(a, b) +
                              shuffle<Alternate<kCount, 1>>(a, b));
}
ACLNN_OPS_INLINE Vec<float, 2> sum_lanes(const Totals<float>& t) {
  return sum_lanes<float>(t.sum, t.squares);
}
ACLNN_OPS_INLINE Vec<double, 2> sum_lanes(const Totals<double>& t) {
  return sum_lanes<double>(t.sum.low + t.sum.high, t.squares.low + t.squares.high);
}

template <class T>
ACLNN_OPS_INLINE void clear(T* array, int64_t count) {
  for (int64_t i = 0; i < count; i += kLanes) store(array + i, Pack<T>{});
}

template <class T, class Sum, bool kShifted>
struct Runs {
  static constexpr int kChains = kIsDouble<Sum> ? 2 : 4;
  static constexpr int64_t kStep = kChains * kLanes, kSpan = kDepth * kStep;

  ACLNN_OPS_INLINE static Totals<Sum> span(const T* x, int64_t count, Pack<Sum> negated_pivot,
                                           const void* end) {
    const auto shifted = [=, shift = Shift<Sum, kShifted>()](Pack<Sum> value) {
      return shift(value, negated_pivot);
    };
    Totals<Sum> chains[kChains];
    int64_t i = 0;
    if (count >= kStep) {
      for (; i + kStep <= count; i += kStep) {
        for (size_t byte = 0; byte < kStep * sizeof(T); byte += kLine) {
          prefetch(x + i, kBytesAhead + byte);
        }
        for (int c = 0; c < kChains; ++c) chains[c].add(shifted(load_as<Sum>(x + i + c * kLanes)));
      }
      for (int c = 1; c < kChains; ++c) chains[0].add(chains[c]);
    }
    for (; i + kLanes <= count; i += kLanes) {
      prefetch(x + i, kBytesAhead);
      chains[0].add(shifted(load_as<Sum>(x + i)));
    }
    if (i < count) {
      prefetch(x + i, kBytesAhead);
      chains[0].add(keep_lanes(shifted(load_as<Sum>(x + i, count - i, end)), count - i));
    }
    return chains[0];
  }

  [[gnu::noinline]] static void sum(const Block& block, Sums sums, MomentScratch&) {
    const int64_t run = block.run, outputs = block.outputs;
    clear(sums.sum, outputs);
    clear(sums.squares, outputs);
    for (int64_t r = 0; r < block.rows; ++r) {
      for (int64_t o = 0; o < outputs; ++o) {
        const T* x =
            static_cast<const T*>(block.x) + block.row_offsets[r] + o * block.output_stride;
        const Pack<Sum> negated = spread(static_cast<Sum>(kShifted ? -sums.pivot[o] : 0));
        for (int64_t i = 0; i < run; i += kSpan) {
          const auto both = sum_lanes(span(x + i, min(kSpan, run - i), negated, block.end));
          sums.sum[o] += both[0];
          sums.squares[o] += both[1];
        }
      }
    }
  }
};

// A running total for each column of a block, in the first-level cache.
template <class Sum>
struct ColumnTotals {
  Sum* sum;
  Sum* squares;

  // Adds the copies of the period together, and then the columns of each output.
  [[gnu::noinline]] void fold(const Block& block, int64_t width, Sums sums) const {
    const int64_t run = block.run, period = block.outputs * run;
    for (; width > period; width /= 2) {
      for (int64_t i = 0, half = width / 2; i < half; i += kLanes) {
        const int64_t count = min(kLanes, half - i);
        store(sum + i, load_as<Sum>(sum + i) + keep_lanes(load_as<Sum>(sum + half + i), count));
        store(squares + i,
              load_as<Sum>(squares + i) + keep_lanes(load_as<Sum>(squares + half + i), count));
      }
    }
    if (run == 1) {
      for (int64_t i = 0; i < period; i += kLanes) {
        store(sums.sum + i, load_as<double>(sum + i));
        store(sums.squares + i, load_as<double>(squares + i));
      }
      return;
    }
    clear(sums.sum, block.outputs);
    clear(sums.squares, block.outputs);
    for (int64_t o = 0; o < block.outputs; ++o) {
      Totals<double> totals;
      int64_t i = o * run, left = run;
      for (; left >= kLanes; i += kLanes, left -= kLanes) {
        totals.add(Totals<double>{load_as<double>(sum + i), load_as<double>(squares + i)});
      }
      totals.add(Totals<double>{keep_lanes(load_as<double>(sum + i), left),
                                keep_lanes(load_as<double>(squares + i), left)});
      const auto both = sum_lanes(totals);
      sums.sum[o] = both[0];
      sums.squares[o] = both[1];
    }
  }
};

template <class T, class Sum, bool kShifted>
struct Columns {
  static constexpr int kGroup = kMaxRows / kDepth;  // Rows added for each visit to the totals.
  static constexpr int kMostAhead = 16;

  // The rows in `next` are those to prefetch. Memory delivers fastest in the order of its
  // addresses, so rows that follow each other are requested as one.
  template <int kRows>
  [[gnu::noinline]] static void add(const T* const* rows, const T* const* next, int64_t width,
                                    ColumnTotals<Sum> columns, const Sum* pivots, const void* end) {
    constexpr int64_t kStep = max(kLanes, kLine / sizeof(T)), kStepBytes = kStep * sizeof(T);
    const T* x[kRows];
    uintptr_t ahead[kRows];
    const auto address = [](const T* at) { return reinterpret_cast<uintptr_t>(at); };
    const bool as_one =
        address(next[kRows - 1]) - address(next[0]) == (kRows - 1) * width * sizeof(T);
    const int64_t pace = (as_one ? kRows : 1) * sizeof(T);
    // Otherwise the prefetches run ahead along these rows, and near their end turn to the next
    // ones.
    const int64_t distance = as_one ? width : min(width, kBytesAhead / sizeof(T)),
                  turn = round_up(width - distance, kStep);
    const auto aim = [&](const T* const* at, int64_t offset) {
      for (int r = 0; r < kRows; ++r) {
        ahead[r] = as_one ? address(next[0]) + r * kStepBytes : address(at[r]) + offset * sizeof(T);
      }
    };
    const auto request = [&](int64_t i) __attribute__((always_inline)) {
      for (int r = 0; r < kRows; ++r) {
        for (int64_t byte = 0; byte < kStepBytes; byte += kLine) {
          prefetch(reinterpret_cast<const void*>(ahead[r]), i * pace + byte);
        }
      }
    };
    for (int r = 0; r < kRows; ++r) x[r] = rows[r];
    aim(rows, distance);
    const Shift<Sum, kShifted> shift;
    const auto add_pack = [&](int64_t i, const auto& read) __attribute__((always_inline)) {
      const auto shifted = [&](int r) __attribute__((always_inline)) {
        return shift(read(x[r] + i), load_as<Sum>(pivots + i));
      };
      const Pack<Sum> first = shifted(0);
      Totals<Sum> totals{first, first * first};
      for (int r = 1; r < kRows; ++r) totals.add(shifted(r));
      return totals;
    };
    const auto commit = [&](int64_t i, Pack<Sum> sum, Pack<Sum> squares) {
      store(columns.sum + i, load_as<Sum>(columns.sum + i) + sum);
      store(columns.squares + i, load_as<Sum>(columns.squares + i) + squares);
    };
    int64_t i = 0;
    for (; i + kStep <= width; i += kStep) {
      if (i == turn) aim(next, -turn);
      request(i);
      for (int64_t j = i; j < i + kStep; j += kLanes) {
        const auto totals = add_pack(j, [](const T* at) { return load_as<Sum>(at); });
        commit(j, totals.sum, totals.squares);
      }
    }
    aim(next, -turn);
    for (; i < width; i += kLanes) {
      const int64_t count = min(kLanes, width - i);
      request(i);
      const auto totals = add_pack(i, [&](const T* at) { return load_as<Sum>(at, count, end); });
      commit(i, keep_lanes(totals.sum, count), keep_lanes(totals.squares, count));
    }
  }

  // Gives each column its output's pivot, negated. A store may run over into what the next one
  // writes.
  static void repeat_pivots(const Block& block, const double* pivots, int64_t width, Sum* to) {
    const int64_t run = block.run, period = block.outputs * run;
    for (int64_t o = 0; run == 1 && o < period; o += kLanes) {
      store(to + o, narrowed<Sum>(Doubles{} - load_as<double>(pivots + o)));
    }
    for (int64_t o = 0; run > 1 && o < block.outputs; ++o) {
      const Pack<Sum> pivot = spread(static_cast<Sum>(-pivots[o]));
      for (int64_t j = 0; j < run; j += kLanes) store(to + o * run + j, pivot);
    }
    for (int64_t done = period; done < width; done *= 2) {
      std::memcpy(to + done, to, done * sizeof(Sum));
    }
    store(to + width, Pack<Sum>{});
  }

  [[gnu::noinline]] static void sum(const Block& block, Sums sums, MomentScratch& scratch) {
    // Narrow rows that follow each other in memory are read as fewer, wider ones.
    const int64_t period = block.outputs * block.run, length = period * block.repeats;
    int64_t width = period;
    while (width < kMinColumns && 2 * width <= length) width *= 2;

    const ColumnTotals<Sum> columns{reinterpret_cast<Sum*>(scratch.column_sum),
                                    reinterpret_cast<Sum*>(scratch.column_squares)};
    Sum* pivots = reinterpret_cast<Sum*>(scratch.column_pivot);
    clear(columns.sum, width + kLanes);
    clear(columns.squares, width + kLanes);
    if constexpr (kShifted) {
      repeat_pivots(block, sums.pivot, width, pivots);
    }

    const T* rows[kMaxRows + kMostAhead];
    int64_t count = 0;
    for (int64_t r = 0; r < block.rows; ++r) {
      const T* x = static_cast<const T*>(block.x) + block.row_offsets[r];
      int64_t left = length;
      for (; left >= width; left -= width, x += width) rows[count++] = x;
      if (left) add<1>(&x, &x, left, columns, pivots, block.end);
    }
    // The next block most likely carries on at the same pitch.
    const auto address = [&rows](int64_t r) { return reinterpret_cast<uintptr_t>(rows[r]); };
    const uintptr_t pitch = count > 1 ? address(count - 1) - address(count - 2) : 0;
    // Several streams at once need a longer lead than one.
    const int64_t ahead = clamp(4 * rows_ahead(width * sizeof(T)), kGroup, kMostAhead);
    for (int64_t r = count; r < count + ahead; ++r) {
      rows[r] = reinterpret_cast<const T*>(address(r - 1) + pitch);
    }
    int64_t r = 0;
    for (; r + kGroup <= count; r += kGroup) {
      add<kGroup>(rows + r, rows + r + ahead, width, columns, pivots, block.end);
    }
    for (; r < count; ++r) add<1>(rows + r, rows + r + ahead, width, columns, pivots, block.end);
    columns.fold(block, width, sums);
  }
};

}  // namespace aclnn_ops::cpu::ACLNN_OPS_ISA
