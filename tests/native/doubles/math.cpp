// The rest of the stock math library.
#include "aclnn_ops/vendor.h"
#include "double.h"

using namespace doubles;

namespace l0op {
double ReduceMean(double sum, int64_t count) { return sum / static_cast<double>(count); }
}  // namespace l0op

namespace {

// The position in an operand that is broadcast to a result's position.
Index within(const Tensor& operand, const Index& at) {
  Index own(at.end() - operand.rank(), at.end());
  for (int i = 0; i < operand.rank(); ++i) own[i] *= operand.shape[i] > 1;
  return own;
}

aclnnStatus arithmetic(const aclTensor* self, const aclTensor* other, aclTensor* result,
                       uint64_t* size, aclOpExecutor** executor,
                       const std::function<double(double, double)>& compute) {
  const Tensor a(self), b(other), out(result);
  // CANN would compute in a half type if it were given one, so we must not.
  const bool is_valid = a.type == ACL_FLOAT && b.type == ACL_FLOAT && out.type == ACL_FLOAT &&
                        a.shape == out.shape && b.rank() <= a.rank();
  return prepare(is_valid, size, executor, [=] {
    out.for_each(
        [&](const Index& at) { out.set_real(at, compute(a.real(at), b.real(within(b, at)))); });
  });
}

}  // namespace

aclnnStatus aclnnAddGetWorkspaceSize(const aclTensor* self, const aclTensor* other,
                                     const aclScalar* alpha, aclTensor* out, uint64_t* size,
                                     aclOpExecutor** executor) {
  return arithmetic(self, other, out, size, executor,
                    [factor = number(alpha)](double a, double b) { return a + factor * b; });
}
STAGE_TWO(aclnnAdd)

aclnnStatus aclnnSubGetWorkspaceSize(const aclTensor* self, const aclTensor* other,
                                     const aclScalar* alpha, aclTensor* out, uint64_t* size,
                                     aclOpExecutor** executor) {
  return arithmetic(self, other, out, size, executor,
                    [factor = number(alpha)](double a, double b) { return a - factor * b; });
}
STAGE_TWO(aclnnSub)

aclnnStatus aclnnMulGetWorkspaceSize(const aclTensor* self, const aclTensor* other, aclTensor* out,
                                     uint64_t* size, aclOpExecutor** executor) {
  return arithmetic(self, other, out, size, executor, std::multiplies<>());
}
STAGE_TWO(aclnnMul)

aclnnStatus aclnnDivGetWorkspaceSize(const aclTensor* self, const aclTensor* other, aclTensor* out,
                                     uint64_t* size, aclOpExecutor** executor) {
  return arithmetic(self, other, out, size, executor, std::divides<>());
}
STAGE_TWO(aclnnDiv)

aclnnStatus aclnnSqrtGetWorkspaceSize(const aclTensor* self, aclTensor* out, uint64_t* size,
                                      aclOpExecutor** executor) {
  return arithmetic(self, self, out, size, executor, [](double a, double) { return std::sqrt(a); });
}
STAGE_TWO(aclnnSqrt)

aclnnStatus aclnnCastGetWorkspaceSize(const aclTensor* self, aclDataType dtype, aclTensor* result,
                                      uint64_t* size, aclOpExecutor** executor) {
  const Tensor x(self), out(result);
  return prepare(x.shape == out.shape && out.type == dtype && x.is_float() == out.is_float(), size,
                 executor, [=] {
                   x.for_each([&](const Index& at) {
                     x.is_float() && x.type != out.type ? out.set_real(at, x.real(at))
                                                        : out.set_integer(at, x.integer(at));
                   });
                 });
}
STAGE_TWO(aclnnCast)

aclnnStatus aclnnMulsGetWorkspaceSize(const aclTensor* self, const aclScalar* other,
                                      aclTensor* result, uint64_t* size, aclOpExecutor** executor) {
  const Tensor x(self), out(result);
  const double factor = number(other);
  return prepare(x.shape == out.shape, size, executor, [=] {
    x.for_each([&](const Index& at) { out.set_real(at, x.real(at) * factor); });
  });
}
STAGE_TWO(aclnnMuls)

aclnnStatus aclnnInplaceFillScalarGetWorkspaceSize(aclTensor* selfRef, const aclScalar* value,
                                                   uint64_t* size, aclOpExecutor** executor) {
  const Tensor x(selfRef);
  // CANN would convert the value. Refusing that shows that we never rely on how.
  const bool is_valid = !x.is_wide_unsigned() && value->GetDataType() == x.type;
  return prepare(is_valid, size, executor, [x, bits = value->bits[0]] {
    x.for_each([&](const Index& at) { x.set_integer(at, bits); });
  });
}
STAGE_TWO(aclnnInplaceFillScalar)
