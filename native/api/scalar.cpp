#include "api/scalar.h"

#include <cmath>
#include <cstring>
#include <limits>

#include "api/dtype.h"
#include "api/error.h"
#include "api/half.h"
#include "opdev/common_types.h"

namespace aclnn_ops {
namespace {

template <class To, class From>
To same_bits(From from) {
  To to{};
  std::memcpy(&to, &from, std::min(sizeof to, sizeof from));
  return to;
}

bool is_signed(aclDataType type) {
  return type == ACL_INT8 || type == ACL_INT16 || type == ACL_INT32 || type == ACL_INT64;
}

int spare_bits(aclDataType type) { return 64 - 8 * element_size(type); }

// A long double holds every 64-bit integer on our hosts, so a conversion rounds only once.
long double value_of(uint64_t bits, aclDataType type) {
  if (is_half(type)) return HalfFormat(type).value(static_cast<uint16_t>(bits));
  if (type == ACL_FLOAT) return same_bits<float>(bits);
  if (type == ACL_DOUBLE) return same_bits<double>(bits);
  if (is_signed(type)) return static_cast<int64_t>(bits << spare_bits(type)) >> spare_bits(type);
  return bits;
}

bool to_bool(long double value, aclDataType from) {
  if (from == ACL_BF16) return value != 0;
  // CANN counts what is below epsilon as false, and NaN too.
  return std::abs(value) >= (from == ACL_DOUBLE ? std::numeric_limits<double>::epsilon()
                                                : std::numeric_limits<float>::epsilon());
}

uint64_t to_integer(long double value, aclDataType from, aclDataType to, const char* name) {
  const long double whole = std::trunc(value);
  const long double end = std::ldexp(1.0L, 8 * element_size(to) - is_signed(to));
  require(!is_float(from) || (whole >= (is_signed(to) ? -end : 0) && whole < end), name, " is ",
          value, ", which ", type_name(to), " cannot hold");
  const uint64_t bits =
      whole < 0 ? static_cast<uint64_t>(static_cast<int64_t>(whole)) : static_cast<uint64_t>(whole);
  return bits << spare_bits(to) >> spare_bits(to);
}

}  // namespace

uint64_t read_bits(const aclScalar* scalar, aclDataType type, const char* name) {
  require_non_null(scalar, name);
  require(static_cast<int>(scalar->GetDataType()) == type, name, " must be ", type_name(type));
  uint64_t bits = 0;
  std::memcpy(&bits, scalar->GetData(), static_cast<size_t>(element_size(type)));
  return bits;
}

uint64_t convert_scalar(const aclScalar* scalar, aclDataType type, const char* name) {
  require_non_null(scalar, name);
  const int code = static_cast<int>(scalar->GetDataType());
  if (code == ACL_COMPLEX128 && type == ACL_COMPLEX64) {
    double parts[2];
    std::memcpy(parts, scalar->GetData(), sizeof parts);
    return same_bits<uint64_t>(static_cast<float>(parts[0])) |
           same_bits<uint64_t>(static_cast<float>(parts[1])) << 32;
  }
  if (code == type) return read_bits(scalar, type, name);
  require(code != ACL_COMPLEX64 && code != ACL_COMPLEX128, name, " is complex, but self is ",
          type_name(type));
  require(find_type(code) != nullptr, name, " has the unsupported data type ", code);
  const auto from = static_cast<aclDataType>(code);
  require(!is_float8(from) && !is_float8(type), name, " must be ", type_name(type));
  const long double value = value_of(read_bits(scalar, from, name), from);
  switch (type) {
    case ACL_DOUBLE:
      return same_bits<uint64_t>(static_cast<double>(value));
    case ACL_FLOAT:
    case ACL_COMPLEX64:
      return same_bits<uint64_t>(static_cast<float>(value));
    case ACL_FLOAT16:
      return HalfFormat(type).bits(static_cast<double>(value));
    case ACL_BF16:  // CANN goes through float32 here.
      return HalfFormat(type).bits(static_cast<float>(value));
    case ACL_BOOL:
      return to_bool(value, from);
    default:
      return to_integer(value, from, type, name);
  }
}

}  // namespace aclnn_ops
