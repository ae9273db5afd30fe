#include "core/fault_map.h"

namespace aclnn_ops::core {

FaultMap::Parts::iterator FaultMap::cut(uintptr_t at) {
  const auto part = parts_.upper_bound(at);
  if (part != parts_.end() && part->second.begin < at) {
    parts_.emplace_hint(part, at, part->second);
    part->second.begin = at;
  }
  return part;
}

void FaultMap::add(Extent extent, const Faults& faults) {
  if (faults.empty()) return;
  cut(extent.end);
  auto part = cut(extent.begin);
  for (uintptr_t at = extent.begin; at < extent.end; at = part++->first) {
    if (part == parts_.end() || part->second.begin > at) {
      const uintptr_t end =
          part == parts_.end() ? extent.end : std::min(extent.end, part->second.begin);
      part = parts_.emplace_hint(part, end, Part{at, {}});
    }
    part->second.faults.add(faults);
    part->second.faults.prune();
  }
  sweep_now_and_then();
}

Faults FaultMap::replace(Extent extent, const Faults& faults) {
  Faults replaced;
  if (!parts_.empty()) {
    cut(extent.end);
    for (auto part = cut(extent.begin); part != parts_.end() && part->first <= extent.end;) {
      replaced.add(part->second.faults);
      part = parts_.erase(part);
    }
  }
  add(extent, faults);
  return replaced;
}

void FaultMap::remove(const Faults& faults) {
  for (auto& [end, part] : parts_) part.faults.remove(faults);
}

// A sweep visits every part, so it waits for as many changes.
void FaultMap::sweep_now_and_then() {
  if (parts_.size() < 2 || 2 * ++changes_since_sweep_ < parts_.size() + 16) return;
  changes_since_sweep_ = 0;
  const auto is_alike = [](const Doubt& a, const Doubt& b) {
    return a.batch == b.batch && a.spoils == b.spoils && a.notices == b.notices;
  };
  for (auto& [end, part] : parts_) part.faults.prune();
  for (auto part = parts_.begin(); part != parts_.end();) {
    const Faults& faults = part->second.faults;
    const auto next = std::next(part);
    const bool joins_next = next != parts_.end() && next->second.begin == part->first &&
                            std::equal(faults.begin(), faults.end(), next->second.faults.begin(),
                                       next->second.faults.end(), is_alike);
    if (joins_next) next->second.begin = part->second.begin;
    if (joins_next || faults.empty()) parts_.erase(part);
    part = next;
  }
}

}  // namespace aclnn_ops::core
