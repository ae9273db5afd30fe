#include "core/pool.h"

#include <cstdio>

#include "core/device.h"

namespace aclnn_ops::core {
namespace {

constexpr size_t kGrain = 512;
constexpr size_t kMinCache = size_t{256} << 20;
constexpr size_t kMaxSize = size_t{1} << 62;
constexpr uint64_t kMaxAge = 2 * 4096;
// aclrtMalloc pads each block, and then rounds one of over 1 MiB up to whole huge pages.
constexpr size_t kPadding = 32, kHugePage = size_t{2} << 20;
// A few more small blocks cost less than asking the runtime whether a fresh one is idle.
constexpr size_t kSmall = 64 << 10;
constexpr uint64_t kFreshAge = 64;
constexpr int kStreamsToTry = 8;

size_t round_up(size_t size, size_t step) { return (size + step - 1) & ~(step - 1); }

std::string format_bytes(size_t bytes) {
  auto size = static_cast<double>(bytes);
  const char* const units[] = {"B", "KiB", "MiB", "GiB"};
  size_t unit = 0;
  for (; size >= 1024 && unit + 1 < std::size(units); ++unit) size /= 1024;
  char text[32];
  std::snprintf(text, sizeof text, "%.4g %s", size, units[unit]);
  return text;
}

}  // namespace

// Eight sizes for each doubling, so that changing shapes reuse blocks. CANN advises huge pages from
// 1 MiB on, and a size just short of whole ones wastes none. But a limit is not spent on those.
size_t Pool::size_class(size_t size) const {
  const size_t step = std::max(kGrain, size_t{1} << (63 - __builtin_clzll(size)) >> 3);
  const size_t whole_pages = round_up(size + kPadding, std::max(step, kHugePage));
  const bool takes_huge_pages = !device_.is_host && size > kHugePage / 2 &&
                                (limit == kNoLimit || whole_pages <= size + size / 8);
  return takes_huge_pages ? whole_pages - kPadding : round_up(size, step);
}

size_t Pool::bound() const { return std::max(kMinCache, peak); }

BufferPtr Pool::take(size_t size, const Stream* stream, bool counted) {
  if (size == 0) return std::make_shared<Buffer>();
  Failure failure{ACLNN_CORE_NO_ROOM, ACL_ERROR_RT_MEMORY_ALLOCATION};
  ++time_;
  // If the size class does not fit, the size itself still may.
  for (const bool is_exact : {false, true}) {
    if (size > kMaxSize) break;
    const size_t rounded = is_exact ? round_up(size, kGrain) : size_class(size);
    if (counted && rounded > limit - std::min(limit, in_use)) continue;
    try {
      if (!reuse(rounded, stream)) {
        make_room(rounded, counted);
        grow(rounded);
      }
    } catch (const Failure& refusal) {
      if (!aclnnCoreIsOutOfMemory(refusal.status)) throw;
      failure = refusal;
      if (const StreamPtr busy = trim(0)) throw MustWait{busy};
      continue;
    }
    const auto block = std::prev(lent_.end());
    block->is_counted = counted;
    if (counted) peak = std::max(peak, in_use += rounded);
    return BufferPtr(&*block, [this, block](Buffer*) { give_back(block); });
  }
  trim(0);
  fail(std::move(failure), size);
}

bool Pool::reuse(size_t size, const Stream* stream) {
  // The latest that this stream has dropped, else the latest that was idle when it was dropped.
  for (const uint64_t id : {stream != nullptr ? stream->id : 0, uint64_t{0}}) {
    const auto after = index_.lower_bound({size, id + 1, 0});
    if (after == index_.begin()) return false;
    const auto& [key, block] = *std::prev(after);
    if (std::get<0>(key) == size && block->is_ready_for(stream)) return move_to_lent(block), true;
    if (std::get<0>(key) != size) break;
  }
  // Else the oldest of some stream.
  auto entry = index_.lower_bound({size, 0, 0});
  for (int i = 0; i < kStreamsToTry && entry != index_.end(); ++i) {
    const auto [found_size, id, dropped_at] = entry->first;
    if (found_size != size) break;
    const Blocks::iterator block = entry->second;
    const bool is_worth_asking = size > kSmall || time_ - dropped_at > kFreshAge;
    if (block->is_ready_for(stream) || (is_worth_asking && !block->busy_stream()))
      return move_to_lent(block), true;
    entry = index_.lower_bound({size, id + 1, 0});
  }
  return false;
}

// Before growing, gives back what the current shapes do not use: a model needs the memory too.
void Pool::make_room(size_t size, bool counted) {
  while (!cache_.empty()) {
    const bool is_stale = time_ - cache_.front().dropped_at > kMaxAge;
    if (!is_stale && cached + size <= bound()) break;
    if (const StreamPtr busy = cache_.front().busy_stream()) {
      if (cached + size > bound()) throw MustWait{busy};  // The host has run far ahead.
      break;
    }
    if (!is_stale && cached <= bound()) break;
    free_block(cache_.begin());
  }
  if (const StreamPtr busy = counted ? hold_to_limit(size) : nullptr) throw MustWait{busy};
}

void Pool::grow(size_t size) {
  Blocks fresh(1);
  Index holder{{{}, {}}};
  fresh.front().spare = holder.extract(holder.begin());
  // Huge pages only where the block fills them, so that it takes what the statistics say.
  const bool may_be_huge = size <= kHugePage / 2 || (size + kPadding) % kHugePage == 0;
  void* pointer = nullptr;
  try {
    device_.in_context([&] {
      ACLNN_CORE_CALL(device_.runtime, aclrtMalloc, &pointer, size,
                      may_be_huge ? ACL_MEM_MALLOC_HUGE_FIRST : ACL_MEM_MALLOC_NORMAL_ONLY);
    });
  } catch (...) {
    if (pointer != nullptr) device_.runtime.aclrtFree(pointer);
    throw;
  }
  ++device_.counters.allocations;
  fresh.front().address = to_address(pointer);
  fresh.front().size = size;
  lent_.splice(lent_.end(), fresh);
}

void Pool::move_to_lent(Blocks::iterator block) {
  block->spare = index_.extract(block->entry);
  cached -= block->size;
  lent_.splice(lent_.end(), cache_, block);
}

void Pool::give_back(Blocks::iterator block) noexcept {
  if (block->is_counted) in_use -= block->size;
  cached += block->size;
  block->dropped_at = ++time_;
  const uint64_t id = block->is_ready_for(nullptr) ? 0 : block->uses.back().stream->id;
  block->spare.key() = {block->size, id, time_};
  block->spare.mapped() = block;
  block->entry = index_.insert(std::move(block->spare)).position;
  cache_.splice(cache_.end(), lent_, block);
  block->birthplace.reset();
  block->faults.clear();
  // NumPy results are not counted, so they can add up to more than the peak.
  while (cached > bound() && cache_.front().is_ready_for(nullptr)) free_block(cache_.begin());
}

void Pool::free_block(Blocks::iterator block) noexcept {
  device_.clean_up(device_.context, [&] {
    ACLNN_CORE_CALL(device_.runtime, aclrtFree, to_pointer(block->address));
  });
  cached -= block->size;
  index_.erase(block->entry);
  cache_.erase(block);
}

StreamPtr Pool::trim(size_t keep) {
  std::vector<StreamPtr> busy;  // So that each is asked only once.
  for (auto next = cache_.begin(); cached > keep && next != cache_.end();) {
    const auto block = next++;
    if (!block->is_ready_for(nullptr)) {
      if (std::count(busy.begin(), busy.end(), block->uses.back().stream) > 0) continue;
      if (StreamPtr stream = block->busy_stream()) {
        busy.push_back(std::move(stream));
        continue;
      }
    }
    free_block(block);
  }
  return cached > keep ? busy.front() : nullptr;
}

StreamPtr Pool::hold_to_limit(size_t extra) {
  return trim(limit - std::min(limit, in_use + extra));
}

void Pool::fail(Failure failure, size_t size) const {
  if (failure.call.empty())
    failure.text = size > kMaxSize ? "no device has that much" : "drop arrays or raise the limit";
  failure.kind = ACLNN_CORE_NO_ROOM;
  failure.call = "aclrtMalloc";
  failure.text = format_bytes(size) + " requested; " + format_bytes(in_use) + " in use, " +
                 format_bytes(cached) + " cached, " +
                 (limit == kNoLimit ? "no limit" : "limit " + format_bytes(limit)) + "; " +
                 failure.text;
  throw failure;
}

}  // namespace aclnn_ops::core
