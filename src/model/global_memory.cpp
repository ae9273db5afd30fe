#include "model/global_memory.h"

#include <utility>

#include "model/unified_buffer.h"

namespace aclnn_ops::model {
namespace {

constexpr size_t kCacheLine = 64;

[[noreturn]] void refuse_scalar_read(size_t offset) {
  violate(rule::kScalarCache,
          "one launch both stores and reads by GetValue the cache line at byte ",
          offset / kCacheLine * kCacheLine, " of an allocation");
}

[[noreturn]] void refuse_race(const char* access, size_t offset, const char* earlier_access) {
  violate(rule::kRace, "DataCopyPad ", access, " global memory that another core ", earlier_access,
          ", near byte ", offset, " of an allocation");
}

[[noreturn]] void refuse_order(const char* access, size_t offset, const char* remedy) {
  violate(rule::kOrder, "DataCopyPad ", access, " global memory near byte ", offset,
          " of an allocation, where an earlier copy may be under way; it needs a ", remedy);
}

}  // namespace

Region::Region(std::shared_ptr<sim::Allocation> allocation, bool may_be_unwritten)
    : allocation_(std::move(allocation)), may_be_unwritten_(may_be_unwritten) {}

void Region::check_written(const char* instruction, size_t offset, size_t bytes) const {
  if (may_be_unwritten_) return;
  const size_t unwritten = allocation_->written->find(offset, offset + bytes, false);
  if (unwritten < offset + bytes) {
    violate(rule::kUnwritten, instruction, " reads byte ", unwritten, " of an allocation of ",
            allocation_->size, ", which nothing has written");
  }
}

size_t Region::checked_offset(const char* instruction, const GlobalRows& rows) const {
  const size_t offset = rows.address - allocation_->address;
  const size_t span = (rows.rows - 1) * rows.stride + rows.bytes;
  if (!contains(rows.address) || span > allocation_->size - offset) {
    violate(rule::kBounds, instruction, " touches ", span, " bytes from byte ",
            static_cast<int64_t>(offset), " of an allocation of ", allocation_->size);
  }
  return offset;
}

// Calls visit(granule, byte mask, offset), with the granule handed over to `core`.
template <class Visit>
void Region::for_each_granule(const GlobalRows& rows, int core, const Visit& visit) {
  for (uint32_t row = 0; row < rows.rows; ++row) {
    size_t offset = rows.address - allocation_->address + row * rows.stride;
    for (const size_t end = offset + rows.bytes; offset < end;) {
      const size_t index = offset / kBlock;
      std::unique_ptr<Page>& page = pages_[index / kPageGranules];
      if (!page) page = std::make_unique<Page>();
      Granule& granule = (*page)[index % kPageGranules];
      if (granule.core != core) {
        const Granule before = std::exchange(granule, {});
        granule.core = core;
        granule.written_earlier = before.written_earlier | before.written;
        granule.read_earlier = before.read_earlier | before.read;
      }
      const size_t next = std::min(end, (index + 1) * kBlock);
      visit(granule, byte_mask(offset % kBlock, next - index * kBlock), offset);
      offset = next;
    }
  }
}

void Region::record(const Load& load, const Clocks& clocks) {
  for_each_granule(load.rows, load.core, [&](Granule& granule, uint32_t mask, size_t offset) {
    if (granule.written_earlier & mask) refuse_race("reads", offset, "writes");
    if ((granule.storing_for_loads & mask) && !clocks.follows(kLoad, kStore, granule.last_store)) {
      refuse_order("reads", offset, "flag MTE3_MTE2");
    }
    if (clocks.follows(kStore, kLoad, granule.last_load)) granule.loading = 0;
    granule.loading |= mask;
    granule.read |= mask;
    granule.last_load = load.epoch;
  });
}

const std::byte* Region::load(const GlobalRows& rows, int core, const Clocks& clocks) {
  const size_t offset = checked_offset("DataCopyPad", rows);
  const Load load{rows, core, clocks.epoch(kLoad)};
  if (pages_.empty()) {
    early_loads_.push_back(load);
  } else {
    record(load, clocks);
  }
  for (uint32_t row = 0; row < rows.rows; ++row) {
    check_written("DataCopyPad", offset + row * rows.stride, rows.bytes);
  }
  return allocation_->storage + offset;
}

std::byte* Region::store(const GlobalRows& rows, int core, const Clocks& clocks) {
  const size_t first = checked_offset("DataCopyPad", rows);
  if (pages_.empty()) {
    pages_.resize(allocation_->size / (kPageGranules * kBlock) + 1);
    for (const Load& load : std::exchange(early_loads_, {})) record(load, clocks);
  }
  for_each_granule(rows, core, [&](Granule& granule, uint32_t mask, size_t offset) {
    if (granule.written_earlier & mask) refuse_race("writes", offset, "writes");
    if (granule.read_earlier & mask) refuse_race("writes", offset, "reads");
    if (!scalar_lines_.empty() && scalar_lines_[offset / kCacheLine]) refuse_scalar_read(offset);
    if (clocks.follows(kStore, kLoad, granule.last_load)) granule.loading = 0;
    if (clocks.follows(kLoad, kStore, granule.last_store)) granule.storing_for_loads = 0;
    if (clocks.follows(kStore, kStore, granule.last_store)) granule.storing_for_stores = 0;
    if (granule.loading & mask) refuse_order("writes", offset, "flag MTE2_MTE3");
    if (granule.storing_for_stores & mask) refuse_order("writes", offset, "PipeBarrier<PIPE_MTE3>");
    granule.storing_for_loads |= mask;
    granule.storing_for_stores |= mask;
    granule.written |= mask;
    granule.last_store = clocks.epoch(kStore);
  });
  for (uint32_t row = 0; row < rows.rows; ++row) {
    const size_t begin = first + row * rows.stride;
    allocation_->written->set(begin, begin + rows.bytes, true);
  }
  return allocation_->storage + first;
}

void Region::check_scalar_line(size_t offset) const {
  const size_t first = offset / kCacheLine * (kCacheLine / kBlock);
  const std::unique_ptr<Page>& page = pages_[first / kPageGranules];
  for (size_t index = first; page && index < first + kCacheLine / kBlock; ++index) {
    const Granule& granule = (*page)[index % kPageGranules];
    if (granule.written | granule.written_earlier) refuse_scalar_read(offset);
  }
}

const std::byte* Region::read_scalar(uintptr_t address, uint32_t size) {
  const size_t offset = checked_offset("GetValue", {address, size, 1, 0});
  if (!pages_.empty()) check_scalar_line(offset);
  check_written("GetValue", offset, size);
  if (scalar_lines_.empty()) scalar_lines_.resize(allocation_->size / kCacheLine + 1);
  scalar_lines_[offset / kCacheLine] = true;
  return allocation_->storage + offset;
}

}  // namespace aclnn_ops::model
