// What the code that runs on a device may know of its memory.
#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>

#include "runtime/written_bytes.h"

namespace aclnn_ops::runtime {

// One aclrtMalloc. Its device addresses are made up, so the host cannot read through them.
struct Allocation {
  uintptr_t address;
  size_t size;  // As requested, without padding.
  std::byte* storage;
  std::optional<WrittenBytes> written{};  // Kept for the memory of a discrete device.
};

}  // namespace aclnn_ops::runtime
