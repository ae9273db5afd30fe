// What a C caller can ask of the Ascend plans, and Python never does.
#include <numeric>

#include "aclnn_ops/elementwise.h"
#include "aclnn_ops/extensions.h"
#include "aclnn_ops/segments.h"
#include "bench.h"

namespace {

using namespace model_test;
using Dims = std::vector<int64_t>;

// A copy of some elements on the device, and a view of them.
template <class T>
class Tensor {
 public:
  Tensor(const std::vector<T>& elements, aclDataType type, const Dims& shape, const Dims& strides,
         int64_t offset = 0)
      : count_(static_cast<int64_t>(elements.size())), bytes_(elements.size() * sizeof(T)) {
    must(aclrtMalloc(&memory, bytes_, ACL_MEM_MALLOC_HUGE_FIRST));
    must(aclrtMemcpy(memory, bytes_, elements.data(), bytes_, ACL_MEMCPY_HOST_TO_DEVICE));
    view = aclCreateTensor(shape.data(), shape.size(), type, strides.data(), offset, ACL_FORMAT_ND,
                           &count_, 1, memory);
  }

  ~Tensor() {
    must(aclDestroyTensor(view));
    must(aclrtFree(memory));
  }

  std::vector<T> read() const {
    std::vector<T> elements(bytes_ / sizeof(T));
    must(aclrtSynchronizeDevice());
    must(aclrtMemcpy(elements.data(), bytes_, memory, bytes_, ACL_MEMCPY_DEVICE_TO_HOST));
    return elements;
  }

  void* memory = nullptr;
  aclTensor* view = nullptr;

 private:
  int64_t count_;
  size_t bytes_;
};

std::vector<float> ramp(int64_t count) {
  std::vector<float> values(static_cast<size_t>(count));
  std::iota(values.begin(), values.end(), 0.0f);
  return values;
}

void windows_that_overlap_are_copied(int64_t windows, int64_t width, int64_t hop) {
  const Tensor x(ramp((windows - 1) * hop + width), ACL_FLOAT, {windows, width}, {hop, 1});
  const Tensor out(ramp(windows * width), ACL_FLOAT, {windows, width}, {width, 1});
  uint64_t size = 0;
  aclOpExecutor* executor = nullptr;
  must(aclnnOpsCastGetWorkspaceSize(x.view, out.view, &size, &executor));
  must(aclnnOpsCast(nullptr, size, executor, nullptr));
  std::vector<float> expected = ramp(windows * width);
  for (int64_t i = 0; i < windows * width; ++i)
    expected[i] = expected[i] - i / width * (width - hop);
  expect(out.read() == expected, "windows of " + std::to_string(width));
}

void a_negative_stride_is_refused() {
  const Tensor x(ramp(6), ACL_FLOAT, {6}, {-1}, 5), out(ramp(6), ACL_FLOAT, {6}, {1});
  uint64_t size = 0;
  aclOpExecutor* executor = nullptr;
  expect(aclnnOpsCastGetWorkspaceSize(x.view, out.view, &size, &executor) != 0 &&
             std::string(aclnnOpsGetLastError()).find("no negative stride") != std::string::npos,
         "a negative stride");
}

// The results of segments along the last axis leave the workspace by a copy, in either kernel.
void a_checked_call_writes_nothing_after_a_bad_offset(int64_t slabs, int64_t segments) {
  const int64_t rows = 300'000 / slabs;
  std::vector<int64_t> bounds(static_cast<size_t>(segments + 1), rows);
  bounds.back() = rows + 1;
  const Tensor x(ramp(slabs * rows), ACL_FLOAT, {slabs, rows}, {rows, 1});
  const Tensor offsets(bounds, ACL_INT64, {segments + 1}, {1});
  const Tensor out(ramp(slabs * segments), ACL_FLOAT, {slabs, segments}, {segments, 1});
  uint64_t size = 0;
  aclOpExecutor* executor = nullptr;
  must(aclnnOpsSegmentReduceV2GetWorkspaceSize(x.view, offsets.view, nullptr, nullptr, nullptr, 1,
                                               1, 0, 0, out.view, &size, &executor));
  expect(size > sizeof(float) * slabs * rows, "the input is transposed");
  const Tensor workspace(std::vector<uint8_t>(size), ACL_UINT8, {1}, {1});
  const Tensor report(std::vector<int64_t>(2 * ACLNN_OPS_INDEX_REPORT_SLOTS), ACL_INT64, {1}, {1});
  must(aclnnOpsSetIndexCheck(executor, static_cast<aclnnOpsIndexFault*>(report.memory), true));
  must(aclnnOpsSegmentReduceV2(workspace.memory, size, executor, nullptr));
  expect(out.read() == ramp(slabs * segments), "out of " + std::to_string(slabs) + " slabs");
}

}  // namespace

int main() {
  const Bench device;
  windows_that_overlap_are_copied(300, 200, 3);
  windows_that_overlap_are_copied(9001, 5, 2);
  a_negative_stride_is_refused();
  a_checked_call_writes_nothing_after_a_bad_offset(3, 500);
  a_checked_call_writes_nothing_after_a_bad_offset(300, 300);
  return failures == 0 ? 0 : 1;
}
