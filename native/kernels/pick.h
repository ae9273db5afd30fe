// Gather for elements of any size, although the instruction moves only 16 or 32 bits.
#pragma once

#include "kernels/integers.h"

namespace aclnn_ops::ascend {

template <class T>
__aicore__ inline void pick_words(const Bytes& to, const Bytes& from, const Ints& offsets,
                                  int32_t count) {
  AscendC::Gather(as<T>(to), as<T>(from), as<uint32_t>(offsets), 0, static_cast<uint32_t>(count));
  vector_barrier();
}

// Fetches the pair that holds each byte, and keeps the right half.
__aicore__ inline void pick_bytes(const Bytes& to, const Bytes& from, const Ints& offsets,
                                  const Ints& scratch, const Bytes& mask, int32_t count) {
  shift_right(scratch, offsets, 1, count);
  multiply(scratch, scratch, 2, count);
  mark_equal(mask, scratch, offsets, round_up(count, kRepeatInts));
  const auto pairs = as<uint16_t>(offsets);
  const auto raised = as<uint16_t>(scratch);
  pick_words<uint16_t>(as<uint8_t>(pairs), from, scratch, count);
  AscendC::ShiftLeft(raised, pairs, static_cast<uint16_t>(8), count);
  vector_barrier();
  AscendC::Select(as<half>(pairs), mask, as<half>(raised), as<half>(pairs),
                  AscendC::SELMODE::VSEL_TENSOR_TENSOR_MODE, static_cast<uint32_t>(count));
  vector_barrier();
  AscendC::ShiftRight(pairs, pairs, static_cast<uint16_t>(8), count);
  vector_barrier();
  convert(as<half>(scratch), as<int16_t>(pairs), RoundMode::CAST_NONE, count);
  convert(to, as<half>(scratch), RoundMode::CAST_NONE, count);
}

// Each offset x must become the two offsets x and x + 4. Casts to int64 spread them out: x lands in
// the low word, and (x + 4) * 2^32, exact as a float, in the high one.
__aicore__ inline void pick_pairs(const Bytes& to, const Bytes& from, const Ints& offsets,
                                  const Ints& scratch, int32_t count) {
  const auto floats = as<float>(offsets);
  convert(as<int64_t>(scratch), offsets, RoundMode::CAST_NONE, count);
  add(offsets, 4, count);
  convert(floats, offsets, RoundMode::CAST_RINT, count);
  AscendC::Muls(floats, floats, 4294967296.0f, count);
  vector_barrier();
  convert(as<int64_t>(to), floats, RoundMode::CAST_RINT, count);
  add(scratch, as<int32_t>(to), 2 * count);
  pick_words<uint32_t>(to, from, scratch, 2 * count);
}

// Copies the elements of `size` bytes at the byte `offsets`, which it may overwrite. `scratch` has
// room for as many elements, of 4 bytes at least, and `mask` a bit for each; all in whole repeats.
__aicore__ inline void pick(const Bytes& to, const Bytes& from, const Ints& offsets,
                            const Ints& scratch, const Bytes& mask, int32_t size, int32_t count) {
  if (size == 1) return pick_bytes(to, from, offsets, scratch, mask, count);
  if (size == 2) return pick_words<uint16_t>(to, from, offsets, count);
  if (size == 4) return pick_words<uint32_t>(to, from, offsets, count);
  pick_pairs(to, from, offsets, scratch, count);
}

}  // namespace aclnn_ops::ascend
