// The rules that the model enforces, and how a breach is reported.
#pragma once

#include <sstream>
#include <stdexcept>

namespace aclnn_ops::model {

struct Rule {
  const char* name;
  const char* source;  // A file of CANN 8.5's asc-devkit or asc-tools; docs/sim.md has the paths.
};

namespace rule {
inline constexpr Rule kType{"type", "each instruction's page"};
inline constexpr Rule kRoundMode{"round mode", "kernel_operator_vec_vconv_impl.h"};
inline constexpr Rule kRange{"range", "each instruction's page"};
inline constexpr Rule kAlignment{"alignment", "02_npu_check.md, ErrorRead4 and ErrorWrite4"};
inline constexpr Rule kOverlap{"overlap", "the API's general constraints"};
inline constexpr Rule kCapacity{"capacity", "InitBuffer.md, kernel_utils_constants.h"};
inline constexpr Rule kBounds{"bounds", "02_npu_check.md, ErrorRead3 and ErrorWrite2"};
inline constexpr Rule kUninitialised{"uninitialised", "02_npu_check.md, ErrorRead2"};
inline constexpr Rule kUnwritten{"unwritten", "docs/sim.md"};
inline constexpr Rule kOwnership{"ownership", "02_npu_check.md, ErrorRead1 and ErrorBuffer0"};
inline constexpr Rule kQueue{"queue", "kernel_tquebind_impl.h"};
inline constexpr Rule kFlags{"flags", "02_npu_check.md, ErrorSync3 and ErrorSync4"};
inline constexpr Rule kOrder{"order", "02_npu_check.md, ErrorSync1 and ErrorSync2"};
inline constexpr Rule kRace{"race", "02_npu_check.md, on cores that overwrite each other"};
}  // namespace rule

class Violation : public std::logic_error {
 public:
  using std::logic_error::logic_error;
};

template <class... Parts>
[[noreturn, gnu::cold, gnu::noinline]] void violate(const Rule& broken, Parts... parts) {
  std::ostringstream message;
  message << "breaks the rule \"" << broken.name << "\": ";
  (message << ... << parts) << " (see " << broken.source << ")";
  throw Violation(message.str());
}

inline void check_range(const char* instruction, const char* name, int64_t value, int64_t low,
                        int64_t high) {
  if (value < low || value > high) {
    violate(rule::kRange, instruction, "'s ", name, " is ", value, ", outside [", low, ", ", high,
            "]");
  }
}

}  // namespace aclnn_ops::model
