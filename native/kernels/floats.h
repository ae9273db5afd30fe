// Turns loaded elements of any real type into float32, in the unified buffer.
#pragma once

#include "kernels/combine.h"
#include "kernels/grid.h"

namespace aclnn_ops::ascend {

// Keeps the low 16 bits of each int32, as a float.
__aicore__ inline void low_halves_to_floats(const Bytes& values, int32_t count) {
  AscendC::ShiftLeft(as<uint32_t>(values), as<uint32_t>(values), uint32_t{16}, count);
  vector_barrier();
  AscendC::ShiftRight(as<uint32_t>(values), as<uint32_t>(values), uint32_t{16}, count);
  vector_barrier();
  convert(as<float>(values), as<int32_t>(values), RoundMode::CAST_NONE, count);
}

// Exact, for the half types and the integers of 8 and 16 bits. The vector unit converts bytes only
// to float16, for which `from` needs the room that loaded_bytes() gives.
__aicore__ inline void widen_to_floats(aclDataType type, const Floats& to, const Bytes& from,
                                       int32_t count) {
  if (type == ACL_FLOAT16 || type == ACL_BF16)
    return widen_halves(type, as<uint8_t>(to), from, count);
  if (type == ACL_INT16 || type == ACL_UINT16) {
    convert(to, as<int16_t>(from), RoundMode::CAST_NONE, count);
    if (type == ACL_INT16) return;
    convert(as<int32_t>(to), to, RoundMode::CAST_RINT, count);
    return low_halves_to_floats(as<uint8_t>(to), count);
  }
  const auto halves = as<half>(from[padded<uint8_t>(count)]);
  if (type == ACL_INT8) {
    convert(halves, as<int8_t>(from), RoundMode::CAST_NONE, count);
  } else {
    convert(halves, from, RoundMode::CAST_NONE, count);
  }
  convert(to, halves, RoundMode::CAST_NONE, count);
}

// Both halves convert exactly, so only their sum rounds.
__aicore__ inline void uint32_to_floats(const Floats& to, const Bytes& from, int32_t count) {
  AscendC::ShiftRight(as<uint32_t>(to), as<uint32_t>(from), uint32_t{16}, count);
  vector_barrier();
  convert(to, as<int32_t>(to), RoundMode::CAST_NONE, count);
  scale_floats(as<uint8_t>(to), 65536.0f, count);
  low_halves_to_floats(from, count);
  apply<Op::kAdd>(to, to, as<float>(from), count);
}

// Only the scalar unit can do this, by way of int64. A value beyond that type is halved first, and
// keeps its last bit for the rounding.
__aicore__ inline void uint64_to_floats(const Floats& to, const Bytes& from, int32_t count) {
  AscendC::PipeBarrier<PIPE_ALL>();
  for (int32_t i = 0; i < count; ++i) {
    const uint64_t value = as<uint64_t>(from).GetValue(i);
    const bool is_huge = value >> 63 != 0;
    const auto fitted = static_cast<int64_t>(is_huge ? value >> 1 | (value & 1) : value);
    to.SetValue(i, static_cast<float>(fitted) * (is_huge ? 2.0f : 1.0f));
  }
  AscendC::PipeBarrier<PIPE_ALL>();
}

// Takes every real or bool type but float32, and rounds to nearest. It may overwrite `from`.
__aicore__ inline void cast_to_floats(aclDataType type, const Floats& to, const Bytes& from,
                                      int32_t count) {
  if (type == ACL_INT32) return convert(to, as<int32_t>(from), RoundMode::CAST_RINT, count);
  if (type == ACL_INT64) return convert(to, as<int64_t>(from), RoundMode::CAST_RINT, count);
  if (type == ACL_UINT32) return uint32_to_floats(to, from, count);
  if (type == ACL_UINT64) return uint64_to_floats(to, from, count);
  widen_to_floats(type, to, from, count);
  if (type != ACL_BOOL) return;
  AscendC::Mins(to, to, 1.0f, count);  // Any byte but 0 is true.
  vector_barrier();
}

}  // namespace aclnn_ops::ascend
