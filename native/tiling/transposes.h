// The tiling of transpose_operands, for the panels of a gather or scatter and for a plain copy.
#pragma once

#include "kernels/index.h"
#include "tiling/cost.h"

namespace aclnn_ops::ascend {

// Sets the tile, whose rows are long on both sides. A tile of single bytes has rows of 256 on one
// side and of 128 on the other; a `tall` one has the longer rows in the output.
Matrices with_tile(Matrices shape, bool tall = false);

void set_spaces(Transposes& tiling);

// An estimate, with the launch.
double transpose_cycles(const Transposes& tiling, int cores, Misses misses);

}  // namespace aclnn_ops::ascend
