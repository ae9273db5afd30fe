// One call of an operator, read from the words that Python sends.
#pragma once

#include <string>
#include <vector>

#include "core/runtime.h"

namespace aclnn_ops::core {

struct Buffer;
struct Device;

// The bytes [begin, end).
struct Extent {
  uintptr_t begin, end;
};

using Dims = SmallVector<int64_t, 8>;

constexpr aclDataType code_of(int type) { return static_cast<aclDataType>(type & 0xFF); }
constexpr int size_of(int type) { return type >> 8 & 0xFF; }
constexpr bool is_only_moved(int type) { return type >> 16 != 0; }
constexpr int type_of(aclDataType code, int size) { return code | size << 8; }

struct Tensor {
  int type = 0;
  Dims shape;
  Dims strides;           // In elements.
  uintptr_t address = 0;  // Of the first element. Until its buffer is found, only the offset.
  bool is_writable = true;
  // Of a device array.
  bool has_owner = false;
  uint64_t handle = 0;
  uintptr_t borrowed = 0;
  uint64_t buffer_bytes = 0;
  Buffer* buffer = nullptr;

  size_t rank() const { return shape.size(); }
  bool is_numpy() const { return handle == 0; }
  // As a double, since a broadcast view can have more elements than any integer holds.
  double count() const;
  bool is_dense() const;
  void make_dense();
  Extent extent() const;
};

// ACLNN_CORE_APART, ACLNN_CORE_OVERLAPPING or ACLNN_CORE_SAME. It goes by extents, so two views
// that interleave overlap.
int overlap(const Tensor& a, const Tensor& b);

struct Operand {
  static constexpr int kNone = -1, kTensors = -2;
  int kind = kNone;  // Or a record's first word. Every array is ACLNN_CORE_DENSE.
  Tensor tensor;     // A number has only the type.
  uint64_t bits[2];
  std::string bytes;
  std::vector<Operand> items;

  bool is_tensor() const { return kind == ACLNN_CORE_DENSE; }
};

struct Operator {
  Operator(Device& owner, const aclnnCoreOperator& definition);

  Device& device;
  int64_t number;
  std::string name;
  void *stage_one, *stage_two;
  bool is_ours, is_loaded;
  aclnnCoreForm form;
  size_t option_count;
  std::vector<aclnnCoreParameter> parameters;
  std::vector<aclnnCoreRole> roles;  // Of each operand, if it is an array.
};

constexpr bool is_written(aclnnCoreRole role) {
  return role >= ACLNN_CORE_OUT && role <= ACLNN_CORE_UPDATE;
}

struct Call {
  const Operator* op = nullptr;
  uint64_t place = 0;  // A stream or a graph.
  bool checks_first = false;
  SmallVector<Operand, 6> operands;
  SmallVector<int64_t, 6> options;

  // Calls visit(tensor, role) for each array that the call touches, those in lists too.
  template <class Visit>
  void for_each_tensor(const Visit& visit) {
    for (size_t i = 0; i < operands.size(); ++i) {
      if (op->roles[i] == ACLNN_CORE_VALUE) continue;
      if (operands[i].is_tensor()) visit(operands[i].tensor, op->roles[i]);
      if (operands[i].kind != Operand::kTensors) continue;
      for (Operand& item : operands[i].items) visit(item.tensor, op->roles[i]);
    }
  }

  // Call it before the operands are arranged for the kernel.
  std::shared_ptr<Facts> facts() const;
};

// Returns false if a NumPy operand cannot be used where it is.
bool read_call(const char* words, Call& call);
void read_record(const char* record, Operand& operand);
Tensor read_array(const char* record);

}  // namespace aclnn_ops::core
