// The four floating-point types, kLanes at a time: loads, stores and arithmetic in either
// precision. Integers of 8 and 16 bits can be loaded too, as their exact float32 values.
#pragma once

#include "acl/acl.h"
#include "cpu/simd/vector.h"

namespace aclnn_ops::cpu::ACLNN_OPS_ISA {

enum class Float16 : uint16_t {};
enum class BFloat16 : uint16_t {};

// Calls visit(T{}) with the C++ type of a floating-point code.
template <class Visit>
ACLNN_OPS_INLINE auto with_float(aclDataType type, const Visit& visit) {
  if (type == ACL_FLOAT16) return visit(Float16{});
  if (type == ACL_BF16) return visit(BFloat16{});
  if (type == ACL_DOUBLE) return visit(double{});
  return visit(float{});
}

// The same for any type that can be loaded.
template <class Visit>
ACLNN_OPS_INLINE auto with_number(aclDataType type, const Visit& visit) {
  if (type == ACL_INT8) return visit(int8_t{});
  if (type == ACL_UINT8) return visit(uint8_t{});
  if (type == ACL_INT16) return visit(int16_t{});
  if (type == ACL_UINT16) return visit(uint16_t{});
  return with_float(type, visit);
}

template <class T>
inline constexpr bool kIsInteger = std::is_integral_v<T>;
template <class T>
inline constexpr bool kIsDouble = std::is_same_v<T, double>;
template <class T>
inline constexpr bool kIsHalf = std::is_enum_v<T>;

// The narrowest type in which a T can be computed, kLanes of those, and kLanes of T as stored.
template <class T>
using Real = std::conditional_t<kIsDouble<T>, double, float>;
template <class T>
using Pack = std::conditional_t<kIsDouble<T>, Doubles, Floats>;
template <class T>
using Stored =
    std::conditional_t<kIsHalf<T> || kIsInteger<T>,
                       Vec<std::conditional_t<kIsInteger<T>, T, uint16_t>, kLanes>, Pack<T>>;

ACLNN_OPS_INLINE Doubles operator+(Doubles a, Doubles b) {
  return {a.low + b.low, a.high + b.high};
}
ACLNN_OPS_INLINE Doubles operator-(Doubles a, Doubles b) {
  return {a.low - b.low, a.high - b.high};
}
ACLNN_OPS_INLINE Doubles operator*(Doubles a, Doubles b) {
  return {a.low * b.low, a.high * b.high};
}
ACLNN_OPS_INLINE Doubles multiply_add(Doubles a, Doubles b, Doubles c) {
  return {multiply_add(a.low, b.low, c.low), multiply_add(a.high, b.high, c.high)};
}
ACLNN_OPS_INLINE Doubles to_doubles(Doubles a) { return a; }
ACLNN_OPS_INLINE Floats spread(float value) { return splat(value); }
ACLNN_OPS_INLINE Doubles spread(double value) { return {splat(value), splat(value)}; }

ACLNN_OPS_INLINE Floats keep_lanes(Floats a, int64_t count) { return keep_first(a, count * 4); }
ACLNN_OPS_INLINE Doubles keep_lanes(Doubles a, int64_t count) {
  return {keep_first(a.low, count * 8), keep_first(a.high, count * 8 - kBytes)};
}

template <class T>
ACLNN_OPS_INLINE Pack<T> decode(Stored<T> stored) {
  if constexpr (std::is_same_v<T, Float16>) {
    return from_float16(stored);
  } else if constexpr (std::is_same_v<T, BFloat16>) {
    return (Floats)(extend(stored) << 16);
  } else if constexpr (kIsInteger<T>) {
    return __builtin_convertvector(to_ints<T>(stored), Floats);
  } else {
    return stored;
  }
}

// Rounds to nearest, ties to even.
template <class T>
ACLNN_OPS_INLINE Stored<T> encode(Pack<T> value) {
  if constexpr (std::is_same_v<T, Float16>) {
    return to_float16(value);
  } else if constexpr (std::is_same_v<T, BFloat16>) {
    // A NaN is cut short, not rounded: it is quiet or came from bfloat16, so it stays a NaN.
    const Words bits = (Words)value;
    const Words rounded = value == value ? bits + 0x7fff + (bits >> 16 & 1) : bits;
    return __builtin_convertvector(rounded >> 16, Shorts);
  } else {
    return value;
  }
}

template <class T>
ACLNN_OPS_INLINE Real<T> decode_one(T value) {
  if constexpr (kIsHalf<T>) {
    return decode<T>(Shorts{static_cast<uint16_t>(value)})[0];
  } else {
    return value;
  }
}

template <class T>
ACLNN_OPS_INLINE T encode_one(Real<T> value) {
  if constexpr (kIsHalf<T>) {
    return T{encode<T>(Floats{value})[0]};
  } else {
    return value;
  }
}

template <class Sum, class P>
ACLNN_OPS_INLINE Pack<Sum> widened(P pack) {
  if constexpr (kIsDouble<Sum>) {
    return to_doubles(pack);
  } else {
    return pack;
  }
}

template <class Sum>
ACLNN_OPS_INLINE Pack<Sum> narrowed(Doubles pack) {
  if constexpr (kIsDouble<Sum>) {
    return pack;
  } else {
    return to_floats(pack);
  }
}

// Doubles go half by half: copied whole, compilers pass them through the stack.
template <class Sum, class T>
ACLNN_OPS_INLINE Pack<Sum> load_as(const T* from) {
  if constexpr (kIsDouble<T>) {
    return {load<Vec<double>>(from), load<Vec<double>>(from + kLanes / 2)};
  } else {
    return widened<Sum>(decode<T>(load<Stored<T>>(from)));
  }
}

// Lanes from `count` on are unspecified.
template <class Sum, class T>
ACLNN_OPS_INLINE Pack<Sum> load_as(const T* from, int64_t count, const void* end) {
  if constexpr (kIsDouble<T>) {
    using V = Vec<double>;
    const int64_t bytes = count * 8;
    return {load_first<V>(from, bytes, end),
            bytes > kBytes ? load_first<V>(from + kLanes / 2, bytes - kBytes, end) : V{}};
  } else {
    return widened<Sum>(decode<T>(load_first<Stored<T>>(from, count * sizeof(T), end)));
  }
}

// Loads `count` elements that lie `stride` apart. Further lanes repeat the last.
template <class T, size_t... kI>
ACLNN_OPS_INLINE Pack<T> load_spaced(const T* from, int64_t stride, int64_t count,
                                     std::index_sequence<kI...>) {
  const auto at = [=](int64_t i) { return from[min(i, count - 1) * stride]; };
  if constexpr (kIsDouble<T>) {
    return {Vec<double>{at(kI)...}, Vec<double>{at(kI + kLanes / 2)...}};
  } else if constexpr (kIsHalf<T>) {
    return decode<T>(Shorts{static_cast<uint16_t>(at(kI))...});
  } else {
    return Floats{static_cast<float>(at(kI))...};
  }
}
template <class T>
ACLNN_OPS_INLINE Pack<T> load_spaced(const T* from, int64_t stride, int64_t count) {
  return load_spaced(from, stride, count, std::make_index_sequence<kBytes / sizeof(Real<T>)>());
}

ACLNN_OPS_INLINE void store(void* to, Doubles value) {
  store(to, value.low);
  store(static_cast<char*>(to) + kBytes, value.high);
}

ACLNN_OPS_INLINE void stream(void* to, Doubles value) {
  stream(to, value.low);
  stream(static_cast<char*>(to) + kBytes, value.high);
}

// vector.h has the root of float64.
ACLNN_OPS_INLINE Floats root(Floats a) {
#if defined(__AVX512F__)
  return _mm512_maskz_sqrt_ps(0xffff, a);
#elif defined(__AVX2__)
  return _mm256_sqrt_ps(a);
#elif defined(__x86_64__)
  return _mm_sqrt_ps(a);
#else
  return vsqrtq_f32(a);
#endif
}

}  // namespace aclnn_ops::cpu::ACLNN_OPS_ISA
