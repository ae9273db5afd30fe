// int32 arithmetic on the vector unit. Each step ends with a barrier, so the next may use its
// result. No step may overflow, since it would not wrap in saturation mode.
#pragma once

#include "kernels/index_buffers.h"

namespace aclnn_ops::ascend {

constexpr int32_t kInt32Max = 0x7FFFFFFF;

__aicore__ inline void at_least(const Ints& to, const Ints& from, int32_t low, int32_t count) {
  AscendC::Maxs(to, from, low, count);
  vector_barrier();
}

__aicore__ inline void at_most(const Ints& to, const Ints& from, int32_t high, int32_t count) {
  AscendC::Mins(to, from, high, count);
  vector_barrier();
}

__aicore__ inline void clamp(const Ints& to, const Ints& from, int32_t low, int32_t high,
                             int32_t count) {
  at_least(to, from, low, count);
  at_most(to, to, high, count);
}

__aicore__ inline void add(const Ints& values, int32_t term, int32_t count) {
  AscendC::Adds(values, values, term, count);
  vector_barrier();
}

__aicore__ inline void add(const Ints& values, const Ints& terms, int32_t count) {
  AscendC::Add(values, values, terms, count);
  vector_barrier();
}

__aicore__ inline void subtract(const Ints& to, const Ints& a, const Ints& b, int32_t count) {
  AscendC::Sub(to, a, b, count);
  vector_barrier();
}

__aicore__ inline void multiply(const Ints& to, const Ints& from, int32_t factor, int32_t count) {
  AscendC::Muls(to, from, factor, count);
  vector_barrier();
}

__aicore__ inline void shift_right(const Ints& to, const Ints& from, int32_t bits, int32_t count) {
  AscendC::ShiftRight(to, from, bits, count);
  vector_barrier();
}

// The bits that leave at the top are lost, in either mode.
__aicore__ inline void shift_left(const Ints& to, const Ints& from, uint32_t bits, int32_t count) {
  AscendC::ShiftLeft(as<uint32_t>(to), as<uint32_t>(from), bits, count);
  vector_barrier();
}

// These two set a bit of `mask` for each element. `count` is whole repeats.
__aicore__ inline void mark_equal(const Bytes& mask, const Ints& a, const Ints& b, int32_t count) {
  AscendC::Compare(mask, a, b, AscendC::CMPMODE::EQ, static_cast<uint32_t>(count));
  vector_barrier();
}

__aicore__ inline void mark_equal(const Bytes& mask, const Ints& a, int32_t b, int32_t count) {
  AscendC::CompareScalar(mask, a, b, AscendC::CMPMODE::EQ, static_cast<uint32_t>(count));
  vector_barrier();
}

// Marks the keys that lie in [low, high]. `count` is whole repeats.
__aicore__ inline void mark_between(const Bytes& mask, const Ints& keys, int32_t low, int32_t high,
                                    const Ints& scratch, int32_t count) {
  clamp(scratch, keys, low, high, count);
  mark_equal(mask, scratch, keys, count);
}

// 0, 1, 2 and so on. The instruction starts on the scalar unit.
__aicore__ inline void enumerate(const Ints& to, int32_t count) {
  wait_for<HardEvent::V_S>();
  AscendC::CreateVecIndex(to, 0, static_cast<uint32_t>(count));
  vector_barrier();
}

// Copies the values whose bit in `mask` is set to `kept`, in order, and counts them.
__aicore__ inline int32_t compress(const Ints& kept, const Ints& values, const Bytes& mask,
                                   int32_t count) {
  uint64_t found = 0;
  AscendC::GatherMask(kept, values, as<uint32_t>(mask), true, static_cast<uint32_t>(count),
                      AscendC::GatherMaskParams{1, 1, 8, 8}, found);
  vector_barrier();
  return static_cast<int32_t>(found);
}

}  // namespace aclnn_ops::ascend
