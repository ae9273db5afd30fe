// What a scatter keeps for a slot while it updates it.
#pragma once

#include "api/problem.h"

namespace aclnn_ops::cpu {

// The type in which slots are held while they are updated.
constexpr aclDataType accumulator_type(aclDataType type, Reduction reduction) {
  const bool rounds = reduction == Reduction::kAdd || reduction == Reduction::kMultiply ||
                      reduction == Reduction::kMean;
  return rounds && is_half(type) ? ACL_FLOAT : type;
}

// Whether slots cannot be updated in the output: they need more precision, or a tally.
constexpr bool needs_accumulators(const ScatterProblem& problem) {
  return problem.reduction == Reduction::kMean ||
         accumulator_type(problem.type, problem.reduction) != problem.type;
}

// The bits of the value that `reduction` leaves any update unchanged by.
constexpr uint64_t identity_bits(aclDataType type, Reduction reduction) {
  const uint64_t sign = uint64_t{1} << (8 * element_size(type) - 1);
  if (!is_float(type)) {
    const uint64_t lowest = type == ACL_UINT8 ? 0 : sign;
    if (reduction == Reduction::kMax) return lowest;
    return reduction == Reduction::kMin ? ~lowest : reduction == Reduction::kMultiply;
  }
  const int fraction = type == ACL_DOUBLE ? 52 : type == ACL_FLOAT ? 23 : type == ACL_BF16 ? 7 : 10;
  const uint64_t infinity = (sign - 1) >> fraction << fraction;
  if (reduction == Reduction::kMax) return sign | infinity;
  if (reduction == Reduction::kMin) return infinity;
  if (reduction == Reduction::kMultiply) return infinity & infinity >> 1;
  return sign;  // -0, because 0 + -0 is 0.
}

}  // namespace aclnn_ops::cpu
