// The bytes that a view's elements take, so that views which interleave can be told apart.
#pragma once

#include <array>

#include "core/call.h"

namespace aclnn_ops::core {

// A run of consecutive bytes, repeated along any number of axes.
class Footprint {
 public:
  using List = SmallVector<const Footprint*, 4>;
  // An order in which the footprints near any one are found without visiting the rest: by pitch, by
  // run and length rounded up to powers of two, by phase, and by the first address. The pitch
  // divides every stride, so all runs begin at the same phase within it, which tells columns apart.
  using Key = std::array<size_t, 5>;

  Footprint() = default;
  Footprint(Extent whole) : extent_(whole), run_(whole.end - whole.begin) {}
  // A view whose axes interleave, as sliding windows do, counts as all of its extent.
  explicit Footprint(const Tensor& tensor);

  Extent extent() const { return extent_; }
  bool has_gaps() const { return !repeats_.empty(); }
  bool operator==(const Footprint& other) const;
  // Takes in `other` if their runs join end to end, as those of neighbouring columns do.
  bool absorb(const Footprint& other);
  // Whether some byte lies in both footprints, and in none of the holes.
  bool meets(const Footprint& other, const List& holes = {}) const;

  Key key() const;
  // Returns `from` if a footprint with that key may meet or touch this one. Otherwise it returns a
  // later key, before which none does.
  Key first_near(const Key& from) const;

 private:
  struct Repeat {
    size_t stride, count;
    bool operator==(const Repeat& other) const {
      return stride == other.stride && count == other.count;
    }
  };

  // The first run that ends after `at`. If there is none, it begins at the highest address.
  Extent run_from(uintptr_t at) const;
  size_t pitch() const;  // 0 without gaps.
  // The distance at which the pattern repeats within its extent.
  size_t period() const { return has_gaps() ? repeats_[repeats_.size() - 1].stride : 1; }

  Extent extent_;
  size_t run_;
  SmallVector<Repeat, 1> repeats_;  // Innermost first.
};

}  // namespace aclnn_ops::core
