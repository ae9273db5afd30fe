// Converts a narrow index to int64. The vector unit has no direct cast for most of these types,
// so they pass through the floating-point type that holds them exactly.
#include "kernels/index_walk.h"
#include "kernels/launch.h"

namespace aclnn_ops::ascend {

// Unsigned types of 16 and 32 bits come out as if they were signed.
__aicore__ inline void to_int64(const AscendC::LocalTensor<int64_t>& to, const Bytes& from,
                                const Ints& scratch, aclDataType type, int32_t count) {
  if (type == ACL_UINT32) return convert(to, as<int32_t>(from), RoundMode::CAST_NONE, count);
  if (type == ACL_INT16 || type == ACL_UINT16) {
    convert(as<float>(scratch), as<int16_t>(from), RoundMode::CAST_NONE, count);
  } else {
    if (type == ACL_INT8) {
      convert(as<half>(to), as<int8_t>(from), RoundMode::CAST_NONE, count);
    } else {
      convert(as<half>(to), from, RoundMode::CAST_NONE, count);
    }
    convert(as<float>(scratch), as<half>(to), RoundMode::CAST_NONE, count);
  }
  convert(to, as<float>(scratch), RoundMode::CAST_RINT, count);
}

__global__ __vector__ void widen_index(GM_ADDR index, GM_ADDR out, int32_t type_code,
                                       int64_t total) {
  constexpr int32_t kStep = 4096;
  const auto type = static_cast<aclDataType>(type_code);
  const int32_t size = type == ACL_UINT32 ? 4 : type == ACL_INT16 || type == ACL_UINT16 ? 2 : 1;
  AscendC::TPipe pipe;
  const Ints scratch = allocate_ints(kStep);
  const Ints low_bits = allocate_ints(2 * kStep);
  Buffers<HardEvent::V_MTE2> inputs;
  Buffers<HardEvent::MTE3_V> outputs;
  inputs.open(2, kStep * size);
  outputs.open(2, kStep * 8);
  finish_set_up();

  const bool masked = type == ACL_UINT16 || type == ACL_UINT32;
  if (masked) {
    add(scratch, 1, kStep);
    convert(as<int64_t>(low_bits), scratch, RoundMode::CAST_NONE, kStep);
    multiply(low_bits, low_bits, type == ACL_UINT16 ? 0xFFFF : -1, 2 * kStep);
  }

  const Range share = core_share(total);
  for (int64_t at = share.begin; at < share.end; at += kStep) {
    const auto count = static_cast<int32_t>(lesser<int64_t>(kStep, share.end - at));
    const Bytes input = inputs.acquire();
    load(input, global<uint8_t>(index + at * size), count * size);
    wait_for<HardEvent::MTE2_V>();
    const Bytes output = outputs.acquire();
    to_int64(as<int64_t>(output), input, scratch, type, count);
    inputs.release();
    if (masked) {
      AscendC::And(as<uint16_t>(output), as<uint16_t>(output), as<uint16_t>(low_bits), count * 4);
    }
    wait_for<HardEvent::V_MTE3>();
    store(global<uint8_t>(out + at * 8), output, count * 8);
    outputs.release();
  }
  inputs.close();
  outputs.close();
}

void launch_widen(aclDataType type, int64_t count, const IndexCall& call, int cores) {
  widen_index<<<cores, nullptr, call.stream>>>(call.index, call.out, type, count);
  end_launch("widen_index");
}

}  // namespace aclnn_ops::ascend
