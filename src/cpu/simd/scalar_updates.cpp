// The sweeps that take no vectors, and so are built for one instruction set only.
#include "cpu/simd/sweep.h"

namespace aclnn_ops::cpu {

Sweeper scalar_update(const SweepKind& kind, aclDataType type, Reduction reduction) {
  return with_reduction(type, element_size(type), reduction, [&](auto value, auto op) {
    using namespace ACLNN_OPS_ISA;
    return sweeper<Update<decltype(value), decltype(op)>>(kind);
  });
}

}  // namespace aclnn_ops::cpu
