// Vector instructions that move 16- and 32-bit elements without looking at them.
#include "model/operands.h"

namespace aclnn_ops::model {
namespace {

uint32_t checked_size(const char* name, Type type) {
  check_type(name, type,
             {Type::kI16, Type::kU16, Type::kF16, Type::kBF16, Type::kI32, Type::kU32, Type::kF32});
  return size_of(type);
}

// With constant sizes, which compile to one move each.
void copy_element(void* to, const void* from, uint32_t size) {
  if (size == 2) {
    std::memmove(to, from, 2);
  } else {
    std::memmove(to, from, 4);
  }
}

void fill(std::byte* to, const void* value, uint32_t size, uint64_t bytes) {
  for (uint64_t byte = 0; byte < bytes; byte += size) copy_element(to + byte, value, size);
}

bool bit(const std::byte* mask, size_t i) { return (static_cast<int>(mask[i / 8]) >> i % 8) & 1; }

}  // namespace

void duplicate(Type type, const Local& to, const void* scalar, int64_t count) {
  const uint32_t size = checked_size("Duplicate", type);
  const Footprint target = elements("Duplicate", to, type, count);
  fill(issue("Duplicate", target, {}, InPlace::kRefused).data(to), scalar, size, target.bytes);
}

void select(Type type, const Local& to, const Local& mask, const Local& a, const TensorOrScalar& b,
            int64_t count) {
  constexpr const char* kName = "Select";
  check_type(kName, type, {Type::kF16, Type::kF32});
  const Footprint first = elements(kName, a, type, count);
  const Footprint second = b.scalar ? first : elements(kName, b.tensor, type, count);
  UnifiedBuffer& memory =
      issue(kName, elements(kName, to, type, count), {bits(mask, count), first, second},
            InPlace::kAllowed, cost::kBinaryCycles);
  const uint32_t size = size_of(type);
  for (size_t i = 0; i < static_cast<size_t>(count); ++i) {
    const void* other = b.scalar ? b.scalar : memory.data(b.tensor + i * size);
    copy_element(memory.data(to + i * size),
                 bit(memory.data(mask), i) ? memory.data(a + i * size) : other, size);
  }
}

void gather(Type type, const Local& to, const Local& from, const Local& offsets, uint32_t base,
            int64_t count) {
  constexpr const char* kName = "Gather";
  const uint32_t size = checked_size(kName, type);
  const uint32_t per_repeat = kRepeat / size;
  // The vendor keeps the number of whole repeats in a uint8_t.
  check_range(kName, "count", count, 1, (kRepeatLimit + 1) * per_repeat - 1);
  if (from.address % kBlock != 0)
    violate(rule::kAlignment, "Gather's source starts within a block");
  const Footprint target = elements(kName, to, type, count);
  const Footprint table = elements(kName, offsets, Type::kU32, count);
  Core& core = Core::current();
  UnifiedBuffer& memory = core.memory;
  UnifiedBuffer::check_overlap(kName, target, table, false);
  memory.write(kName, kVector, target, {table});
  core.count_repeats((target.bytes + kRepeat - 1) / kRepeat, per_repeat / cost::kGatheredPerCycle);
  for (size_t i = 0; i < static_cast<size_t>(count); ++i) {
    const Local source = from + (uint64_t{base} + element<uint32_t>(memory.data(offsets), i));
    if (source.address - to.address < target.bytes) {
      violate(rule::kOverlap, "Gather reads from its destination");
    }
    copy_element(memory.data(to + i * size), memory.read_element(kName, kVector, source, size),
                 size);
  }
}

uint64_t compress(Type type, const Local& to, const Local& from, const Local& mask, int64_t count) {
  constexpr const char* kName = "GatherMask";
  const uint32_t size = checked_size(kName, type);
  const Footprint source = elements(kName, from, type, count);
  // How much of the destination the hardware touches is not documented, so all of it must be free.
  UnifiedBuffer& memory =
      issue(kName, elements(kName, to, type, count), {source, bits(mask, count)}, InPlace::kRefused,
            cost::kCompressCycles);
  uint64_t kept = 0;
  for (size_t i = 0; i < static_cast<size_t>(count); ++i) {
    copy_element(memory.data(to + kept * size), memory.data(from + i * size), size);
    kept += bit(memory.data(mask), i);
  }
  std::memset(memory.data(to + kept * size), 0xff, source.bytes - kept * size);
  return kept;
}

// Patterns 1 and 2 take one element of every two, and 3 to 6 one of every four.
uint64_t take_every(Type type, const Local& to, const Local& from, uint32_t pattern,
                    int64_t count) {
  constexpr const char* kName = "GatherMask";
  const uint32_t size = checked_size(kName, type);
  check_range(kName, "pattern", pattern, 1, 6);
  const uint64_t step = pattern <= 2 ? 2 : 4;
  const uint64_t first = pattern - step + 1;
  const Footprint source = elements(kName, from, type, count);
  const uint64_t kept = (static_cast<uint64_t>(count) + step - 1 - first) / step;
  UnifiedBuffer& memory = issue(kName, elements(kName, to, type, static_cast<int64_t>(kept)),
                                {source}, InPlace::kRefused, cost::kCompressCycles);
  for (uint64_t i = 0; i < kept; ++i) {
    copy_element(memory.data(to + i * size), memory.data(from + (first + i * step) * size), size);
  }
  return kept;
}

void copy_blocks(Type type, const Local& to, const Local& from, int64_t count) {
  constexpr const char* kName = "DataCopy";
  const Footprint source = elements(kName, from, type, count);
  check_whole_blocks(source.bytes);
  UnifiedBuffer& memory =
      issue(kName, elements(kName, to, type, count), {source}, InPlace::kRefused);
  std::memcpy(memory.data(to), memory.data(from), source.bytes);
}

void spread_to_blocks(Type type, const Strided& to, const Local& from, uint32_t repeats) {
  constexpr uint32_t kBlocks = kRepeat / kBlock;
  const uint32_t size = checked_size("Brcb", type);
  const Footprint target = masked("Brcb", to, type, kRepeat / size, repeats);
  UnifiedBuffer& memory =
      issue("Brcb", target, {elements("Brcb", from, type, repeats * kBlocks)}, InPlace::kRefused);
  for (uint32_t i = 0; i < repeats * kBlocks; ++i) {
    fill(memory.data(locate(target, i / kBlocks, i % kBlocks * kBlock)),
         memory.data(from + i * size), size, kBlock);
  }
}

}  // namespace aclnn_ops::model
