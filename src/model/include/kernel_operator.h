// The part of Ascend C that our kernels use, for the host compiler: see docs/sim.md.
#pragma once

#define __aicore__
#define __global__
#define __vector__
#define __gm__
#define GM_ADDR __gm__ uint8_t*

#include "model/ascendc/copy.h"
#include "model/ascendc/pipe.h"
#include "model/ascendc/sort.h"
#include "model/ascendc/tensors.h"
#include "model/ascendc/vector.h"
