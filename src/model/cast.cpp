// Cast, with the pairs of types and the round modes of an A2. Overflow to an integer saturates.
// Overflow to a half type gives inf, unless the device is in saturation mode.
#include <cmath>
#include <limits>

#include "model/operands.h"

namespace aclnn_ops::model {
namespace {

uint32_t bits_of(float value) { return element<uint32_t>(&value); }
float from_bits(uint32_t bits) { return element<float>(&bits); }

float widen(bfloat16_t value) { return from_bits(uint32_t{value.bits} << 16); }

float widen(half value) {
  const uint32_t magnitude = value.bits & 0x7fffu;
  const uint32_t shifted = magnitude << 13;
  const float subnormal = static_cast<float>(static_cast<int32_t>(magnitude)) * 0x1p-24f;
  const uint32_t rebiased = shifted + (magnitude >= 0x7c00 ? 224u << 23 : 112u << 23);
  return from_bits((magnitude < 0x400 ? bits_of(subnormal) : rebiased) | (value.bits & 0x8000u)
                                                                             << 16);
}

template <class T>
T widen(T value) {
  return value;
}

// Drops the low `count` bits, to the nearest and ties to even.
uint32_t round_off(uint32_t bits, int count) {
  return (bits + (1u << (count - 1)) - 1 + (bits >> count & 1)) >> count;
}

bfloat16_t to_bfloat16(float value) {
  return {static_cast<uint16_t>(std::isnan(value) ? 0x7fff : round_off(bits_of(value), 16))};
}

half to_half(float value) {
  if (std::isnan(value)) return {0x7fff};
  const float magnitude = std::fabs(value);
  // A float near 0.5 has the spacing of half's subnormals, so the addition rounds to them.
  const uint32_t bits = magnitude < 0x1p-14f
                            ? bits_of(magnitude + 0.5f) - bits_of(0.5f)
                            : std::min(round_off(bits_of(magnitude) - (112u << 23), 13), 0x7c00u);
  return {static_cast<uint16_t>(bits | (bits_of(value) >> 16 & 0x8000))};
}

template <class To, class From>
To saturate(From value) {
  using Limits = std::numeric_limits<To>;
  if (value != value) return 0;
  if (value <= static_cast<From>(Limits::min())) return Limits::min();
  return value >= static_cast<From>(Limits::max()) ? Limits::max() : static_cast<To>(value);
}

template <class To, class From, bool kFloor>
To convert(From from) {
  const auto value = widen(from);
  if constexpr (std::is_same_v<To, half>) {
    return to_half(static_cast<float>(value));
  } else if constexpr (std::is_same_v<To, bfloat16_t>) {
    return to_bfloat16(value);
  } else if constexpr (std::is_integral_v<From> && std::is_integral_v<To>) {
    return saturate<To, int64_t>(value);
  } else if constexpr (std::is_integral_v<To>) {
    return saturate<To>(kFloor ? std::floor(value) : std::nearbyint(value));
  } else if constexpr (std::is_same_v<From, float>) {
    return kFloor ? std::floor(value) : std::nearbyint(value);
  } else {
    return static_cast<float>(value);
  }
}

using Loop = void (*)(void* to, const void* from, size_t count);

template <class To, class From, bool kFloor>
void loop(void* to, const void* from, size_t count) {
  for (size_t i = 0; i < count; ++i) {
    set_element(to, i, convert<To, From, kFloor>(element<From>(from, i)));
  }
}

enum Modes { kNone = 1, kRint = 2, kFloor = 4 };

struct Pair {
  Type from;
  Type to;
  std::array<Loop, 3> loops;  // By Rounding. Where CAST_NONE loses bits, it rounds as CAST_RINT.
};

template <class From, class To, int kModes>
constexpr Pair pair() {
  constexpr bool kFloors = (kModes & kFloor) != 0;
  return {type_of<From>(),
          type_of<To>(),
          {kModes & kNone ? loop<To, From, false> : nullptr,
           kModes & kRint ? loop<To, From, false> : nullptr,
           kFloors ? loop<To, From, kFloors> : nullptr}};
}

// CAST_FLOOR is modelled only towards whole numbers.
constexpr Pair kPairs[] = {
    pair<float, half, kNone | kRint>(),
    pair<float, bfloat16_t, kRint>(),
    pair<float, float, kRint | kFloor>(),
    pair<float, int16_t, kRint | kFloor>(),
    pair<float, int32_t, kRint | kFloor>(),
    pair<float, int64_t, kRint | kFloor>(),
    pair<half, float, kNone>(),
    pair<half, int8_t, kNone | kRint | kFloor>(),
    pair<half, uint8_t, kNone | kRint | kFloor>(),
    pair<half, int16_t, kRint | kFloor>(),
    pair<half, int32_t, kRint | kFloor>(),
    pair<bfloat16_t, float, kNone>(),
    pair<bfloat16_t, int32_t, kRint | kFloor>(),
    pair<int8_t, half, kNone>(),
    pair<uint8_t, half, kNone>(),
    pair<int16_t, half, kNone | kRint>(),
    pair<int16_t, float, kNone>(),
    pair<int32_t, float, kNone | kRint>(),
    pair<int32_t, int16_t, kNone>(),
    pair<int32_t, int64_t, kNone>(),
    pair<int64_t, int32_t, kNone>(),
    pair<int64_t, float, kRint>(),
};

Loop find_loop(Type from, Type to, Rounding rounding) {
  for (const Pair& candidate : kPairs) {
    if (candidate.from != from || candidate.to != to) continue;
    const auto mode = static_cast<size_t>(rounding);
    if (candidate.loops[mode] != nullptr) return candidate.loops[mode];
    constexpr const char* kNames[] = {"CAST_NONE", "CAST_RINT", "CAST_FLOOR"};
    violate(rule::kRoundMode, "Cast from ", name_of(from), " to ", name_of(to), " does not take ",
            kNames[mode]);
  }
  violate(rule::kType, "there is no Cast from ", name_of(from), " to ", name_of(to));
}

// NaN becomes 0, and inf the largest value.
void saturate_halves(Type type, std::byte* values, size_t count) {
  const unsigned inf = type == Type::kF16 ? 0x7c00 : 0x7f80;
  for (size_t i = 0; i < count; ++i) {
    const auto bits = element<uint16_t>(values, i);
    const unsigned magnitude = bits & 0x7fffu;
    if (magnitude >= inf)
      set_element(values, i, static_cast<uint16_t>(magnitude == inf ? bits - 1 : 0));
  }
}

}  // namespace

void cast(Type to_type, const Local& to, Type from_type, const Local& from, Rounding rounding,
          int64_t count) {
  const Loop compute = find_loop(from_type, to_type, rounding);
  UnifiedBuffer& memory = issue("Cast", elements("Cast", to, to_type, count),
                                {elements("Cast", from, from_type, count)}, InPlace::kAllowed);
  compute(memory.data(to), memory.data(from), static_cast<size_t>(count));
  if ((to_type == Type::kF16 || to_type == Type::kBF16) && Core::current().launch.saturates) {
    saturate_halves(to_type, memory.data(to), static_cast<size_t>(count));
  }
}

}  // namespace aclnn_ops::model
