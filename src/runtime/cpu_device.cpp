// What joins the host runtime and the CPU kernels into the cpu device.
#include <cstdlib>

#include "aclnn_ops/cpu.h"
#include "api/executor.h"
#include "runtime/capture.h"
#include "runtime/context.h"
#include "runtime/write_turns.h"

const aclnn_ops::runtime::Hardware aclnn_ops::runtime::kHardware{"host", 1, false};

namespace aclnn_ops {
namespace {

bool holds_fault(uintptr_t report) {
  const auto* slots = reinterpret_cast<const aclnnOpsIndexFault*>(report);
  return std::any_of(slots, slots + ACLNN_OPS_INDEX_REPORT_SLOTS,
                     [](const aclnnOpsIndexFault& slot) { return slot.position >= 0; });
}

void run_now(const Plan& plan, const Operands& operands) {
  if (operands.earlier_count > 0) {
    require_non_null(operands.report, "report");
    std::fill_n(operands.report, ACLNN_OPS_INDEX_REPORT_SLOTS, aclnnOpsIndexFault{-1, 0});
    const uintptr_t* earlier = operands.earlier_reports;
    if (std::any_of(earlier, earlier + operands.earlier_count, holds_fault)) {
      Operands stopped = operands;
      stopped.is_stopped = true;
      if (operands.index != nullptr && operands.in_place_end > 0) plan.run(stopped, nullptr);
      if (operands.report[0].position < 0) operands.report[0].position = INT64_MAX;
      return;
    }
  }
  const runtime::WriteTurn turn(operands.in_place_begin, operands.in_place_end);
  plan.run(operands, nullptr);
}

}  // namespace

void enqueue(const std::shared_ptr<const Plan>& plan, const Operands& operands,
             aclrtStream stream) {
  if (stream != nullptr && runtime::may_be_capturing()) {
    runtime::Lock lock = runtime::lock_runtime();
    if (const auto graph = runtime::find_stream(lock, stream)->capture) {
      const std::vector<uintptr_t> earlier(operands.earlier_reports,
                                           operands.earlier_reports + operands.earlier_count);
      graph->tasks.emplace_back([plan, operands, earlier] {
        Operands recorded = operands;
        recorded.earlier_reports = earlier.data();
        run_now(*plan, recorded);
      });
      return;
    }
  }
  run_now(*plan, operands);
}

}  // namespace aclnn_ops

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
