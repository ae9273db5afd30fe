// The faults of each byte of one buffer. A contiguous view costs the logarithm of the number of
// parts that have any. Views with gaps are kept beside those, as patterns.
#pragma once

#include <map>

#include "core/patterns.h"

namespace aclnn_ops::core {

class FaultMap {
 public:
  // Calls visit(faults) for all that share a byte with `where`.
  template <class Visit>
  void for_each(const Footprint& where, const Visit& visit) {
    for (auto part = parts_.upper_bound(where.extent().begin);
         part != parts_.end() && part->second.begin < where.extent().end; ++part) {
      if (!where.has_gaps() || where.meets(Extent{part->second.begin, part->first}))
        visit(part->second.faults);
    }
    if (patterns_.empty()) return;
    for (const Faults* faults : patterns_.find(where)) visit(*faults);
  }

  void add(const Footprint& where, const Faults& faults);
  // Returns the faults that were there.
  Faults replace(const Footprint& where, const Faults& faults);
  void remove(const Faults& faults);
  void clear() {
    parts_.clear();
    patterns_ = {};
    changes_until_sweep_ = kSweepEvery;
  }

 private:
  static constexpr size_t kSweepEvery = 8;
  struct Part {
    uintptr_t begin;
    Faults faults;
  };
  using Parts = std::map<uintptr_t, Part>;  // By their ends. They do not overlap.

  // Makes a part end at `at` if one spans it, and returns the first part from there on.
  Parts::iterator cut(uintptr_t at);
  void add_part(Extent extent, const Faults& faults);
  void sweep_now_and_then();

  Parts parts_;
  Patterns patterns_;  // They may overlap the parts.
  size_t changes_until_sweep_ = kSweepEvery;
};

}  // namespace aclnn_ops::core
