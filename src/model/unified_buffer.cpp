#include "model/unified_buffer.h"

#include <bitset>

namespace aclnn_ops::model {
namespace {

uint64_t row_span(const Footprint& footprint) {
  const uint64_t last_block = (footprint.bytes - 1) / kBlock;
  return last_block * footprint.block_stride * kBlock + footprint.bytes - last_block * kBlock;
}

uint64_t end_of(const Footprint& footprint) {
  return footprint.start.address + (footprint.rows - 1) * footprint.pitch + row_span(footprint);
}

// Calls visit(block index, byte mask) for all that the footprint touches.
template <class Visit>
void for_each_block(const Footprint& footprint, const Visit& visit) {
  const size_t stride = footprint.block_stride;
  for (uint32_t row = 0; row < footprint.rows; ++row) {
    const uint64_t address = footprint.start.address + row * footprint.pitch;
    size_t index = address / kBlock;
    uint64_t begin = address % kBlock;
    uint64_t end = begin + footprint.bytes;
    for (; end > kBlock; end -= kBlock, begin = 0, index += stride) {
      visit(index, ~uint32_t{0} << begin);
    }
    visit(index, byte_mask(begin, end));
  }
}

// Rows may interleave, if their blocks lie apart.
bool overlaps_itself(const Footprint& footprint) {
  if (footprint.rows == 1 || footprint.pitch >= row_span(footprint)) return false;
  std::bitset<kCapacity / kBlock> touched;
  bool again = false;
  for_each_block(footprint, [&](size_t index, uint32_t) {
    again |= touched[index];
    touched[index] = true;
  });
  return again;
}

void check_place(const char* instruction, const Footprint& footprint) {
  if (!footprint.start.usable()) UnifiedBuffer::refuse_unusable(instruction, footprint.start);
  const Buffer& buffer = *footprint.start.buffer;
  const uint64_t offset = footprint.start.address - buffer.begin;
  if (offset % footprint.alignment != 0) {
    violate(rule::kAlignment, instruction, " has an operand at byte ", offset,
            " of its buffer, no multiple of ", footprint.alignment);
  }
  if (end_of(footprint) > buffer.end) {
    violate(rule::kBounds, instruction, " touches bytes [", offset, ", ",
            end_of(footprint) - buffer.begin, ") of a buffer of ", buffer.end - buffer.begin);
  }
}

[[noreturn]] void refuse_order(const char* instruction, const char* access, Pipe pipe, size_t block,
                               const char* earlier_access, Pipe earlier) {
  const std::string remedy = pipe == earlier
                                 ? std::string("PipeBarrier<PIPE_") + name_of(pipe) + ">"
                                 : std::string("flag ") + name_of(earlier) + "_" + name_of(pipe);
  violate(rule::kOrder, instruction, " ", access, " the block at byte ", block * kBlock, ", which ",
          name_of(earlier), " may still be ", earlier_access, "; it needs a ", remedy);
}

}  // namespace

void UnifiedBuffer::restart() {
  if (clocks.half_spent()) {
    clocks = {};
    blocks_ = {};
  }
  clocks.barrier_all();
  scalar_accesses = 0;
}

void UnifiedBuffer::forget(const Buffer& buffer) {
  std::fill(defined_.begin() + buffer.begin / kBlock, defined_.begin() + buffer.end / kBlock, 0);
}

void UnifiedBuffer::refuse_unusable(const char* instruction, const Local& local) {
  violate(rule::kOwnership, instruction, " uses a tensor that ",
          local.buffer == nullptr ? "has no buffer" : "was enqueued or freed");
}

void UnifiedBuffer::read(const char* instruction, Pipe pipe, const Footprint& source) {
  check_place(instruction, source);
  const Clocks::Epoch now = clocks.epoch(pipe);
  for_each_block(source, [&](size_t index, uint32_t mask) {
    if (!may_read(pipe, index, mask)) refuse_read(instruction, pipe, index);
    blocks_[index].read[pipe] = now;
  });
}

void UnifiedBuffer::read_any(const char* instruction, Pipe pipe, const Footprint& source) {
  check_place(instruction, source);
  for_each_block(source, [&](size_t index, uint32_t) {
    if (!may_read(pipe, index, 0)) refuse_read(instruction, pipe, index);
    blocks_[index].read[pipe] = clocks.epoch(pipe);
  });
}

void UnifiedBuffer::write(const char* instruction, Pipe pipe, const Footprint& target,
                          std::initializer_list<Footprint> sources) {
  check_place(instruction, target);
  if (target.block_stride == 0 || overlaps_itself(target)) {
    violate(rule::kOverlap, instruction, "'s repeats overlap in the destination");
  }
  for_each_block(target, [&](size_t index, uint32_t) {
    if (!may_write(pipe, index)) refuse_write(instruction, pipe, index);
  });
  for (const Footprint& source : sources) read(instruction, pipe, source);
  for_each_block(target, [&](size_t index, uint32_t mask) { record_write(pipe, index, mask); });
}

void UnifiedBuffer::check_overlap(const char* instruction, const Footprint& target,
                                  const Footprint& source, bool may_coincide) {
  if (end_of(target) <= source.start.address || end_of(source) <= target.start.address) return;
  if (may_coincide && target.start.address == source.start.address &&
      target.bytes == source.bytes && target.block_stride == source.block_stride &&
      (target.rows == 1 || target.pitch == source.pitch)) {
    return;
  }
  check_place(instruction, target);
  check_place(instruction, source);
  std::bitset<kCapacity / kBlock> written;
  for_each_block(target, [&](size_t index, uint32_t) { written[index] = true; });
  for_each_block(source, [&](size_t index, uint32_t) {
    if (written[index]) violate(rule::kOverlap, instruction, "'s destination overlaps a source");
  });
}

void UnifiedBuffer::refuse_read(const char* instruction, Pipe pipe, size_t index) const {
  const Block& block = blocks_[index];
  if (!clocks.follows(pipe, block.writer, block.written)) {
    refuse_order(instruction, "reads", pipe, index, "writing", block.writer);
  }
  violate(rule::kUninitialised, instruction, " reads undefined bytes in the block at byte ",
          index * kBlock);
}

void UnifiedBuffer::refuse_write(const char* instruction, Pipe pipe, size_t index) const {
  const Block& block = blocks_[index];
  for (Pipe reader : {kScalar, kVector, kLoad, kStore}) {
    if (!clocks.follows(pipe, reader, block.read[reader])) {
      refuse_order(instruction, "writes", pipe, index, "reading", reader);
    }
  }
  refuse_order(instruction, "writes", pipe, index, "writing", block.writer);
}

}  // namespace aclnn_ops::model
