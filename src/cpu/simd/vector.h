// Vectors of the native width, and the only operations that differ between instruction sets.
//
// Everything built from this folder lives in a namespace named after its instruction set, and calls
// no inline function from outside it that the linker could share with the baseline build.
#pragma once

#include <cstdint>
#include <cstring>
#include <type_traits>
#include <utility>

#include "cpu/lookahead.h"

#if defined(__x86_64__)
// GCC 12 warns about the deliberately undefined operands in its own intrinsics.
#pragma GCC diagnostic push
#pragma GCC diagnostic ignored "-Wuninitialized"
#if !defined(__clang__)
#pragma GCC diagnostic ignored "-Wmaybe-uninitialized"
#endif
#include <immintrin.h>
#pragma GCC diagnostic pop
#else
#include <arm_neon.h>
#endif

// Under a sanitizer, unrolled loops would only take minutes to compile.
#if defined(ACLNN_OPS_SANITIZED)
#define ACLNN_OPS_UNROLL
#else
#define ACLNN_OPS_UNROLL _Pragma("GCC unroll 16")
#endif

namespace aclnn_ops::cpu::ACLNN_OPS_ISA {

#if defined(__AVX512F__)
inline constexpr int kBytes = 64;
#elif defined(__AVX2__)
inline constexpr int kBytes = 32;
#else
inline constexpr int kBytes = 16;
#endif
inline constexpr int kLanes = kBytes / 4;

template <class T, int kCount>
struct VectorOf {
  typedef T Type __attribute__((vector_size(kCount * sizeof(T))));
};
template <class T, int kCount = kBytes / sizeof(T)>
using Vec = typename VectorOf<T, kCount>::Type;

using Floats = Vec<float>;
using Ints = Vec<int32_t>;
using Words = Vec<uint32_t>;
using Shorts = Vec<uint16_t, kLanes>;

template <class V>
ACLNN_OPS_INLINE V load(const void* from) {
  V value;
  std::memcpy(&value, from, sizeof value);
  return value;
}

template <class V>
ACLNN_OPS_INLINE void store(void* to, V value) {
  std::memcpy(to, &value, sizeof value);
}

template <class T>
ACLNN_OPS_INLINE Vec<T> splat(T value) {
  return value - Vec<T>{};  // Adding would lose the sign of -0.
}

// Writes past the caches, which saves reading the line first. `to` is aligned to the vector.
template <class V>
ACLNN_OPS_INLINE void stream(void* to, V value) {
#if defined(__x86_64__)
  if constexpr (sizeof value == 8) _mm_stream_si64(static_cast<long long*>(to), (long long)value);
  if constexpr (sizeof value == 16) _mm_stream_si128(static_cast<__m128i*>(to), (__m128i)value);
  if constexpr (sizeof value == 32) _mm256_stream_si256(static_cast<__m256i*>(to), (__m256i)value);
  if constexpr (sizeof value == 64) _mm512_stream_si512(static_cast<__m512i*>(to), (__m512i)value);
#else
  store(to, value);
#endif
}

// Loads a vector of which only the first `bytes` matter, without reading at or past `end`.
template <class V>
ACLNN_OPS_INLINE V load_first(const void* from, int64_t bytes, [[maybe_unused]] const void* end) {
#if defined(__AVX512F__)
  const uint64_t mask = bytes >= 64 ? ~0ull : (1ull << bytes) - 1;
  if constexpr (sizeof(V) == 64) return (V)_mm512_maskz_loadu_epi8(mask, from);
  if constexpr (sizeof(V) == 32) return (V)_mm256_maskz_loadu_epi8(mask, from);
  if constexpr (sizeof(V) == 16) return (V)_mm_maskz_loadu_epi8(mask, from);
#else
  const auto room = static_cast<const char*>(end) - static_cast<const char*>(from);
  if (__builtin_expect(room >= int64_t{sizeof(V)}, true)) return load<V>(from);
  char padded[sizeof(V)] = {};
  std::memcpy(padded, from, min(bytes, sizeof(V)));
  return load<V>(padded);
#endif
}

// Zeroes all but the first `bytes` (-kBytes to 2 * kBytes).
template <class V>
ACLNN_OPS_INLINE V keep_first(V value, int64_t bytes) {
  static constexpr int64_t kMask[32] = {-1, -1, -1, -1, -1, -1, -1, -1,
                                        -1, -1, -1, -1, -1, -1, -1, -1};
  return (V)((Words)value & load<Words>(reinterpret_cast<const char*>(kMask + 16) - bytes));
}

// Lane i of the result is lane Pick::lane(i) of `a` followed by `b`.
template <class Pick, class V, size_t... kI>
ACLNN_OPS_INLINE V shuffle(V a, V b, std::index_sequence<kI...>) {
#if defined(__clang__)
  return __builtin_shufflevector(a, b, Pick::lane(kI)...);
#else
  return __builtin_shuffle(a, b, decltype(a < b){Pick::lane(kI)...});
#endif
}
template <class Pick, class V>
ACLNN_OPS_INLINE V shuffle(V a, V b) {
  return shuffle<Pick>(a, b, std::make_index_sequence<sizeof a / sizeof a[0]>());
}

// kLanes doubles, so that a loop takes the same steps in either precision.
struct Doubles {
  Vec<double> low, high;
};

#if defined(__AVX512F__)

ACLNN_OPS_INLINE Floats multiply_add(Floats a, Floats b, Floats c) {
  return _mm512_fmadd_ps(a, b, c);
}
ACLNN_OPS_INLINE Vec<double> multiply_add(Vec<double> a, Vec<double> b, Vec<double> c) {
  return _mm512_fmadd_pd(a, b, c);
}
ACLNN_OPS_INLINE Vec<double> root(Vec<double> a) { return _mm512_sqrt_pd(a); }
ACLNN_OPS_INLINE bool any(Ints a) { return _mm512_test_epi32_mask((__m512i)a, (__m512i)a); }
ACLNN_OPS_INLINE Words extend(Shorts a) { return (Words)_mm512_cvtepu16_epi32((__m256i)a); }
ACLNN_OPS_INLINE Doubles to_doubles(Floats a) {
  return {_mm512_cvtps_pd(_mm512_castps512_ps256(a)),
          _mm512_cvtps_pd(_mm512_extractf32x8_ps(a, 1))};
}
ACLNN_OPS_INLINE Floats to_floats(Doubles a) {
  return _mm512_insertf32x8(_mm512_castps256_ps512(_mm512_cvtpd_ps(a.low)), _mm512_cvtpd_ps(a.high),
                            1);
}
ACLNN_OPS_INLINE Floats from_float16(Shorts a) { return _mm512_cvtph_ps((__m256i)a); }
ACLNN_OPS_INLINE Shorts to_float16(Floats a) {
  return (Shorts)_mm512_maskz_cvtps_ph(0xffff, a, _MM_FROUND_TO_NEAREST_INT);
}
// Four floats from each of kLanes / 4 places.
ACLNN_OPS_INLINE Floats load_quads(const float* from, int64_t stride) {
  Floats quads = _mm512_castps128_ps512(_mm_loadu_ps(from));
  quads = _mm512_insertf32x4(quads, _mm_loadu_ps(from + stride), 1);
  quads = _mm512_insertf32x4(quads, _mm_loadu_ps(from + 2 * stride), 2);
  return _mm512_insertf32x4(quads, _mm_loadu_ps(from + 3 * stride), 3);
}

#elif defined(__AVX2__)

ACLNN_OPS_INLINE Floats multiply_add(Floats a, Floats b, Floats c) {
  return _mm256_fmadd_ps(a, b, c);
}
ACLNN_OPS_INLINE Vec<double> multiply_add(Vec<double> a, Vec<double> b, Vec<double> c) {
  return _mm256_fmadd_pd(a, b, c);
}
ACLNN_OPS_INLINE Vec<double> root(Vec<double> a) { return _mm256_sqrt_pd(a); }
ACLNN_OPS_INLINE bool any(Ints a) { return !_mm256_testz_si256((__m256i)a, (__m256i)a); }
ACLNN_OPS_INLINE Words extend(Shorts a) { return (Words)_mm256_cvtepu16_epi32((__m128i)a); }
ACLNN_OPS_INLINE Doubles to_doubles(Floats a) {
  return {_mm256_cvtps_pd(_mm256_castps256_ps128(a)), _mm256_cvtps_pd(_mm256_extractf128_ps(a, 1))};
}
ACLNN_OPS_INLINE Floats to_floats(Doubles a) {
  return _mm256_set_m128(_mm256_cvtpd_ps(a.high), _mm256_cvtpd_ps(a.low));
}
ACLNN_OPS_INLINE Floats from_float16(Shorts a) { return _mm256_cvtph_ps((__m128i)a); }
ACLNN_OPS_INLINE Shorts to_float16(Floats a) {
  return (Shorts)_mm256_cvtps_ph(a, _MM_FROUND_TO_NEAREST_INT);
}
ACLNN_OPS_INLINE Floats load_quads(const float* from, int64_t stride) {
  return _mm256_set_m128(_mm_loadu_ps(from + stride), _mm_loadu_ps(from));
}

#elif defined(__x86_64__)

template <class V>
ACLNN_OPS_INLINE V multiply_add(V a, V b, V c) {
  return a * b + c;
}
ACLNN_OPS_INLINE Vec<double> root(Vec<double> a) { return _mm_sqrt_pd(a); }
ACLNN_OPS_INLINE bool any(Ints a) { return _mm_movemask_epi8((__m128i)(a != 0)); }
ACLNN_OPS_INLINE Words extend(Shorts a) {
  return (Words)_mm_unpacklo_epi16(_mm_cvtsi64_si128((long long)a), _mm_setzero_si128());
}
ACLNN_OPS_INLINE Doubles to_doubles(Floats a) {
  return {_mm_cvtps_pd(a), _mm_cvtps_pd(_mm_movehl_ps(a, a))};
}
ACLNN_OPS_INLINE Floats to_floats(Doubles a) {
  return _mm_movelh_ps(_mm_cvtpd_ps(a.low), _mm_cvtpd_ps(a.high));
}
ACLNN_OPS_INLINE Floats from_float16(Shorts a) {
  const Ints bits = (Ints)extend(a), shifted = (bits & 0x7fff) << 13;
  const Ints normal = (shifted + (112 << 23)) | ((shifted >= 31 << 23) & 0x7f800000);
  const Ints subnormal = (Ints)((Floats)(shifted + (113 << 23)) - 0x1p-14f);
  return (Floats)((Words)(shifted < 1 << 23 ? subnormal : normal) | (Words)(bits & 0x8000) << 16);
}
ACLNN_OPS_INLINE Shorts to_float16(Floats a) {
  const Words size = (Words)a & 0x7fffffff;
  // Adding 0.5 leaves a subnormal's ten bits, rounded, at the bottom of the float.
  const Words subnormal = (Words)((Floats)size + 0.5f) & 0x7ff;
  const Words normal = (size - (112 << 23) + 0xfff + (size >> 13 & 1)) >> 13;
  const Words special = 0x7c00 | ((Words)(a != a) & (0x200 | (size >> 13 & 0x3ff)));
  const Words finite = (Ints)size < 113 << 23 ? subnormal : normal;
  const Words bits = ((Ints)size < 143 << 23 ? finite : special) | ((Words)a >> 16 & 0x8000);
  return __builtin_convertvector(bits, Shorts);
}
ACLNN_OPS_INLINE Floats load_quads(const float* from, int64_t) { return load<Floats>(from); }

#else

ACLNN_OPS_INLINE Floats multiply_add(Floats a, Floats b, Floats c) { return vfmaq_f32(c, a, b); }
ACLNN_OPS_INLINE Vec<double> multiply_add(Vec<double> a, Vec<double> b, Vec<double> c) {
  return vfmaq_f64(c, a, b);
}
ACLNN_OPS_INLINE Vec<double> root(Vec<double> a) { return vsqrtq_f64(a); }
ACLNN_OPS_INLINE bool any(Ints a) { return vmaxvq_u32((uint32x4_t)a); }
ACLNN_OPS_INLINE Words extend(Shorts a) { return vmovl_u16(a); }
ACLNN_OPS_INLINE Doubles to_doubles(Floats a) {
  return {vcvt_f64_f32(vget_low_f32(a)), vcvt_high_f64_f32(a)};
}
ACLNN_OPS_INLINE Floats to_floats(Doubles a) {
  return vcvt_high_f32_f64(vcvt_f32_f64(a.low), a.high);
}
ACLNN_OPS_INLINE Floats from_float16(Shorts a) { return vcvt_f32_f16(vreinterpret_f16_u16(a)); }
ACLNN_OPS_INLINE Shorts to_float16(Floats a) { return vreinterpret_u16_f16(vcvt_f16_f32(a)); }
ACLNN_OPS_INLINE Floats load_quads(const float* from, int64_t) { return load<Floats>(from); }

#endif

// Extends integers of 8 or 16 bits. GCC's own conversion goes through several narrower steps.
template <class T>
ACLNN_OPS_INLINE Ints to_ints(Vec<T, kLanes> a) {
  [[maybe_unused]] constexpr bool kSigned = std::is_signed_v<T>;
  if constexpr (std::is_same_v<T, uint16_t>) {
    return (Ints)extend(a);
#if defined(__AVX512F__)
  } else if constexpr (sizeof(T) == 2) {
    return (Ints)_mm512_maskz_cvtepi16_epi32(0xffff, (__m256i)a);
  } else {
    return (Ints)(kSigned ? _mm512_maskz_cvtepi8_epi32(0xffff, (__m128i)a)
                          : _mm512_maskz_cvtepu8_epi32(0xffff, (__m128i)a));
#elif defined(__AVX2__)
  } else if constexpr (sizeof(T) == 2) {
    return (Ints)_mm256_cvtepi16_epi32((__m128i)a);
  } else {
    const __m128i bytes = _mm_cvtsi64_si128((long long)a);
    return (Ints)(kSigned ? _mm256_cvtepi8_epi32(bytes) : _mm256_cvtepu8_epi32(bytes));
#elif defined(__x86_64__)
  } else if constexpr (sizeof(T) == 2) {
    return (Ints)(extend((Shorts)a) << 16) >> 16;
  } else {
    const __m128i bytes = _mm_cvtsi32_si128((int)a), pairs = _mm_unpacklo_epi8(bytes, bytes);
    const auto fours = (Ints)_mm_unpacklo_epi16(pairs, pairs);
    return kSigned ? fours >> 24 : fours & 0xff;
#else
  } else if constexpr (sizeof(T) == 2) {
    return vmovl_s16(a);
  } else {
    const uint64_t bytes = (uint32_t)a;
    return kSigned ? (Ints)vmovl_s16(vget_low_s16(vmovl_s8(vcreate_s8(bytes))))
                   : (Ints)vmovl_u16(vget_low_u16(vmovl_u8(vcreate_u8(bytes))));
#endif
  }
}

}  // namespace aclnn_ops::cpu::ACLNN_OPS_ISA
