// Numbers that arrive as an aclScalar.
#pragma once

#include <cstdint>

#include "aclnn/acl_meta.h"

namespace aclnn_ops {

// The bits of a scalar, which must have the given type.
uint64_t read_bits(const aclScalar* scalar, aclDataType type, const char* name);

}  // namespace aclnn_ops
