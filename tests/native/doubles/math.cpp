// The rest of the stock math library.
#include "aclnn_ops/vendor.h"
#include "double.h"

using namespace doubles;

namespace l0op {
double ReduceMean(double sum, int64_t count) { return sum / static_cast<double>(count); }
}  // namespace l0op

aclnnStatus aclnnCastGetWorkspaceSize(const aclTensor* self, aclDataType dtype, aclTensor* result,
                                      uint64_t* size, aclOpExecutor** executor) {
  const Tensor x(self), out(result);
  return prepare(x.shape == out.shape && out.type == dtype && x.is_float() == out.is_float(), size,
                 executor, [=] {
                   x.for_each([&](const Index& at) {
                     x.is_float() ? out.set_real(at, x.real(at))
                                  : out.set_integer(at, x.integer(at));
                   });
                 });
}
STAGE_TWO(aclnnCast)

aclnnStatus aclnnMulsGetWorkspaceSize(const aclTensor* self, const aclScalar* other,
                                      aclTensor* result, uint64_t* size, aclOpExecutor** executor) {
  const Tensor x(self), out(result);
  float single = 0;
  double factor = 0;
  std::memcpy(&single, other->GetData(), sizeof single);
  std::memcpy(&factor, other->GetData(), sizeof factor);
  if (other->type == ACL_FLOAT) factor = single;
  const bool is_valid =
      x.shape == out.shape && (other->type == ACL_FLOAT || other->type == ACL_DOUBLE);
  return prepare(is_valid, size, executor, [=] {
    x.for_each([&](const Index& at) { out.set_real(at, x.real(at) * factor); });
  });
}
STAGE_TWO(aclnnMuls)
