// Notices overflow and underflow from the processor's sticky flags, at no cost to the loops. inf
// and NaN in the data raise neither flag.
#pragma once

#include "cpu/arithmetic.h"

namespace aclnn_ops::cpu {

#if defined(__x86_64__)
inline constexpr uint64_t kOverflow = 1 << 3, kUnderflow = 1 << 4;

ACLNN_OPS_INLINE uint64_t float_flags() {
  uint32_t flags;
  asm volatile("stmxcsr %0" : "=m"(flags) : : "memory");
  return flags;
}
ACLNN_OPS_INLINE void set_float_flags(uint64_t flags) {
  const auto word = static_cast<uint32_t>(flags);
  asm volatile("ldmxcsr %0" : : "m"(word) : "memory");
}
#else
inline constexpr uint64_t kOverflow = 1 << 2, kUnderflow = 1 << 3;

ACLNN_OPS_INLINE uint64_t float_flags() {
  uint64_t flags;
  asm volatile("mrs %0, fpsr" : "=r"(flags) : : "memory");
  return flags;
}
ACLNN_OPS_INLINE void set_float_flags(uint64_t flags) {
  asm volatile("msr fpsr, %0" : : "r"(flags) : "memory");
}
#endif

// Returns those of the `watched` flags that this thread has raised, and lowers them. The compiler
// does not order arithmetic against the flags, so the results in question must have been stored or
// branched on.
ACLNN_OPS_INLINE uint64_t take_flags(uint64_t watched) {
  const uint64_t all = float_flags();
  if (all & watched) set_float_flags(all & ~watched);
  return all & watched;
}

// Starts with the watched flags lowered, and at its end raises those that were raised before.
class RangeWatch {
 public:
  explicit RangeWatch(uint64_t watched) : watched_(watched), callers_(take()) {}
  ~RangeWatch() {
    if (callers_) set_float_flags(float_flags() | callers_);
  }
  RangeWatch(const RangeWatch&) = delete;
  RangeWatch& operator=(const RangeWatch&) = delete;

  uint64_t take() const { return take_flags(watched_); }

 private:
  const uint64_t watched_, callers_;
};

}  // namespace aclnn_ops::cpu
