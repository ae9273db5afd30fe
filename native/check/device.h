// For `build.sh --check`: what bisheng has built in, spelt so that clang can read the toolkit's
// headers for a device as CUDA. Clang then keeps host code and address spaces apart.
#pragma once

#define __host__ __attribute__((host))
#define __device__ __attribute__((device))
#include <cstddef>
#include <cstdint>
#include <cstdlib>
#include <tuple>
#include <type_traits>

#define __aicore__ __device__
#define __host_aicore__ __host__ __device__
#define __global__ __attribute__((global))
#define __vector__
#define __forceinline__ inline
#define __BLOCK_LOCAL__ __device__
#define __gm__ __attribute__((address_space(11)))
#define __ubuf__ __attribute__((address_space(12)))
#define __cbuf__ __attribute__((address_space(13)))
#define __fbuf__ __attribute__((address_space(14)))
#define __ca__ __attribute__((address_space(15)))
#define __cb__ __attribute__((address_space(16)))
#define __cc__ __attribute__((address_space(17)))
#define __simd_callee__
#define __sync_alias__
#define __sync_noalias__
#define __check_sync_alias__
#define __in_pipe__(...)
#define __out_pipe__(...)
#define __inout_pipe__(...)

struct half {
  uint16_t bits;
  half() = default;
  __host_aicore__ constexpr half(float) : bits() {}
  __host_aicore__ operator float() const;
};
struct bfloat16_t {
  uint16_t bits;
};

#pragma clang force_cuda_host_device begin
#include "intrinsics.h"
#pragma clang force_cuda_host_device end
