// Ascend C's two kinds of tensor. Members in snake case belong to the model, not to the API.
#pragma once

#include "model/types.h"
#include "model/unified_buffer.h"

namespace aclnn_ops::model {

class Region;

// A GlobalTensor without its type. It may only reach the allocation in which it began.
struct Global {
  Region* region = nullptr;
  uintptr_t address = 0;
  bool uses_l2 = true;
};

Global resolve(const void* pointer);

}  // namespace aclnn_ops::model

namespace AscendC {

namespace model = aclnn_ops::model;

template <class T>
class LocalTensor {
 public:
  LocalTensor() = default;
  explicit LocalTensor(const model::Local& local) : local_(local) {}

  LocalTensor operator[](uint32_t offset) const { return LocalTensor(local_ + offset * sizeof(T)); }

  template <class U>
  LocalTensor<U> ReinterpretCast() const {
    return LocalTensor<U>(local_);
  }

  T GetValue(uint32_t index) const {
    return model::element<T>(
        scalar_access("GetValue")
            .read_element("GetValue", model::kScalar, local_ + index * sizeof(T), sizeof(T)));
  }

  template <class S>
  void SetValue(uint32_t index, S value) const {
    model::set_element(
        scalar_access("SetValue").write_element("SetValue", local_ + index * sizeof(T), sizeof(T)),
        0, static_cast<T>(value));
  }

  uint64_t GetPhyAddr() const { return local_.physical_address(); }

  const model::Local& local() const { return local_; }

 private:
  model::UnifiedBuffer& scalar_access(const char* instruction) const {
    if (local_.buffer == nullptr) model::UnifiedBuffer::refuse_unusable(instruction, local_);
    ++local_.buffer->memory->scalar_accesses;
    return *local_.buffer->memory;
  }

  model::Local local_;
};

enum class CacheMode { CACHE_MODE_DISABLE, CACHE_MODE_NORMAL };

// There is no GetValue or SetValue: they go through a cache that no other core or copy sees.
template <class T>
class GlobalTensor {
 public:
  void SetGlobalBuffer(T* buffer) { global_ = model::resolve(buffer); }

  void SetL2CacheHint(CacheMode mode) { global_.uses_l2 = mode == CacheMode::CACHE_MODE_NORMAL; }

  GlobalTensor operator[](uint64_t offset) const {
    GlobalTensor rest = *this;
    rest.global_.address += offset * sizeof(T);
    return rest;
  }

  const model::Global& global() const { return global_; }

 private:
  model::Global global_;
};

}  // namespace AscendC
