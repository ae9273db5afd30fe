// Cast, fill, normalize and standardize as a back end sees them: validated, and with their axes
// merged.
#pragma once

#include "aclnn_ops/standardize.h"
#include "api/backend.h"

namespace aclnn_ops {

// The operands of a normalize, in the order in which its parameters apply. A cast has the last two.
enum Operand { kMean, kScale, kWeight, kBias, kSelf, kOut, kOperands };
inline constexpr int kParameters = kSelf;

inline constexpr void* Operands::* kOperandFields[kOperands] = {
    &Operands::mean, &Operands::scale, &Operands::weights,
    &Operands::bias, &Operands::input, &Operands::out};

inline constexpr uint64_t Operands::* kNumberFields[kParameters] = {
    &Operands::mean_value, &Operands::scale_value, &Operands::weight_value, &Operands::bias_value};

struct ElementAxis {
  int64_t size;
  int64_t strides[kOperands];  // In elements. They are 0 for all but tensors.

  bool absorb(const ElementAxis& inner) {
    for (int i = 0; i < kOperands; ++i) {
      if (strides[i] != inner.strides[i] * inner.size) return false;
    }
    size *= inner.size;
    std::copy_n(inner.strides, kOperands, strides);
    return true;
  }
};

struct CastProblem {
  aclDataType input_type;  // The two are equal, or the second is floating-point.
  aclDataType out_type;
  int64_t count;           // At least 1.
  Axes<ElementAxis> axes;  // At least one, in the output's memory order.
};

struct Parameter {
  enum Kind { kAbsent, kNumber, kTensor } kind;
  aclDataType type;  // A tensor has the input's or float32, and a number that of the arithmetic.
};

struct NormalizeProblem : CastProblem {
  Parameter parameters[kParameters];
  bool scale_is_std;  // Then the scale is a tensor, and stands for 1 / hypot(scale, root_eps).
  double root_eps;
  bool in_place;
};

enum class Standardization {
  kStandard = ACLNN_OPS_STANDARDIZE_STANDARD,
  kRms = ACLNN_OPS_STANDARDIZE_RMS,
  kL2 = ACLNN_OPS_STANDARDIZE_L2,
};

// A normalize whose scale, and whose mean if it has one, are measured from the input. They are
// dense tensors in the type of the arithmetic, with a stride of 0 on just the axes that are
// reduced.
struct StandardizeProblem : NormalizeProblem {
  Standardization mode;
  double eps;

  // What gives the mean and the scale.
  StatisticsProblem statistics() const;
};

struct FillProblem {
  int size;       // Of an element.
  int64_t count;  // At least 1; the output is contiguous.

  // Eight bytes of the output, from the bits of one element.
  uint64_t pattern(uint64_t bits) const {
    if (size < 8) bits &= (uint64_t{1} << 8 * size) - 1;
    for (int filled = size; filled < 8; filled *= 2) bits |= bits << 8 * filled;
    return bits;
  }
};

// Each throws Error for a type or view that the back end cannot handle.
std::unique_ptr<Plan> plan_cast(const CastProblem& problem);
std::unique_ptr<Plan> plan_normalize(const NormalizeProblem& problem);
std::unique_ptr<Plan> plan_standardize(const StandardizeProblem& problem);
std::unique_ptr<Plan> plan_fill(const FillProblem& problem);

// For any back end: its statistics into the workspace, and then the problem's normalize.
std::unique_ptr<Plan> plan_in_two_steps(const StandardizeProblem& problem,
                                        std::unique_ptr<Plan> normalize);

}  // namespace aclnn_ops
