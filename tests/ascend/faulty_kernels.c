// What the fake toolkit of test_build_command.py links: sim's operator library, with the faults
// that the variable FAULTS names put in front of it.
#define _GNU_SOURCE
#include <dlfcn.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "aclnn_ops/elementwise.h"
#include "aclnn_ops/operators.h"
#include "aclnn_ops/segments.h"

#define REAL(function) ((__typeof__(&function))dlsym(RTLD_NEXT, #function))

static bool has(const char* fault) { return getenv("FAULTS") && strstr(getenv("FAULTS"), fault); }

static bool is_enabled(const char* family) {
  char text[4096];
  snprintf(text, sizeof text, "%s/families", getenv("ACLNN_OPS_PREFIX"));
  FILE* file = fopen(text, "r");
  text[fread(text, 1, sizeof text - 1, file)] = 0;
  fclose(file);
  return strstr(text, family);
}

// Two processes hang, and the file that PIDS names lists them.
static void hang(void) {
  const pid_t child = fork();
  if (child != 0) {
    FILE* file = fopen(getenv("PIDS"), "w");
    fprintf(file, "%d %d\n", getpid(), child);
    fclose(file);
  }
  sleep(200);
  _exit(1);
}

aclnnStatus aclnnStdMeanCorrectionGetWorkspaceSize(const aclTensor* self, const aclIntArray* dim,
                                                   int64_t correction, bool keepdim, aclTensor* std,
                                                   aclTensor* mean, uint64_t* size,
                                                   aclOpExecutor** executor) {
  if (has("statistics hang")) hang();
  if (has("statistics crash beside elementwise") && is_enabled("elementwise")) raise(SIGSEGV);
  return REAL(aclnnStdMeanCorrectionGetWorkspaceSize)(
      self, dim, correction + has("statistics are wrong"), keepdim, std, mean, size, executor);
}

aclnnStatus aclnnOpsNormalize(void* workspace, uint64_t size, aclOpExecutor* executor,
                              aclrtStream stream) {
  static int calls = 0;
  if (has("normalize crashes")) raise(SIGSEGV);
  if (has("normalize exits when timed") && ++calls == 10) _exit(0);
  return REAL(aclnnOpsNormalize)(workspace, size, executor, stream);
}

aclnnStatus aclnnOpsSegmentReduceV2(void* workspace, uint64_t size, aclOpExecutor* executor,
                                    aclrtStream stream) {
  if (has("segments hang")) hang();
  return REAL(aclnnOpsSegmentReduceV2)(workspace, size, executor, stream);
}
