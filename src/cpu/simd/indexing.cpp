// The table of the loops of gather and scatter, and the simplest of them.
#include "cpu/simd/indexing.h"

#include "cpu/reductions.h"
#include "cpu/simd/rows.h"

namespace aclnn_ops::cpu::ACLNN_OPS_ISA {
namespace {

template <Negative kNegative, class Index>
bool all_in_range(const Index* index, int64_t stride, int64_t count, int64_t size) {
  using Bits = std::make_unsigned_t<Index>;
  const Bits last = min(size - 1, Bits(-1) / 2);
  Bits faults = 0;
  if (stride == 1) {
    for (int64_t i = 0; i < count; ++i) faults |= fault_bit<kNegative, Bits>(index[i], last);
  } else {
    for (int64_t i = 0; i < count; ++i) {
      faults |= fault_bit<kNegative, Bits>(index[i * stride], last);
    }
  }
  return static_cast<Index>(faults) >= 0;
}

bool in_range(const void* index, aclDataType type, int64_t stride, int64_t count,
              IndexRange range) {
  return with_negative(range.negative, [=](auto negative) {
    constexpr Negative kNegative = decltype(negative)::value;
    if (type == ACL_INT32) {
      return all_in_range<kNegative>(static_cast<const int32_t*>(index), stride, count, range.size);
    }
    return all_in_range<kNegative>(static_cast<const int64_t*>(index), stride, count, range.size);
  });
}

Move choose_copy(int size) {
  return with_bits(size, [](auto bits) -> Move { return move<decltype(bits), decltype(bits)>; });
}

Move choose_convert(aclDataType to, aclDataType from) {
  if (to == ACL_FLOAT) return from == ACL_BF16 ? move<float, BFloat16> : move<float, Float16>;
  return to == ACL_BF16 ? move<BFloat16, float> : move<Float16, float>;
}

void widen(int64_t* to, const void* from, aclDataType type, int64_t count) {
  const auto from_type = [=](auto value) {
    for (int64_t i = 0; i < count; ++i) to[i] = static_cast<const decltype(value)*>(from)[i];
  };
  if (type == ACL_INT8) from_type(int8_t{});
  if (type == ACL_UINT8) from_type(uint8_t{});
  if (type == ACL_INT16) from_type(int16_t{});
  if (type == ACL_UINT16) from_type(uint16_t{});
  if (type == ACL_UINT32) from_type(uint32_t{});
}

}  // namespace

extern const IndexKernels kIndexKernels{choose_copy,
                                        choose_convert,
                                        ACLNN_OPS_SWEEP_ISA::choose_gather,
                                        choose_gather_by_selection,
                                        choose_update_by_selection,
                                        choose_permute,
                                        ACLNN_OPS_SWEEP_ISA::choose_accumulate,
                                        in_range,
                                        choose_reduce_rows,
                                        choose_reduce_converted_rows,
                                        choose_mean,
                                        widen};

}  // namespace aclnn_ops::cpu::ACLNN_OPS_ISA
