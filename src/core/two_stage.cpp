#include "core/two_stage.h"

#include <cstring>

#include "core/device.h"
#include "core/merging.h"
#include "opdev/op_errno.h"

namespace aclnn_ops::core {
namespace {

// Calls a function with any mix of integers, pointers and floats. On x86-64 and aarch64 alike, the
// two classes fill their own registers in order, and the rest go on the stack in slots of 8 bytes.
// So one signature serves all: every register of both, and then the stack.
class Arguments {
 public:
  void add(uint64_t word) { (integers_ < kRegisters ? words_[integers_++] : next_slot()) = word; }
  void add(const void* pointer) { add(to_address(pointer)); }
  void add_real(uint64_t bits) {
    if (real_count_ == 8) return void(next_slot() = bits);
    std::memcpy(&reals_[real_count_++], &bits, sizeof bits);
  }

  aclnnStatus pass_to(void* function) {
    if (end_ <= kFewWords) return pass_to(function, std::make_index_sequence<kFewWords>());
    std::fill(words_ + end_, words_ + kMaxWords, 0);
    return pass_to(function, std::make_index_sequence<kMaxWords>());
  }

 private:
#if defined(__x86_64__)
  static constexpr size_t kRegisters = 6;
#elif defined(__aarch64__)
  static constexpr size_t kRegisters = 8;
#endif
  static constexpr size_t kFewWords = 14, kMaxWords = 128;

  uint64_t& next_slot() {
    if (end_ == kMaxWords)
      throw Failure{ACLNN_CORE_REFUSED, 0, {}, "there are too many parameters"};
    return words_[end_++];
  }

  template <size_t>
  using Word = uint64_t;

  template <size_t... kEach>
#ifdef __clang__
  [[clang::no_sanitize("function")]]
#endif
  aclnnStatus pass_to(void* function, std::index_sequence<kEach...>) const {
    using Any = aclnnStatus (*)(double, double, double, double, double, double, double, double,
                                Word<kEach>...);
    return reinterpret_cast<Any>(function)(reals_[0], reals_[1], reals_[2], reals_[3], reals_[4],
                                           reals_[5], reals_[6], reals_[7], words_[kEach]...);
  }

  uint64_t words_[kMaxWords];
  const bool is_cleared_ = std::fill_n(words_, kFewWords, 0);
  double reals_[8] = {};
  size_t integers_ = 0, real_count_ = 0, end_ = kRegisters;
};

// Convolution and pooling refuse the plain format. As torch_npu does, we then choose by rank.
aclFormat format_for(size_t rank) {
  return rank == 3   ? ACL_FORMAT_NCL
         : rank == 4 ? ACL_FORMAT_NCHW
         : rank == 5 ? ACL_FORMAT_NCDHW
                     : ACL_FORMAT_ND;
}

template <class Item>
const Item* items_of(const Operand& operand) {
  return reinterpret_cast<const Item*>(operand.bytes.data());
}

}  // namespace

uint64_t TwoStage::plan() {
  const Operator& op = *call_.op;
  if (op.form == ACLNN_CORE_GATE) return merging_workspace(op.device);
  if (op.stage_one == nullptr) return 0;
  Arguments arguments;
  for (const auto [role, position] : op.parameters) {
    if (role <= ACLNN_CORE_VALUE) {
      const Operand& operand = call_.operands[static_cast<size_t>(position)];
      const bool holds_arrays = operand.is_tensor() || operand.kind == ACLNN_CORE_TENSORS;
      arguments.add(holds_arrays == (role != ACLNN_CORE_VALUE) ? describe(operand) : nullptr);
      continue;
    }
    const auto word = static_cast<uint64_t>(call_.options[static_cast<size_t>(position)]);
    if (role == ACLNN_CORE_INTEGER) arguments.add(word);
    if (role == ACLNN_CORE_REAL) arguments.add_real(word);
    if (role == ACLNN_CORE_AXES) arguments.add(describe_axes(word));
  }
  arguments.add(&workspace_size_);
  arguments.add(&executor_);  // Even a stage one that fails may hand one out.
  if (const aclnnStatus status = arguments.pass_to(op.stage_one))
    throw runtime_.describe(status, op.name + "GetWorkspaceSize");
  return workspace_size_;
}

void TwoStage::launch(uintptr_t workspace, uintptr_t report, const Addresses& gates,
                      aclrtStream stream) {
  const Operator& op = *call_.op;
  if (op.form == ACLNN_CORE_COPY) {
    const Extent from = call_.operands[0].tensor.extent();
    op.device.copy_on(stream, call_.operands[1].tensor.address, from.begin, from.end - from.begin);
  } else if (op.form == ACLNN_CORE_REPORT) {
    op.device.copy_on(stream, report, call_.operands[0].tensor.address, kReportBytes);
  } else if (op.form == ACLNN_CORE_GATE) {
    merge_reports(op.device, gates, report, workspace, stream);
    op.device.copy_on(stream, call_.operands[0].tensor.address, report, kReportBytes);
  }
  if (op.stage_two == nullptr) return;
  if (report != 0 || call_.checks_first) {
    ACLNN_CORE_CALL(runtime_, aclnnOpsSetIndexCheck, executor_,
                    static_cast<aclnnOpsIndexFault*>(to_pointer(report)), call_.checks_first);
  }
  if (!gates.empty())
    ACLNN_CORE_CALL(runtime_, aclnnOpsSetEarlierReports, executor_, gates.begin(), gates.size());
  // Stage two frees the executor, even when it fails.
  const auto stage_two = reinterpret_cast<decltype(&::aclnnOpsScatter)>(op.stage_two);
  runtime_.check(stage_two(workspace_size_ > 0 ? to_pointer(workspace) : nullptr, workspace_size_,
                           std::exchange(executor_, nullptr), stream),
                 op.name.c_str());
}

void TwoStage::finish() {
  if (const char* call = destroy()) throw runtime_.describe(destroy_status_, call);
}

const void* TwoStage::describe(const Operand& operand) {
#define ACLNN_CORE_CREATE(name, ...) own(operand.kind, runtime_.name(__VA_ARGS__), #name)
  const size_t size = operand.bytes.size();
  switch (operand.kind) {
    case ACLNN_CORE_DENSE:
      return describe_tensor(operand.tensor);
    case ACLNN_CORE_NUMBER:
      return ACLNN_CORE_CREATE(aclCreateScalar, const_cast<uint64_t*>(operand.bits),
                               code_of(operand.tensor.type));
    case ACLNN_CORE_TENSORS:
    case ACLNN_CORE_NUMBERS:
      return describe_list(operand);
    case ACLNN_CORE_INTEGERS:
      return ACLNN_CORE_CREATE(aclCreateIntArray, items_of<int64_t>(operand), size / 8);
    case ACLNN_CORE_FLOATS:
      return ACLNN_CORE_CREATE(aclCreateFloatArray, items_of<float>(operand), size / 4);
    case ACLNN_CORE_BOOLS:
      return ACLNN_CORE_CREATE(aclCreateBoolArray, items_of<bool>(operand), size);
    case ACLNN_CORE_TEXT:
      return operand.bytes.c_str();
    default:
      return nullptr;
  }
}

const void* TwoStage::describe_tensor(const Tensor& tensor) {
  // CANN wants a slice as an offset from a base that is aligned to 32 bytes.
  const Extent bytes = tensor.extent();
  const uintptr_t base = bytes.begin / 32 * 32;
  const int shift = __builtin_ctz(static_cast<unsigned>(size_of(tensor.type)));
  const auto offset = static_cast<int64_t>((tensor.address - base) >> shift);
  // A 310P may write up to 31 bytes beyond an output that ends where its storage does. Live data
  // may follow a view, and so it may follow memory that is borrowed.
  uintptr_t end =
      tensor.buffer != nullptr ? tensor.buffer->address + tensor.buffer_bytes : bytes.end;
  if (tensor.borrowed != 0 && !call_.op->is_ours && end % 32 != 0) end += 1u << shift;
  // Two dimensions, because one sends a broadcast index down a special path of CANN's.
  const int64_t flat[] = {1, static_cast<int64_t>((end - base) >> shift)};
  const bool is_whole = offset == 0 && end == bytes.end && tensor.is_dense();
  const bool is_loaded = call_.op->is_loaded;
  const aclFormat format = is_loaded ? format_for(tensor.rank()) : ACL_FORMAT_ND;
  const int type = is_loaded && is_only_moved(tensor.type) ? tensor.type >> 16 : tensor.type;
  return own(ACLNN_CORE_DENSE,
             runtime_.aclCreateTensor(tensor.shape.begin(), tensor.rank(), code_of(type),
                                      tensor.strides.begin(), offset, format,
                                      is_whole ? tensor.shape.begin() : flat,
                                      is_whole ? tensor.rank() : 2, to_pointer(base)),
             "aclCreateTensor");
}

const void* TwoStage::describe_list(const Operand& list) {
  const size_t first = descriptors_.size();
  std::vector<const aclTensor*> tensors;
  std::vector<const aclScalar*> scalars;
  for (const Operand& item : list.items) {
    const void* handle = describe(item);
    if (item.is_tensor()) tensors.push_back(static_cast<const aclTensor*>(handle));
    if (!item.is_tensor()) scalars.push_back(static_cast<const aclScalar*>(handle));
  }
  const void* handle =
      list.kind == ACLNN_CORE_TENSORS
          ? own(list.kind, runtime_.aclCreateTensorList(tensors.data(), tensors.size()),
                "aclCreateTensorList")
          : own(list.kind, runtime_.aclCreateScalarList(scalars.data(), scalars.size()),
                "aclCreateScalarList");
  // A list destroys its items.
  for (size_t i = 0; i < list.items.size(); ++i) descriptors_[first + i].kind = Operand::kNone;
  return handle;
}

const void* TwoStage::describe_axes(uint64_t axes) {
  Dims dims;
  for (; axes != 0; axes &= axes - 1) dims.push_back(__builtin_ctzll(axes));
  return own(ACLNN_CORE_INTEGERS, runtime_.aclCreateIntArray(dims.begin(), dims.size()),
             "aclCreateIntArray");
}

const void* TwoStage::own(int kind, const void* handle, const char* creator) {
  if (handle == nullptr) throw runtime_.describe(ACLNN_ERR_INNER_NULLPTR, creator);
  descriptors_.push_back({kind, handle});
  return handle;
}

const char* TwoStage::destroy() {
  const char* failed = nullptr;
  const auto note = [&](aclError status, const char* call) {
    if (status == ACL_SUCCESS || failed != nullptr) return;
    destroy_status_ = status;
    failed = call;
  };
  if (executor_ != nullptr) {
    note(runtime_.aclDestroyAclOpExecutor(std::exchange(executor_, nullptr)),
         "aclDestroyAclOpExecutor");
  }
#define ACLNN_CORE_DESTROY(wanted, Type) \
  if (kind == wanted)                    \
  note(runtime_.aclDestroy##Type(static_cast<const acl##Type*>(handle)), "aclDestroy" #Type)
  for (const auto [kind, handle] : descriptors_) {
    ACLNN_CORE_DESTROY(ACLNN_CORE_DENSE, Tensor);
    ACLNN_CORE_DESTROY(ACLNN_CORE_NUMBER, Scalar);
    ACLNN_CORE_DESTROY(ACLNN_CORE_TENSORS, TensorList);
    ACLNN_CORE_DESTROY(ACLNN_CORE_NUMBERS, ScalarList);
    ACLNN_CORE_DESTROY(ACLNN_CORE_INTEGERS, IntArray);
    ACLNN_CORE_DESTROY(ACLNN_CORE_FLOATS, FloatArray);
    ACLNN_CORE_DESTROY(ACLNN_CORE_BOOLS, BoolArray);
  }
  descriptors_.clear();
  return failed;
}

}  // namespace aclnn_ops::core
