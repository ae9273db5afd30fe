// Turns a call's operands into the views that its kernel takes, and says whether it can take them.
//
// Stage one checks the rules of each operator. What is refused here is what stage one cannot see,
// would let pass, or needs a copy for. Python then names the mistake, or makes the copy.
#pragma once

#include "core/call.h"

namespace aclnn_ops::core {

// Needs no addresses. `facts`, if any, learns how the kernel will count an index's positions.
bool arrange(Call& call, Facts* facts);

enum class Sharing { kUnfit, kApart, kInPlace };
// How the outputs lie among the other operands, once all have their addresses.
Sharing find_sharing(const Call& call);

}  // namespace aclnn_ops::core
