// Conversions, fills, and the arithmetic of normalize.
#include "cpu/elementwise_kernels.h"
#include "cpu/simd/floats.h"

namespace aclnn_ops::cpu::ACLNN_OPS_ISA {
namespace {

// Rounds to 14 bits, to odd. Such a number reaches float32 exactly, and then rounds to a half type
// just as the original would.
ACLNN_OPS_INLINE Vec<double> round_to_odd(Vec<double> value) {
  constexpr uint64_t kDropped = (uint64_t{1} << 39) - 1;
  const auto bits = (Vec<uint64_t>)value;
  return (Vec<double>)((((bits & kDropped) + kDropped) | bits) & ~kDropped);
}

template <class To, class From>
ACLNN_OPS_INLINE Stored<To> converted(Pack<From> value) {
  if constexpr (kIsDouble<To>) {
    return to_doubles(value);
  } else if constexpr (kIsDouble<From> && kIsHalf<To>) {
    return encode<To>(to_floats({round_to_odd(value.low), round_to_odd(value.high)}));
  } else if constexpr (kIsDouble<From>) {
    return to_floats(value);
  } else if constexpr (std::is_same_v<To, BFloat16>) {
    // A signalling NaN may have all of its fraction in the bits that are cut off.
    return encode<To>(value == value ? value : (Floats)((Words)value | 0x400000));
  } else {
    return encode<To>(value);
  }
}

#if defined(__AVX2__) && !defined(__AVX512F__)
inline constexpr bool kHasPairs = true;

// AVX2 has no instruction that narrows. So this splits 16 floats into their halves, and rounds all
// the upper halves at once.
ACLNN_OPS_INLINE Vec<int16_t> pair_to_bfloat16(Floats a, Floats b) {
  using Halves = Vec<int16_t>;
  if (__builtin_expect(_mm256_movemask_ps(_mm256_cmp_ps(a, b, _CMP_UNORD_Q)), 0)) {
    return (Halves)_mm256_set_m128i((__m128i)converted<BFloat16, float>(b),
                                    (__m128i)converted<BFloat16, float>(a));
  }
  const __m256i order = _mm256_broadcastsi128_si256(
      _mm_setr_epi8(0, 1, 4, 5, 8, 9, 12, 13, 2, 3, 6, 7, 10, 11, 14, 15));
  const __m256i first = _mm256_shuffle_epi8((__m256i)a, order),
                second = _mm256_shuffle_epi8((__m256i)b, order);
  const auto low = (Halves)_mm256_unpacklo_epi64(first, second),
             high = (Halves)_mm256_unpackhi_epi64(first, second);
  const Halves rounds_up = ((low | (high & 1)) ^ INT16_MIN) > 0;
  return (Halves)_mm256_permute4x64_epi64((__m256i)((Vec<uint16_t>)high - (Vec<uint16_t>)rounds_up),
                                          0xd8);
}
#else
inline constexpr bool kHasPairs = false;
template <class P>
Vec<int16_t> pair_to_bfloat16(P a, P b);
#endif

// The elements from `address` to the start of the next line, or 0 if it starts one.
int64_t until_line(const void* address, int64_t size) {
  return -reinterpret_cast<uintptr_t>(address) % kLine / size;
}

// A byte that counts as 1 unless it is 0.
enum class Bool : uint8_t {};

// Loads kLanes integers of any size, each rounded to R.
template <class R, class T, size_t... kI>
ACLNN_OPS_INLINE Pack<R> load_integers(const T* from, std::index_sequence<kI...>) {
  if constexpr (std::is_same_v<T, Bool>) {
    const Floats bytes = load_as<float>(reinterpret_cast<const uint8_t*>(from));
    return widened<R>(bytes < 1 ? bytes : splat(1.0f));
  } else if constexpr (sizeof(T) <= 2) {
    return load_as<R>(from);
  } else if constexpr (kIsDouble<R>) {
    return {Vec<double>{R(from[kI])...}, Vec<double>{R(from[kI + kLanes / 2])...}};
  } else if constexpr (sizeof(T) == 4) {
    return __builtin_convertvector(load<Vec<T>>(from), Floats);
  } else {
    return Floats{R(from[kI])...};
  }
}

template <class To, class From>
struct Conversion {
  static constexpr bool kFromIntegers = kIsInteger<From> || std::is_same_v<From, Bool>;
  static constexpr bool kCopies = std::is_same_v<To, From>;
  static constexpr bool kInPairs =
      kHasPairs && std::is_same_v<To, BFloat16> && !kIsDouble<From> && !kFromIntegers;
  static constexpr int64_t kStep = kCopies ? kBytes / sizeof(To) : kInPairs ? 2 * kLanes : kLanes;
  static constexpr int64_t kPerLine = kLine / sizeof(To);

  ACLNN_OPS_INLINE static auto read(const From* from) {
    if constexpr (kCopies) {
      return load<Words>(from);
    } else if constexpr (kFromIntegers) {
      using R = Real<To>;
      return encode<To>(load_integers<R>(from, std::make_index_sequence<kBytes / sizeof(R)>()));
    } else if constexpr (kInPairs) {
      return pair_to_bfloat16(load_as<float>(from), load_as<float>(from + kLanes));
    } else {
      return converted<To, From>(load_as<Real<From>>(from));
    }
  }

  [[gnu::noinline]] static void cached(To* to, const From* from, int64_t count) {
    if (count < kStep) {
      From padded[kStep] = {};
      std::memcpy(padded, from, count * sizeof(From));
      const auto results = read(padded);
      std::memcpy(to, &results, count * sizeof(To));
      return;
    }
#pragma GCC unroll 4
    for (int64_t i = 0; i < count - kStep; i += kStep) store(to + i, read(from + i));
    store(to + count - kStep, read(from + count - kStep));
  }

  // Only whole lines are streamed: a partial one would cost a read in the memory controller.
  static void run(void* target, const void* source, int64_t count, Stores stores) {
    To* to = static_cast<To*>(target);
    const From* from = static_cast<const From*>(source);
    int64_t i = 0;
    if (stores == Stores::kStreaming) {
      constexpr int64_t kGroup = max(kPerLine, kStep);
      i = min(count, until_line(to, sizeof(To)));
      if (i > 0) cached(to, from, i);
      for (; i + kGroup <= count; i += kGroup) {
        ACLNN_OPS_UNROLL
        for (int64_t j = 0; j < kGroup; j += kStep) stream(to + i + j, read(from + i + j));
      }
    }
    if (i < count) cached(to + i, from + i, count - i);
  }
};

Convert choose_conversion(aclDataType to, aclDataType from) {
  return with_float(to, [from](auto target) {
    const auto choose = [](auto source) -> Convert {
      return Conversion<decltype(target), decltype(source)>::run;
    };
    if (from == ACL_BOOL) return choose(Bool{});
    if (from == ACL_INT32) return choose(int32_t{});
    if (from == ACL_UINT32) return choose(uint32_t{});
    if (from == ACL_INT64) return choose(int64_t{});
    if (from == ACL_UINT64) return choose(uint64_t{});
    return with_number(from, choose);
  });
}

// Results can gather in a buffer in the first-level cache, and go to the output from there. So a
// row's last vector may run over its end, even in place, and the output is written in aligned lines
// whatever the length of a row. The buffer holds `Result`: T if the output does, or else Real<T>.
template <class T, class Result, bool kStatisticsByColumn, bool kAffineByColumn>
struct Normalization {
  using R = Real<T>;
  // Enough to hide a call, and so few that reads and writes of memory still overlap.
  static constexpr int64_t kBatch = 2048 / sizeof(Result);
  static constexpr int64_t kMostHeldBack = kLine / 2;
  static constexpr int64_t kAhead = kBytesAhead / 2;  // The writes take the other half.

  template <bool kByColumn>
  struct Parameter {
    const R* row;
    int64_t pitch;
    Pack<T> uniform{};

    ACLNN_OPS_INLINE Parameter(const ParameterTable& table, int64_t first_row, int64_t first_column)
        : row(static_cast<const R*>(table.data) + first_row * table.pitch +
              (kByColumn ? first_column : 0)),
          pitch(table.pitch) {}
    ACLNN_OPS_INLINE void begin_row() {
      if constexpr (!kByColumn) uniform = spread(*row);
    }
    ACLNN_OPS_INLINE void end_row() { row += pitch; }
    ACLNN_OPS_INLINE Pack<T> at(int64_t i) const {
      return kByColumn ? load_as<R>(row + i) : uniform;
    }
  };

  // Computes `rows` rows of `width` elements, which follow each other in x.
  ACLNN_OPS_INLINE static void compute(Result* to, const NormalizeTile& tile, int64_t first_row,
                                       int64_t rows, int64_t first_column, int64_t width) {
    const T* x = static_cast<const T*>(tile.x) + first_row * tile.columns + first_column;
    const T* const end = static_cast<const T*>(tile.x) + tile.count;
    Parameter<kStatisticsByColumn> mean(tile.tables[kMean], first_row, first_column),
        scale(tile.tables[kScale], first_row, first_column);
    Parameter<kAffineByColumn> weight(tile.tables[kWeight], first_row, first_column),
        bias(tile.tables[kBias], first_row, first_column);
    const auto formula = [&](int64_t i, Pack<T> value) __attribute__((always_inline)) {
      return multiply_add((value - mean.at(i)) * scale.at(i), weight.at(i), bias.at(i));
    };
    const auto put = [&](int64_t i, Pack<T> value) __attribute__((always_inline)) {
      store(to + i, encode<Result>(formula(i, value)));
    };
    const auto put_two = [&](int64_t i) __attribute__((always_inline)) {
      const Pack<T> first = load_as<R>(x + i), second = load_as<R>(x + i + kLanes);
      if constexpr (kHasPairs && std::is_same_v<Result, BFloat16>) {
        store(to + i, pair_to_bfloat16(formula(i, first), formula(i + kLanes, second)));
      } else {
        put(i, first);
        put(i + kLanes, second);
      }
    };
    const auto for_rows = [&](const auto& row) __attribute__((always_inline)) {
      for (const T* const last = x + rows * width; x < last; x += width, to += width) {
        mean.begin_row(), scale.begin_row(), weight.begin_row(), bias.begin_row();
        row();
        mean.end_row(), scale.end_row(), weight.end_row(), bias.end_row();
      }
    };
    // What lies past the tile may not exist, or another thread may be writing it.
    if (end - x < (rows - 1) * width + round_up(width, kLanes)) {
      for_rows([&]() __attribute__((always_inline)) {
        for (int64_t i = 0; i < width; i += kLanes) {
          prefetch(x + i, kAhead);
          put(i, load_as<R>(x + i, min(kLanes, end - x - i), end));
        }
      });
    } else if (width <= kLanes) {
      for_rows([&]() __attribute__((always_inline)) {
        prefetch(x, kAhead);
        put(0, load_as<R>(x));
      });
    } else {
      for_rows([&]() __attribute__((always_inline)) {
        constexpr int64_t kGroup = max(2 * kLanes, kLine / sizeof(T));
        int64_t i = 0;
        for (; i + kGroup <= width; i += kGroup) {
          for (size_t byte = 0; byte < kGroup * sizeof(T); byte += kLine)
            prefetch(x + i, kAhead + byte);
          ACLNN_OPS_UNROLL
          for (int64_t j = 0; j < kGroup; j += 2 * kLanes) put_two(i + j);
        }
        prefetch(x + i, kAhead);
        for (; i < width; i += kLanes) put(i, load_as<R>(x + i));
      });
    }
  }

  static void run(const NormalizeTile& tile) {
    alignas(kLine) Result buffer[kMostHeldBack + kBatch + kMostHeldBack];
    const int64_t columns = tile.columns, rows_at_once = max(1, kBatch / columns);
    // Only streaming needs aligned lines. A vector may then run over into the output, as long as
    // later results replace the excess and it is not the input.
    const bool may_skip_buffer = tile.stores == Stores::kCached && tile.out_size == sizeof(Result);
    char* out = tile.out;
    int64_t held = 0;
    for (int64_t row = 0, column = 0, left = tile.count; left > 0;) {
      const int64_t width = min(min(columns - column, kBatch), left);
      const int64_t rows = rows_at_once * width <= left ? rows_at_once : left / width;
      left -= rows * width;
      const bool is_direct = may_skip_buffer && held == 0 &&
                             (width % kLanes == 0 || (left >= kLanes && tile.x != tile.out));
      compute(is_direct ? reinterpret_cast<Result*>(out) : buffer + held, tile, row, rows, column,
              width);
      column += width;
      if (column == columns) row += rows, column = 0;
      if (is_direct) {
        out += rows * width * sizeof(Result);
        continue;
      }

      // What does not complete a line of the output waits for the next batch.
      const int64_t ready = held + rows * width;
      const uintptr_t excess = reinterpret_cast<uintptr_t>(out + ready * tile.out_size) % kLine;
      held = left > 0 ? min(ready, excess >> __builtin_ctzll(tile.out_size)) : 0;
      tile.write(out, buffer, ready - held, tile.stores);
      out += (ready - held) * tile.out_size;
      for (int64_t i = 0; i < held; i += kBytes / sizeof(Result)) {
        store(buffer + i, load<Words>(buffer + ready - held + i));
      }
    }
  }
};

template <class T, class Result>
Normalize choose_tables(bool statistics_by_column, bool affine_by_column) {
  if (statistics_by_column) {
    return affine_by_column ? Normalization<T, Result, true, true>::run
                            : Normalization<T, Result, true, false>::run;
  }
  return affine_by_column ? Normalization<T, Result, false, true>::run
                          : Normalization<T, Result, false, false>::run;
}

Normalize choose_normalization(aclDataType type, bool keeps_type, bool statistics_by_column,
                               bool affine_by_column) {
  return with_float(type, [=](auto tag) {
    using T = decltype(tag);
    return (keeps_type ? choose_tables<T, T> : choose_tables<T, Real<T>>)(statistics_by_column,
                                                                          affine_by_column);
  });
}

// Dividing the lesser by the greater keeps the squares within range.
template <class R>
void invert_as(R* table, int64_t count, R root_eps) {
  using V = Vec<R>;
  const V floor = splat(root_eps), one = splat(R{1});
  for (int64_t i = 0; i < count; i += kBytes / sizeof(R)) {
    V size = load<V>(table + i);
    size = (V)((Words)size & ~(Words)splat(R{-0.0}));
    if (root_eps > 0) {
      const V greater = size < floor ? floor : size;
      const V ratio = (size < floor ? size : floor) / greater;
      size = greater * root(multiply_add(ratio, ratio, one));
    }
    store(table + i, one / size);
  }
}

void invert(void* table, aclDataType type, int64_t count, double root_eps) {
  if (type == ACL_DOUBLE) return invert_as(static_cast<double*>(table), count, root_eps);
  invert_as(static_cast<float*>(table), count, static_cast<float>(root_eps));
}

template <int kTimes, int kVector>
struct Repeated {
  static constexpr int lane(int i) { return (kVector * kLanes + i) / kTimes; }
};

// Repeats each float of as many whole vectors as there are, and returns how many floats that was.
template <int kTimes, int... kVector>
int64_t repeat_floats(char* to, const char* from, int64_t count,
                      std::integer_sequence<int, kVector...>) {
  for (int64_t left = count; left >= kLanes;
       left -= kLanes, from += kBytes, to += kTimes * kBytes) {
    const auto values = load<Floats>(from);
    (store(to + kVector * kBytes, shuffle<Repeated<kTimes, kVector>>(values, values)), ...);
  }
  return count / kLanes * kLanes;
}

template <int kTimes = 4>
int64_t repeat_floats(char* to, const char* from, int64_t count, int64_t times) {
  if (times == kTimes)
    return repeat_floats<kTimes>(to, from, count, std::make_integer_sequence<int, kTimes>());
  if constexpr (kTimes > 2) return repeat_floats<kTimes - 1>(to, from, count, times);
  return 0;
}

void repeat_rows(char* to, const char* from, int64_t rows, int64_t bytes, int64_t times) {
  const int64_t done = bytes == sizeof(float) ? repeat_floats(to, from, rows, times) : 0;
  to += done * times * bytes;
  for (int64_t row = done; row < rows; ++row) {
    const char* source = from + row * bytes;
    if (bytes == sizeof(float) && times > 4) {
      const Floats value = splat(load<float>(source));
      for (int64_t i = 0; i < times; i += kLanes) store(to + i * sizeof(float), value);
      to += times * bytes;
      continue;
    }
    if (bytes <= kBytes / 2) {
      // Narrow stores cross fewer lines.
      const auto whole = load<Vec<uint32_t, kLanes / 2>>(source);
#pragma GCC unroll 4
      for (int64_t left = times; left > 0; --left, to += bytes) store(to, whole);
      continue;
    }
    for (int64_t left = times; left > 0; --left, to += bytes) {
      for (int64_t i = 0; i < bytes; i += kBytes) store(to + i, load<Words>(source + i));
    }
  }
}

// Every element's boundary starts the pattern afresh, and so does every line's.
void fill(char* to, uint64_t pattern, int64_t bytes, Stores stores) {
  const Vec<uint64_t> vector = Vec<uint64_t>{} + pattern;
  uint64_t line[kLine / sizeof pattern];
  for (uint64_t& word : line) word = pattern;
  int64_t i = min(bytes, until_line(to, 1));
  std::memcpy(to, line, i);
  for (; i + kLine <= bytes; i += kLine) {
    ACLNN_OPS_UNROLL
    for (int64_t j = 0; j < kLine; j += kBytes) {
      stores == Stores::kStreaming ? stream(to + i + j, vector) : store(to + i + j, vector);
    }
  }
  std::memcpy(to + i, line, bytes - i);
}

}  // namespace

extern const ElementwiseKernels kElementwiseKernels{choose_conversion, choose_normalization, invert,
                                                    repeat_rows, fill};

}  // namespace aclnn_ops::cpu::ACLNN_OPS_ISA
