// A core's unified buffer, with what is known about each 32-byte block of it.
#pragma once

#include <cstddef>
#include <initializer_list>

#include "model/capacities.h"
#include "model/clocks.h"
#include "model/rules.h"

namespace aclnn_ops::model {

// One bit for each of a block's bytes in [begin, end), where begin < end <= kBlock.
inline uint32_t byte_mask(uint64_t begin, uint64_t end) {
  return ~uint32_t{0} >> (kBlock - (end - begin)) << begin;
}

inline uint32_t check_whole_blocks(uint64_t bytes) {
  if (bytes % kBlock != 0) {
    violate(rule::kRange, "DataCopy's length of ", bytes,
            " bytes leaves a tail, which would be dropped");
  }
  check_range("DataCopy", "number of blocks", static_cast<int64_t>(bytes / kBlock), 1, UINT16_MAX);
  return static_cast<uint32_t>(bytes);
}

class UnifiedBuffer;

// What one InitBuffer call carves out, or one of a queue's several.
struct Buffer {
  UnifiedBuffer* memory;
  uint32_t begin;
  uint32_t end;
  uint32_t lease;  // Counts AllocTensor calls, so that a tensor from an earlier one is known.
  enum { kHeld, kQueued, kFree } state;
};

// A LocalTensor without its type.
struct Local {
  Buffer* buffer = nullptr;
  uint64_t address = 0;
  uint32_t lease = 0;

  bool usable() const {
    return buffer != nullptr && buffer->state == Buffer::kHeld && buffer->lease == lease;
  }
  // The high bits name the buffer and the lease, so that the rules hold for bare addresses too.
  static constexpr uint64_t kAddresses = 1 << 20;
  uint64_t physical_address() const {
    if (buffer == nullptr || address >= kAddresses) return UINT64_MAX;
    return (uint64_t{lease} * kAddresses + buffer->begin) * kAddresses + address;
  }
  Local operator+(uint64_t bytes) const { return {buffer, address + bytes, lease}; }
};

// The bytes that an instruction touches in one operand: `rows` rows, `pitch` bytes apart, each of
// `bytes` bytes in blocks that are `block_stride` blocks apart.
struct Footprint {
  Local start;
  uint64_t bytes;
  uint32_t rows = 1;
  uint64_t pitch = 0;
  uint32_t block_stride = 1;
  uint32_t alignment = kBlock;
};

class UnifiedBuffer {
 public:
  Clocks clocks;
  uint64_t scalar_accesses = 0;

  // Orders all that follows after all that went before, as the start of a kernel does.
  void restart();
  // Marks the buffer's contents as undefined.
  void forget(const Buffer& buffer);
  // The same for some bytes of one block.
  void forget(const Local& at, uint32_t size) {
    defined_[at.address / kBlock] &= ~element_mask(at, size);
  }
  uint32_t defined_bytes(const Local& block) const { return defined_[block.address / kBlock]; }

  std::byte* data(const Local& local) { return bytes_ + local.address; }

  // Each checks an access against every rule, and records it.
  void read(const char* instruction, Pipe pipe, const Footprint& source);
  void read_any(const char* instruction, Pipe pipe, const Footprint& source);  // Even if undefined.
  void write(const char* instruction, Pipe pipe, const Footprint& target,
             std::initializer_list<Footprint> sources = {});

  // Refuses a source that shares a block with the target, unless `may_coincide` and it is the same.
  static void check_overlap(const char* instruction, const Footprint& target,
                            const Footprint& source, bool may_coincide);

  // The same for one aligned element. Kernels do this per element, so the passing case is inline.
  const std::byte* read_element(const char* instruction, Pipe pipe, const Local& at,
                                uint32_t size) {
    if (!(holds(at, size) && may_read(pipe, at.address / kBlock, element_mask(at, size)))) {
      read(instruction, pipe, element_footprint(at, size));
    }
    blocks_[at.address / kBlock].read[pipe] = clocks.epoch(pipe);
    return data(at);
  }

  std::byte* write_element(const char* instruction, const Local& at, uint32_t size) {
    if (!(holds(at, size) && may_write(kScalar, at.address / kBlock))) {
      write(instruction, kScalar, element_footprint(at, size));
    }
    record_write(kScalar, at.address / kBlock, element_mask(at, size));
    return data(at);
  }

  [[noreturn]] static void refuse_unusable(const char* instruction, const Local& local);

 private:
  struct Block {
    Clocks::Time read;
    Clocks::Epoch written;
    Pipe writer;
  };

  static bool holds(const Local& at, uint32_t size) {
    return at.usable() && at.address + size <= at.buffer->end && (at.address & (size - 1)) == 0;
  }
  static uint32_t element_mask(const Local& at, uint32_t size) {
    return ((1u << size) - 1) << at.address % kBlock;
  }
  static Footprint element_footprint(const Local& at, uint32_t size) {
    return {at, size, 1, 0, 1, size};
  }

  bool may_read(Pipe pipe, size_t index, uint32_t mask) const {
    const Block& block = blocks_[index];
    return (defined_[index] & mask) == mask && clocks.follows(pipe, block.writer, block.written);
  }

  bool may_write(Pipe pipe, size_t index) const {
    const Block& block = blocks_[index];
    bool ordered = clocks.follows(pipe, block.writer, block.written);
    for (Pipe reader : {kScalar, kVector, kLoad, kStore}) {
      ordered &= clocks.follows(pipe, reader, block.read[reader]);
    }
    return ordered;
  }

  void record_write(Pipe pipe, size_t index, uint32_t mask) {
    blocks_[index] = {{}, clocks.epoch(pipe), pipe};
    defined_[index] |= mask;
  }

  [[noreturn]] void refuse_read(const char* instruction, Pipe pipe, size_t index) const;
  [[noreturn]] void refuse_write(const char* instruction, Pipe pipe, size_t index) const;

  alignas(64) std::byte bytes_[kCapacity]{};
  std::array<Block, kCapacity / kBlock> blocks_{};
  std::array<uint32_t, kCapacity / kBlock> defined_{};  // One bit per byte.
};

}  // namespace aclnn_ops::model
