// A device's C functions, which Python has found, and what becomes of their statuses.
#pragma once

#include <memory>
#include <string>

#include "aclnn_ops/extensions.h"
#include "aclnn_ops/sim.h"
#include "aclnn_ops/vendor.h"
#include "core/interface.h"
#include "core/small_vector.h"

namespace aclnn_ops::core {

// clang-format off
#define ACLNN_CORE_FUNCTIONS(X) \
  X(aclGetRecentErrMsg) X(aclrtGetDevice) X(aclrtGetCurrentContext) X(aclrtSetCurrentContext) \
  X(aclrtMalloc) X(aclrtFree) X(aclrtMallocHost) X(aclrtFreeHost) X(aclrtMemcpy) \
  X(aclrtMemcpyAsync) X(aclrtCreateStream) X(aclrtDestroyStream) X(aclrtStreamQuery) \
  X(aclrtSynchronizeStreamWithTimeout) X(aclrtStreamWaitEvent) X(aclrtCreateEventExWithFlag) \
  X(aclrtDestroyEvent) X(aclrtRecordEvent) X(aclrtQueryEventStatus) \
  X(aclrtSynchronizeEventWithTimeout) X(aclrtEventElapsedTime) X(aclmdlRICaptureBegin) \
  X(aclmdlRICaptureEnd) X(aclmdlRICaptureGetInfo) X(aclmdlRIExecuteAsync) X(aclmdlRIDestroy) \
  X(aclCreateTensor) X(aclCreateScalar) X(aclCreateIntArray) X(aclCreateFloatArray) \
  X(aclCreateBoolArray) X(aclCreateTensorList) X(aclCreateScalarList) X(aclDestroyTensor) \
  X(aclDestroyScalar) X(aclDestroyIntArray) X(aclDestroyFloatArray) X(aclDestroyBoolArray) \
  X(aclDestroyTensorList) X(aclDestroyScalarList) X(aclDestroyAclOpExecutor) \
  X(aclnnOpsGetLastError) X(aclnnOpsSetIndexCheck) X(aclnnOpsSetEarlierReports) \
  X(aclnnOpsScatterGetWorkspaceSize) X(aclnnOpsScatter) X(aclnnOpsSimRenew) \
  X(aclnnMaximumGetWorkspaceSize) X(aclnnMaximum) X(aclrtGetDeviceSatMode)
// clang-format on

// What Python needs to word a call's bad index. See aclnnCoreFailure.
struct Facts {
  SmallVector<int64_t, 32> words;
  // A kernel counts positions over an index that is repeated for each slice.
  int64_t slice_size = 1;
  int64_t index_size = INT64_MAX;
  bool is_gate = false;  // The call has no index, and its report repeats those that stopped it.
};

// The core's exception.
struct Failure {
  aclnnCoreFailureKind kind;
  aclError status = ACL_SUCCESS;
  std::string call = {};
  std::string text = {};
  std::shared_ptr<const Facts> facts = {};
  int64_t position = 0;
  int64_t value = 0;
  bool spared_target = false;
  bool is_context_gone = false;  // The owner of a borrowed context has destroyed it.
};

using Addresses = SmallVector<uintptr_t, 8>;

struct Context {
  aclrtContext handle = nullptr;  // Null on cpu, whose runtime needs none.
  bool is_borrowed = false;       // Its owner may destroy it at any time.
};

struct Runtime {
#define ACLNN_CORE_FIELD(name) decltype(&::name) name = nullptr;
  ACLNN_CORE_FUNCTIONS(ACLNN_CORE_FIELD)
#undef ACLNN_CORE_FIELD

  explicit Runtime(void** functions);

  // Call it at once, on the thread that failed, or the libraries' texts are gone.
  Failure describe(aclError status, std::string call) const;

  void check(aclError status, const char* call) const {
    if (status != ACL_SUCCESS) throw describe(status, call);
  }

  aclrtContext current_context() const;

  // Runs `body` with the context current, and then restores the caller's.
  template <class Body>
  void in_context(Context context, const Body& body) const {
    const aclrtContext callers = enter(context);
    try {
      if (context.is_borrowed) check_alive();
      body();
    } catch (...) {
      if (callers != nullptr) aclrtSetCurrentContext(callers);
      throw;
    }
    if (callers != nullptr) check(aclrtSetCurrentContext(callers), "aclrtSetCurrentContext");
  }

 private:
  // Returns the context to restore, if any. CANN cannot leave a thread without one again.
  aclrtContext enter(Context context) const;
  void check_alive() const;
};

#define ACLNN_CORE_CALL(runtime, name, ...) (runtime).check((runtime).name(__VA_ARGS__), #name)

inline void* to_pointer(uintptr_t address) { return reinterpret_cast<void*>(address); }
inline uintptr_t to_address(const void* pointer) { return reinterpret_cast<uintptr_t>(pointer); }

// Runs a function when its scope ends, in whichever way.
template <class Action>
class AtExit {
 public:
  explicit AtExit(Action action) : action_(std::move(action)) {}
  AtExit(const AtExit&) = delete;
  ~AtExit() { action_(); }

 private:
  Action action_;
};

}  // namespace aclnn_ops::core
