// What the doubles of CANN's operator libraries share. They run on sim's runtime, in plain loops,
// and copy only the documented behaviour: each quirk is marked.
#pragma once

#include <algorithm>
#include <cmath>
#include <cstring>
#include <functional>
#include <stdexcept>
#include <vector>

#include "api/half.h"
#include "opdev/common_types.h"
#include "opdev/op_errno.h"
#include "opdev/op_executor.h"
#include "sim/device.h"

namespace doubles {
namespace {  // Each library has its own copy, as the real ones do.

using Index = std::vector<int64_t>;
using Number = long double;  // It holds every int64.

// A copy of a descriptor, since the caller destroys those before the task runs.
class Tensor {
 public:
  explicit Tensor(const aclTensor* tensor)
      : shape(tensor->view_shape.dims, tensor->view_shape.dims + tensor->view_shape.rank),
        type(tensor->type),
        strides_(tensor->view_strides.dims, tensor->view_strides.dims + shape.size()),
        address_(reinterpret_cast<uintptr_t>(tensor->GetData())),
        bytes_(aclnn_ops::element_size(data_type())) {}

  int rank() const { return static_cast<int>(shape.size()); }
  aclDataType data_type() const { return static_cast<aclDataType>(type); }
  int bytes() const { return bytes_; }
  uint64_t total_bytes() const { return static_cast<uint64_t>(count() * bytes()); }
  bool is_float() const { return aclnn_ops::is_float(data_type()); }
  bool is_one_of(std::initializer_list<int> types) const {
    return std::find(types.begin(), types.end(), type) != types.end();
  }
  // Quirk: many operators lack these, although they only move bits.
  bool is_wide_unsigned() const { return is_one_of({ACL_UINT16, ACL_UINT32, ACL_UINT64}); }
  bool is_broadcast() const {
    for (int i = 0; i < rank(); ++i) {
      if (shape[i] > 1 && strides_[i] == 0) return true;
    }
    return false;
  }
  bool is_dense() const {
    int64_t step = 1;
    for (int i = rank() - 1; i >= 0; step *= shape[i--]) {
      if (shape[i] > 1 && strides_[i] != step) return false;
    }
    return true;
  }
  int64_t count() const {
    int64_t product = 1;
    for (int64_t size : shape) product *= size;
    return product;
  }

  // Steps to the next position in C order.
  void advance(Index& at) const {
    for (int i = rank() - 1; i >= 0 && ++at[i] == shape[i]; --i) at[i] = 0;
  }
  template <class Visit>
  void for_each(const Visit& visit) const {
    Index at(shape.size());
    for (int64_t left = count(); left > 0; --left, advance(at)) visit(at);
  }

  std::byte* at(const Index& position) const {
    uintptr_t address = address_;
    for (int i = 0; i < rank(); ++i) {
      if (position[i] < 0 || position[i] >= shape[i])
        throw std::runtime_error("index out of range");
      address += position[i] * strides_[i] * bytes();
    }
    if (!memory_) memory_ = aclnn_ops::sim::find_allocation(address_);
    if (!memory_ || address - memory_->address >= memory_->size)
      throw std::runtime_error("bad address");
    return memory_->storage + (address - memory_->address);
  }

  int64_t integer(const Index& position) const {
    uint64_t bits = 0;
    std::memcpy(&bits, at(position), bytes());
    const int spare =
        type == ACL_UINT8 || type == ACL_UINT16 || type == ACL_UINT32 ? 0 : 64 - 8 * bytes();
    return static_cast<int64_t>(bits << spare) >> spare;
  }
  void set_integer(const Index& position, uint64_t value) const { write(position, &value); }

  Number get(const Index& position) const {
    if (aclnn_ops::is_half(data_type()))
      return aclnn_ops::HalfFormat(data_type()).value(static_cast<uint16_t>(integer(position)));
    if (type == ACL_UINT64) return static_cast<uint64_t>(integer(position));
    if (type != ACL_FLOAT) return integer(position);
    float value = 0;
    std::memcpy(&value, at(position), sizeof value);
    return value;
  }
  void set(const Index& position, Number value) const {
    if (aclnn_ops::is_half(data_type()))
      return set_integer(position,
                         aclnn_ops::HalfFormat(data_type()).bits(static_cast<double>(value)));
    if (type == ACL_BOOL) return set_integer(position, value != 0);
    if (type != ACL_FLOAT) return set_integer(position, static_cast<int64_t>(value));
    const auto single = static_cast<float>(value);
    write(position, &single);
  }

  // Overwrites what follows a dense tensor, up to a multiple of 32 bytes.
  void spoil_last_block() const {
    if (count() == 0) return;
    at(Index(shape.size()));
    const size_t end = address_ - memory_->address + total_bytes();
    std::memset(memory_->storage + end, 0xAB, std::min(-end % 32, memory_->size - end));
  }

  bool is_at(const Tensor& other) const { return address_ == other.address_; }
  void copy_from(const Tensor& other) const {
    if (!is_at(other)) for_each([&](const Index& at) { set_integer(at, other.integer(at)); });
  }

  Index shape;
  int type;

 private:
  void write(const Index& position, const void* bits) const {
    std::byte* place = at(position);
    std::memcpy(place, bits, bytes_);
    const auto offset = static_cast<size_t>(place - memory_->storage);
    memory_->written->set(offset, offset + bytes_, true);  // Our own kernels may read it next.
  }

  Index strides_;
  uintptr_t address_;
  int bytes_;
  mutable std::shared_ptr<aclnn_ops::sim::Allocation> memory_;
};

// Reads a scalar of one of the types that Python sends.
inline Number number(const aclScalar* scalar) {
  const auto read = [&](auto value) {
    std::memcpy(&value, scalar->GetData(), sizeof value);
    return static_cast<Number>(value);
  };
  switch (scalar->GetDataType()) {
    case ACL_FLOAT:
      return read(float{});
    case ACL_DOUBLE:
      return read(double{});
    case ACL_INT64:
      return read(int64_t{});
    default:
      return NAN;
  }
}

struct Executor : aclOpExecutor {
  std::function<void()> kernel;
};

constexpr uint64_t kWorkspace = 1536;

// `temporaries` is the size of the copies that the real operator would make. It asks for them as
// workspace, so a test sees that cost in the device's peak memory.
inline aclnnStatus prepare(bool is_valid, uint64_t* size, aclOpExecutor** out,
                           std::function<void()> kernel, uint64_t temporaries = 0) try {
  if (!is_valid) return ACLNN_ERR_PARAM_INVALID;
  auto* executor = new Executor;
  executor->kernel = std::move(kernel);
  *size = kWorkspace + temporaries;
  *out = executor;
  return ACLNN_SUCCESS;
} catch (const std::exception&) {
  return ACLNN_ERR_INNER_NULLPTR;  // Quirk: nearly every inner failure has this code.
}

inline aclnnStatus execute(void* workspace, aclOpExecutor* executor, aclrtStream stream) {
  const std::unique_ptr<Executor> consumed(static_cast<Executor*>(executor));
  if (workspace == nullptr) return ACLNN_ERR_PARAM_NULLPTR;
  return aclnn_ops::sim::enqueue_kernel(stream, [workspace, kernel = std::move(consumed->kernel)] {
    const auto address = reinterpret_cast<uintptr_t>(workspace);
    const auto memory = aclnn_ops::sim::find_allocation(address);
    if (!memory) throw std::runtime_error("the workspace was freed");
    std::memset(memory->storage + (address - memory->address), 0xAB, kWorkspace);
    kernel();
  });
}

}  // namespace
}  // namespace doubles

#define STAGE_TWO(name)                                                           \
  extern "C" aclnnStatus name(void* workspace, uint64_t, aclOpExecutor* executor, \
                              aclrtStream stream) {                               \
    return doubles::execute(workspace, executor, stream);                         \
  }
