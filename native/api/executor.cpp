#include "api/executor.h"

#include "api/context.h"
#include "opdev/common_types.h"

namespace aclnn_ops {

Executor::Executor(std::unique_ptr<Plan> plan, std::vector<Binding> bindings)
    : plan_(std::move(plan)),
      workspace_size_(plan_ ? plan_->workspace_size() : 0),
      bindings_(std::move(bindings)) {
  DeleteCache();  // The base class prepares a replay cache that a direct launch never fills.
}

void Executor::set_index_check(aclnnOpsIndexFault* report, bool before_writing) {
  const auto is_checked = [](const Binding& binding) {
    return binding.field == &Operands::index || binding.field == &Operands::offsets;
  };
  require(std::any_of(bindings_.begin() + 1, bindings_.end(), is_checked),
          "the executor is not a gather, a scatter or a segment operator");
  require(reinterpret_cast<uintptr_t>(report) % alignof(aclnnOpsIndexFault) == 0,
          "the report is not aligned");
  report_ = report;
  check_before_writing_ = before_writing;
}

void Executor::set_earlier_reports(const uintptr_t* reports, size_t count) {
  if (count > 0) require_non_null(reports, "earlier");
  require(report_ != nullptr, "call aclnnOpsSetIndexCheck with a report first");
  earlier_reports_ = reports;
  earlier_count_ = count;
}

void Executor::run(void* workspace, uint64_t workspace_size, aclrtStream stream) const {
  if (workspace_size_ > 0) require_non_null(workspace, "workspace");
  require(workspace_size >= workspace_size_, "the workspace has ", workspace_size,
          " bytes; stage one asked for ", workspace_size_);
  Axes<uint64_t> words;
  for (const Binding& binding : bindings_) {
    const View& view = binding.view;
    const bool has_address = view.count > 0 && view.tensor->GetStorageAddr() != nullptr;
    words.push_back(has_address ? reinterpret_cast<uintptr_t>(view.tensor->GetData())
                                : binding.bits);
  }
  Operands operands;
  operands.workspace = workspace;
  operands.report = report_;
  operands.earlier_reports = earlier_reports_;
  operands.earlier_count = earlier_count_;
  run_with(words.begin(), operands, stream);
}

void Executor::run_with(const uint64_t* words, Operands operands, aclrtStream stream) const {
  if (!plan_) return;
  if (workspace_size_ > 0) {
    require_non_null(operands.workspace, "workspace");
    require(reinterpret_cast<uintptr_t>(operands.workspace) % 32 == 0,
            "the workspace is not 32-byte aligned");
  }
  check(words);
  operands.check_before_writing |= check_before_writing_;
  for (const Binding& binding : bindings_) {
    const uint64_t word = *words++;
    if (binding.role == Binding::kNumber) {
      operands.*binding.number_field = word;
    } else {
      operands.*binding.field = reinterpret_cast<void*>(word);
    }
    if (binding.role == Binding::kOutputInPlace) {
      operands.check_before_writing = true;
      operands.in_place_begin = word + binding.view.begin;
      operands.in_place_end = word + binding.view.end;
    }
  }
  enqueue(plan_, operands, stream);
}

// Addresses may change between the stages, so they are checked here and not in stage one.
void Executor::check(const uint64_t* addresses) const {
  for (size_t i = 0; i < bindings_.size(); ++i) {
    const View& view = bindings_[i].view;
    if (view.count == 0) continue;
    if (addresses[i] == 0) fail(ACLNN_ERR_PARAM_NULLPTR, "the address of ", view.name, " is null");
    require((addresses[i] & (element_size(view.type) - 1)) == 0, view.name,
            " is not aligned to its elements");
    if (bindings_[i].role == Binding::kInput) continue;
    for (size_t j = 0; j < bindings_.size(); ++j) {
      const View& other = bindings_[j].view;
      if (j == 0 && bindings_[i].role == Binding::kOutputInPlace) {
        require(addresses[i] == addresses[j], "the call was planned in place, but ", view.name,
                " is no longer ", other.name);
      } else if (j != i && other.count > 0) {
        require(addresses[i] + view.end <= addresses[j] + other.begin ||
                    addresses[j] + other.end <= addresses[i] + view.begin,
                view.name, " overlaps ", other.name);
      }
    }
  }
}

aclnnStatus stage_two(void* workspace, uint64_t workspace_size, aclOpExecutor* executor,
                      aclrtStream stream) {
  return guarded([&] {
    require_non_null(executor, "executor");
    auto* ours = static_cast<Executor*>(executor);
    const std::unique_ptr<Executor> consumed(ours->IsRepeatable() ? nullptr : ours);
    ours->run(workspace, workspace_size, stream);
  });
}

}  // namespace aclnn_ops

int32_t aclnnOpsGetInterfaceVersion(void) { return ACLNN_OPS_INTERFACE_VERSION; }

aclnnStatus aclnnOpsSetIndexCheck(aclOpExecutor* executor, aclnnOpsIndexFault* report,
                                  bool beforeWriting) {
  return aclnn_ops::guarded([&] {
    aclnn_ops::require_non_null(executor, "executor");
    static_cast<aclnn_ops::Executor*>(executor)->set_index_check(report, beforeWriting);
  });
}

aclnnStatus aclnnOpsSetEarlierReports(aclOpExecutor* executor, const uintptr_t* earlier,
                                      size_t count) {
  return aclnn_ops::guarded([&] {
    aclnn_ops::require_non_null(executor, "executor");
    static_cast<aclnn_ops::Executor*>(executor)->set_earlier_reports(earlier, count);
  });
}

aclnnStatus aclnnOpsRun(const aclOpExecutor* executor, const uint64_t* operands,
                        size_t operandCount, uintptr_t workspace, uintptr_t report,
                        const uintptr_t* earlier, size_t earlierCount, aclrtContext context,
                        aclrtStream stream) {
  using namespace aclnn_ops;
  const auto check = [](aclError status) {
    if (status != ACL_SUCCESS) fail(status, "switching contexts failed with status ", status);
  };
  aclrtContext callers = nullptr;
  const aclnnStatus status = guarded([&] {
    require_non_null(executor, "executor");
    require_non_null(operands, "operands");
    if (earlierCount > 0) require_non_null(earlier, "earlier");
    const auto& ours = *static_cast<const Executor*>(executor);
    require(operandCount == ours.operand_count(), "there are ", operandCount,
            " operands, but stage one had ", ours.operand_count());
    require(report % alignof(aclnnOpsIndexFault) == 0, "the report is not aligned");
    Operands rest;
    rest.workspace = reinterpret_cast<void*>(workspace);
    rest.report = reinterpret_cast<aclnnOpsIndexFault*>(report);
    rest.earlier_reports = earlier;
    rest.earlier_count = earlierCount;
    if (context != nullptr) check(switch_context(context, &callers));
    ours.run_with(operands, rest, stream);
  });
  if (callers == nullptr || callers == context) return status;
  const aclError restored = switch_context(callers, nullptr);
  return status != ACLNN_SUCCESS ? status : guarded([&] { check(restored); });
}
