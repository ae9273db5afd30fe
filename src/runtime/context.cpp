// Initialisation, devices and contexts.
#include "runtime/context.h"

#include <map>
#include <vector>

#include "runtime/handles.h"

namespace aclnn_ops::runtime {
namespace {

struct DefaultContext {
  std::shared_ptr<Context> context;
  int references = 0;
  aclrtFloatOverflowMode overflow =
      kHardware.is("Ascend310") ? ACL_RT_OVERFLOW_MODE_SATURATION : ACL_RT_OVERFLOW_MODE_INFNAN;
};

struct Process {
  uint64_t references = 0;
  bool was_finalized = false;
  std::map<int, DefaultContext> devices;
};

// Weak, so that a destroyed context leaves the threads that used it with none.
thread_local std::weak_ptr<Context> bound_context;

void check_device(int device) {
  check(device >= 0 && device < kHardware.device_count, ACL_ERROR_RT_INVALID_DEVICEID,
        "there is no device ", device);
}

std::shared_ptr<Context> create_context(const Lock& lock, int device) {
  check_device(device);
  check(immortal<Process>(lock).references > 0, ACL_ERROR_UNINITIALIZE, "call aclInit first");
  auto context = std::make_shared<Context>(Context{device, nullptr});
  context->default_stream = std::make_shared<Stream>(context.get(), device);
  handles<Context>(lock).add(context);
  return context;
}

std::vector<std::shared_ptr<Stream>> streams_of(const Lock& lock, const Context& context) {
  std::vector<std::shared_ptr<Stream>> streams{context.default_stream};
  for (const auto& [handle, stream] : handles<Stream>(lock)) {
    if (stream->context == &context) streams.push_back(stream);
  }
  return streams;
}

void destroy_context(Lock& lock, std::shared_ptr<Context> context) {
  handles<Context>(lock).remove(context.get(), "context");
  const auto streams = streams_of(lock, *context);
  for (const auto& stream : streams) {
    if (stream != context->default_stream) handles<Stream>(lock).remove(stream.get(), "stream");
  }
  for (const auto& stream : streams) wait(lock, {stream, stream->submitted}, Restart::kDevice);
}

void finalize(Lock& lock) {
  auto& process = immortal<Process>(lock);
  process = {0, true, {}};
  while (handles<Context>(lock).size() > 0)
    destroy_context(lock, handles<Context>(lock).begin()->second);
}

Process& initialized_process(const Lock& lock) {
  auto& process = immortal<Process>(lock);
  check(process.references > 0,
        process.was_finalized ? ACL_ERROR_REPEAT_FINALIZE : ACL_ERROR_UNINITIALIZE,
        "the runtime is not initialised");
  return process;
}

}  // namespace

std::shared_ptr<Context> current_context(const Lock& lock) {
  auto context = bound_context.lock();
  if (!context && !kHardware.is_discrete) context = immortal<Process>(lock).devices[0].context;
  check(context != nullptr, ACL_ERROR_RT_CONTEXT_NULL, "this thread has no context");
  return context;
}

aclrtFloatOverflowMode& overflow_mode(const Lock& lock, int device) {
  return immortal<Process>(lock).devices[device].overflow;
}

std::shared_ptr<Stream> find_stream(const Lock& lock, aclrtStream stream) {
  const auto context = current_context(lock);
  if (stream == nullptr) return context->default_stream;
  auto found = handles<Stream>(lock).get(stream, "stream");
  check(found->context == context.get(), ACL_ERROR_RT_STREAM_CONTEXT,
        "the stream belongs to another context");
  return found;
}

}  // namespace aclnn_ops::runtime

using namespace aclnn_ops::runtime;

aclError aclInit(const char*) {
  return call([](Lock& lock) {
    check(++immortal<Process>(lock).references == 1, ACL_ERROR_REPEAT_INITIALIZE,
          "the runtime is already initialised");
  });
}

aclError aclFinalize(void) {
  return releasing_call([](Lock& lock) {
    initialized_process(lock);
    finalize(lock);
  });
}

aclError aclFinalizeReference(uint64_t* refCount) {
  return releasing_call([&](Lock& lock) {
    const uint64_t left = --initialized_process(lock).references;
    if (refCount != nullptr) *refCount = left;
    if (left == 0) finalize(lock);
  });
}

const char* aclrtGetSocName(void) { return kHardware.name; }

aclError aclrtGetDeviceCount(uint32_t* count) {
  return call([&](Lock&) {
    check_non_null(count, "count");
    *count = static_cast<uint32_t>(kHardware.device_count);
  });
}

aclError aclrtSetDevice(int32_t deviceId) {
  return call([&](Lock& lock) {
    check_device(deviceId);
    DefaultContext& device = immortal<Process>(lock).devices[deviceId];
    if (!device.context) device.context = create_context(lock, deviceId);
    ++device.references;
    bound_context = device.context;
  });
}

aclError aclrtGetDevice(int32_t* deviceId) {
  return call([&](Lock& lock) {
    check_non_null(deviceId, "deviceId");
    *deviceId = current_context(lock)->device;
  });
}

aclError aclrtResetDevice(int32_t deviceId) {
  return releasing_call([&](Lock& lock) {
    check_device(deviceId);
    DefaultContext& device = immortal<Process>(lock).devices[deviceId];
    check(device.references > 0, ACL_ERROR_RT_CONTEXT_NULL, "device ", deviceId, " is not set");
    if (--device.references == 0) destroy_context(lock, std::exchange(device.context, nullptr));
  });
}

aclError aclrtSynchronizeDevice(void) {
  return call([](Lock& lock) {
    for (const auto& stream : streams_of(lock, *current_context(lock)))
      synchronize(lock, stream, Restart::kDevice);
  });
}

aclError aclrtSetDeviceSatMode(aclrtFloatOverflowMode mode) {
  return call([&](Lock& lock) { overflow_mode(lock, current_context(lock)->device) = mode; });
}

aclError aclrtGetDeviceSatMode(aclrtFloatOverflowMode* mode) {
  return call([&](Lock& lock) {
    check_non_null(mode, "mode");
    *mode = overflow_mode(lock, current_context(lock)->device);
  });
}

aclError aclrtCreateContext(aclrtContext* context, int32_t deviceId) {
  return call([&](Lock& lock) {
    check_non_null(context, "context");
    const auto created = create_context(lock, deviceId);
    bound_context = created;
    *context = created.get();
  });
}

aclError aclrtDestroyContext(aclrtContext context) {
  return releasing_call([&](Lock& lock) {
    check_non_null(context, "context");
    const auto found = handles<Context>(lock).get(context, "context");
    check(found != immortal<Process>(lock).devices[found->device].context,
          ACL_ERROR_RT_PARAM_INVALID, "a default context ends only with aclrtResetDevice");
    destroy_context(lock, found);
  });
}

aclError aclrtSetCurrentContext(aclrtContext context) {
  return call([&](Lock& lock) {
    check_non_null(context, "context");
    // As in CANN, a context that has been destroyed is accepted, and only its use fails.
    bound_context = handles<Context>(lock).find(context);
  });
}

aclError aclrtGetCurrentContext(aclrtContext* context) {
  return call([&](Lock&) {
    check_non_null(context, "context");
    *context = bound_context.lock().get();
  });
}
