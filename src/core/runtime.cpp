#include "core/runtime.h"

namespace aclnn_ops::core {

Runtime::Runtime(void** functions) {
#define ACLNN_CORE_TAKE(name) name = reinterpret_cast<decltype(name)>(*functions++);
  ACLNN_CORE_FUNCTIONS(ACLNN_CORE_TAKE)
}

Failure Runtime::describe(aclError status, std::string call) const {
  Failure failure{ACLNN_CORE_CALL_FAILED, status, std::move(call)};
  for (const auto read : {aclnnOpsGetLastError, aclGetRecentErrMsg}) {
    const char* text = read != nullptr ? read() : nullptr;
    if (text == nullptr || *text == 0) continue;
    if (!failure.text.empty()) failure.text += "; ";
    failure.text += text;
  }
  return failure;
}

aclrtContext Runtime::current_context() const {
  aclrtContext context = nullptr;
  const aclError status = aclrtGetCurrentContext(&context);
  if (status != ACL_ERROR_RT_CONTEXT_NULL) check(status, "aclrtGetCurrentContext");
  return context;
}

aclrtContext Runtime::enter(Context context) const {
  if (context.handle == nullptr) return nullptr;
  const aclrtContext callers = current_context();
  if (callers == context.handle) return nullptr;
  ACLNN_CORE_CALL(*this, aclrtSetCurrentContext, context.handle);
  return callers;
}

// CANN accepts a destroyed context as the current one, and only its use fails.
void Runtime::check_alive() const {
  int32_t device = 0;
  const aclError status = aclrtGetDevice(&device);
  if (status == ACL_SUCCESS) return;
  Failure failure = describe(status, "aclrtGetDevice");
  failure.is_context_gone = status == ACL_ERROR_RT_CONTEXT_NULL;
  throw failure;
}

}  // namespace aclnn_ops::core

bool aclnnCoreIsOutOfMemory(int32_t status) {
  return status == ACL_ERROR_RT_MEMORY_ALLOCATION || status == ACL_ERROR_BAD_ALLOC ||
         status == ACL_ERROR_RT_DEVICE_OOM;
}

const char* aclnnCoreListFunctions(void) {
#define ACLNN_CORE_NAME(name) "," #name
  return &ACLNN_CORE_FUNCTIONS(ACLNN_CORE_NAME)[1];
}
