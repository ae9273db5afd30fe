// Two mistakes that `build.sh --check` must find before it trusts its check of device code.
#include "kernel_operator.h"

inline void lacks_aicore() {}

__global__ __vector__ void wrong(GM_ADDR address) {
  lacks_aicore();
  AscendC::GlobalTensor<uint8_t> tensor;
  uint8_t* lacks_gm = nullptr;
  tensor.SetGlobalBuffer(lacks_gm);
}
