// Tensors, scalars, arrays, lists and executors: what CANN keeps in libnnopbase.
#include "runtime/descriptors.h"

#include <algorithm>
#include <cstring>

#include "opdev/common_types.h"

namespace aclnn_ops::runtime {
namespace {

// Descriptors have no status: a failure is a null pointer.
template <class Descriptor, class Fill>
Descriptor* create(const Fill& fill) {
  Descriptor* handle = nullptr;
  call([&](Lock& lock) { handle = descriptors<Descriptor>(lock).add(fill); });
  return handle;
}

template <class Descriptor>
aclnnStatus destroy(const Descriptor* handle, const char* kind) {
  if (handle == nullptr) return ACLNN_SUCCESS;
  return releasing_call([&](Lock& lock) { descriptors<Descriptor>(lock).remove(handle, kind); });
}

template <class Array, class Item>
Array* create_array(const Item* items, uint64_t size) {
  return create<Array>(
      [&](Array& array) { array.values.assign(items, items == nullptr ? items : items + size); });
}

template <class Item, class List>
aclnnStatus destroy_list(const List* list, const char* kind) {
  if (list == nullptr) return ACLNN_SUCCESS;
  return releasing_call([&](Lock& lock) {
    for (const Item* item : descriptors<List>(lock).get(list, kind).values) {
      if (item != nullptr) descriptors<Item>(lock).remove(item, "list item");
    }
    descriptors<List>(lock).remove(list, kind);
  });
}

void read_dims(const int64_t* dims, uint64_t rank, aclTensor::Shape& shape) {
  require(rank <= aclTensor::Shape::kCapacity, "a rank of ", rank, " is too high");
  if (rank > 0) require_non_null(dims, "dims");
  shape.rank = rank;
  std::copy_n(dims, rank, shape.dims);
}

void make_dense(const aclTensor::Shape& shape, aclTensor::Shape& strides) {
  strides.rank = shape.rank;
  uint64_t stride = 1;  // Unsigned, since absurd sizes are refused only later, in stage one.
  for (size_t i = shape.rank; i-- > 0;) {
    strides.dims[i] = static_cast<int64_t>(stride);
    stride *= static_cast<uint64_t>(shape[i]);
  }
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
  return create<aclTensor>([&](aclTensor& tensor) {
    require_aligned(tensorData);
    read_dims(viewDims, viewDimsNum, tensor.view_shape);
    if (stride != nullptr) read_dims(stride, viewDimsNum, tensor.view_strides);
    if (stride == nullptr) make_dense(tensor.view_shape, tensor.view_strides);
    read_dims(storageDims ? storageDims : viewDims, storageDims ? storageDimsNum : viewDimsNum,
              tensor.storage_shape);
    tensor.view_offset = offset;
    tensor.type = code_of(dataType);
    tensor.storage = tensorData;
    tensor.format = code_of(format);
  });
}

aclScalar* aclCreateScalar(void* value, aclDataType dataType) {
  return create<aclScalar>([&](aclScalar& scalar) {
    require_non_null(value, "value");
    scalar = {};
    scalar.type = code_of(dataType);
    const TypeInfo* info = find_type(scalar.type);
    require(info || scalar.type == ACL_COMPLEX128, "unsupported data type ", scalar.type);
    std::memcpy(scalar.bits, value, info ? static_cast<size_t>(info->size) : sizeof scalar.bits);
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
    descriptors<aclTensor>(lock).get(tensor, "tensor").storage = addr;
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
