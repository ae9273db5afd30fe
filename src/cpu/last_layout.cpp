#include "cpu/last_layout.h"

#include "aclnn_ops/cpu.h"

namespace {
thread_local const char* last_layout = "";
}

void aclnn_ops::cpu::note_layout(const char* name) { last_layout = name; }

const char* aclnnOpsGetLastLayout(void) { return last_layout; }
