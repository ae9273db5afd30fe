// The faults of each part of one buffer. A view costs the logarithm of their number, and no more.
#pragma once

#include <map>

#include "core/call.h"
#include "core/faults.h"

namespace aclnn_ops::core {

class FaultMap {
 public:
  // Calls visit(faults) for each part that shares a byte with the extent.
  template <class Visit>
  void for_each(Extent extent, const Visit& visit) const {
    for (auto part = parts_.upper_bound(extent.begin);
         part != parts_.end() && part->second.begin < extent.end; ++part) {
      visit(part->second.faults);
    }
  }

  void add(Extent extent, const Faults& faults);
  // Returns the faults that were there.
  Faults replace(Extent extent, const Faults& faults);
  void remove(const Faults& faults);
  void clear() { parts_.clear(); }

 private:
  struct Part {
    uintptr_t begin;
    Faults faults;
  };
  using Parts = std::map<uintptr_t, Part>;  // By their ends. They do not overlap.

  // Makes a part end at `at` if one spans it, and returns the first part from there on.
  Parts::iterator cut(uintptr_t at);
  void sweep_now_and_then();

  Parts parts_;
  size_t changes_since_sweep_ = 0;
};

}  // namespace aclnn_ops::core
