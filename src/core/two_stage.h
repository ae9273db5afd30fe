// The two stages of any aclnn operator. They run back to back on one thread, as CANN needs.
#pragma once

#include "core/call.h"

namespace aclnn_ops::core {

// Owns a call's descriptors and its executor. All methods need the stream's context.
class TwoStage {
 public:
  TwoStage(const Runtime& runtime, const Call& call) : runtime_(runtime), call_(call) {}
  TwoStage(const TwoStage&) = delete;
  ~TwoStage() { destroy(); }

  // Stage one. Returns the size of the workspace.
  uint64_t plan();
  // Stage two. One of our kernels checks its index into `report`, unless that is 0, and applies an
  // update in place only if the reports `gates` are clean.
  void launch(uintptr_t workspace, uintptr_t report, const Addresses& gates, aclrtStream stream);
  // Frees the descriptors, and unlike the destructor tells of a failure in that.
  void finish();

 private:
  struct Descriptor {
    int kind;  // Of the operand.
    const void* handle;
  };

  const void* describe(const Operand& operand);
  const void* describe_tensor(const Tensor& tensor);
  const void* describe_list(const Operand& list);
  const void* describe_axes(uint64_t axes);
  const void* own(int kind, const void* handle, const char* creator);
  // Returns the first call that failed, or null.
  const char* destroy();

  const Runtime& runtime_;
  const Call& call_;
  SmallVector<Descriptor, 12> descriptors_;
  aclOpExecutor* executor_ = nullptr;
  uint64_t workspace_size_ = 0;
  aclError destroy_status_ = ACL_SUCCESS;
};

}  // namespace aclnn_ops::core
