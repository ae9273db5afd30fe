// The launches between aclnnOpsStartModelTimeline and aclnnOpsStopModelTimeline.
#pragma once

#include "model/timeline/trace.h"

namespace aclnn_ops::model {

// Otherwise cores keep no traces, and the timeline costs nothing.
bool is_recording();

// The names must last as long as the library.
void record_launch(const char* kernel, const char* variant, const std::deque<Trace>& traces);

}  // namespace aclnn_ops::model
