// The element types that the operators know.
#pragma once

#include "acl/acl.h"

namespace aclnn_ops {

struct TypeInfo {
  aclDataType type;
  const char* name;
  int size;
};

inline constexpr TypeInfo kTypes[] = {
    {ACL_FLOAT, "float32", 4},
    {ACL_FLOAT16, "float16", 2},
    {ACL_BF16, "bfloat16", 2},
    {ACL_DOUBLE, "float64", 8},
    {ACL_INT8, "int8", 1},
    {ACL_UINT8, "uint8", 1},
    {ACL_INT16, "int16", 2},
    {ACL_UINT16, "uint16", 2},
    {ACL_INT32, "int32", 4},
    {ACL_UINT32, "uint32", 4},
    {ACL_INT64, "int64", 8},
    {ACL_UINT64, "uint64", 8},
    {ACL_BOOL, "bool", 1},
    {ACL_COMPLEX64, "complex64", 8},
    {ACL_FLOAT8_E5M2, "float8_e5m2", 1},
    {ACL_FLOAT8_E4M3FN, "float8_e4m3fn", 1},
    {ACL_FLOAT8_E8M0, "float8_e8m0fnu", 1},
};

// Null for an unknown code. It takes an int because a caller's code may be no aclDataType at all.
constexpr const TypeInfo* find_type(int code) {
  for (const TypeInfo& info : kTypes) {
    if (info.type == code) return &info;
  }
  return nullptr;
}

constexpr int element_size(aclDataType type) { return find_type(type)->size; }
constexpr const char* type_name(aclDataType type) { return find_type(type)->name; }
constexpr bool is_half(aclDataType type) { return type == ACL_FLOAT16 || type == ACL_BF16; }
constexpr bool is_float(aclDataType type) {
  return is_half(type) || type == ACL_FLOAT || type == ACL_DOUBLE;
}
// These are only moved.
constexpr bool is_float8(aclDataType type) {
  return type == ACL_FLOAT8_E5M2 || type == ACL_FLOAT8_E4M3FN || type == ACL_FLOAT8_E8M0;
}
// float32 holds each of these exactly.
constexpr bool is_small_integer(aclDataType type) {
  return type == ACL_INT8 || type == ACL_UINT8 || type == ACL_INT16 || type == ACL_UINT16;
}

// The type of the arithmetic on an input.
constexpr aclDataType real_type(aclDataType input) {
  return input == ACL_DOUBLE ? ACL_DOUBLE : ACL_FLOAT;
}

// Whether a statistic or a segment of `input` may have this type.
constexpr bool is_result_type(aclDataType result, aclDataType input) {
  return result == real_type(input) || (result == input && is_half(input));
}

}  // namespace aclnn_ops
