#include "core/patterns.h"

namespace aclnn_ops::core {
namespace {

const Footprint& footprint_of(const Footprint& hole) { return hole; }
template <class Pattern>
const Footprint& footprint_of(const Pattern& pattern) {
  return pattern.where;
}

// Visits the items that may meet or touch `where`, and erases those for which `visit` is true.
template <class Sorted, class Visit>
void erase_near_if(Sorted& sorted, const Footprint& where, const Visit& visit) {
  for (auto entry = sorted.begin(); entry != sorted.end();) {
    if (const Footprint::Key near = where.first_near(entry->first); near != entry->first) {
      entry = sorted.lower_bound(near);
    } else {
      entry = visit(entry->second) ? sorted.erase(entry) : std::next(entry);
    }
  }
}

// Inserts an item, and erases each neighbour that join(item, neighbour) has merged into it.
// Returns the item's footprint after that.
template <class Sorted, class Join>
const Footprint& insert(Sorted& sorted, typename Sorted::mapped_type item, const Join& join) {
  const Footprint where = footprint_of(item);
  // The node is made first, so that no neighbour is lost if the host's memory runs out.
  const auto made = sorted.emplace_hint(sorted.begin(), Footprint::Key{}, std::move(item));
  const Footprint& grown = footprint_of(made->second);
  auto node = sorted.extract(made);
  const AtExit put_back([&] {
    node.key() = footprint_of(node.mapped()).key();
    sorted.insert(std::move(node));
  });
  erase_near_if(sorted, where, [&](auto& neighbour) { return join(node.mapped(), neighbour); });
  return grown;
}

bool turns_out_good(Faults& faults) {
  faults.prune();
  return faults.empty();
}

}  // namespace

bool Patterns::Pattern::meets(const Footprint& other) {
  Footprint::List near;
  erase_near_if(holes, other, [&](const Footprint& hole) {
    near.push_back(&hole);
    return false;
  });
  return where.meets(other, near);
}

SmallVector<const Faults*, 4> Patterns::find(const Footprint& where) {
  SmallVector<const Faults*, 4> found;
  erase_near_if(patterns_, where, [&](Pattern& pattern) {
    if (turns_out_good(pattern.faults)) return true;
    if (pattern.meets(where)) found.push_back(&pattern.faults);
    return false;
  });
  return found;
}

void Patterns::add(const Footprint& where, const Faults& faults) {
  insert(patterns_, {where, {}, faults}, [](Pattern& added, Pattern& neighbour) {
    if (turns_out_good(neighbour.faults)) return true;
    if (!neighbour.holes.empty()) return false;
    if (!(added.where == neighbour.where))
      return added.faults == neighbour.faults && added.where.absorb(neighbour.where);
    added.faults.add(neighbour.faults);
    return true;
  });
}

void Patterns::overwrite(const Footprint& where, Faults& replaced) {
  const auto absorb = [](Footprint& hole, const Footprint& other) { return hole.absorb(other); };
  erase_near_if(patterns_, where, [&](Pattern& pattern) {
    if (turns_out_good(pattern.faults)) return true;
    if (!pattern.meets(where)) return false;
    replaced.add(pattern.faults);
    // A pattern that several holes cover only together is left to the sweep.
    Footprint::List widest;
    widest.push_back(&insert(pattern.holes, where, absorb));
    return !pattern.where.meets(pattern.where, widest);
  });
}

void Patterns::remove(const Faults& faults) {
  for (auto& [key, pattern] : patterns_) pattern.faults.remove(faults);
}

size_t Patterns::sweep() {
  size_t left = 0;
  for (auto entry = patterns_.begin(); entry != patterns_.end();) {
    Pattern& pattern = entry->second;
    const bool stays = !turns_out_good(pattern.faults) && pattern.meets(pattern.where);
    left += stays ? 1 + pattern.holes.size() : 0;
    entry = stays ? std::next(entry) : patterns_.erase(entry);
  }
  return left;
}

}  // namespace aclnn_ops::core
