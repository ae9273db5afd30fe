// The stock operators that compute each element on its own.
#include "call.h"

using namespace doubles;

namespace l0op {
double ReduceMean(double sum, int64_t count) { return sum / static_cast<double>(count); }
}  // namespace l0op

namespace {

using Compute = std::function<Number(Number, Number)>;

bool broadcasts_to(const Tensor& out, std::initializer_list<const Tensor*> inputs) {
  Index shape;
  for (const Tensor* input : inputs) {
    shape.insert(shape.begin(), std::max<int>(input->rank() - static_cast<int>(shape.size()), 0),
                 1);
    auto size = shape.end() - input->rank();
    for (const int64_t own : input->shape) {
      if (own != 1 && *size != 1 && own != *size) return false;
      *size = own == 1 ? *size : own;
      ++size;
    }
  }
  return shape == out.shape;
}

// CANN would compute in a half type if it were given one, so we must not.
bool is_computed(const Tensor& x) {
  return x.is_one_of({ACL_FLOAT, ACL_INT32, ACL_INT64, ACL_INT8, ACL_BOOL});
}

aclnnStatus elementwise(const aclTensor* self, const aclTensor* other, aclTensor* result,
                        uint64_t* size, aclOpExecutor** executor, const Compute& compute) {
  Call call(size, executor);
  const Tensor a = call.in(self), b = call.in(other), out = call.out(result);
  call.require(is_computed(a) && is_computed(b) && broadcasts_to(out, {&a, &b}));
  call.require(out.type == ACL_BOOL ||
               (is_computed(out) && out.is_float() == (a.is_float() || b.is_float())));
  return call.prepare([=] {
    out.for_each([&](const Index& at) {
      const Number first = a.get(within(a, at));
      out.set(at, compute(first, b.get(within(b, at))));
    });
  });
}

// Quirk: a 310P orders integers as float32.
bool is_less(Number a, Number b) {
  return chip_is("Ascend310P") ? static_cast<float>(a) < static_cast<float>(b) : a < b;
}

// Quirk: in saturation mode, float16 loses inf and NaN.
Number saturated(Number value, const Tensor& out) {
  if (out.type != ACL_FLOAT16) return value;
  return std::isnan(value) ? 0 : std::clamp<Number>(value, -65504, 65504);
}

// Quirk: the cores lack these pairs of types.
bool casts_on_core(const Tensor& from, const Tensor& to) {
  const bool is_wide = from.is_one_of({ACL_INT64, ACL_UINT64}), is_short = from.type == ACL_INT16;
  if (is_310() && ((is_wide && to.is_float()) || (is_short && !to.is_float()))) return false;
  return !(chip_is("Ascend310B") && is_short) && from.type != ACL_DOUBLE;
}

aclnnStatus convert(const aclTensor* self, aclTensor* result, Call& call) {
  const Tensor x = call.in(self), out = call.out(result);
  call.require(x.shape == out.shape && (out.is_float() || !x.is_float()));
  call.on_core_if(x.type == out.type || casts_on_core(x, out));
  return call.prepare([=] {
    if (x.type == out.type) return out.copy_from(x);
    const bool saturates = aclnn_ops::sim::is_saturating();
    x.for_each(
        [&](const Index& at) { out.set(at, saturates ? saturated(x.get(at), out) : x.get(at)); });
  });
}

}  // namespace

#define BINARY(name, expression)                                                  \
  OPERATOR(name, const aclTensor* self, const aclTensor* other, aclTensor* out) { \
    return elementwise(self, other, out, size, executor,                          \
                       [](Number a, Number b) -> Number { return expression; });  \
  }
BINARY(aclnnMul, a* b)
BINARY(aclnnDiv, a / b)
BINARY(aclnnMaximum, std::max(a, b))
BINARY(aclnnNeTensor, a != b)
BINARY(aclnnLtTensor, is_less(a, b))
BINARY(aclnnLogicalAnd, a != 0 && b != 0)

#define WITH_NUMBER(name, expression)                                                           \
  OPERATOR(name, const aclTensor* self, const aclScalar* other, aclTensor* out) {               \
    return elementwise(self, self, out, size, executor,                                         \
                       [b = number(other)](Number a, Number) -> Number { return expression; }); \
  }
WITH_NUMBER(aclnnMuls, a* b)
WITH_NUMBER(aclnnGeScalar, a >= b)
WITH_NUMBER(aclnnLtScalar, is_less(a, b))

// Any other alpha would take integers through float32.
OPERATOR(aclnnAdd, const aclTensor* self, const aclTensor* other, const aclScalar* alpha,
         aclTensor* out) {
  if (number(alpha) != 1) return ACLNN_ERR_PARAM_INVALID;
  return elementwise(self, other, out, size, executor, std::plus<>());
}

OPERATOR(aclnnSub, const aclTensor* self, const aclTensor* other, const aclScalar* alpha,
         aclTensor* out) {
  if (number(alpha) != 1) return ACLNN_ERR_PARAM_INVALID;
  return elementwise(self, other, out, size, executor, std::minus<>());
}

OPERATOR(aclnnAdds, const aclTensor* self, const aclScalar* other, const aclScalar* alpha,
         aclTensor* out) {
  return elementwise(self, self, out, size, executor,
                     [b = number(other) * number(alpha)](Number a, Number) { return a + b; });
}

OPERATOR(aclnnSqrt, const aclTensor* self, aclTensor* out) {
  return elementwise(self, self, out, size, executor,
                     [](Number a, Number) { return std::sqrt(a); });
}

OPERATOR(aclnnClamp, const aclTensor* self, const aclScalar* low, const aclScalar* high,
         aclTensor* out) {
  const Number least = low ? number(low) : -INFINITY, most = high ? number(high) : INFINITY;
  return elementwise(self, self, out, size, executor,
                     [=](Number a, Number) { return std::min(std::max(a, least), most); });
}

// Quirk: int32 goes through float32.
OPERATOR(aclnnSWhere, const aclTensor* condition, const aclTensor* self, const aclTensor* other,
         aclTensor* result) {
  Call call(size, executor);
  const Tensor flags = call.in(condition), a = call.in(self), b = call.in(other);
  const Tensor out = call.out(result);
  call.require(flags.type == ACL_BOOL && a.type == out.type && b.type == out.type);
  call.require(!out.is_wide_unsigned() && broadcasts_to(out, {&flags, &a, &b}));
  call.on_core_if(out.type != ACL_INT16);
  return call.prepare([=] {
    out.for_each([&](const Index& at) {
      const Tensor& chosen = flags.integer(within(flags, at)) != 0 ? a : b;
      const int64_t bits = chosen.integer(within(chosen, at));
      out.set_integer(
          at, out.type == ACL_INT32 ? static_cast<int64_t>(static_cast<float>(bits)) : bits);
    });
  });
}

OPERATOR(aclnnCast, const aclTensor* self, aclDataType dtype, aclTensor* out) {
  Call call(size, executor);
  call.require(out->type == dtype);
  return convert(self, out, call);
}

OPERATOR(aclnnInplaceCopy, aclTensor* selfRef, const aclTensor* src) {
  Call call(size, executor);
  return convert(src, selfRef, call);
}

OPERATOR(aclnnInplaceFillScalar, aclTensor* selfRef, const aclScalar* value) {
  Call call(size, executor);
  const Tensor x = call.out(selfRef);
  // CANN would convert the value. Refusing that shows that we never rely on how.
  call.require(!x.is_wide_unsigned() && value->GetDataType() == x.type);
  call.require(x.type != ACL_FLOAT16 || (value->bits[0] & 0x7FFF) <= 0x7C00);
  call.on_core_if(!x.is_one_of({ACL_INT16, ACL_UINT8}));
  return call.prepare([x, bits = value->bits[0]] {
    x.for_each([&](const Index& at) { x.set_integer(at, bits); });
  });
}

OPERATOR(aclnnArange, const aclScalar* start, const aclScalar* end, const aclScalar* step,
         aclTensor* result) {
  Call call(size, executor);
  const Tensor out = call.out(result);
  const Number first = number(start), stride = number(step);
  call.require(out.rank() == 1 && std::ceil((number(end) - first) / stride) == out.count());
  call.on_core_if(out.type == ACL_INT32 || !chip_is("Ascend310B"));
  return call.prepare(
      [=] { out.for_each([&](const Index& at) { out.set(at, first + stride * at[0]); }); });
}
