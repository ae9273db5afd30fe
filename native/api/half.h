// float16 and bfloat16 on the host, for single values: exact, but not fast.
#pragma once

#include <algorithm>
#include <cmath>
#include <cstdint>

#include "acl/acl.h"

namespace aclnn_ops {

class HalfFormat {
 public:
  explicit constexpr HalfFormat(aclDataType type)
      : fraction_bits_(type == ACL_BF16 ? 7 : 10), bias_(type == ACL_BF16 ? 127 : 15) {}

  double value(uint16_t bits) const {
    const int size = bits & 0x7FFF, sign = bits == size ? 1 : -1;
    if (size >= infinity()) return std::copysign(size == infinity() ? INFINITY : NAN, sign);
    const int field = std::max(size >> fraction_bits_, 1);
    const int digits = size - ((field - 1) << fraction_bits_);
    return sign * std::ldexp(digits, field - bias_ - fraction_bits_);
  }

  // Rounds to the nearest, ties to even.
  uint16_t bits(double value) const {
    int size = std::isnan(value) ? 0x7FFF : infinity();
    if (std::isfinite(value)) {
      const int exponent = std::max(value == 0 ? -bias_ : std::ilogb(value), 1 - bias_);
      const double digits = std::nearbyint(std::ldexp(std::abs(value), fraction_bits_ - exponent));
      // A carry out of the digits lands in the exponent, where it belongs.
      size = std::min(((exponent + bias_ - 1) << fraction_bits_) + static_cast<int>(digits), size);
    }
    return static_cast<uint16_t>(std::signbit(value) ? 0x8000 | size : size);
  }

 private:
  constexpr int infinity() const { return (2 * bias_ + 1) << fraction_bits_; }

  int fraction_bits_;
  int bias_;
};

}  // namespace aclnn_ops
