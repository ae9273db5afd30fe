#include "core/objects.h"

#include <atomic>

namespace aclnn_ops::core {
namespace {

// What follows the object header in NumPy's public ABI, versions 1 and 2 alike.
struct ArrayFields {
  uintptr_t data;
  int rank;
  const int64_t *shape, *strides;
  uintptr_t base, dtype;
  int flags;
};
struct DtypeFields {
  uintptr_t scalar_type;
  char kind, letter, byte_order, flags;
  int number;
};
constexpr int kWritable = 0x400;

struct DeviceArrayFields {
  uintptr_t owner, record;
};

aclnnCoreObjects objects;
std::atomic<int> types[1024];  // By NumPy's number; 0 if unknown.

template <class Fields>
const Fields& fields_of(uintptr_t object) {
  return *reinterpret_cast<const Fields*>(object + objects.header);
}

// The header ends with the type.
uintptr_t class_of(uintptr_t object) { return (&fields_of<uintptr_t>(object))[-1]; }

bool read_operand(uintptr_t object, Operand& operand);

template <class Operands>
bool read_items(uintptr_t tuple, Operands& operands) {
  const auto* items = reinterpret_cast<const uintptr_t*>(tuple + objects.tuple_start);
  for (size_t i = 0; i < fields_of<size_t>(tuple); ++i) {
    if (!read_operand(items[i], operands.emplace_back())) return false;
  }
  return true;
}

bool read_operand(uintptr_t object, Operand& operand) {
  const uintptr_t kind = class_of(object);
  if (kind == objects.numpy_array) {
    operand.kind = ACLNN_CORE_DENSE;
    return read_numpy(object, operand.tensor);
  }
  if (kind == objects.tuple) {
    operand.kind = Operand::kTensors;
    return read_items(object, operand.items);
  }
  if (kind == objects.device_array) {
    const auto [owner, record] = fields_of<DeviceArrayFields>(object);
    operand.tensor.has_owner = owner != objects.none;
    object = record;
  } else if (kind != objects.bytes) {
    return object == objects.none;
  }
  read_record(reinterpret_cast<const char*>(object + objects.bytes_start), operand);
  return true;
}

bool is_listed(int number) { return static_cast<size_t>(number) < std::size(types); }

}  // namespace

bool read_numpy(uintptr_t array, Tensor& tensor) {
  const auto& fields = fields_of<ArrayFields>(array);
  const auto& dtype = fields_of<DtypeFields>(fields.dtype);
  if (!is_listed(dtype.number) || dtype.byte_order == '>') return false;
  tensor.type = types[dtype.number].load(std::memory_order_relaxed);
  if (tensor.type == 0) return false;
  tensor.address = fields.data;
  tensor.is_writable = (fields.flags & kWritable) != 0;
  const int size = size_of(tensor.type), shift = __builtin_ctz(static_cast<unsigned>(size));
  auto steps = static_cast<int64_t>(fields.data);
  for (int i = 0; i < fields.rank; ++i) {
    const int64_t step = fields.shape[i] > 1 ? fields.strides[i] : 0;
    tensor.shape.push_back(fields.shape[i]);
    tensor.strides.push_back(step >> shift);
    steps |= step;
  }
  return (steps & (size - 1)) == 0;
}

bool read_operands(uintptr_t tuple, Call& call) { return read_items(tuple, call.operands); }

}  // namespace aclnn_ops::core

using namespace aclnn_ops::core;

void aclnnCoreSetObjects(const aclnnCoreObjects* given) { objects = *given; }

void aclnnCoreSetNumpyType(int32_t typeNumber, int32_t type) {
  if (is_listed(typeNumber)) types[typeNumber] = type;
}

uintptr_t aclnnCoreNumpyAddress(uintptr_t array) { return fields_of<ArrayFields>(array).data; }
