// The calls of CANN's runtime around a launch. The sim build has src/model/launch.cpp instead.
#include "kernels/launch.h"

#include <algorithm>
#include <atomic>
#include <string>
#include <utility>

#include "kernels/chip.h"
#include "tiling/cores.h"
#include "tiling/device.h"

namespace aclnn_ops::ascend {
namespace {

// Reads the platform's tables, which is slow.
int64_t count_vector_cores() {
  int32_t device = 0;
  int64_t cores = 0;
  aclError status = aclrtGetDevice(&device);
  if (status == ACL_SUCCESS) {
    status = aclGetDeviceCapability(static_cast<uint32_t>(device), ACL_DEVICE_INFO_VECTOR_CORE_NUM,
                                    &cores);
  }
  if (status != ACL_SUCCESS) fail(status, "cannot count the current device's vector cores");
  return cores;
}

// Elsewhere the kernels would fail to register, and later launches would do nothing in silence.
void check_chip() {
  const int64_t cores = count_vector_cores();
  const char* soc = aclrtGetSocName();
  const std::string name = soc == nullptr ? "an unknown device" : soc;
  const auto begins_name = [&](const char* prefix) { return name.rfind(prefix, 0) == 0; };
  if (cores < 1 || std::none_of(std::begin(kChipPrefixes), std::end(kChipPrefixes), begins_name)) {
    fail(ACLNN_ERR_RUNTIME_ERROR, "these kernels are built for an Atlas A2 or A3, not for ", name);
  }
}

// The cores that the host program allows this thread, as for CANN's own operators.
int64_t allowed_cores() {
#if ACL_MAJOR_VERSION == 1 && ACL_MINOR_VERSION < 16  // Headers before CANN 8.5 lack the call.
  return count_vector_cores();
#else
  uint32_t cores = 0;
  const aclError status = aclrtGetResInCurrentThread(ACL_RT_DEV_RES_VECTOR_CORE, &cores);
  if (status != ACL_SUCCESS) fail(status, "cannot ask how many vector cores this thread may use");
  return cores;
#endif
}

std::atomic<bool> chip_is_checked{false};  // The runtime serves one kind of chip in a process.

// The runtime notes the number of each task that a thread has enqueued, and of no failed one.
uint32_t last_task() {
  uint32_t task = 0;
  aclrtGetThreadLastTaskId(&task);
  return task;
}

thread_local uint32_t task_before_launch = 0;

}  // namespace

int core_count() {
  if (!chip_is_checked) {
    check_chip();
    chip_is_checked = true;
  }
  const int64_t cores = allowed_cores();
  if (cores < 1) fail(ACLNN_ERR_RUNTIME_ERROR, "this thread is limited to no vector cores at all");
  return static_cast<int>(std::min<int64_t>(cores, ACLNN_OPS_INDEX_REPORT_SLOTS));
}

bool is_saturating() {
  aclrtFloatOverflowMode mode = ACL_RT_OVERFLOW_MODE_UNDEF;
  const aclError status = aclrtGetDeviceSatMode(&mode);
  if (status != ACL_SUCCESS) fail(status, "cannot ask for the device's overflow mode");
  return mode == ACL_RT_OVERFLOW_MODE_SATURATION;
}

void begin_run(const Operands&, uint64_t) { task_before_launch = last_task(); }

// Each reading of the thread's last error costs a line in the runtime's log, and that error may be
// an older call's. So it is read only if no new task shows. That alone proves no failure, because
// each stream numbers its own tasks.
void end_launch(const char* kernel) {
  const uint32_t task = last_task();
  if (task != std::exchange(task_before_launch, task)) return;
  const aclError status = aclrtGetLastError(ACL_RT_THREAD_LEVEL);
  if (status != ACL_SUCCESS) fail(status, "the launch of ", kernel, " failed with status ", status);
}

void allow_unwritten(const void*) {}

void name_variant(const char*) {}

}  // namespace aclnn_ops::ascend
