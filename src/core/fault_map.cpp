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
  if (faults.empty()) return;
  where.has_gaps() ? add_pattern(where, faults) : add_part(where.extent(), faults);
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
  sweep_now_and_then();
}

void FaultMap::add_pattern(const Footprint& where, const Faults& faults) {
  prune_patterns();
  for (Pattern& pattern : patterns_) {
    if (!pattern.holes.empty()) continue;
    if (pattern.where == where) return pattern.faults.add(faults);
    if (pattern.faults == faults && pattern.where.absorb(where)) return;
  }
  patterns_.push_back({where, {}, faults});
}

Faults FaultMap::replace(const Footprint& where, const Faults& faults) {
  Faults replaced;
  if (!parts_.empty()) {
    const auto [begin, end] = where.extent();
    cut(end);
    for (auto part = cut(begin); part != parts_.end() && part->first <= end;) {
      // A part that is overwritten only here and there goes on as a pattern.
      if (where.has_gaps()) {
        patterns_.push_back({Extent{part->second.begin, part->first}, {}, part->second.faults});
      } else {
        replaced.add(part->second.faults);
      }
      part = parts_.erase(part);
    }
  }
  if (!patterns_.empty()) overwrite_patterns(where, replaced);
  add(where, faults);
  return replaced;
}

void FaultMap::overwrite_patterns(const Footprint& where, Faults& replaced) {
  for (auto& [bytes, holes, faults] : patterns_) {
    if (!where.meets(bytes, holes)) continue;
    replaced.add(faults);
    if (holes.empty() || !holes.back().absorb(where)) holes.push_back(where);
    if (!bytes.meets(bytes, holes)) faults = {};
  }
  prune_patterns();
}

void FaultMap::prune_patterns() {
  for (Pattern& pattern : patterns_) pattern.faults.prune();
  const auto is_empty = [](const Pattern& pattern) { return pattern.faults.empty(); };
  patterns_.erase(std::remove_if(patterns_.begin(), patterns_.end(), is_empty), patterns_.end());
}

void FaultMap::remove(const Faults& faults) {
  for (auto& [end, part] : parts_) part.faults.remove(faults);
  for (Pattern& pattern : patterns_) pattern.faults.remove(faults);
}

// A sweep visits every part, so it waits for as many changes.
void FaultMap::sweep_now_and_then() {
  if (parts_.size() < 2 || 2 * ++changes_since_sweep_ < parts_.size() + 16) return;
  changes_since_sweep_ = 0;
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
}

}  // namespace aclnn_ops::core
