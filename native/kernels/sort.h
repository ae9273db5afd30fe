// Sorting pairs of a key and a payload, from the highest key down. A key is the bits of a positive,
// normal float32, which sorts as the integer would.
#pragma once

#include "kernels/integers.h"

namespace aclnn_ops::ascend {

// GatherMask's fixed patterns, which take words or their halves out of the pairs.
constexpr uint8_t kFirstOfTwo = 1;
constexpr uint8_t kSecondOfTwo = 2;
constexpr uint8_t kFirstOfFour = 3;

template <class T>
__aicore__ inline void take_from_pairs(const Ints& to, const Ints& pairs, uint8_t pattern,
                                       int32_t count) {
  uint64_t found = 0;
  AscendC::GatherMask(as<T>(to), as<T>(pairs), pattern, true,
                      static_cast<uint32_t>(count * 8 / sizeof(T)),
                      AscendC::GatherMaskParams{1, 1, 8, 8}, found);
  vector_barrier();
}

// Merges two sorted lists of up to 4095 pairs each. No barrier follows.
__aicore__ inline void merge_two(const Ints& to, const Ints& a, int32_t a_length, const Ints& b,
                                 int32_t b_length) {
  AscendC::MrgSort4Info shape;
  shape.elementLengths[0] = static_cast<uint16_t>(a_length);
  shape.elementLengths[1] = static_cast<uint16_t>(b_length);
  shape.validBit = 3;
  shape.repeatTimes = 1;
  const auto first = as<float>(a), second = as<float>(b);
  AscendC::MrgSort(as<float>(to), AscendC::MrgSortSrcList<float>{first, second, first, second},
                   shape);
}

// Merges each four neighbouring lists of `length` in `count` pairs. The last may be fewer, or
// shorter.
__aicore__ inline void merge_fours(const Ints& to, const Ints& from, int32_t length,
                                   int32_t count) {
  for (int32_t done = 0; done < count;) {
    const int32_t repeats = count - done < 4 * length ? 1 : (count - done) / (4 * length);
    const int32_t pairs = lesser(4 * length, count - done);
    const int32_t ways = ceil_div(pairs, length);
    const auto lists = as<float>(from[2 * done]);
    if (ways == 1) {
      AscendC::Adds(to[2 * done], from[2 * done], 0, 2 * pairs);
    } else {
      AscendC::MrgSort4Info shape;
      for (int32_t i = 0; i < ways; ++i) {
        shape.elementLengths[i] = static_cast<uint16_t>(lesser(length, pairs - i * length));
      }
      shape.validBit = static_cast<uint16_t>((1 << ways) - 1);
      shape.repeatTimes = static_cast<uint8_t>(repeats);
      const int32_t pitch = 2 * length;  // Lists past the last way are not read.
      AscendC::MrgSort(as<float>(to[2 * done]),
                       AscendC::MrgSortSrcList<float>{lists, lists[pitch], lists[2 % ways * pitch],
                                                      lists[3 % ways * pitch]},
                       shape);
    }
    done += repeats * pairs;
  }
  vector_barrier();
}

// Two buffers of pairs, between which a sort goes back and forth. Both start on 256 bytes.
struct Sorter {
  Ints pairs;
  Ints spare;

  // Whether sorting this many leaves them in the buffer that Sort32 wrote.
  __aicore__ inline static bool ends_where_it_starts(int32_t count) {
    bool even = true;
    for (int32_t length = 32; length < count; length *= 4) even = !even;
    return even;
  }

  // The buffer in which sort() may find its keys and payload.
  __aicore__ inline const Ints& free_at_first(int32_t count) const {
    return ends_where_it_starts(count) ? spare : pairs;
  }

  // Leaves `count` sorted pairs in `pairs`. That is whole repeats, and at most 4096. The keys and
  // the payload start on 128 bytes. Equal keys keep their order.
  __aicore__ inline void sort(const Ints& keys, const Ints& payload, int32_t count) const {
    bool in_pairs = ends_where_it_starts(count);
    AscendC::Sort32(as<float>(in_pairs ? pairs : spare), as<float>(keys), as<uint32_t>(payload),
                    count / 32);
    vector_barrier();
    for (int32_t length = 32; length < count; length *= 4, in_pairs = !in_pairs) {
      merge_fours(in_pairs ? spare : pairs, in_pairs ? pairs : spare, length, count);
    }
  }
};

// Sets the values from `length` on to -1. `places` counts up from 0.
__aicore__ inline void drop_tail(const Ints& values, const Ints& places, const Ints& scratch,
                                 int32_t length, int32_t count) {
  multiply(scratch, places, -1, count);
  add(scratch, length - 1, count);
  shift_right(scratch, scratch, 31, count);
  bitwise_or(as<uint8_t>(values), as<uint8_t>(values), as<uint8_t>(scratch), count * 4);
  vector_barrier();
}

}  // namespace aclnn_ops::ascend
