// The inner loops of cast, fill and normalize, which simd/elementwise.cpp defines for each
// instruction set. All of them work on consecutive elements.
#pragma once

#include "api/elementwise.h"
#include "cpu/kernels.h"

namespace aclnn_ops::cpu {

using Convert = void (*)(void* to, const void* from, int64_t count, Stores);

// A parameter's values for one tile, in the type of the arithmetic: float32, or float64. Row r
// starts at entry r * pitch, and has an entry for each column or one for all of them.
struct ParameterTable {
  const void* data;
  int64_t pitch;
};

// Rows of a table are read in whole vectors, which reach up to a multiple of this many entries.
inline constexpr int64_t kTablePadding = 16;

// `count` elements in rows of `columns`, of which the last row may be short.
struct NormalizeTile {
  const void* x;
  int64_t count, columns;
  ParameterTable tables[kParameters];
  char* out;  // May be x.
  int64_t out_size;
  Convert write;  // To the output's type, from the same or else from that of the arithmetic.
  Stores stores;
};

using Normalize = void (*)(const NormalizeTile&);

struct ElementwiseKernels {
  Convert (*convert)(aclDataType to, aclDataType from);
  // The last two flags say which tables have an entry for each column: mean and scale, weight and
  // bias.
  Normalize (*normalize)(aclDataType, bool keeps_type, bool statistics_by_column,
                         bool affine_by_column);
  // Turns each std of a table into 1 / hypot(std, root_eps), in whole vectors.
  void (*invert)(void* table, aclDataType, int64_t count, double root_eps);
  // Copies each row so many times over. It reads and writes up to a vector too far.
  void (*repeat_rows)(char* to, const char* from, int64_t rows, int64_t bytes, int64_t times);
  // Repeats eight bytes that hold a whole number of elements. `to` is aligned to an element.
  void (*fill)(char* to, uint64_t pattern, int64_t bytes, Stores);
};

// Those of the instruction set now chosen.
const ElementwiseKernels& elementwise_kernels();

}  // namespace aclnn_ops::cpu
