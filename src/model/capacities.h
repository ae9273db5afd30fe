// The limits that the model enforces. They repeat the vendor's documents instead of the kernels'
// own kernels/chip.h, so that a wrong constant there breaks a rule here.
#pragma once

#include <cstdint>

namespace aclnn_ops::model {

inline constexpr uint32_t kBlock = 32;
inline constexpr uint32_t kRepeat = 256;
inline constexpr uint32_t kCapacity = (192 - 8) * 1024;  // Select claims 8 KiB.
inline constexpr uint32_t kRepeatLimit = 255;            // Of repeats, and of their strides.
inline constexpr uint32_t kCopyRowLimit = 4095;
inline constexpr uint32_t kPiece = 128;

}  // namespace aclnn_ops::model
