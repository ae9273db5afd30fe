// A device on which a test's kernels run, each with a few buffers and some global memory.
#pragma once

#include <cstdio>
#include <cstdlib>
#include <functional>
#include <string>
#include <vector>

#include "kernels/common.h"
#include "model/launch.h"

namespace model_test {

using namespace AscendC;
using namespace aclnn_ops::ascend;
using aclnn_ops::model::launcher;

constexpr int32_t kLanes = 1024;  // The floats of each buffer, and of the global memory.

constexpr int32_t kUnwrittenLanes = 16;  // They follow in the global memory.

inline int failures = 0;

inline void expect(bool holds, const std::string& what) {
  if (holds) return;
  std::printf("FAILED: %s\n", what.c_str());
  ++failures;
}

inline void must(aclError status) {
  if (status != ACL_SUCCESS) std::abort();
}

struct Kernel {
  explicit Kernel(GM_ADDR start) : address(start), memory(global<float>(start)) {
    for (LocalTensor<float>* tensor : {&a, &b, &undefined}) *tensor = buffer(kLanes * 4);
    Duplicate(a, 1.0f, kLanes);
    Duplicate(b, 0.0f, kLanes);
    PipeBarrier<PIPE_ALL>();
  }

  LocalTensor<float> buffer(uint32_t bytes) {
    TBuf<TPosition::VECCALC> carved;
    pipe.InitBuffer(carved, bytes);
    return carved.Get<float>();
  }

  TPipe pipe;
  GM_ADDR address;
  GlobalTensor<float> memory;  // Element i holds i.
  LocalTensor<float> a;        // Ones.
  LocalTensor<float> b;        // Zeros.
  LocalTensor<float> undefined;
};

template <class T>
LocalTensor<T> as(const LocalTensor<float>& tensor) {
  return tensor.ReinterpretCast<T>();
}

class Bench {
 public:
  Bench() {
    std::vector<float> ramp;
    for (int i = 0; i < kLanes; ++i) ramp.push_back(static_cast<float>(i));
    must(aclInit(nullptr));
    must(aclrtSetDevice(0));
    must(aclrtCreateStream(&stream_));
    must(aclrtMalloc(&memory_, (kLanes + kUnwrittenLanes) * 4, ACL_MEM_MALLOC_HUGE_FIRST));
    must(aclrtMemcpy(memory_, kLanes * 4, ramp.data(), kLanes * 4, ACL_MEMCPY_HOST_TO_DEVICE));
  }

  ~Bench() {
    must(aclrtFree(memory_));
    must(aclrtDestroyStream(stream_));
    must(aclrtResetDevice(0));
    must(aclFinalize());
  }

  // Returns the stream's error, or nothing.
  std::string run(int cores, const std::function<void(Kernel&)>& body) {
    launcher("entry", cores, stream_, entry)(static_cast<uint8_t*>(memory_), &body);
    return aclrtSynchronizeStream(stream_) == ACL_SUCCESS ? "" : aclGetRecentErrMsg();
  }

 private:
  static void entry(GM_ADDR address, const std::function<void(Kernel&)>* body) {
    Kernel kernel(address);
    (*body)(kernel);
  }

  aclrtStream stream_ = nullptr;
  void* memory_ = nullptr;
};

}  // namespace model_test
