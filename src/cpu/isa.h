// How a plan finds its inner loops. simd/ is built once for each instruction set, into a namespace
// of that name, and each of its source files exports one table of functions.
#pragma once

namespace aclnn_ops::cpu {

// The position of the instruction set now chosen, in the order of the tables below.
int chosen_isa();

}  // namespace aclnn_ops::cpu

// Defines `const Kernels& function()`, which returns the chosen instruction set's `table`.
#if defined(__x86_64__)
#define ACLNN_OPS_CHOOSE_KERNELS(Kernels, function, table)                                        \
  namespace avx512 {                                                                              \
  extern const Kernels table;                                                                     \
  }                                                                                               \
  namespace avx2 {                                                                                \
  extern const Kernels table;                                                                     \
  }                                                                                               \
  namespace baseline {                                                                            \
  extern const Kernels table;                                                                     \
  }                                                                                               \
  const Kernels& function() {                                                                     \
    static constexpr const Kernels* kTables[] = {&avx512::table, &avx2::table, &baseline::table}; \
    return *kTables[chosen_isa()];                                                                \
  }
#else
#define ACLNN_OPS_CHOOSE_KERNELS(Kernels, function, table) \
  namespace neon {                                         \
  extern const Kernels table;                              \
  }                                                        \
  const Kernels& function() { return neon::table; }
#endif
