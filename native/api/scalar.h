// Numbers that arrive as an aclScalar.
#pragma once

#include <cstdint>

#include "aclnn/acl_meta.h"

namespace aclnn_ops {

// The bits of a scalar, which must have the given type.
uint64_t read_bits(const aclScalar* scalar, aclDataType type, const char* name);

// The bits of a scalar of any type, converted as CANN does: floats are rounded, integers wrap, and
// a fraction is cut off. A float that the integer type cannot hold is refused; CANN leaves that
// undefined.
uint64_t convert_scalar(const aclScalar* scalar, aclDataType type, const char* name);

}  // namespace aclnn_ops
