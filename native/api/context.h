// The one thing that the entry points ask of the runtime itself.
#pragma once

#include "acl/acl.h"

namespace aclnn_ops {

// Makes `context` current. Unless `previous` is null, it receives the context that was.
// Visible, because on `sim` it is part of the runtime's library, out of reach of a real CANN.
[[gnu::visibility("default")]] aclError switch_context(aclrtContext context,
                                                       aclrtContext* previous) noexcept;

}  // namespace aclnn_ops
