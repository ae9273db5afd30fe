// A scatter's arithmetic, on the scalar unit and on the vector unit.
#pragma once

#include "kernels/index_buffers.h"

namespace aclnn_ops::ascend {

// Integers wrap, which in C++ takes unsigned arithmetic.
template <class T>
__aicore__ inline T combined(Combine combine, T old, T update) {
  if (combine == Combine::kMax) return update > old ? update : old;
  if (combine == Combine::kMin) return update < old ? update : old;
  const auto a = static_cast<uint64_t>(old);
  const auto b = static_cast<uint64_t>(update);
  return static_cast<T>(combine == Combine::kAdd ? a + b : a * b);
}

// The vector unit's "not equal" is false for NaN, and the scalar unit's is not documented.
__aicore__ inline bool is_nan(float value) {
  union {
    float number;
    uint32_t bits;
  } both{value};
  return (both.bits & 0x7FFFFFFF) > 0x7F800000;
}

// NaN wins, as it does on the vector unit.
__aicore__ inline float combined(Combine combine, float old, float update) {
  if (combine == Combine::kAdd) return old + update;
  if (combine == Combine::kMultiply) return old * update;
  if (is_nan(old) || is_nan(update)) return old + update;
  return (combine == Combine::kMax ? update > old : update < old) ? update : old;
}

// Kahan's summation: `error` is what rounding has added to `sum` so far. Beside an infinite sum it
// would be NaN, and spread.
__aicore__ inline void add_with_compensation(float& sum, float& error, float term) {
  const float corrected = term - error;
  const float total = sum + corrected;
  error = (total - sum) - corrected;
  if (is_nan(error)) error = 0;
  sum = total;
}

// The same for rows of float32. It overwrites `term`, and `scratch`, which is whole repeats.
__aicore__ inline void add_with_compensation(const Bytes& sum, const Bytes& error,
                                             const Bytes& term, const Bytes& scratch,
                                             const Bytes& mask, int32_t count) {
  const auto sums = as<float>(sum);
  const auto terms = as<float>(term);
  const auto spare = as<float>(scratch);
  AscendC::Sub(terms, terms, as<float>(error), count);
  bitwise_or(scratch, sum, sum, count * 4);
  vector_barrier();
  AscendC::Add(sums, sums, terms, count);
  vector_barrier();
  AscendC::Sub(spare, sums, spare, count);
  vector_barrier();
  AscendC::Sub(spare, spare, terms, count);
  vector_barrier();
  AscendC::Compare(mask, spare, spare, AscendC::CMPMODE::EQ,
                   static_cast<uint32_t>(round_up(count, kRepeatInts)));
  vector_barrier();
  keep_marked(error, scratch, mask, count);
}

__aicore__ inline void scale_floats(const Bytes& values, float factor, int32_t count) {
  AscendC::Muls(as<float>(values), as<float>(values), factor, count);
  vector_barrier();
}

// Calls loop.run<T>() with the type in which the scalar unit combines `type`.
template <class Loop>
__aicore__ inline void run_as_scalar_type(aclDataType type, const Loop& loop) {
  if (type == ACL_INT8) return loop.template run<int8_t>();
  if (type == ACL_UINT8) return loop.template run<uint8_t>();
  if (type == ACL_INT16) return loop.template run<int16_t>();
  if (type == ACL_INT32) return loop.template run<int32_t>();
  if (type == ACL_INT64) return loop.template run<int64_t>();
  loop.template run<float>();
}

// `form` is a count, or a mask, a number of repeats and their strides.
template <class T, class... Form>
__aicore__ inline void combine_as(Combine combine, const Bytes& to, const Bytes& old,
                                  const Bytes& update, Form... form) {
  if (combine == Combine::kAdd) {
    AscendC::Add(as<T>(to), as<T>(old), as<T>(update), form...);
  } else if (combine == Combine::kMultiply) {
    AscendC::Mul(as<T>(to), as<T>(old), as<T>(update), form...);
  } else if (combine == Combine::kMax) {
    AscendC::Max(as<T>(to), as<T>(old), as<T>(update), form...);
  } else {
    AscendC::Min(as<T>(to), as<T>(old), as<T>(update), form...);
  }
}

// For int16, int32 and the floating-point types, once widened. The vector unit has no others.
// No barrier follows.
__aicore__ inline void combine_vectors(const Update& how, const Bytes& to, const Bytes& old,
                                       const Bytes& update, int32_t count) {
  if (how.type == ACL_INT16) {
    combine_as<int16_t>(how.combine, to, old, update, count);
  } else if (how.type == ACL_INT32) {
    combine_as<int32_t>(how.combine, to, old, update, count);
  } else {
    combine_as<float>(how.combine, to, old, update, count);
  }
}

// Combines `count` rows, `pitch` bytes apart, into `total` one after another, with a repeat for
// each. That works for 32-bit types only, and with the total as the second source. No barrier
// follows.
__aicore__ inline void combine_chain(const Update& how, const Bytes& total, const Bytes& rows,
                                     int32_t count, int32_t pitch, int32_t width) {
  const AscendC::BinaryRepeatParams strides{1, 1, 1, 0, static_cast<uint8_t>(pitch / kBlockBytes),
                                            0};
  const auto repeats = static_cast<uint8_t>(count);
  for (int32_t column = 0; column < width; column += kRepeatInts) {
    const auto mask = static_cast<uint64_t>(lesser(kRepeatInts, width - column));
    const Bytes to = total[column * 4];
    if (how.type == ACL_INT32) {
      combine_as<int32_t>(how.combine, to, rows[column * 4], to, mask, repeats, strides);
    } else {
      combine_as<float>(how.combine, to, rows[column * 4], to, mask, repeats, strides);
    }
  }
}

__aicore__ inline void widen_halves(aclDataType type, const Bytes& to, const Bytes& from,
                                    int32_t count) {
  if (type == ACL_FLOAT16) {
    convert(as<float>(to), as<half>(from), RoundMode::CAST_NONE, count);
  } else {
    convert(as<float>(to), as<bfloat16_t>(from), RoundMode::CAST_NONE, count);
  }
}

__aicore__ inline void round_to_halves(aclDataType type, const Bytes& to, const Bytes& from,
                                       int32_t count) {
  if (type == ACL_FLOAT16) {
    convert(as<half>(to), as<float>(from), RoundMode::CAST_RINT, count);
  } else {
    convert(as<bfloat16_t>(to), as<float>(from), RoundMode::CAST_RINT, count);
  }
}

}  // namespace aclnn_ops::ascend
