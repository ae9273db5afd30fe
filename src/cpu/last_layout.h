// Lets tests and benchmarks see which of an operator's layouts a call took.
#pragma once

namespace aclnn_ops::cpu {

// For aclnnOpsGetLastLayout. A plan calls it as it runs, on the caller's thread, with a literal.
void note_layout(const char* name);

}  // namespace aclnn_ops::cpu
