// Which indices are good, and which slot each names. Every loop that reads an index uses this.
#pragma once

#include <cstdint>
#include <type_traits>

#include "api/problem.h"
#include "cpu/arithmetic.h"

namespace aclnn_ops::cpu {

// Calls visit(mode) with `negative` as a constant, so that a loop is built for each.
template <class Visit>
ACLNN_OPS_INLINE auto with_negative(Negative negative, const Visit& visit) {
  if (negative == Negative::kWrap) {
    return visit(std::integral_constant<Negative, Negative::kWrap>());
  }
  if (negative == Negative::kSkip) {
    return visit(std::integral_constant<Negative, Negative::kSkip>());
  }
  return visit(std::integral_constant<Negative, Negative::kRaise>());
}

// Negative indices come in no pattern that a processor could predict, and compilers may turn a
// conditional expression into a branch. So this and `resolve` spell out their conditional moves.
ACLNN_OPS_INLINE int64_t unless_negative(int64_t sign, int64_t value, int64_t otherwise) {
#if defined(__x86_64__)
  asm("test %1, %1; cmovs %2, %0" : "+r"(value) : "r"(sign), "rm"(otherwise) : "cc");
#else
  asm("cmp %1, #0; csel %0, %2, %0, lt" : "+r"(value) : "r"(sign), "r"(otherwise) : "cc");
#endif
  return value;
}

// Turns an index into its slot, or returns false if it is bad. One to skip stays negative.
template <Negative kNegative>
ACLNN_OPS_INLINE bool resolve(int64_t& index, int64_t size) {
  if constexpr (kNegative == Negative::kSkip) return index < size;
  if constexpr (kNegative == Negative::kWrap) {
#if defined(__x86_64__)
    int64_t sum = index;  // Adding the size carries for exactly the indices in [-size, 0).
    asm("add %2, %1; cmovc %1, %0" : "+r"(index), "+r"(sum) : "r"(size) : "cc");
#else
    index += index >> 63 & size;
#endif
  }
  return static_cast<uint64_t>(index) < static_cast<uint64_t>(size);
}

// The same test for unsigned integers, or vectors of them: the top bit is set if the index is bad.
// `last` is size - 1, or the highest value of the index's type if that is less.
template <Negative kNegative, class Bits>
ACLNN_OPS_INLINE Bits fault_bit(Bits index, Bits last) {
  const Bits too_high = ~index & (last - index), too_low = index & (last - ~index);
  if constexpr (kNegative == Negative::kSkip) return too_high;
  if constexpr (kNegative == Negative::kWrap) return too_high | too_low;
  return index | (last - index);
}

struct IndexRange {
  int64_t size;
  Negative negative;

  // `resolve`, for loops that are not worth building three times.
  ACLNN_OPS_INLINE bool resolve(int64_t& index) const {
    if (negative == Negative::kWrap) return cpu::resolve<Negative::kWrap>(index, size);
    if (negative == Negative::kSkip) return cpu::resolve<Negative::kSkip>(index, size);
    return cpu::resolve<Negative::kRaise>(index, size);
  }
  ACLNN_OPS_INLINE bool allows(int64_t index) const { return resolve(index); }
};

}  // namespace aclnn_ops::cpu
