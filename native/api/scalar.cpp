#include "api/scalar.h"

#include <cstring>

#include "api/dtype.h"
#include "api/error.h"
#include "opdev/common_types.h"

namespace aclnn_ops {

uint64_t read_bits(const aclScalar* scalar, aclDataType type, const char* name) {
  require_non_null(scalar, name);
  require(static_cast<int>(scalar->GetDataType()) == type, name, " must be ", type_name(type));
  uint64_t bits = 0;
  std::memcpy(&bits, scalar->GetData(), static_cast<size_t>(element_size(type)));
  return bits;
}

}  // namespace aclnn_ops
