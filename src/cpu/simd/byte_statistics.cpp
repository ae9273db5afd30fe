// A vector of bytes is split into its even and its odd ones, as 16-bit numbers. One instruction
// then squares those and adds each pair of neighbours, which must therefore belong to one output.
#include "cpu/simd/byte_statistics.h"

#include "cpu/simd/sums.h"

namespace aclnn_ops::cpu::ACLNN_OPS_ISA {
namespace {

using Halves = Vec<uint16_t>;

// The values are below 256.
ACLNN_OPS_INLINE Words square_pairs(Halves a) {
#if defined(__AVX512F__)
  return (Words)_mm512_madd_epi16((__m512i)a, (__m512i)a);
#elif defined(__AVX2__)
  return (Words)_mm256_madd_epi16((__m256i)a, (__m256i)a);
#elif defined(__x86_64__)
  return (Words)_mm_madd_epi16((__m128i)a, (__m128i)a);
#else
  return vpaddlq_u16(a * a);
#endif
}

// It takes 257 vectors before a sum can overflow.
struct ByteTotals {
  Halves sum;
  Words squares;

  ACLNN_OPS_INLINE void add(Halves values) {
    sum += values;
    squares += square_pairs(values);
  }
  ACLNN_OPS_INLINE Words pair_sums() const { return ((Words)sum & 0xffff) + ((Words)sum >> 16); }
};

// Signed bytes are summed with 128 added.
template <bool kSigned>
ACLNN_OPS_INLINE Halves load_bytes(const char* x) {
  return kSigned ? load<Halves>(x) ^ 0x8080 : load<Halves>(x);
}
// Only `count` of them; the others are 0.
template <bool kSigned>
ACLNN_OPS_INLINE Halves load_bytes(const char* x, int64_t count, const void* end) {
  const auto bytes = load_first<Halves>(x, count, end);
  return keep_first(kSigned ? bytes ^ 0x8080 : bytes, count);
}

template <bool kSigned>
void sum_runs(const Block& shared, MomentScratch& scratch) {
  constexpr int64_t kSpan = 128 * kBytes, kStep = max(kLine, 2 * kBytes);
  const Block block = shared;
  for (int64_t r = 0; r < block.rows; ++r) {
    for (int64_t o = 0; o < block.outputs; ++o) {
      const char* x =
          static_cast<const char*>(block.x) + block.row_offsets[r] + o * block.output_stride;
      for (int64_t left = block.run; left > 0; left -= kSpan) {
        ByteTotals totals{};
        const auto add = [&](Halves bytes) __attribute__((always_inline)) {
          const Halves even = bytes & 0xff, odd = bytes >> 8;
          totals.sum += even + odd;
          totals.squares += square_pairs(even) + square_pairs(odd);
        };
        const char* const end = x + min(left, kSpan);
        for (; end - x >= kStep; x += kStep) {
          ACLNN_OPS_UNROLL
          for (int64_t i = 0; i < kStep; i += kBytes) {
            if (i % kLine == 0) prefetch(x, kBytesAhead + i);
            add(load_bytes<kSigned>(x + i));
          }
        }
        for (int64_t i = 0; i < end - x; i += kBytes) {
          prefetch(x, kBytesAhead + i);
          add(load_bytes<kSigned>(x + i, min(end - x - i, kBytes), block.end));
        }
        const auto both = sum_lanes<int32_t>((Ints)totals.pair_sums(), (Ints)totals.squares);
        scratch.sum[o] += both[0];
        scratch.squares[o] += both[1];
      }
    }
  }
}

// Interleaves the low or the high four of each eight 16-bit lanes.
template <int kHigh>
struct ZipHalves {
  static constexpr int lane(int i) {
    return i / 8 * 8 + 4 * kHigh + i % 8 / 2 + i % 2 * 2 * kLanes;
  }
};

// The totals of kBytes columns. Two rows are interleaved, which makes neighbours share a column.
struct Strip {
  ByteTotals parts[4] = {};

  ACLNN_OPS_INLINE void add(Halves a, Halves b) {
    const Halves low = shuffle<ZipHalves<0>>(a, b), high = shuffle<ZipHalves<1>>(a, b);
    parts[0].add(low & 0xff);
    parts[1].add(low >> 8);
    parts[2].add(high & 0xff);
    parts[3].add(high >> 8);
  }
};

// A running total for each column of a block, in the order in which a Strip has them.
struct StripTotals {
  uint32_t *sum, *squares;

  ACLNN_OPS_INLINE void add(int64_t column, const Strip& strip) const {
    ACLNN_OPS_UNROLL
    for (const ByteTotals& part : strip.parts) {
      store(sum + column, load<Words>(sum + column) + part.pair_sums());
      store(squares + column, load<Words>(squares + column) + part.squares);
      column += kLanes;
    }
  }

  // Adds up the columns of each output, in every copy of the period.
  void fold(const Block& block, int64_t width, MomentScratch& scratch) const {
    const int64_t run = block.run, period = block.outputs * run;
    for (int64_t o = 0; o < block.outputs; ++o) {
      int64_t all_sums = 0, all_squares = 0;
      for (int64_t first = o * run; first < width; first += period) {
        for (uint32_t column = first; column < first + run; ++column) {
          const uint32_t part = column % 16 / 8 * 2 + column % 2;
          const uint32_t lane = column % kBytes / 16 * 4 + column % 8 / 2;
          const uint32_t place = column / kBytes * kBytes + part * kLanes + lane;
          all_sums += sum[place];
          all_squares += squares[place];
        }
      }
      scratch.sum[o] = all_sums;
      scratch.squares[o] = all_squares;
    }
  }
};

template <bool kSigned>
void sum_columns(const Block& block, MomentScratch& scratch) {
  // Narrow rows that follow each other in memory are read as fewer ones, of whole vectors.
  const int64_t period = block.outputs * block.run, length = period * block.repeats;
  int64_t width = period;
  while (width % kBytes != 0 && width < kMinColumns && 2 * width <= length) width *= 2;
  const int64_t padded = round_up(width, kBytes);
  const StripTotals totals{reinterpret_cast<uint32_t*>(scratch.column_sum),
                           reinterpret_cast<uint32_t*>(scratch.column_squares)};
  std::memset(totals.sum, 0, padded * sizeof(uint32_t));
  std::memset(totals.squares, 0, padded * sizeof(uint32_t));

  const auto add_alone = [&](const char* x, int64_t first_column, int64_t last_column) {
    for (int64_t i = first_column; i < last_column; i += kBytes) {
      Strip strip;
      strip.add(load_bytes<kSigned>(x + i, min(last_column - i, kBytes), block.end), Halves{});
      totals.add(i, strip);
    }
  };
  // Adds rows that stay in the first-level cache, and prefetches as many from `next` on.
  const auto add_rows = [&](const char* x, int64_t rows, int64_t pitch, const char* next) {
    if (rows % 2) add_alone(x + --rows * pitch, 0, width);
    if (rows == 0) return;
    // What a vector takes in past a row's end lands in columns that are never read.
    const bool has_room = static_cast<const char*>(block.end) - x >= (rows - 1) * pitch + padded;
    const int64_t whole = has_room ? padded : padded - kBytes;
    // Memory delivers fastest in the order of its addresses.
    const int64_t down = pitch == width ? kBytes : pitch, across = pitch == width ? rows : 1;
    for (int64_t i = 0; i < whole; i += kBytes) {
      Strip strip;
      const char *row = x + i, *ahead = next + i * across;
#pragma GCC unroll 2
      for (int64_t left = rows / 2; left > 0; --left, row += 2 * pitch, ahead += 2 * down) {
        prefetch(ahead);
        prefetch(ahead, down);
        strip.add(load_bytes<kSigned>(row), load_bytes<kSigned>(row + pitch));
      }
      totals.add(i, strip);
    }
    for (int64_t r = 0; !has_room && r < rows; ++r) add_alone(x + r * pitch, whole, width);
  };
  const int64_t group = clamp((8 << 10) / width / 2 * 2, 16, 256);
  const auto add_evenly_spaced = [&](const char* x, int64_t rows, int64_t pitch) {
    for (; rows > 0; rows -= group, x += group * pitch) {
      add_rows(x, min(rows, group), pitch, x + group * pitch);
    }
  };

  const int64_t* const offsets = block.row_offsets;
  for (int64_t r = 0; r < block.rows;) {
    const char* const x = static_cast<const char*>(block.x) + offsets[r];
    if (block.repeats > 1) {
      const int64_t rows = length / width;
      add_evenly_spaced(x, rows, width);
      add_alone(x + rows * width, 0, length - rows * width);
      ++r;
      continue;
    }
    const int64_t first = r++, pitch = r < block.rows ? max(offsets[r] - offsets[first], 0) : 0;
    while (r < block.rows && offsets[r] - offsets[r - 1] == pitch) ++r;
    add_evenly_spaced(x, r - first, pitch);
  }
  totals.fold(block, width, scratch);
}

// A block has so few elements that float64 holds count * squares exactly.
template <bool kSigned, void kSum(const Block&, MomentScratch&)>
void measure(const Block& block, bool mean_is_given, Moments moments, MomentScratch& scratch) {
  using V = Vec<double>;
  clear(scratch.sum, block.outputs);
  clear(scratch.squares, block.outputs);
  kSum(block, scratch);
  const double count = count_of(block), offset = kSigned ? 128 * count : 0;
  for (int64_t o = 0; o < block.outputs; o += kLanes / 2) {
    const V sum = load<V>(scratch.sum + o), mean = (sum - offset) / count;
    V m2 = (load<V>(scratch.squares + o) * count - sum * sum) * (1 / count);
    if (mean_is_given) {
      const V distance = mean - load<V>(moments.mean + o);
      m2 += distance * distance * count;
    } else {
      store(moments.mean + o, mean);
    }
    store(moments.m2 + o, m2);
  }
}

}  // namespace

Measure choose_byte_measure(bool is_signed, Summation summation) {
  if (summation == Summation::kRuns) {
    return is_signed ? measure<true, sum_runs<true>> : measure<false, sum_runs<false>>;
  }
  return is_signed ? measure<true, sum_columns<true>> : measure<false, sum_columns<false>>;
}

}  // namespace aclnn_ops::cpu::ACLNN_OPS_ISA
