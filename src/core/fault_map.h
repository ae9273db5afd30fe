// The faults of each byte of one buffer. A contiguous view costs the logarithm of the number of
// parts that have any. Views with gaps are kept in a list beside those.
#pragma once

#include <map>

#include "core/faults.h"
#include "core/footprint.h"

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
    prune_patterns();
    for (const Pattern& pattern : patterns_) {
      if (where.meets(pattern.where, pattern.holes)) visit(pattern.faults);
    }
  }

  void add(const Footprint& where, const Faults& faults);
  // Returns the faults that were there.
  Faults replace(const Footprint& where, const Faults& faults);
  void remove(const Faults& faults);
  void clear() {
    parts_.clear();
    patterns_.clear();
  }

 private:
  struct Part {
    uintptr_t begin;
    Faults faults;
  };
  using Parts = std::map<uintptr_t, Part>;  // By their ends. They do not overlap.

  // Bytes that are not consecutive. Patterns may overlap each other, and the parts.
  struct Pattern {
    Footprint where;
    std::vector<Footprint> holes;  // What has been overwritten since.
    Faults faults;
  };

  // Makes a part end at `at` if one spans it, and returns the first part from there on.
  Parts::iterator cut(uintptr_t at);
  void add_part(Extent extent, const Faults& faults);
  void add_pattern(const Footprint& where, const Faults& faults);
  void overwrite_patterns(const Footprint& where, Faults& replaced);
  void prune_patterns();
  void sweep_now_and_then();

  Parts parts_;
  std::vector<Pattern> patterns_;
  size_t changes_since_sweep_ = 0;
};

}  // namespace aclnn_ops::core
