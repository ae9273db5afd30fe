// Notices overflow and underflow from the processor's sticky flags, at no cost to the loops.
#pragma once

#include "cpu/processor.h"

namespace aclnn_ops::cpu::segments {

// The compiler does not order arithmetic against the flags, so what is watched must be a call that
// it cannot see into. inf and NaN in the data raise neither flag.
class RangeWatch {
 public:
#if defined(__x86_64__)
  static constexpr uint64_t kOverflow = 1 << 3, kUnderflow = 1 << 4;
#else
  static constexpr uint64_t kOverflow = 1 << 2, kUnderflow = 1 << 3;
#endif

  explicit RangeWatch(uint64_t watched) : watched_(watched), callers_(take()) {}
  ~RangeWatch() {
    if (callers_) set_flags(flags() | callers_);
  }
  RangeWatch(const RangeWatch&) = delete;
  RangeWatch& operator=(const RangeWatch&) = delete;

  // Returns the watched flags that were raised since the last call, and lowers them.
  uint64_t take() const {
    const uint64_t all = flags();
    if (all & watched_) set_flags(all & ~watched_);
    return all & watched_;
  }

 private:
#if defined(__x86_64__)
  static uint64_t flags() {
    uint32_t value;
    asm volatile("stmxcsr %0" : "=m"(value)::"memory");
    return value;
  }
  static void set_flags(uint64_t value) { set_float_mode(value); }
#else
  static uint64_t flags() {
    uint64_t value;
    asm volatile("mrs %0, fpsr" : "=r"(value)::"memory");
    return value;
  }
  static void set_flags(uint64_t value) { asm volatile("msr fpsr, %0" ::"r"(value) : "memory"); }
#endif

  const uint64_t watched_, callers_;
};

}  // namespace aclnn_ops::cpu::segments
