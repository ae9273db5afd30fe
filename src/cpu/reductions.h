// How an update meets its slot, written once for scalars and vectors alike.
#pragma once

#include <cstdint>
#include <type_traits>

#include "api/problem.h"
#include "cpu/arithmetic.h"

namespace aclnn_ops::cpu {

struct Overwrite {
  template <class V>
  ACLNN_OPS_INLINE static V apply(V, V update) {
    return update;
  }
};

// Integers are added and multiplied as unsigned, where they wrap.
struct Add {
  template <class V>
  ACLNN_OPS_INLINE static V apply(V slot, V update) {
    return slot + update;
  }
};

struct Multiply {
  template <class V>
  ACLNN_OPS_INLINE static V apply(V slot, V update) {
    if constexpr (std::is_same_v<V, uint16_t>) return uint32_t{slot} * update;
    return slot * update;
  }
};

template <bool kMax>
struct Extreme {
  template <class V>
  ACLNN_OPS_INLINE static V apply(V slot, V update) {
    const V best = kMax ? (update > slot ? update : slot) : (update < slot ? update : slot);
    return update != update ? update : best;
  }
};

// Half types are compared as int16, so that they need no conversion.
template <bool kMax, int16_t kInfinity>
struct HalfExtreme {
  template <class V>
  ACLNN_OPS_INLINE static V rank(V bits) {
    constexpr int16_t kSize = 0x7fff, kWinner = kMax ? INT16_MAX : INT16_MIN;
    const V size = bits & kSize, sign = bits >> 15, winner = V{} + kWinner;
    const V signed_size = (size ^ sign) - sign;
    return size > kInfinity ? winner : signed_size;
  }
  template <class V>
  ACLNN_OPS_INLINE static V apply(V slot, V update) {
    return (kMax ? rank(update) > rank(slot) : rank(update) < rank(slot)) ? update : slot;
  }
};

template <int kSize>
using Unsigned = std::conditional_t<
    kSize == 1, uint8_t,
    std::conditional_t<kSize == 2, uint16_t, std::conditional_t<kSize == 4, uint32_t, uint64_t>>>;

// Calls visit(T{}) with the unsigned integer as wide as `type`.
template <class Visit>
ACLNN_OPS_INLINE auto with_bits(int size, const Visit& visit) {
  if (size == 1) return visit(uint8_t{});
  if (size == 2) return visit(uint16_t{});
  return size == 4 ? visit(uint32_t{}) : visit(uint64_t{});
}

// Calls visit(T{}, Op{}) for a reduction done in `type`, of `size` bytes. It is never a mean,
// nor a sum or product in a half type.
template <class Visit>
ACLNN_OPS_INLINE auto with_reduction(aclDataType type, int size, Reduction reduction,
                                     const Visit& visit) {
  const auto on_bits = [&](auto op) {
    return with_bits(size, [&](auto bits) { return visit(bits, op); });
  };
  const auto arithmetic = [&](auto op) {
    if (type == ACL_FLOAT) return visit(float{}, op);
    return type == ACL_DOUBLE ? visit(double{}, op) : on_bits(op);
  };
  const auto extreme = [&](auto is_max) {
    const Extreme<is_max> op;
    if (type == ACL_FLOAT16) return visit(int16_t{}, HalfExtreme<is_max, 0x7c00>{});
    if (type == ACL_BF16) return visit(int16_t{}, HalfExtreme<is_max, 0x7f80>{});
    if (type == ACL_FLOAT) return visit(float{}, op);
    if (type == ACL_DOUBLE) return visit(double{}, op);
    if (type == ACL_UINT8) return visit(uint8_t{}, op);
    return with_bits(size,
                     [&](auto bits) { return visit(std::make_signed_t<decltype(bits)>{}, op); });
  };
  if (reduction == Reduction::kOverwrite) return on_bits(Overwrite{});
  if (reduction == Reduction::kMultiply) return arithmetic(Multiply{});
  if (reduction == Reduction::kMax) return extreme(std::true_type{});
  if (reduction == Reduction::kMin) return extreme(std::false_type{});
  return arithmetic(Add{});
}

}  // namespace aclnn_ops::cpu
