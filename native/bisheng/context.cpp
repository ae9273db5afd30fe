// The runtimes of cpu and sim are built with this file too.
#include "api/context.h"

aclError aclnn_ops::switch_context(aclrtContext context, aclrtContext* previous) noexcept {
  if (previous != nullptr) {
    const aclError status = aclrtGetCurrentContext(previous);
    if (status != ACL_SUCCESS && status != ACL_ERROR_RT_CONTEXT_NULL) return status;
    if (*previous == context) return ACL_SUCCESS;
  }
  return aclrtSetCurrentContext(context);
}
