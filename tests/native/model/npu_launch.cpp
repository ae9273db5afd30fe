// The launch layer of the NPU build, on a double of the runtime calls that it makes.
#include <cstdint>
#include <cstdio>
#include <utility>

#include "acl/acl.h"

enum {
  ACL_RT_THREAD_LEVEL = 0,
  ACL_DEVICE_INFO_VECTOR_CORE_NUM = 1,
  ACL_RT_DEV_RES_VECTOR_CORE = 1
};

static aclError last_error = ACL_SUCCESS;
static aclError device_status = ACL_SUCCESS;
static int64_t vector_cores = 40;
static uint32_t core_limit = 40;
static const char* soc_name = "Ascend910B3";
static aclrtFloatOverflowMode overflow_mode = ACL_RT_OVERFLOW_MODE_INFNAN;
static int error_readings = 0;
static int table_readings = 0;
static uint32_t task_id = 0;

static aclError aclrtGetThreadLastTaskId(uint32_t* task) {
  *task = task_id;
  return ACL_SUCCESS;
}

static aclError aclrtGetLastError(int) {
  ++error_readings;
  return std::exchange(last_error, ACL_SUCCESS);
}

static aclError aclGetDeviceCapability(uint32_t device, int, int64_t* value) {
  ++table_readings;
  *value = vector_cores;
  return device == 3 ? ACL_SUCCESS : ACL_ERROR_RT_INVALID_DEVICEID;
}

static aclError aclrtGetResInCurrentThread(int, uint32_t* value) {
  *value = core_limit;
  return device_status;
}

const char* aclrtGetSocName() { return soc_name; }

aclError aclrtGetDevice(int32_t* device) {
  *device = 3;
  return device_status;
}

aclError aclrtGetDeviceSatMode(aclrtFloatOverflowMode* mode) {
  *mode = overflow_mode;
  return ACL_SUCCESS;
}

#include "bisheng/launch.cpp"
#include "tiling/saturation.h"

using namespace aclnn_ops::ascend;
using aclnn_ops::guarded;

static int failures = 0;

static void expect(bool holds, const char* what) {
  if (!holds) std::printf("FAILED: %s\n", what);
  failures += !holds;
}

// The stream numbers its tasks from `first_task`, and the second launch ends with `status`.
static aclnnStatus run_three_launches(uint32_t first_task, aclError status) {
  error_readings = 0;
  return guarded([=] {
    begin_run({}, 0);
    task_id = first_task;
    end_launch("first");
    if (status == ACL_SUCCESS) ++task_id;
    if (status != ACL_SUCCESS) last_error = status;
    end_launch("second");
    ++task_id;
    end_launch("third");
  });
}

static void a_failed_launch_is_noticed() {
  last_error = ACL_ERROR_RT_MEMORY_ALLOCATION;
  expect(run_three_launches(1, ACL_SUCCESS) == ACLNN_SUCCESS, "an earlier error is not ours");
  expect(error_readings == 0, "launches that succeed do not read the last error");
  last_error = ACL_ERROR_RT_STREAM_CONTEXT;
  expect(run_three_launches(7, last_error) == ACL_ERROR_RT_STREAM_CONTEXT, "a repeated one is");
  expect(error_readings == 1, "a failure reads it once");
  expect(run_three_launches(task_id, ACL_SUCCESS) == ACLNN_SUCCESS && error_readings == 1,
         "another stream may give a task the same number");
}

// First, since a chip that has passed is not checked again.
static void other_chips_are_refused() {
  device_status = ACL_ERROR_RT_CONTEXT_NULL;
  expect(guarded(core_count) == ACL_ERROR_RT_CONTEXT_NULL, "no device is an error");
  device_status = ACL_SUCCESS;
  for (const char* other : {"Ascend310P3", static_cast<const char*>(nullptr)}) {
    soc_name = other;
    expect(guarded(core_count) == ACLNN_ERR_RUNTIME_ERROR, "another chip is an error");
  }
  soc_name = "Ascend910B";  // Of the generation before, despite its name.
  vector_cores = 0;
  expect(guarded(core_count) == ACLNN_ERR_RUNTIME_ERROR, "no cores is an error");
  soc_name = "Ascend910B3";
  vector_cores = 40;
}

static void plans_keep_to_the_threads_limit() {
  expect(core_count() == 40, "the current device's cores are counted");
  table_readings = 0;
  core_limit = 10;
  expect(core_count() == 10 && table_readings == 0, "a limit is seen without the platform tables");
  core_limit = 100;
  expect(core_count() == ACLNN_OPS_INDEX_REPORT_SLOTS, "each core has a slot in a report");
  core_limit = 0;
  expect(guarded(core_count) == ACLNN_ERR_RUNTIME_ERROR, "a limit of 0 is an error");
  device_status = ACL_ERROR_RT_CONTEXT_NULL;
  expect(guarded(core_count) == ACL_ERROR_RT_CONTEXT_NULL, "so is a lost device");
}

static void saturation_is_refused_for_half_types() {
  const auto status = [](aclDataType type) { return guarded([=] { converting(type, nullptr); }); };
  expect(status(ACL_FLOAT16) == ACLNN_SUCCESS, "the default mode keeps inf and NaN");
  overflow_mode = ACL_RT_OVERFLOW_MODE_SATURATION;
  expect(status(ACL_FLOAT16) == ACLNN_ERR_RUNTIME_ERROR, "float16 would saturate");
  expect(status(ACL_BF16) == ACLNN_ERR_RUNTIME_ERROR, "bfloat16 would saturate");
  expect(status(ACL_FLOAT) == ACLNN_SUCCESS, "float32 never saturates");
}

int main() {
  a_failed_launch_is_noticed();
  other_chips_are_refused();
  plans_keep_to_the_threads_limit();
  saturation_is_refused_for_half_types();
  return failures == 0 ? 0 : 1;
}
