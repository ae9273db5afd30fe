// The moments of 8-bit integers, from exact sums. They need no pivot and no second pass.
#pragma once

#include "cpu/statistics_kernels.h"

namespace aclnn_ops::cpu::ACLNN_OPS_ISA {

// For Summation::kRuns and Summation::kColumns.
Measure choose_byte_measure(bool is_signed, Summation summation);

}  // namespace aclnn_ops::cpu::ACLNN_OPS_ISA
