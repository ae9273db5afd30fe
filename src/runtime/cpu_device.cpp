// What joins the host runtime and the CPU kernels into the cpu device.
#include <cstdlib>

#include "aclnn_ops/cpu.h"
#include "api/executor.h"
#include "runtime/call.h"

const aclnn_ops::runtime::Hardware aclnn_ops::runtime::kHardware{"host", 1, false};

void aclnn_ops::enqueue(const std::shared_ptr<const Plan>& plan, const Operands& operands,
                        aclrtStream stream) {
  plan->run(operands, stream);
}

aclnnStatus aclnnOpsReplay(const aclOpExecutor* executor, void* first, void* second, void* third,
                           void* fourth, bool checkBeforeWriting) {
  using namespace aclnn_ops;
  return guarded([&] {
    require_non_null(executor, "executor");
    const auto& ours = *static_cast<const Executor*>(executor);
    Operands operands;
    operands.check_before_writing = checkBeforeWriting;
    const uint64_t size = ours.workspace_size();
    if (size > 0 && posix_memalign(&operands.workspace, 64, size) != 0) throw std::bad_alloc();
    const std::unique_ptr<void, void (*)(void*)> workspace(operands.workspace, std::free);
    const auto word = [](void* address) { return reinterpret_cast<uintptr_t>(address); };
    const uint64_t words[] = {word(first), word(second), word(third), word(fourth)};
    require(ours.operand_count() <= std::size(words), "use aclnnOpsRun for over four operands");
    ours.run_with(words, operands, nullptr);
  });
}
