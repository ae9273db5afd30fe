// Tensors, scalars, arrays, lists and executors: what CANN keeps in libnnopbase.
#include "runtime/descriptors.h"

#include <cstring>

#include "opdev/common_types.h"
#include "runtime/handles.h"

namespace aclnn_ops::runtime {
namespace {

constexpr uint64_t kMaxDims = 25;  // The capacity of CANN's shapes.

// Descriptors have no status: a failure is a null pointer.
template <class Descriptor, class Make>
Descriptor* create(const Make& make) {
  Descriptor* handle = nullptr;
  call([&](Lock& lock) {
    handle = handles<Descriptor>(lock).add(std::make_shared<Descriptor>(make()));
  });
  return handle;
}

template <class Descriptor>
aclnnStatus destroy(const Descriptor* handle, const char* kind) {
  if (handle == nullptr) return ACLNN_SUCCESS;
  return releasing_call([&](Lock& lock) { handles<Descriptor>(lock).remove(handle, kind); });
}

template <class Array, class Item>
Array* create_array(const Item* items, uint64_t size) {
  return create<Array>([&] {
    Array array;
    if (items != nullptr) array.values.assign(items, items + size);
    return array;
  });
}

template <class Item, class List>
aclnnStatus destroy_list(const List* list, const char* kind) {
  if (list == nullptr) return ACLNN_SUCCESS;
  return releasing_call([&](Lock& lock) {
    for (const Item* item : handles<List>(lock).get(list, kind)->values) {
      if (item != nullptr) handles<Item>(lock).remove(item, "list item");
    }
    handles<List>(lock).remove(list, kind);
  });
}

std::vector<int64_t> read_dims(const int64_t* dims, uint64_t rank) {
  require(rank <= kMaxDims, "a rank of ", rank, " is too high");
  if (rank > 0) require_non_null(dims, "dims");
  return {dims, dims + rank};
}

std::vector<int64_t> dense_strides(const std::vector<int64_t>& dims) {
  std::vector<int64_t> strides(dims.size());
  uint64_t stride = 1;  // Unsigned, since absurd sizes are refused only later, in stage one.
  for (size_t i = dims.size(); i-- > 0;) {
    strides[i] = static_cast<int64_t>(stride);
    stride *= static_cast<uint64_t>(dims[i]);
  }
  return strides;
}

// A C caller may pass any int, which C++ must not read as the enum.
template <class Enum>
int code_of(const Enum& value) {
  int code = 0;
  std::memcpy(&code, &value, sizeof code);
  return code;
}

void require_aligned(const void* storage) {
  require(!kHardware.is_discrete || reinterpret_cast<uintptr_t>(storage) % 32 == 0,
          "the storage at ", storage, " is not 32-byte aligned");
}

void require_live(const Lock& lock, const aclOpExecutor* executor) {
  check(executor != nullptr, ACLNN_ERR_INNER_NULLPTR, "executor is null");
  check(immortal<LiveExecutors>(lock).count(executor) > 0, ACLNN_ERR_INNER,
        "the executor is not alive; stage two frees it");
}

}  // namespace

CountedExecutor::CountedExecutor() {
  Lock lock = lock_runtime();
  count_call(lock);
  immortal<LiveExecutors>(lock).insert(this);
}

CountedExecutor::~CountedExecutor() { immortal<LiveExecutors>(lock_runtime()).erase(this); }

}  // namespace aclnn_ops::runtime

using namespace aclnn_ops;
using namespace aclnn_ops::runtime;

aclTensor* aclCreateTensor(const int64_t* viewDims, uint64_t viewDimsNum, aclDataType dataType,
                           const int64_t* stride, int64_t offset, aclFormat format,
                           const int64_t* storageDims, uint64_t storageDimsNum, void* tensorData) {
  return create<aclTensor>([&] {
    require_aligned(tensorData);
    const auto dims = read_dims(viewDims, viewDimsNum);
    return aclTensor{{dims},
                     stride ? read_dims(stride, viewDimsNum) : dense_strides(dims),
                     offset,
                     {storageDims ? read_dims(storageDims, storageDimsNum) : dims},
                     code_of(dataType),
                     tensorData,
                     code_of(format)};
  });
}

aclScalar* aclCreateScalar(void* value, aclDataType dataType) {
  return create<aclScalar>([&] {
    require_non_null(value, "value");
    aclScalar scalar{code_of(dataType), {}};
    const TypeInfo* info = find_type(scalar.type);
    require(info || scalar.type == ACL_COMPLEX128, "unsupported data type ", scalar.type);
    std::memcpy(scalar.bits, value, info ? static_cast<size_t>(info->size) : sizeof scalar.bits);
    return scalar;
  });
}

aclIntArray* aclCreateIntArray(const int64_t* value, uint64_t size) {
  return create_array<aclIntArray>(value, size);
}

aclFloatArray* aclCreateFloatArray(const float* value, uint64_t size) {
  return create_array<aclFloatArray>(value, size);
}

aclBoolArray* aclCreateBoolArray(const bool* value, uint64_t size) {
  return create_array<aclBoolArray>(value, size);
}

aclTensorList* aclCreateTensorList(const aclTensor* const* value, uint64_t size) {
  return create_array<aclTensorList>(value, size);
}

aclScalarList* aclCreateScalarList(const aclScalar* const* value, uint64_t size) {
  return create_array<aclScalarList>(value, size);
}

aclnnStatus aclDestroyTensor(const aclTensor* tensor) { return destroy(tensor, "tensor"); }
aclnnStatus aclDestroyScalar(const aclScalar* scalar) { return destroy(scalar, "scalar"); }
aclnnStatus aclDestroyIntArray(const aclIntArray* array) { return destroy(array, "int array"); }
aclnnStatus aclDestroyFloatArray(const aclFloatArray* array) {
  return destroy(array, "float array");
}
aclnnStatus aclDestroyBoolArray(const aclBoolArray* array) { return destroy(array, "bool array"); }

aclnnStatus aclDestroyTensorList(const aclTensorList* array) {
  return destroy_list<aclTensor>(array, "tensor list");
}

aclnnStatus aclDestroyScalarList(const aclScalarList* array) {
  return destroy_list<aclScalar>(array, "scalar list");
}

aclnnStatus aclSetAclOpExecutorRepeatable(aclOpExecutor* executor) {
  return call([&](Lock& lock) {
    require_live(lock, executor);
    executor->SetRepeatable();
  });
}

aclnnStatus aclDestroyAclOpExecutor(aclOpExecutor* executor) {
  return releasing_call([&](Lock& lock) {
    require_live(lock, executor);
    lock.unlock();  // The destructor takes it.
    delete executor;
    lock.lock();
  });
}

// As in CANN, the index is ignored: the descriptor itself is changed.
aclnnStatus aclSetTensorAddr(aclOpExecutor* executor, size_t, aclTensor* tensor, void* addr) {
  return call([&](Lock& lock) {
    require_live(lock, executor);
    check(tensor != nullptr, ACLNN_ERR_INNER_NULLPTR, "tensor is null");
    require_aligned(addr);
    handles<aclTensor>(lock).get(tensor, "tensor")->storage = addr;
  });
}

aclnnStatus aclSetInputTensorAddr(aclOpExecutor* executor, size_t index, aclTensor* tensor,
                                  void* addr) {
  return aclSetTensorAddr(executor, index, tensor, addr);
}

aclnnStatus aclSetOutputTensorAddr(aclOpExecutor* executor, size_t index, aclTensor* tensor,
                                   void* addr) {
  return aclSetTensorAddr(executor, index, tensor, addr);
}
