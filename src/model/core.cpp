#include "model/core.h"

namespace aclnn_ops::model {
namespace {

constexpr size_t kMaxBuffers = 64;
// A 48th of 1.6 TB/s at 1.8 GHz moves a 128-byte piece in 7 cycles.
constexpr uint64_t kCyclesPerPiece = 7;

thread_local Core* running = nullptr;

}  // namespace

Region* Launch::find_region(uintptr_t address) {
  for (Region& region : regions) {
    if (region.contains(address)) return &region;
  }
  std::shared_ptr<sim::Allocation> allocation = sim::find_allocation(address);
  if (!allocation) return nullptr;
  const bool is_moved = moved_input - allocation->address < allocation->size;
  return &regions.emplace_back(std::move(allocation), is_moved);
}

Core::Core(Launch& owner, int core_index, UnifiedBuffer& unified_buffer)
    : launch(owner),
      index(core_index),
      memory(unified_buffer),
      trace(owner.is_timed ? &owner.traces.emplace_back(memory.scalar_accesses) : nullptr),
      flags(trace) {
  memory.restart();
  running = this;
}

Core::~Core() { running = nullptr; }

Core& Core::current() {
  if (running == nullptr) violate(rule::kOwnership, "Ascend C is called outside a kernel");
  return *running;
}

Buffer& Core::make_buffer(uint32_t bytes) {
  check_range("InitBuffer", "length", bytes, 1, UINT32_MAX);
  const uint32_t begin = buffers_.empty() ? 0 : buffers_.back().end;
  const uint64_t end = begin + (uint64_t{bytes} + kBlock - 1) / kBlock * kBlock;
  if (end > kCapacity) {
    violate(rule::kCapacity, "the buffers take ", end, " bytes of ", kCapacity);
  }
  if (buffers_.size() == kMaxBuffers) {
    violate(rule::kCapacity, "a kernel has at most ", kMaxBuffers, " buffers");
  }
  buffers_.push_back({&memory, begin, static_cast<uint32_t>(end), 0, Buffer::kHeld});
  memory.forget(buffers_.back());
  return buffers_.back();
}

Queue& Core::make_queue(Event forward, int depth, int buffers, uint32_t bytes) {
  check_range("InitBuffer", "number of buffers", buffers, 1, Flags::kIds);
  Queue& queue = queues_.emplace_back(flags, forward, depth);
  for (int i = 0; i < buffers; ++i) queue.add(make_buffer(bytes));
  return queue;
}

Local Core::local_at(uint64_t address) {
  for (Buffer& buffer : buffers_) {
    const Local local{&buffer, address % Local::kAddresses, buffer.lease};
    if (local.physical_address() == address) return local;
  }
  violate(rule::kOwnership, "an address is not that of a tensor in use");
}

uint64_t Core::finish() {
  for (Queue& queue : queues_) queue.finish();
  flags.check_none_set();
  if (trace != nullptr) trace->barrier_all();
  launch.counters.scalarAccesses += memory.scalar_accesses;
  return cycles_ + memory.scalar_accesses;
}

void Core::count_repeats(uint64_t repeats, double cycles_each) {
  launch.counters.vectorRepeats += repeats;
  const double cycles = static_cast<double>(repeats) * cycles_each;
  cycles_ += static_cast<uint64_t>(cycles);
  if (trace != nullptr) trace->compute(cycles);
}

void Core::count_traffic(const GlobalRows& rows, uint64_t& requested, uint64_t& rounded) {
  uint64_t pieces = 0;
  for (uint32_t row = 0; row < rows.rows; ++row) {
    pieces += ((rows.address + row * rows.stride) % kPiece + rows.bytes + kPiece - 1) / kPiece;
  }
  requested += uint64_t{rows.rows} * rows.bytes;
  rounded += pieces * kPiece;
  cycles_ += pieces * kCyclesPerPiece;
}

}  // namespace aclnn_ops::model
