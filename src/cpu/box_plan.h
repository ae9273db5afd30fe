// What the plans of cast and normalize share: a box's input and output, as consecutive elements.
#pragma once

#include "cpu/boxes.h"
#include "cpu/elementwise_kernels.h"
#include "cpu/index_plan.h"

namespace aclnn_ops::cpu {

// A box's input, output and tables all fit the second-level cache.
constexpr int64_t kBoxBytes = 64 << 10;

// An odd number of lines, so that the same place in two buffers is in two sets of the cache.
struct alignas(kLine) Buffer {
  char bytes[kBoxBytes + 3 * kLine];
};
static_assert(sizeof(Buffer) >= kBoxBytes + kTablePadding * sizeof(double));

struct Staging {
  Buffer input, out;
};

// What a call reads and writes.
inline double bytes_of(const CastProblem& problem) {
  return static_cast<double>(problem.count) *
         (element_size(problem.input_type) + element_size(problem.out_type));
}

// The value of a parameter that is no tensor, in the type of the arithmetic.
inline void* number_of(const Operands& operands, Operand p, Parameter::Kind kind,
                       aclDataType real) {
  // In place of an absent parameter, these leave every value as it is, even -0.
  static constexpr float kNeutralFloats[kParameters] = {0, 1, 1, -0.0f};
  static constexpr double kNeutralDoubles[kParameters] = {0, 1, 1, -0.0};
  const void* number = &(operands.*kNumberFields[p]);
  if (kind == Parameter::kAbsent && real == ACL_FLOAT) number = &kNeutralFloats[p];
  if (kind == Parameter::kAbsent && real == ACL_DOUBLE) number = &kNeutralDoubles[p];
  return const_cast<void*>(number);
}

class BoxPlan : public Plan {
 public:
  uint64_t workspace_size() const final { return 0; }

 protected:
  // The problem may be one slab of a call, which has `call_bytes` in all.
  BoxPlan(const CastProblem& problem, const Boxes& boxes, double call_bytes, bool in_place)
      : boxes_(boxes),
        input_size_(element_size(problem.input_type)),
        out_size_(element_size(problem.out_type)),
        bytes_(bytes_of(problem)),
        // In place, each line has just been read, so streaming would save nothing.
        stores_(in_place ? Stores::kCached : stores_for(call_bytes)) {}

  static char* address(const Operands& operands, const Box& box, Operand operand, int size) {
    return static_cast<char*>(operands.*kOperandFields[operand]) + box.offsets[operand] * size;
  }

  // Calls body(out, input, stores), with a buffer in place of an operand that has gaps.
  template <class Body>
  void through(const Operands& operands, const Box& box, Staging& staging, const Body& body) const {
    char* input = address(operands, box, kSelf, input_size_);
    char* out = address(operands, box, kOut, out_size_);
    if (!boxes_.is_compact(box.extents, kSelf)) {
      boxes_.copy({staging.input.bytes, Boxes::kCompact}, {input, kSelf}, box.extents, input_size_);
      input = staging.input.bytes;
    }
    if (boxes_.is_compact(box.extents, kOut)) return body(out, input, stores_);
    body(staging.out.bytes, input, Stores::kCached);
    boxes_.copy({out, kOut}, {staging.out.bytes, Boxes::kCompact}, box.extents, out_size_, stores_);
  }

  Boxes boxes_;
  const int input_size_, out_size_;
  const double bytes_;
  const Stores stores_;
};

}  // namespace aclnn_ops::cpu
