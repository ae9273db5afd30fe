// A program as one would write it for CANN, from aclInit to aclFinalize. It runs on cpu and on sim.
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "acl/acl.h"
#include "aclnn_ops/extensions.h"
#include "aclnn_ops/usage.h"
#include "aclnnop/aclnn_gather.h"
#include "aclnnop/aclnn_scatter.h"
#include "aclnnop/aclnn_scatter_add.h"
#include "aclnnop/aclnn_std_mean_correction.h"
#include "opdev/op_errno.h"

#define EXPECT(actual, expected) expect((actual) == (expected), #actual " == " #expected, __LINE__)
#define OK(call) EXPECT(call, ACL_SUCCESS)

static void expect(bool holds, const char* text, int line) {
  if (holds) return;
  fprintf(stderr, "line %d: expected %s\n", line, text);
  exit(1);
}

typedef struct {
  void* memory;
  aclTensor* tensor;
  size_t bytes;
} Matrix;

static aclrtStream stream;

// Of 4-byte elements.
static Matrix create(int64_t rows, int64_t columns, aclDataType type, const void* values) {
  const int64_t shape[] = {rows, columns};
  Matrix m = {NULL, NULL, (size_t)(rows * columns) * 4};
  OK(aclrtMalloc(&m.memory, m.bytes, ACL_MEM_MALLOC_HUGE_FIRST));
  if (values) OK(aclrtMemcpy(m.memory, m.bytes, values, m.bytes, ACL_MEMCPY_HOST_TO_DEVICE));
  m.tensor = aclCreateTensor(shape, 2, type, NULL, 0, ACL_FORMAT_ND, shape, 2, m.memory);
  EXPECT(m.tensor != NULL, true);
  return m;
}

static void destroy(Matrix m) {
  OK(aclDestroyTensor(m.tensor));
  OK(aclrtFree(m.memory));
}

static bool holds(Matrix m, const void* values) {
  char host[64];
  OK(aclrtMemcpy(host, sizeof host, m.memory, m.bytes, ACL_MEMCPY_DEVICE_TO_HOST));
  return memcmp(host, values, m.bytes) == 0;
}

typedef aclnnStatus (*StageTwo)(void*, uint64_t, aclOpExecutor*, aclrtStream);

static void run(StageTwo stage_two, uint64_t size, aclOpExecutor* executor) {
  void* workspace = NULL;
  if (size > 0) OK(aclrtMalloc(&workspace, size, ACL_MEM_MALLOC_HUGE_FIRST));
  OK(stage_two(workspace, size, executor, stream));
  OK(aclrtSynchronizeStream(stream));
  if (size > 0) OK(aclrtFree(workspace));
}

static void statistics(Matrix x) {
  Matrix std = create(2, 1, ACL_FLOAT, NULL), mean = create(2, 1, ACL_FLOAT, NULL);
  const int64_t last = -1;
  aclIntArray* dim = aclCreateIntArray(&last, 1);
  uint64_t size = 0;
  aclOpExecutor* executor = NULL;
  OK(aclnnStdMeanCorrectionGetWorkspaceSize(x.tensor, dim, 1, true, std.tensor, mean.tensor, &size,
                                            &executor));
  run(aclnnStdMeanCorrection, size, executor);
  EXPECT(holds(std, (float[]){1, 2}) && holds(mean, (float[]){2, 6}), true);

  executor = NULL;
  EXPECT(aclnnStdMeanCorrectionGetWorkspaceSize(NULL, dim, 1, true, std.tensor, mean.tensor, &size,
                                                &executor),
         ACLNN_ERR_PARAM_NULLPTR);
  EXPECT(aclnnStdMeanCorrectionGetWorkspaceSize(x.tensor, dim, 1, false, std.tensor, mean.tensor,
                                                &size, &executor),
         ACLNN_ERR_PARAM_INVALID);
  EXPECT(strcmp(aclnnOpsGetLastError(), "stdOut has shape [2, 1]; expected [2]"), 0);
  EXPECT(executor, NULL);
  OK(aclDestroyIntArray(dim));
  destroy(std);
  destroy(mean);
}

static void indexing(Matrix x) {
  Matrix index = create(2, 2, ACL_INT32, (int32_t[]){2, 0, 1, 1});
  Matrix picked = create(2, 2, ACL_FLOAT, NULL), again = create(2, 2, ACL_FLOAT, NULL);
  uint64_t size = 0;
  aclOpExecutor* executor = NULL;
  OK(aclnnGatherGetWorkspaceSize(x.tensor, 1, index.tensor, picked.tensor, &size, &executor));
  OK(aclSetAclOpExecutorRepeatable(executor));
  run(aclnnGather, size, executor);
  OK(aclSetOutputTensorAddr(executor, 0, picked.tensor, again.memory));
  run(aclnnGather, size, executor);
  OK(aclDestroyAclOpExecutor(executor));
  EXPECT(holds(picked, (float[]){3, 1, 6, 6}) && holds(again, (float[]){3, 1, 6, 6}), true);

  OK(aclnnScatterGetWorkspaceSize(x.tensor, 1, index.tensor, again.tensor, 1, x.tensor, &size,
                                  &executor));
  run(aclnnScatter, size, executor);
  EXPECT(holds(x, (float[]){2, 2, 6, 4, 18, 8}), true);
  EXPECT(aclnnScatterGetWorkspaceSize(x.tensor, 1, index.tensor, again.tensor, 3, x.tensor, &size,
                                      &executor),
         ACLNN_ERR_PARAM_INVALID);
  OK(aclnnScatterReduceGetWorkspaceSize(x.tensor, 1, index.tensor, again.tensor, 4, true, x.tensor,
                                        &size, &executor));
  run(aclnnScatterReduce, size, executor);
  EXPECT(holds(x, (float[]){1, 2, 3, 4, 6, 8}), true);

  // A failing stage two frees its executor too, as the count at the end shows.
  OK(aclnnGatherGetWorkspaceSize(again.tensor, 1, index.tensor, again.tensor, &size, &executor));
  EXPECT(aclnnGather(x.memory, size, executor, stream), ACLNN_ERR_PARAM_INVALID);
  EXPECT(strcmp(aclnnOpsGetLastError(), "out overlaps self"), 0);
  destroy(index);
  destroy(picked);
  destroy(again);
}

static void other_scatters(void) {
  Matrix x = create(1, 3, ACL_FLOAT, (float[]){1, 2, 3}), out = create(1, 3, ACL_FLOAT, NULL);
  Matrix index = create(1, 2, ACL_INT32, (int32_t[]){2, 2});
  Matrix src = create(1, 2, ACL_FLOAT, (float[]){4, 5});
  aclScalar* two = aclCreateScalar(&(int64_t){2}, ACL_INT64);
  uint64_t size = 0;
  aclOpExecutor* executor = NULL;
  OK(aclnnScatterAddGetWorkspaceSize(x.tensor, 1, index.tensor, src.tensor, out.tensor, &size,
                                     &executor));
  run(aclnnScatterAdd, size, executor);
  EXPECT(holds(out, (float[]){1, 2, 12}), true);
  OK(aclnnScatterValueGetWorkspaceSize(x.tensor, -1, index.tensor, two, 2, out.tensor, &size,
                                       &executor));
  run(aclnnScatterValue, size, executor);
  EXPECT(holds(out, (float[]){1, 2, 12}) && holds(x, (float[]){1, 2, 3}), true);
  OK(aclnnInplaceScatterGetWorkspaceSize(x.tensor, 1, index.tensor, src.tensor, 0, &size,
                                         &executor));
  run(aclnnInplaceScatter, size, executor);
  OK(aclnnInplaceScatterValueGetWorkspaceSize(x.tensor, 1, index.tensor, two, 1, &size, &executor));
  run(aclnnInplaceScatterValue, size, executor);
  EXPECT(holds(x, (float[]){1, 2, 9}), true);
  EXPECT(aclnnInplaceScatterGetWorkspaceSize(x.tensor, 1, index.tensor, NULL, 0, &size, &executor),
         ACLNN_ERR_PARAM_NULLPTR);
  EXPECT(aclnnInplaceScatterValueGetWorkspaceSize(x.tensor, 1, index.tensor, NULL, 0, &size,
                                                  &executor),
         ACLNN_ERR_PARAM_NULLPTR);
  OK(aclDestroyScalar(two));
  destroy(x);
  destroy(out);
  destroy(index);
  destroy(src);
}

// The bits that a value of one type leaves in a tensor of another, or -1 if it is refused.
static int64_t converted(void* value, aclDataType from, aclDataType to) {
  Matrix words = create(1, 2, ACL_INT32, (int32_t[]){0, 0});
  Matrix index = create(1, 1, ACL_INT32, (int32_t[]){0});
  const int64_t shape[] = {1, 1};
  aclTensor* self = aclCreateTensor(shape, 2, to, NULL, 0, ACL_FORMAT_ND, shape, 2, words.memory);
  aclScalar* scalar = aclCreateScalar(value, from);
  uint64_t size = 0;
  aclOpExecutor* executor = NULL;
  int64_t bits = -1;
  if (!aclnnInplaceScatterValueGetWorkspaceSize(self, 0, index.tensor, scalar, 0, &size,
                                                &executor)) {
    run(aclnnInplaceScatterValue, size, executor);
    OK(aclrtMemcpy(&bits, 8, words.memory, 8, ACL_MEMCPY_DEVICE_TO_HOST));
  }
  OK(aclDestroyScalar(scalar));
  OK(aclDestroyTensor(self));
  destroy(words);
  destroy(index);
  return bits;
}

static void conversions(void) {
  EXPECT(converted(&(double){0.1}, ACL_DOUBLE, ACL_FLOAT), 0x3DCCCCCD);
  EXPECT(converted(&(double){-0.1}, ACL_DOUBLE, ACL_FLOAT16), 0xAE66);
  EXPECT(converted(&(double){0x1.8p-24}, ACL_DOUBLE, ACL_FLOAT16), 2);  // A tie goes to even.
  EXPECT(converted(&(int32_t){65520}, ACL_INT32, ACL_FLOAT16), 0x7C00);
  EXPECT(converted(&(int8_t){-3}, ACL_INT8, ACL_BF16), 0xC040);
  EXPECT(converted(&(uint16_t){0x3555}, ACL_FLOAT16, ACL_FLOAT), 0x3EAAA000);
  EXPECT(converted(&(uint16_t){0xFF80}, ACL_BF16, ACL_FLOAT16), 0xFC00);
  EXPECT(converted(&(float){-2.9f}, ACL_FLOAT, ACL_INT16), 0xFFFE);
  EXPECT(converted(&(int64_t){-1}, ACL_INT64, ACL_UINT8), 255);
  EXPECT(converted(&(uint64_t){(1ULL << 62) + 1}, ACL_UINT64, ACL_INT64), (1LL << 62) + 1);
  EXPECT(converted(&(int32_t){256}, ACL_INT32, ACL_BOOL), 1);
  EXPECT(converted(&(float){1e-8f}, ACL_FLOAT, ACL_BOOL), 0);
  EXPECT(converted(&(bool){true}, ACL_BOOL, ACL_DOUBLE), 0x3FF0000000000000);
  EXPECT(converted((double[]){1, 2}, ACL_COMPLEX128, ACL_COMPLEX64), 0x400000003F800000);
  EXPECT(converted((float[]){1, 2}, ACL_COMPLEX64, ACL_FLOAT), -1);
  EXPECT(converted(&(float){128}, ACL_FLOAT, ACL_INT8), -1);
}

int main(void) {
  OK(aclInit(NULL));
  EXPECT(aclInit(NULL), ACL_ERROR_REPEAT_INITIALIZE);
  EXPECT(aclrtSetDevice(7), ACL_ERROR_RT_INVALID_DEVICEID);
  OK(aclrtSetDevice(0));
  OK(aclrtCreateStream(&stream));
  void* nothing = NULL;
  EXPECT(aclrtMalloc(&nothing, 0, ACL_MEM_MALLOC_HUGE_FIRST), ACL_ERROR_INVALID_PARAM);

  Matrix x = create(2, 3, ACL_FLOAT, (float[]){1, 2, 3, 4, 6, 8});
  statistics(x);
  indexing(x);
  destroy(x);
  other_scatters();
  conversions();

  OK(aclrtDestroyStream(stream));
  aclnnOpsUsage usage;
  OK(aclnnOpsGetUsage(&usage));
  EXPECT(usage.descriptors + usage.executors + usage.streams + usage.deviceBytes, 0);
  OK(aclrtResetDevice(0));
  OK(aclFinalize());
  EXPECT(aclFinalize(), ACL_ERROR_REPEAT_FINALIZE);
  return 0;
}
