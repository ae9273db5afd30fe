// Stands in for CANN's header of this name: the descriptors, with the accessors that native/ uses.
#pragma once

#include <cstdint>
#include <vector>

#include "aclnn/acl_meta.h"
#include "api/dtype.h"

struct aclTensor {
  // Sizes or strides. They lie in the descriptor, since every call makes several of those.
  struct Shape {
    static constexpr size_t kCapacity = 25;  // As in CANN.

    size_t GetDimNum() const { return rank; }
    int64_t GetDim(size_t i) const { return dims[i]; }
    size_t size() const { return rank; }
    int64_t operator[](size_t i) const { return dims[i]; }

    size_t rank;
    int64_t dims[kCapacity];
  };

  const Shape& GetViewShape() const { return view_shape; }
  const Shape& GetViewStrides() const { return view_strides; }
  int64_t GetViewOffset() const { return view_offset; }
  const Shape& GetStorageShape() const { return storage_shape; }
  int GetDataType() const { return type; }
  void* GetStorageAddr() const { return storage; }
  void* GetData() const {
    const uintptr_t offset = static_cast<uintptr_t>(view_offset) * aclnn_ops::find_type(type)->size;
    return reinterpret_cast<void*>(reinterpret_cast<uintptr_t>(storage) + offset);
  }

  Shape view_shape;
  Shape view_strides;
  int64_t view_offset;
  Shape storage_shape;
  int type;
  void* storage;
  int format;
};

namespace aclnn_ops::runtime {

template <class Item>
struct Items {
  uint64_t Size() const { return values.size(); }
  Item operator[](uint64_t i) const { return values[i]; }

  std::vector<Item> values;
};

}  // namespace aclnn_ops::runtime

struct aclIntArray : aclnn_ops::runtime::Items<int64_t> {};
struct aclFloatArray : aclnn_ops::runtime::Items<float> {};
struct aclBoolArray : aclnn_ops::runtime::Items<bool> {};
struct aclTensorList : aclnn_ops::runtime::Items<const aclTensor*> {};
struct aclScalarList : aclnn_ops::runtime::Items<const aclScalar*> {};

struct aclScalar {
  int GetDataType() const { return type; }
  const void* GetData() const { return bits; }

  int type;
  uint64_t bits[2];  // Room for a complex128.
};
