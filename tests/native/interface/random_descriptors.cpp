// Feeds the entry points seeded random calls, valid and broken, from several threads. Each must be
// refused or run cleanly. Storage is exactly as large as described, so that the sanitizers and
// sim's model see any access beyond it.
#include <algorithm>
#include <atomic>
#include <cstdio>
#include <cstdlib>
#include <random>
#include <thread>
#include <vector>

#include "aclnn_ops/elementwise.h"
#include "aclnn_ops/extensions.h"
#include "aclnn_ops/operators.h"
#include "aclnn_ops/segments.h"
#include "aclnn_ops/usage.h"
#include "api/dtype.h"
#include "opdev/op_errno.h"

namespace {

using Dims = std::vector<int64_t>;

std::atomic<int> accepted{0}, refused{0};

class Trial {
 public:
  Trial(uint64_t seed, aclrtStream stream) : seed_(seed), random_(seed), stream_(stream) {}

  ~Trial() {
    for (aclTensor* tensor : tensors_) expect(aclDestroyTensor(tensor) == 0, "destroy");
    for (void* block : blocks_) expect(aclrtFree(block) == 0, "free");
  }

  void run() {
    Dims shape(between(1, 4));
    for (int64_t& size : shape) size = chance(5) ? between(0, 150) : between(1, 5);
    if (chance(4)) return segments(shape);
    if (chance(5)) return elementwise(shape);
    chance(2) ? statistics(shape) : indexing(shape);
  }

 private:
  int64_t between(int64_t low, int64_t high) {
    return low + static_cast<int64_t>(random_() % (high - low + 1));
  }
  bool chance(int in) { return between(1, in) == 1; }
  template <class T>
  T pick(std::initializer_list<T> values) {
    return values.begin()[between(0, values.size() - 1)];
  }

  int64_t spoil(int64_t value) {
    if (!chance(60)) return value;
    return pick<int64_t>(
        {-1, 0, value + 1, value - 1, 9, int64_t{1} << 31, int64_t{1} << 55, INT64_MAX, INT64_MIN});
  }

  void expect(bool holds, const char* step) const {
    if (holds) return;
    const char* ours = aclnnOpsGetLastError();
    const char* recent = aclGetRecentErrMsg();
    std::fprintf(stderr, "seed %d: %s: %s %s\n", static_cast<int>(seed_), step, ours ? ours : "",
                 recent ? recent : "");
    std::_Exit(1);
  }

  void* allocate(size_t bytes) {
    expect(aclrtMalloc(&blocks_.emplace_back(), std::max<size_t>(bytes, 1),
                       ACL_MEM_MALLOC_HUGE_FIRST) == 0,
           "malloc");
    return blocks_.back();
  }

  // Elements lie below `limit`, and with `rising` never fall, but for the odd one.
  void* storage(int64_t count, int size, int64_t limit, bool rising) {
    std::vector<char> bytes(count * size);
    const bool has_wild_values = chance(4);
    for (int64_t i = 0; i < count; ++i) {
      uint64_t value = random_();
      if (limit > 0 && !(has_wild_values && chance(20))) {
        value = (rising ? i * limit + value % limit : value % limit * count) / count;
      }
      std::copy_n(reinterpret_cast<const char*>(&value), size, &bytes[i * size]);
    }
    void* block = allocate(bytes.size());
    expect(count == 0 || aclrtMemcpy(block, bytes.size(), bytes.data(), bytes.size(),
                                     ACL_MEMCPY_HOST_TO_DEVICE) == 0,
           "copy");
    return block;
  }

  aclTensor* tensor(Dims shape, aclDataType type, int64_t limit = 0, bool rising = false) {
    if (chance(100)) return nullptr;
    if (chance(40)) type = aclnn_ops::kTypes[random_() % std::size(aclnn_ops::kTypes)].type;
    if (chance(100)) shape.resize(between(0, 9), 1);
    std::vector<size_t> order(shape.size());
    for (size_t i = 0; i < order.size(); ++i) order[i] = order.size() - 1 - i;
    const bool is_strided = chance(4);
    if (is_strided) std::shuffle(order.begin(), order.end(), random_);
    Dims strides(shape.size());
    int64_t count = 1, offset = 0;
    for (size_t axis : order) {
      strides[axis] = count * (is_strided ? pick({1, 1, 2, -1, 0}) : 1);
      if (strides[axis] < 0) offset += count * std::max<int64_t>(shape[axis] - 1, 0);
      if (strides[axis] != 0) count = std::abs(strides[axis]) * shape[axis];
    }
    void* block = storage(count, aclnn_ops::element_size(type), limit, rising);
    for (int64_t& size : shape) size = spoil(size);
    for (int64_t& stride : strides) stride = spoil(stride);
    for (int64_t size : shape) is_huge_ |= size > 1000;
    if (chance(100)) type = pick({ACL_DT_UNDEFINED, ACL_COMPLEX128, static_cast<aclDataType>(5)});
    return tensors_.emplace_back(aclCreateTensor(shape.data(), shape.size(), type, strides.data(),
                                                 spoil(offset), ACL_FORMAT_ND, &count, 1,
                                                 chance(100) ? nullptr : block));
  }

  void statistics(const Dims& shape) {
    const auto type = pick({ACL_FLOAT, ACL_FLOAT16, ACL_BF16, ACL_FLOAT, ACL_DOUBLE});
    const bool keepdim = chance(2);
    Dims dims, kept, mean_shape;
    for (size_t axis = 0; axis < shape.size(); ++axis) {
      const bool is_reduced = chance(2) || (dims.empty() && axis + 1 == shape.size());
      if (is_reduced) dims.push_back(spoil(static_cast<int64_t>(axis)));
      if (!is_reduced || keepdim) kept.push_back(is_reduced ? 1 : shape[axis]);
      mean_shape.push_back(chance(2) ? 1 : shape[axis]);
    }
    aclIntArray* dim = aclCreateIntArray(dims.data(), dims.size());
    aclTensor* x = tensor(shape, type);
    if (shape.size() > 1 && chance(3)) {
      aclTensor* mean = tensor({shape[1]}, type);
      finish(aclnnBatchNormStatsGetWorkspaceSize(x, chance(20) ? -1 : 1e-5, mean,
                                                 tensor({shape[1]}, type), &size_, &executor_),
             aclnnBatchNormStats);
    } else if (aclTensor* spread = tensor(kept, type); chance(2)) {
      const int64_t correction = spoil(1);
      finish(aclnnStdMeanCorrectionGetWorkspaceSize(x, dim, correction, keepdim, spread,
                                                    tensor(kept, type), &size_, &executor_),
             aclnnStdMeanCorrection);
    } else {
      aclTensor* mean = tensor(mean_shape, type);
      finish(aclnnReduceStdWithMeanGetWorkspaceSize(x, mean, dim, spoil(0), keepdim, true, 0.5,
                                                    spread, &size_, &executor_),
             aclnnReduceStdWithMean);
    }
    expect(aclDestroyIntArray(dim) == 0, "destroy");
  }

  void elementwise(const Dims& shape) {
    const auto any_float = [this] { return pick({ACL_FLOAT, ACL_FLOAT16, ACL_BF16, ACL_DOUBLE}); };
    const aclDataType type = any_float();
    aclTensor* x = tensor(shape, type);
    aclTensor* out = chance(3) ? x : tensor(shape, chance(2) ? type : any_float());
    if (chance(3))
      return finish(aclnnOpsCastGetWorkspaceSize(x, out, &size_, &executor_), aclnnOpsCast);
    aclTensor* parameters[4];
    for (aclTensor*& parameter : parameters) {
      Dims sizes = shape;
      for (int64_t& size : sizes) size = chance(2) ? 1 : size;
      parameter = chance(4) ? nullptr : tensor(sizes, pick({type, ACL_FLOAT}));
    }
    const auto [mean, scale, weight, bias] = parameters;
    finish(aclnnOpsNormalizeGetWorkspaceSize(x, mean, nullptr, scale, nullptr, weight, nullptr,
                                             bias, nullptr, chance(2), 0, out, &size_, &executor_),
           aclnnOpsNormalize);
  }

  void indexing(const Dims& shape) {
    const auto type = pick(
        {ACL_FLOAT, ACL_FLOAT16, ACL_BF16, ACL_INT8, ACL_INT16, ACL_INT32, ACL_INT64, ACL_DOUBLE});
    const int64_t axis = between(0, shape.size() - 1), dim = spoil(axis);
    Dims visited = shape;
    for (int64_t& size : visited) size = chance(3) ? between(0, size) : size;
    visited[axis] = between(1, 20);
    aclTensor* data = tensor(shape, type);
    aclTensor* index = tensor(visited, pick({ACL_INT32, ACL_INT64}), shape[axis]);
    aclTensor* slices = tensor(visited, type);
    is_indexed_ = true;
    if (chance(3)) {
      finish(aclnnGatherGetWorkspaceSize(data, dim, index, slices, &size_, &executor_),
             aclnnGather);
    } else {
      aclTensor* out = chance(3) ? data : tensor(shape, type);
      const int64_t reduce = spoil(between(0, 5));
      finish(aclnnScatterReduceGetWorkspaceSize(data, dim, index, slices, reduce, chance(2), out,
                                                &size_, &executor_),
             aclnnScatterReduce);
    }
  }

  void segments(const Dims& shape) {
    const auto type = pick({ACL_FLOAT, ACL_FLOAT16, ACL_BF16, ACL_FLOAT, ACL_DOUBLE});
    const bool has_index = !chance(3), has_offsets = !has_index || !chance(3);
    Dims results = shape;
    results[0] = between(0, 6);
    const int64_t length = chance(8) ? between(0, 150) : between(0, 4);
    const int64_t rows = has_index ? results[0] * length : shape[0];
    const Dims members = has_offsets ? Dims{rows} : Dims{results[0], length};
    const auto integers = [&] { return pick({ACL_INT32, ACL_INT64}); };
    aclTensor* x = tensor(shape, type);
    aclTensor* offsets =
        has_offsets ? tensor({results[0] + 1}, integers(), rows + 1, true) : nullptr;
    aclTensor* index = has_index ? tensor(members, integers(), shape[0]) : nullptr;
    aclTensor* out = tensor(results, type);
    const int64_t negative = spoil(between(0, 2));
    is_indexed_ = true;
    if (chance(3)) {
      const int64_t correction = spoil(1);
      finish(aclnnOpsSegmentStdMeanGetWorkspaceSize(x, offsets, index, correction, negative, 0.5,
                                                    out, tensor(results, type), &size_, &executor_),
             aclnnOpsSegmentStdMean);
    } else {
      const int64_t reduce = spoil(pick({1, 1, 3, 4, 5}));
      aclTensor* weights = reduce == 1 && chance(2) ? tensor(members, type) : nullptr;
      finish(aclnnOpsSegmentReduceGetWorkspaceSize(x, offsets, index, weights, reduce, negative,
                                                   0.5, out, &size_, &executor_),
             aclnnOpsSegmentReduce);
    }
  }

  void finish(aclnnStatus status, decltype(&aclnnGather) stage_two) {
    expect((status == 0) == (executor_ != nullptr), "the executor");
    if (status == 0 && is_huge_) {  // A broadcast view can be valid, and take days.
      expect(aclDestroyAclOpExecutor(executor_) == 0, "destroy");
      return;
    }
    if (status == 0 && is_indexed_ && chance(2)) {
      void* report = allocate(ACLNN_OPS_INDEX_REPORT_SLOTS * sizeof(aclnnOpsIndexFault));
      expect(aclnnOpsSetIndexCheck(executor_, static_cast<aclnnOpsIndexFault*>(report),
                                   chance(2)) == 0,
             "the index check");
    }
    if (status == 0)
      status = stage_two(size_ > 0 ? allocate(size_) : nullptr, size_, executor_, stream_);
    expect(aclrtSynchronizeStream(stream_) == 0, "the kernel");
    expect(status == 0 || status == ACLNN_ERR_PARAM_INVALID || status == ACLNN_ERR_PARAM_NULLPTR,
           "the status");
    expect(status == 0 || aclnnOpsGetLastError() != nullptr, "the message");
    ++(status == 0 ? accepted : refused);
  }

  uint64_t seed_;
  std::mt19937_64 random_;
  aclrtStream stream_;
  std::vector<aclTensor*> tensors_;
  std::vector<void*> blocks_;
  uint64_t size_ = 0;
  aclOpExecutor* executor_ = nullptr;
  bool is_huge_ = false;
  bool is_indexed_ = false;
};

}  // namespace

int main(int argc, char** argv) {
  const int trials = argc > 1 ? std::atoi(argv[1]) : 1000;
  constexpr int kThreads = 3;
  uint32_t devices = 0;
  if (aclInit(nullptr) != 0 || aclrtGetDeviceCount(&devices) != 0) return 1;
  std::vector<std::thread> threads;
  for (int first = 0; first < kThreads; ++first) {
    threads.emplace_back([=] {
      aclrtStream stream = nullptr;
      if (aclrtSetDevice(first % devices) != 0 || aclrtCreateStream(&stream) != 0) std::_Exit(1);
      for (int seed = first; seed < trials; seed += kThreads) Trial(seed, stream).run();
    });
  }
  for (std::thread& thread : threads) thread.join();

  aclnnOpsUsage usage;
  aclnnOpsGetUsage(&usage);
  const int64_t leaked = usage.descriptors + usage.executors + usage.deviceBytes;
  std::printf("%d ran, %d were refused, %d leaked\n", accepted.load(), refused.load(),
              static_cast<int>(leaked));
  return aclFinalize() == 0 && leaked == 0 && std::min<int>(accepted, refused) > trials / 5 ? 0 : 1;
}
