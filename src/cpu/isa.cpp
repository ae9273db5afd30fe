// Chooses among the builds of simd/.
#include "cpu/isa.h"

#include <atomic>
#include <cstring>
#include <iterator>

#include "aclnn_ops/cpu.h"
#include "api/error.h"
#include "cpu/kernels.h"

#if defined(__x86_64__)
#include <cpuid.h>
#endif

namespace aclnn_ops::cpu {

namespace {

struct Isa {
  const char* name;
  const char* with_lesser;  // A machine that runs one set runs all that follow it.
};

#if defined(__x86_64__)
constexpr Isa kIsas[] = {
    {"avx512", "avx512,avx2,baseline"},
    {"avx2", "avx2,baseline"},
    {"baseline", "baseline"},
};

const Isa* detect() {
  __builtin_cpu_init();
  unsigned eax, ebx, ecx = 0, edx;
  __get_cpuid(1, &eax, &ebx, &ecx, &edx);  // Clang 14 has no name for F16C.
  if (!__builtin_cpu_supports("avx2") || !__builtin_cpu_supports("fma") || !(ecx & bit_F16C)) {
    return &kIsas[2];
  }
  const bool wide = __builtin_cpu_supports("avx512f") && __builtin_cpu_supports("avx512bw") &&
                    __builtin_cpu_supports("avx512dq") && __builtin_cpu_supports("avx512vl");
  return &kIsas[wide ? 0 : 1];
}
#else
constexpr Isa kIsas[] = {{"neon", "neon"}};
const Isa* detect() { return kIsas; }
#endif

const Isa* const kBest = detect();
std::atomic<const Isa*> chosen{kBest};

}  // namespace

int chosen_isa() { return static_cast<int>(chosen.load() - kIsas); }

ACLNN_OPS_CHOOSE_KERNELS(IndexKernels, index_kernels, kIndexKernels)

}  // namespace aclnn_ops::cpu

using namespace aclnn_ops;

const char* aclnnOpsListIsas(void) { return cpu::kBest->with_lesser; }

const char* aclnnOpsGetIsa(void) { return cpu::chosen.load()->name; }

aclnnStatus aclnnOpsSetIsa(const char* name) {
  return guarded([name] {
    require_non_null(name, "name");
    const cpu::Isa* isa = cpu::kBest;
    while (isa != std::end(cpu::kIsas) && std::strcmp(isa->name, name) != 0) ++isa;
    require(isa != std::end(cpu::kIsas), "this machine has no instruction set '", name,
            "'; it runs ", aclnnOpsListIsas());
    cpu::chosen = isa;
  });
}
