// A stage one of CANN's, with the rules that all of its operators share on each chip.
#pragma once

#include <cstdlib>
#include <string_view>

#include "double.h"

namespace doubles {
namespace {

inline bool chip_is(std::string_view prefix) {
  return std::string_view(aclrtGetSocName()).substr(0, prefix.size()) == prefix;
}
inline bool is_310() { return chip_is("Ascend310"); }

class Call {
 public:
  Call(uint64_t* size, aclOpExecutor** executor) : size_(size), executor_(executor) {}

  // Quirk: an input that is not dense is written out first.
  Tensor in(const aclTensor* descriptor) {
    const Tensor tensor = any(descriptor);
    if (!tensor.is_dense()) needs(tensor.total_bytes());
    on_core_if(!tensor.is_broadcast() || !tensor.is_one_of({ACL_INT16, ACL_UINT16, ACL_UINT64}));
    return tensor;
  }

  // Quirk: a 310P writes whole blocks of 32 bytes, unless the storage goes on beyond the output.
  Tensor out(const aclTensor* descriptor) {
    const Tensor tensor = any(descriptor);
    int64_t storage = 1;
    for (size_t i = 0; i < descriptor->storage_shape.rank; ++i)
      storage *= descriptor->storage_shape[i];
    const bool ends_storage = storage == descriptor->view_offset + tensor.count();
    if (chip_is("Ascend310P") && tensor.is_dense() && ends_storage) overrun_.push_back(tensor);
    return tensor;
  }

  // Quirk: the 310s have no bfloat16, and only a 950 has float8.
  Tensor any(const aclTensor* descriptor) {
    const Tensor tensor(descriptor);
    require(tensor.rank() <= 8 && !(tensor.type == ACL_BF16 && is_310()));
    require(tensor.type < ACL_FLOAT8_E5M2);
    return tensor;
  }

  void require(bool is_valid) { is_valid_ &= is_valid; }
  // The AI CPU is only slow. But a test can have its use refused, to see that there is none.
  void on_core_if(bool is_on_core) { require(is_on_core || !std::getenv("REFUSE_AI_CPU")); }
  void needs(uint64_t bytes) { temporaries_ += bytes; }

  aclnnStatus prepare(std::function<void()> kernel) const {
    const auto whole = [kernel = std::move(kernel), overrun = overrun_] {
      kernel();
      for (const Tensor& tensor : overrun) tensor.spoil_last_block();
    };
    return doubles::prepare(is_valid_, size_, executor_, whole, temporaries_);
  }

 private:
  uint64_t* size_;
  aclOpExecutor** executor_;
  bool is_valid_ = true;
  uint64_t temporaries_ = 0;
  std::vector<Tensor> overrun_;
};

// The position in an operand that is broadcast to a result's position.
inline const Index& within(const Tensor& operand, const Index& at) {
  thread_local Index own;
  own.assign(at.end() - operand.rank(), at.end());
  for (int i = 0; i < operand.rank(); ++i) own[i] *= operand.shape[i] > 1;
  return own;
}

}  // namespace
}  // namespace doubles

// Defines a stage two, and begins its stage one.
#define OPERATOR(name, ...)                                                  \
  STAGE_TWO(name)                                                            \
  extern "C" aclnnStatus name##GetWorkspaceSize(__VA_ARGS__, uint64_t* size, \
                                                aclOpExecutor** executor)
