// The bytes that a view's elements take, so that views which interleave can be told apart.
#pragma once

#include <vector>

#include "core/call.h"

namespace aclnn_ops::core {

// A run of consecutive bytes, repeated along any number of axes.
class Footprint {
 public:
  Footprint() = default;
  Footprint(Extent whole) : extent_(whole), run_(whole.end - whole.begin) {}
  // A view whose axes interleave, as sliding windows do, counts as all of its extent.
  explicit Footprint(const Tensor& tensor);

  Extent extent() const { return extent_; }
  bool has_gaps() const { return !repeats_.empty(); }
  bool operator==(const Footprint& other) const;
  // Takes in `next` if each of its runs continues one of these, as the next column does.
  bool absorb(const Footprint& next);
  // Whether some byte lies in both footprints, and in none of the holes.
  bool meets(const Footprint& other, const std::vector<Footprint>& holes = {}) const;

 private:
  struct Repeat {
    size_t stride, count;
    bool operator==(const Repeat& other) const {
      return stride == other.stride && count == other.count;
    }
  };

  // The first run that ends after `at`. If there is none, it begins at the highest address.
  Extent run_from(uintptr_t at) const;
  // The distance at which the pattern repeats within its extent.
  size_t period() const { return has_gaps() ? repeats_[repeats_.size() - 1].stride : 1; }

  Extent extent_;
  size_t run_;
  SmallVector<Repeat, 1> repeats_;  // Innermost first.
};

}  // namespace aclnn_ops::core
