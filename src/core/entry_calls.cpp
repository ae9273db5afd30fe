// The C functions for calls and arrays.
#include "core/entry.h"
#include "core/numpy.h"
#include "core/reading.h"
#include "core/submit.h"

using namespace aclnn_ops::core;

namespace {

// Runs body(device, lock, array) once the array has its buffer.
template <class Body>
aclnnCoreResult with_array(const char* record, uint64_t stream, const Body& body) {
  return guarded([&] {
    Tensor array = read_array(record);
    return locked(array.handle, [&](Device& device, Lock& lock) -> aclnnCoreResult {
      locate(device, array, device.find<Stream>(stream).get());
      return body(device, lock, array);
    });
  });
}

size_t bytes_of(const Tensor& array) { return array.extent().end - array.extent().begin; }

struct Pinned : Object {
  explicit Pinned(Device& owner) : device(owner) {}
  ~Pinned() override {
    if (pointer == nullptr) return;
    device.clean_up(device.context,
                    [&] { ACLNN_CORE_CALL(device.runtime, aclrtFreeHost, pointer); });
  }

  Device& device;
  void* pointer = nullptr;
};

}  // namespace

aclnnCoreResult aclnnCoreReadNumpy(uintptr_t array, int64_t* fields) {
  return guarded([&]() -> aclnnCoreResult {
    Tensor tensor;
    if (!read_numpy(array, tensor)) return ACLNN_CORE_UNFIT;
    *fields++ = tensor.type;
    *fields++ = tensor.is_writable;
    *fields++ = static_cast<int64_t>(tensor.address);
    *fields++ = static_cast<int64_t>(tensor.rank());
    std::copy(tensor.strides.begin(), tensor.strides.end(),
              std::copy(tensor.shape.begin(), tensor.shape.end(), fields));
    return 0;
  });
}

aclnnCoreResult aclnnCoreDefine(uint64_t byte, const aclnnCoreOperator* definition) {
  return locked(byte, [&](Device& device, Lock&) {
    return reinterpret_cast<aclnnCoreResult>(&device.operators.emplace_back(device, *definition));
  });
}

aclnnCoreResult aclnnCoreRun(const char* words) {
  return guarded([&]() -> aclnnCoreResult {
    Call call;
    if (!read_call(words, call)) return ACLNN_CORE_UNFIT;
    if (call.place == 0) return run_on_numpy(call);
    return locked(call.op->device, [&](Device&, Lock& lock) { return run(lock, call); });
  });
}

aclnnCoreResult aclnnCoreBlame(const char* words, int64_t position, int64_t value) {
  return guarded([&]() -> aclnnCoreResult {
    Call call;
    if (!read_call(words, call)) return ACLNN_CORE_UNFIT;
    return locked(call.op->device,
                  [&](Device&, Lock&) { return blame(call, {position, value}), 0; });
  });
}

aclnnCoreResult aclnnCoreLocate(const char* record, uint64_t stream) {
  return with_array(record, stream, [](Device&, Lock&, const Tensor& array) {
    return static_cast<aclnnCoreResult>(array.address);
  });
}

aclnnCoreResult aclnnCoreUpload(const char* record, uintptr_t source) {
  return with_array(record, 0, [&](Device& device, Lock& lock, const Tensor& array) {
    unlocked(lock, [&] {
      device.copy(to_pointer(array.address), to_pointer(aclnnCoreNumpyAddress(source)),
                  bytes_of(array), ACL_MEMCPY_HOST_TO_DEVICE);
    });
    device.counters.uploaded += bytes_of(array);
    return 0;
  });
}

aclnnCoreResult aclnnCoreRead(const char* record, uintptr_t target, aclnnCoreReading reading) {
  return with_array(
      record, 0, [&](Device& device, Lock& lock, const Tensor& array) -> aclnnCoreResult {
        const aclnnCoreResult result = await_contents(lock, device, array, reading);
        if (result == ACLNN_CORE_AGAIN || target == 0) return result;
        unlocked(lock, [&] {
          device.copy(to_pointer(aclnnCoreNumpyAddress(target)), to_pointer(array.address),
                      bytes_of(array), ACL_MEMCPY_DEVICE_TO_HOST);
        });
        device.counters.downloaded += bytes_of(array);
        return result;
      });
}

aclnnCoreResult aclnnCoreIsSuspect(const char* record) {
  return with_array(record, 0,
                    [](Device&, Lock&, const Tensor& array) { return is_suspect(array); });
}

aclnnCoreResult aclnnCoreIsIdle(uint64_t handle) {
  return locked(handle, [&](Device& device, Lock&) {
    const BufferPtr buffer = device.find<Buffer>(handle);
    return !buffer || !buffer->busy_stream();
  });
}

aclnnCoreResult aclnnCoreOverlap(const char* first, uintptr_t firstNumpy, const char* second,
                                 uintptr_t secondNumpy) {
  return guarded([&]() -> aclnnCoreResult {
    Tensor a = first != nullptr ? read_array(first) : Tensor();
    Tensor b = second != nullptr ? read_array(second) : Tensor();
    if ((first == nullptr && !read_numpy(firstNumpy, a)) ||
        (second == nullptr && !read_numpy(secondNumpy, b))) {
      return ACLNN_CORE_UNFIT;
    }
    if (a.handle == b.handle) return overlap(a, b);
    return locked(a.handle | b.handle, [&](Device& device, Lock&) -> aclnnCoreResult {
      for (Tensor* array : {&a, &b}) {
        if (array->is_numpy()) continue;
        // Memory that is yet to be allocated overlaps no other.
        if (array->borrowed == 0 && device.objects.count(array->handle) == 0)
          return ACLNN_CORE_APART;
        locate(device, *array, nullptr);
      }
      return overlap(a, b);
    });
  });
}

aclnnCoreResult aclnnCoreAllocatePinned(uint64_t handle, uint64_t bytes) {
  return locked(handle, [&](Device& device, Lock& lock) {
    const auto memory = std::make_shared<Pinned>(device);
    unlocked(lock, [&] {
      device.in_context(
          [&] { ACLNN_CORE_CALL(device.runtime, aclrtMallocHost, &memory->pointer, bytes); });
    });
    device.objects.emplace(handle, memory);
    return reinterpret_cast<aclnnCoreResult>(memory->pointer);
  });
}

aclnnCoreResult aclnnCoreAllocateResult(uint64_t handle, uint64_t bytes) {
  return locked(handle, [&](Device& device, Lock&) {
    const BufferPtr block = device.pool.take(bytes, nullptr, false);
    device.objects.emplace(handle, block);
    return static_cast<aclnnCoreResult>(block->address);
  });
}
