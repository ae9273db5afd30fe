// The faults of views with gaps, such as columns. They are sorted, so that a call into one column
// of an array does not visit those of every other.
#pragma once

#include <map>

#include "core/faults.h"
#include "core/footprint.h"

namespace aclnn_ops::core {

class Patterns {
 public:
  bool empty() const { return patterns_.empty(); }
  // The faults of all that share a byte with `where`. They last until the next call.
  SmallVector<const Faults*, 4> find(const Footprint& where);

  void add(const Footprint& where, const Faults& faults);
  // Takes the faults off these bytes, and adds them to `replaced`.
  void overwrite(const Footprint& where, Faults& replaced);
  void remove(const Faults& faults);
  // Forgets what has turned out good or is overwritten. Returns how many footprints are left.
  size_t sweep();

 private:
  using Holes = std::multimap<Footprint::Key, Footprint>;
  // Patterns may overlap each other.
  struct Pattern {
    Footprint where;
    Holes holes;  // What has been overwritten since.
    Faults faults;

    bool meets(const Footprint& other);
  };

  std::multimap<Footprint::Key, Pattern> patterns_;
};

}  // namespace aclnn_ops::core
