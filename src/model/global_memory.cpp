#include "model/global_memory.h"

#include <utility>

#include "model/unified_buffer.h"

namespace aclnn_ops::model {
namespace {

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

void Region::check_written(size_t offset, size_t bytes) const {
  if (may_be_unwritten_) return;
  const size_t unwritten = allocation_->written->find(offset, offset + bytes, false);
  if (unwritten < offset + bytes) {
    violate(rule::kUnwritten, "DataCopyPad reads byte ", unwritten, " of an allocation of ",
            allocation_->size, ", which nothing has written");
  }
}

size_t Region::checked_offset(const GlobalRows& rows) const {
  const size_t offset = rows.address - allocation_->address;
  const size_t span = (rows.rows - 1) * rows.stride + rows.bytes;
  if (!contains(rows.address) || span > allocation_->size - offset) {
    violate(rule::kBounds, "DataCopyPad touches ", span, " bytes from byte ",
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
  const size_t offset = checked_offset(rows);
  const Load load{rows, core, clocks.epoch(kLoad)};
  if (pages_.empty()) {
    early_loads_.push_back(load);
  } else {
    record(load, clocks);
  }
  for (uint32_t row = 0; row < rows.rows; ++row) {
    check_written(offset + row * rows.stride, rows.bytes);
  }
  return allocation_->storage + offset;
}

std::byte* Region::store(const GlobalRows& rows, int core, const Clocks& clocks) {
  const size_t first = checked_offset(rows);
  if (pages_.empty()) {
    pages_.resize(allocation_->size / (kPageGranules * kBlock) + 1);
    for (const Load& load : std::exchange(early_loads_, {})) record(load, clocks);
  }
  for_each_granule(rows, core, [&](Granule& granule, uint32_t mask, size_t offset) {
    if (granule.written_earlier & mask) refuse_race("writes", offset, "writes");
    if (granule.read_earlier & mask) refuse_race("writes", offset, "reads");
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

}  // namespace aclnn_ops::model
