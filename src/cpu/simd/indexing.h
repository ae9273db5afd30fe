// What the source files behind IndexKernels share.
#pragma once

#include "cpu/kernels.h"

// Sweeps use no wide vectors, so AVX-512 borrows those of AVX2.
#if defined(__AVX512F__)
#define ACLNN_OPS_SWEEP_ISA avx2
#else
#define ACLNN_OPS_SWEEP_ISA ACLNN_OPS_ISA
#endif

namespace aclnn_ops::cpu::ACLNN_OPS_SWEEP_ISA {

Sweeper choose_gather(const SweepKind&, int size);
Sweeper choose_accumulate(const SweepKind&, aclDataType, Reduction);

}  // namespace aclnn_ops::cpu::ACLNN_OPS_SWEEP_ISA

namespace aclnn_ops::cpu::ACLNN_OPS_ISA {

// For `shuffle`: the even lanes of two vectors, or the odd.
template <int kFirst>
struct EveryOther {
  static constexpr int lane(int i) { return 2 * i + kFirst; }
};

Sweeper choose_gather_by_selection(aclDataType index, int size, int64_t slots);
Sweeper choose_update_by_selection(aclDataType index, aclDataType, int size, Reduction,
                                   int64_t slots);
Permute choose_permute(aclDataType index, int size, int64_t slots, int64_t count);
UpdateRows choose_reduce_rows(aclDataType, int size, Reduction);
UpdateRows choose_reduce_converted_rows(aclDataType to, aclDataType from, Reduction);
MeanKernels choose_mean(aclDataType);

}  // namespace aclnn_ops::cpu::ACLNN_OPS_ISA
