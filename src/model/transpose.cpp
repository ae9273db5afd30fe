// TransDataTo5HD, which transposes 16 blocks in each repeat.
#include "model/operands.h"

namespace aclnn_ops::model {
namespace {

constexpr const char* kName = "TransDataTo5HD";
constexpr uint32_t kBlocks = 16;

using Blocks = std::array<Local, kBlocks>;

Blocks locate_blocks(const uint64_t* addresses) {
  Blocks blocks;
  for (uint32_t i = 0; i < kBlocks; ++i) blocks[i] = Core::current().local_at(addresses[i]);
  return blocks;
}

// The most blocks that lie in one group of banks.
double bank_cycles(const Blocks& blocks) {
  int counts[kBankGroups] = {};
  for (const Local& block : blocks) ++counts[block.address / kBlock % kBankGroups];
  return *std::max_element(counts, counts + kBankGroups);
}

// Calls move(target block, its byte, source block, its byte) for each element of one repeat.
// Element i of all sources makes one row of 16: half a block, a block or two blocks.
template <uint32_t kSize, class Move>
void for_each_element(const Transposition& shape, const Move& move) {
  constexpr uint32_t kHalf = kBlock / 2;
  const uint32_t from_half = kSize == 1 && shape.from_high_half ? kHalf : 0;
  const uint32_t to_half = kSize == 1 && shape.to_high_half ? kHalf : 0;
  for (uint32_t i = 0; i < std::min(kBlocks, kBlock / kSize); ++i) {
    for (uint32_t source = 0; source < kBlocks; ++source) {
      const uint32_t byte =
          kSize == 1 ? i * kBlock + to_half + source : (i * kBlocks + source) * kSize;
      move(byte / kBlock, byte % kBlock, source, from_half + i * kSize);
    }
  }
}

// Undefined bytes may be moved, as a tile's padding is, and stay undefined.
template <uint32_t kSize>
void transpose_repeat(UnifiedBuffer& memory, const Blocks& to, const Blocks& from,
                      const Transposition& shape) {
  uint32_t defined[kBlocks];
  uint32_t all_defined = ~0u;
  for (uint32_t i = 0; i < kBlocks; ++i) all_defined &= defined[i] = memory.defined_bytes(from[i]);
  for_each_element<kSize>(shape, [&](uint32_t target, uint32_t at, uint32_t source, uint32_t byte) {
    std::memcpy(memory.data(to[target] + at), memory.data(from[source] + byte), kSize);
  });
  if (all_defined == ~0u) return;
  for_each_element<kSize>(shape, [&](uint32_t target, uint32_t at, uint32_t source, uint32_t byte) {
    if (~defined[source] & byte_mask(byte, byte + kSize)) memory.forget(to[target] + at, kSize);
  });
}

// What a call with the other half, or with other blocks, has written stays defined.
Footprint written_part(const Local& block, uint32_t size, const Transposition& shape) {
  const uint32_t bytes = size == 1 ? kBlock / 2 : kBlock;
  if (block.address % kBlock != 0)
    violate(rule::kAlignment, kName, " has an address within a block");
  return {block + (size == 1 && shape.to_high_half ? bytes : 0),
          bytes,
          shape.repeats,
          uint64_t{shape.to_stride} * kBlock,
          1,
          bytes};
}

}  // namespace

void transpose(Type type, const uint64_t* to_addresses, const uint64_t* from_addresses,
               const Transposition& shape) {
  check_type(kName, type,
             {Type::kI8, Type::kU8, Type::kI16, Type::kU16, Type::kF16, Type::kI32, Type::kU32,
              Type::kF32});
  check_range(kName, "number of repeats", shape.repeats, 1, kRepeatLimit);
  if (shape.repeats == 1) {
    check_range(kName, "stride with one repeat", std::max(shape.to_stride, shape.from_stride), 0,
                0);
  }
  Core& core = Core::current();
  UnifiedBuffer& memory = core.memory;
  const uint32_t size = size_of(type);
  Blocks to = locate_blocks(to_addresses);
  Blocks from = locate_blocks(from_addresses);
  // Sources come first, so a target that is also a source, or another target, breaks the order.
  for (const Local& block : from) {
    memory.read_any(kName, kVector,
                    {block, kBlock, shape.repeats, uint64_t{shape.from_stride} * kBlock});
  }
  for (const Local& block : to) memory.write(kName, kVector, written_part(block, size, shape));
  core.count_repeats(shape.repeats,
                     std::max({cost::kTransposeCycles, bank_cycles(to), bank_cycles(from)}));

  for (uint32_t repeat = 0; repeat < shape.repeats; ++repeat) {
    (size == 1   ? transpose_repeat<1>
     : size == 2 ? transpose_repeat<2>
                 : transpose_repeat<4>)(memory, to, from, shape);
    for (Local& block : to) block = block + uint64_t{shape.to_stride} * kBlock;
    for (Local& block : from) block = block + uint64_t{shape.from_stride} * kBlock;
  }
}

}  // namespace aclnn_ops::model
