#include "core/call.h"

#include <cstring>

#include "core/numpy.h"

namespace aclnn_ops::core {
namespace {

class Reader {
 public:
  explicit Reader(const char* words) : next_(words) {}

  template <class Word = uint64_t>
  Word take() {
    Word word;
    std::memcpy(&word, next_, sizeof word);
    next_ += sizeof word;
    return word;
  }

  void take_record(Operand& operand) {
    operand.kind = static_cast<int>(take());
    if (operand.kind == ACLNN_CORE_DENSE || operand.kind == ACLNN_CORE_STRIDED) {
      take_array(std::exchange(operand.kind, ACLNN_CORE_DENSE), operand.tensor);
    } else if (operand.kind == ACLNN_CORE_NUMBER) {
      operand.tensor.type = static_cast<int>(take());
      for (uint64_t& bits : operand.bits) bits = take();
    } else if (operand.kind == ACLNN_CORE_TENSORS || operand.kind == ACLNN_CORE_NUMBERS) {
      operand.items.resize(take());
      for (Operand& item : operand.items) take_record(item);
    } else {
      const size_t size = take();
      operand.bytes.assign(next_, size);
      next_ += (size + 7) / 8 * 8;
    }
  }

  void take_array(uint64_t kind, Tensor& tensor) {
    tensor.handle = take();
    tensor.borrowed = take();
    tensor.buffer_bytes = take();
    tensor.address = take();
    tensor.type = static_cast<int>(take());
    for (size_t left = take(); left > 0; --left) tensor.shape.push_back(take<int64_t>());
    if (kind == ACLNN_CORE_DENSE) return tensor.make_dense();
    while (tensor.strides.size() < tensor.rank()) tensor.strides.push_back(take<int64_t>());
  }

 private:
  const char* next_;
};

}  // namespace

double Tensor::count() const {
  double product = 1;
  for (const int64_t size : shape) product *= static_cast<double>(size);
  return product;
}

bool Tensor::is_dense() const {
  uint64_t step = 1;
  for (size_t i = rank(); i-- > 0; step *= static_cast<uint64_t>(shape[i])) {
    if (shape[i] > 1 && static_cast<uint64_t>(strides[i]) != step) return count() == 0;
  }
  return true;
}

void Tensor::make_dense() {
  strides = shape;
  uint64_t step = 1;  // Unsigned, since an absurd size is refused only later.
  for (size_t i = rank(); i-- > 0;) {
    strides[i] = static_cast<int64_t>(step);
    step *= static_cast<uint64_t>(std::max<int64_t>(shape[i], 1));
  }
}

Extent Tensor::extent() const {
  const int64_t size = size_of(type);
  Extent bytes{address, address + static_cast<uintptr_t>(size)};
  for (size_t i = 0; i < rank(); ++i) {
    if (shape[i] == 0) return {address, address};
    const auto reach = static_cast<uintptr_t>(strides[i] * size * (shape[i] - 1));
    (strides[i] < 0 ? bytes.begin : bytes.end) += reach;
  }
  return bytes;
}

int overlap(const Tensor& a, const Tensor& b) {
  const Extent first = a.extent(), second = b.extent();
  if (std::max(first.begin, second.begin) >= std::min(first.end, second.end))
    return ACLNN_CORE_APART;
  bool is_same = a.address == b.address && a.type == b.type && a.shape == b.shape;
  for (size_t i = 0; is_same && i < a.rank(); ++i)
    is_same = a.shape[i] == 1 || a.strides[i] == b.strides[i];
  return is_same ? ACLNN_CORE_SAME : ACLNN_CORE_OVERLAPPING;
}

Operator::Operator(Device& owner, const aclnnCoreOperator& definition)
    : device(owner),
      number(definition.number),
      name(definition.name),
      stage_one(definition.stage_one),
      stage_two(definition.stage_two),
      is_ours(definition.is_ours),
      is_loaded(definition.is_loaded),
      form(definition.form),
      option_count(static_cast<size_t>(definition.option_count)),
      parameters(definition.parameters, definition.parameters + definition.parameter_count),
      roles(static_cast<size_t>(definition.operand_count), ACLNN_CORE_VALUE) {
  for (const auto [role, position] : parameters) {
    if (role < ACLNN_CORE_VALUE) roles.at(static_cast<size_t>(position)) = role;
  }
}

std::shared_ptr<Facts> Call::facts() const {
  auto facts = std::make_shared<Facts>();
  facts->words.push_back(op->number);
  for (const Operand& operand : operands) {
    facts->words.push_back(operand.is_tensor() ? operand.tensor.type : -1);
    if (!operand.is_tensor()) continue;
    facts->words.push_back(static_cast<int64_t>(operand.tensor.rank()));
    for (const int64_t size : operand.tensor.shape) facts->words.push_back(size);
  }
  for (const int64_t option : options) facts->words.push_back(option);
  return facts;
}

bool read_call(const char* words, Call& call) {
  Reader reader(words);
  call.op = reader.take<const Operator*>();
  call.place = reader.take();
  call.checks_first = reader.take() != 0;
  const size_t count = call.op->roles.size();
  Reader records(words + (3 + count + call.op->option_count) * sizeof(uint64_t));
  for (size_t i = 0; i < count; ++i) {
    Operand& operand = call.operands.emplace_back();
    const uint64_t word = reader.take();
    if (word == 1) {
      records.take_record(operand);
    } else if (word != 0) {
      operand.kind = ACLNN_CORE_DENSE;
      if (!read_numpy(word, operand.tensor)) return false;
    }
  }
  while (call.options.size() < call.op->option_count)
    call.options.push_back(reader.take<int64_t>());
  return true;
}

Tensor read_array(const char* record) {
  Reader reader(record);
  Tensor tensor;
  reader.take_array(reader.take(), tensor);
  return tensor;
}

}  // namespace aclnn_ops::core
