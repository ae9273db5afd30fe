// The processor's sticky flag for results too small to be exact. It tells a sum of squares that is
// truly 0 from one that has lost its terms, at no cost to the loop that adds them.
#pragma once

#include "cpu/simd/vector.h"

namespace aclnn_ops::cpu::ACLNN_OPS_ISA {

// Whether anything on this thread has underflowed since the last call. The arithmetic in question
// must have stored its results, which keeps the compiler from moving it past this.
ACLNN_OPS_INLINE bool take_underflow() {
#if defined(__x86_64__)
  constexpr uint32_t kFlag = 1 << 4;
  uint32_t status;
  asm volatile("stmxcsr %0" : "=m"(status) : : "memory");
  const uint32_t cleared = status & ~kFlag;
  if (status != cleared) asm volatile("ldmxcsr %0" : : "m"(cleared) : "memory");
#else
  constexpr uint64_t kFlag = 1 << 3;
  uint64_t status;
  asm volatile("mrs %0, fpsr" : "=r"(status) : : "memory");
  const uint64_t cleared = status & ~kFlag;
  if (status != cleared) asm volatile("msr fpsr, %0" : : "r"(cleared) : "memory");
#endif
  return status != cleared;
}

}  // namespace aclnn_ops::cpu::ACLNN_OPS_ISA
