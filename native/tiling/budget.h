// Shares out the unified buffer. A tiling takes each of its kernel's spaces from a Budget, and the
// kernel allocates just those.
#pragma once

#include <algorithm>

#include "kernels/chip.h"
#include "tiling/cores.h"

namespace aclnn_ops::ascend {

// The room for `count` elements of `size` bytes that a kernel loads, and then turns into floats.
// Single bytes are followed by their float16 forms: see kernels/floats.h.
constexpr int64_t loaded_bytes(int64_t count, int64_t size) {
  return size == 1 ? 3 * align_up(count, kBlockBytes) : count * size;
}

class Budget {
 public:
  // `reserved` is for buffers of a fixed size.
  explicit Budget(int64_t reserved = 0) : bytes_(reserved) {}

  Space take(int64_t bytes, int64_t count = 1) {
    const int64_t size = (bytes + kBlockBytes - 1) & -int64_t{kBlockBytes};
    bytes_ += size * count;
    return {static_cast<int32_t>(std::min<int64_t>(size, kBufferBytes)),
            static_cast<int32_t>(size == 0 ? 0 : count)};
  }

  // Below 0 if the spaces do not fit.
  int64_t spare() const { return kBufferBytes - bytes_; }

 private:
  int64_t bytes_;
};

}  // namespace aclnn_ops::ascend
