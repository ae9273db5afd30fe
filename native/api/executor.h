// What stage one hands to stage two: a plan, and the tensors whose addresses it runs on.
#pragma once

#include <memory>
#include <vector>

#include "api/backend.h"
#include "api/error.h"
#include "api/view.h"
#include "opdev/op_executor.h"

namespace aclnn_ops {

// One operand, and the field of Operands that receives it.
struct Binding {
  enum Role {
    kInput,
    kOutput,
    kOutputInPlace,  // At the first argument's address.
    kNumber,         // No tensor, but bits for `number_field`.
  };
  static Binding number(uint64_t bits, uint64_t Operands::* to = &Operands::value) {
    return {{}, nullptr, kNumber, bits, to};
  }

  View view;
  void* Operands::* field;
  Role role;
  uint64_t bits = 0;
  uint64_t Operands::* number_field = nullptr;
};

// Deriving from CANN's executor lets libnnopbase destroy ours and make it repeatable.
class Executor final : public aclOpExecutor {
 public:
  // A null plan has nothing to do. The bindings are in the order of stage one's arguments, and a
  // tensor that was null has none.
  Executor(std::unique_ptr<Plan> plan, std::vector<Binding> bindings);

  uint64_t workspace_size() const { return workspace_size_; }
  size_t operand_count() const { return bindings_.size(); }
  void set_index_check(aclnnOpsIndexFault* report, bool before_writing);
  void set_earlier_reports(const uintptr_t* reports, size_t count);

  // Runs at the addresses that the descriptors hold now.
  void run(void* workspace, uint64_t workspace_size, aclrtStream stream) const;
  // Runs with one word for each binding. `operands` brings the workspace and the reports.
  void run_with(const uint64_t* words, Operands operands, aclrtStream stream) const;

 private:
  void check(const uint64_t* addresses) const;

  std::shared_ptr<const Plan> plan_;
  uint64_t workspace_size_;
  std::vector<Binding> bindings_;
  aclnnOpsIndexFault* report_ = nullptr;
  bool check_before_writing_ = false;
  const uintptr_t* earlier_reports_ = nullptr;
  size_t earlier_count_ = 0;
};

// The whole of a GetWorkspaceSize entry point; `prepare` validates and returns an Executor.
template <class Prepare>
aclnnStatus stage_one(uint64_t* workspace_size, aclOpExecutor** executor, const Prepare& prepare) {
  return guarded([&] {
    require_non_null(workspace_size, "workspaceSize");
    require_non_null(executor, "executor");
    std::unique_ptr<Executor> prepared = prepare();
    *workspace_size = prepared->workspace_size();
    *executor = prepared.release();
  });
}

aclnnStatus stage_two(void* workspace, uint64_t workspace_size, aclOpExecutor* executor,
                      aclrtStream stream);

template <class... Bindings>
std::unique_ptr<Executor> make_executor(std::unique_ptr<Plan> plan, const Bindings&... bindings) {
  std::vector<Binding> all;  // A list in braces would copy each one twice.
  all.reserve(sizeof...(bindings));
  (all.push_back(bindings), ...);
  return std::make_unique<Executor>(std::move(plan), std::move(all));
}

}  // namespace aclnn_ops
