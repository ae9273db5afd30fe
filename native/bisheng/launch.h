// How a kernel starts on an NPU. The sim build finds src/model/include/launch.h instead.
#pragma once

namespace aclnn_ops::ascend {

// <<<>>> returns nothing, but the runtime keeps a failed launch's status as the thread's last
// error. begin_run of tiling/device.h clears that, and this throws it as an Error.
void end_launch(const char* kernel);

}  // namespace aclnn_ops::ascend

// ACLNN_OPS_LAUNCH(cores, stream, kernel)(arguments...);
// The loop runs once: it is there to put end_launch after the arguments.
// clang-format off
#define ACLNN_OPS_LAUNCH(cores, stream, ...)                           \
  for (bool pending = true; pending;                                   \
       pending = false, ::aclnn_ops::ascend::end_launch(#__VA_ARGS__)) \
    __VA_ARGS__<<<(cores), nullptr, (stream)>>>
// clang-format on
