// The checks that all vector instructions share.
#pragma once

#include <numeric>

#include "kernels/chip.h"
#include "model/core.h"
#include "model/instructions.h"

namespace aclnn_ops::model {

namespace cost = ascend::cost;

inline void check_type(const char* name, Type type, std::initializer_list<Type> allowed) {
  if (std::find(allowed.begin(), allowed.end(), type) == allowed.end()) {
    violate(rule::kType, name, " does not take ", name_of(type));
  }
}

// `count` consecutive elements. A count of 0 is refused, since not every page defines it.
inline Footprint elements(const char* name, const Local& start, Type type, int64_t count) {
  check_range(name, "count", count, 1, INT32_MAX);
  return {start, static_cast<uint64_t>(count) * size_of(type)};
}

// One bit for each of `count` elements.
inline Footprint bits(const Local& start, int64_t count) {
  return {start, static_cast<uint64_t>(count + 7) / 8};
}

inline Footprint masked(const char* name, const Strided& operand, Type type, int64_t mask,
                        int64_t repeats) {
  check_range(name, "mask", mask, 1, kRepeat / size_of(type));
  check_range(name, "number of repeats", repeats, 1, kRepeatLimit);
  check_range(name, "block stride", operand.block_stride, 0, kRepeatLimit);
  check_range(name, "repeat stride", operand.repeat_stride, 0, kRepeatLimit);
  return {operand.start, static_cast<uint64_t>(mask) * size_of(type),
          static_cast<uint32_t>(repeats), static_cast<uint64_t>(operand.repeat_stride) * kBlock,
          static_cast<uint32_t>(operand.block_stride)};
}

// Where a byte of a row lies.
inline Local locate(const Footprint& footprint, uint32_t row, uint64_t byte) {
  return footprint.start +
         (row * footprint.pitch + byte / kBlock * footprint.block_stride * kBlock + byte % kBlock);
}

// The buffer has 16 groups of banks, and each gives one block in a cycle [banks].
inline constexpr uint32_t kBankGroups = 16;

// The cycles that one repeat's blocks need, if several of them lie in one group of banks.
inline double bank_cycles(const Footprint& operand) {
  if (operand.block_stride <= 1) return 1;
  const auto blocks = static_cast<uint32_t>((operand.bytes + kBlock - 1) / kBlock);
  const uint32_t groups = kBankGroups / std::gcd(operand.block_stride, kBankGroups);
  return (blocks + groups - 1) / groups;
}

enum class InPlace { kRefused, kAllowed };

// Checks, records and counts one instruction. The caller then computes it in the returned memory.
inline UnifiedBuffer& issue(const char* name, const Footprint& target,
                            std::initializer_list<Footprint> sources, InPlace in_place,
                            double cycles_per_repeat = cost::kUnaryCycles) {
  Core& core = Core::current();
  uint64_t widest = target.bytes;
  cycles_per_repeat = std::max(cycles_per_repeat, bank_cycles(target));
  for (const Footprint& source : sources) {
    UnifiedBuffer::check_overlap(name, target, source, in_place == InPlace::kAllowed);
    widest = std::max(widest, source.bytes);
    cycles_per_repeat = std::max(cycles_per_repeat, bank_cycles(source));
  }
  core.memory.write(name, kVector, target, sources);
  core.count_repeats(target.rows * ((widest + kRepeat - 1) / kRepeat), cycles_per_repeat);
  return core.memory;
}

}  // namespace aclnn_ops::model
