// What the vector instructions check and compute. The bodies are out of line and take the type as
// a value, which keeps kernels quick to compile.
#pragma once

#include "model/types.h"
#include "model/unified_buffer.h"

namespace aclnn_ops::model {

enum class Operation { kAdd, kSub, kMul, kDiv, kMax, kMin, kAnd, kOr, kShiftLeft, kShiftRight };
enum class Comparison { kLess, kGreater, kEqual, kLessOrEqual, kGreaterOrEqual, kUnequal };
enum class Rounding { kNone, kNearestEven, kFloor };

// An operand of the forms that take a mask and a number of repeats. Strides count blocks.
struct Strided {
  Local start;
  int32_t block_stride;
  int32_t repeat_stride;
};

// A tensor, unless `scalar` is set.
struct TensorOrScalar {
  Local tensor;
  const void* scalar;
};

// In arithmetic.cpp.
void binary(const char* name, Operation operation, Type type, const Local& to, const Local& a,
            const Local& b, int64_t count);
void binary(const char* name, Operation operation, Type type, const Strided& to, const Strided& a,
            const Strided& b, uint64_t mask, uint32_t repeats);
void with_scalar(const char* name, Operation operation, Type type, const Local& to,
                 const Local& from, const void* scalar, int64_t count);
void with_scalar(const char* name, Operation operation, Type type, const Strided& to,
                 const Strided& from, const void* scalar, uint64_t mask, uint32_t repeats);
void absolute(Type type, const Local& to, const Local& from, int64_t count);
void axpy(Type type, const Local& to, const Local& from, const void* scalar, int64_t count);
void square_root(Type type, const Local& to, const Local& from, int64_t count);
void count_up(Type type, const Local& to, const void* first, int64_t count);
void compare(const char* name, Comparison comparison, Type type, const Local& to, const Local& a,
             const TensorOrScalar& b, int64_t count);
void sum_repeats(Type type, const Local& to, int32_t to_stride, const Strided& from, int32_t mask,
                 int32_t repeats);
void sum_blocks(Type type, const Local& to, int32_t to_stride, const Strided& from, int32_t mask,
                int32_t repeats);

// In cast.cpp.
void cast(Type to_type, const Local& to, Type from_type, const Local& from, Rounding rounding,
          int64_t count);

// In movement.cpp.
void duplicate(Type type, const Local& to, const void* scalar, int64_t count);
void select(Type type, const Local& to, const Local& mask, const Local& a, const TensorOrScalar& b,
            int64_t count);
void gather(Type type, const Local& to, const Local& from, const Local& offsets, uint32_t base,
            int64_t count);
uint64_t compress(Type type, const Local& to, const Local& from, const Local& mask, int64_t count);
uint64_t take_every(Type type, const Local& to, const Local& from, uint32_t pattern, int64_t count);
void copy_blocks(Type type, const Local& to, const Local& from, int64_t count);
void spread_to_blocks(Type type, const Strided& to, const Local& from, uint32_t repeats);

// In transpose.cpp. Each list has 16 values of GetPhyAddr.
struct Transposition {
  bool to_high_half;  // These two are for 8-bit elements.
  bool from_high_half;
  uint32_t repeats;
  uint32_t to_stride;
  uint32_t from_stride;
};
void transpose(Type type, const uint64_t* to_addresses, const uint64_t* from_addresses,
               const Transposition& shape);

}  // namespace aclnn_ops::model
