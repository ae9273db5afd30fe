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

void FaultMap::add(const Footprint& where, const Faults& faults) {
  if (!faults.empty())
    where.has_gaps() ? patterns_.add(where, faults) : add_part(where.extent(), faults);
  sweep_now_and_then();
}

void FaultMap::add_part(Extent extent, const Faults& faults) {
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
}

Faults FaultMap::replace(const Footprint& where, const Faults& faults) {
  Faults replaced;
  if (!parts_.empty()) {
    const auto [begin, end] = where.extent();
    if (!where.has_gaps()) {
      cut(begin);
      cut(end);
    }
    for (auto part = parts_.upper_bound(begin); part != parts_.end() && part->second.begin < end;) {
      // A part that is overwritten only here and there goes on as a pattern.
      if (where.has_gaps()) {
        patterns_.add(Extent{part->second.begin, part->first}, part->second.faults);
      } else {
        replaced.add(part->second.faults);
      }
      part = parts_.erase(part);
    }
  }
  if (!patterns_.empty()) patterns_.overwrite(where, replaced);
  add(where, faults);
  return replaced;
}

void FaultMap::remove(const Faults& faults) {
  for (auto& [end, part] : parts_) part.faults.remove(faults);
  patterns_.remove(faults);
}

// A sweep visits everything, so it waits for half as many changes as the last one left entries.
void FaultMap::sweep_now_and_then() {
  if ((parts_.size() < 2 && patterns_.empty()) || changes_until_sweep_-- > 0) return;
  changes_until_sweep_ = kSweepEvery;
  for (auto& [end, part] : parts_) part.faults.prune();
  for (auto part = parts_.begin(); part != parts_.end();) {
    const Faults& faults = part->second.faults;
    const auto next = std::next(part);
    const bool joins_next =
        next != parts_.end() && next->second.begin == part->first && faults == next->second.faults;
    if (joins_next) next->second.begin = part->second.begin;
    if (joins_next || faults.empty()) parts_.erase(part);
    part = next;
  }
  changes_until_sweep_ += (parts_.size() + patterns_.sweep()) / 2;
}

}  // namespace aclnn_ops::core
