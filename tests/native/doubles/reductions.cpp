// The stock reductions, other than the statistics.
#include <numeric>

#include "call.h"

using namespace doubles;

namespace {

// Folds each element into its result, whose reduced axes have size 1.
aclnnStatus fold(Call& call, const Tensor& x, const aclIntArray* dims, bool keep, const Tensor& out,
                 Number start, const std::function<Number(Number, Number)>& combine) {
  Index kept = x.shape;
  for (const int64_t dim : dims->values) kept.at(dim) = 1;
  call.require(keep && out.shape == kept && x.count() > 0);
  return call.prepare([=] {
    std::vector<Number> totals(out.count(), start);
    const auto slot = [&](const Index& at) -> Number& {
      int64_t flat = 0;
      for (int i = 0; i < out.rank(); ++i) flat = flat * out.shape[i] + at[i] % out.shape[i];
      return totals[flat];
    };
    x.for_each([&](const Index& at) { slot(at) = combine(slot(at), x.get(at)); });
    out.for_each([&](const Index& at) { out.set(at, slot(at)); });
  });
}

// Quirks: int32 is refused, and of equal values the first counts.
aclnnStatus find_extreme(const aclTensor* self, int64_t dim, bool keep, aclTensor* values,
                         aclTensor* indices, uint64_t* size, aclOpExecutor** executor, int sign) {
  Call call(size, executor);
  const Tensor x = call.in(self), best = call.out(values), where = call.out(indices);
  Index kept = x.shape;
  kept.at(dim) = 1;
  call.require(keep && x.count() > 0 && best.shape == kept && where.shape == kept);
  call.require(x.type != ACL_INT32 && best.type == x.type &&
               where.is_one_of({ACL_INT32, ACL_INT64}));
  call.on_core_if(x.type != ACL_INT64 || !is_310());
  call.needs(4 * x.count());  // bool is cast to float32.
  return call.prepare([=] {
    best.for_each([&](const Index& at) {
      Index winner = at;
      for (Index next = at; next[dim] < x.shape[dim]; ++next[dim]) {
        if (sign * x.get(next) > sign * x.get(winner)) winner = next;
      }
      best.set(at, x.get(winner));
      where.set(at, winner[dim]);
    });
  });
}

}  // namespace

OPERATOR(aclnnReduceSum, const aclTensor* self, const aclIntArray* dims, bool keep,
         aclDataType dtype, aclTensor* result) {
  Call call(size, executor);
  const Tensor x = call.in(self), out = call.out(result);
  call.require(dtype == ACL_FLOAT && out.type == dtype);
  return fold(call, x, dims, keep, out, 0, std::plus<>());
}

OPERATOR(aclnnAmax, const aclTensor* self, const aclIntArray* dims, bool keep, aclTensor* result) {
  Call call(size, executor);
  const Tensor x = call.in(self), out = call.out(result);
  call.require(out.type == x.type);
  call.on_core_if(x.type != ACL_INT64 || !is_310());
  return fold(call, x, dims, keep, out, -INFINITY,
              [](Number a, Number b) { return std::isnan(b) ? b : std::max(a, b); });
}

OPERATOR(aclnnMaxDim, const aclTensor* self, int64_t dim, bool keep, aclTensor* out,
         aclTensor* indices) {
  return find_extreme(self, dim, keep, out, indices, size, executor, 1);
}

OPERATOR(aclnnMinDim, const aclTensor* self, int64_t dim, bool keep, aclTensor* out,
         aclTensor* indices) {
  return find_extreme(self, dim, keep, out, indices, size, executor, -1);
}

OPERATOR(aclnnCumsum, const aclTensor* self, int64_t dim, aclDataType dtype, aclTensor* result) {
  Call call(size, executor);
  const Tensor x = call.in(self), out = call.out(result);
  call.require(x.rank() == 1 && dim == 0 && out.type == dtype && out.shape == x.shape);
  call.on_core_if(dtype != ACL_INT64);
  return call.prepare([=] {
    Number total = 0;
    x.for_each([&](const Index& at) { out.set(at, total += x.get(at)); });
  });
}

OPERATOR(aclnnTopk, const aclTensor* self, int64_t k, int64_t dim, bool largest, bool sorted,
         aclTensor* valuesOut, aclTensor* indicesOut) {
  Call call(size, executor);
  const Tensor x = call.in(self), values = call.out(valuesOut), indices = call.out(indicesOut);
  call.require(x.rank() == 2 && (dim == 1 || dim == -1) && largest && sorted && k <= x.shape[1]);
  call.require(values.shape == Index{x.shape[0], k} && indices.shape == values.shape);
  call.require(values.type == x.type && indices.type == ACL_INT64);
  return call.prepare([=] {
    Index order(x.shape[1]);
    for (int64_t row = 0; row < x.shape[0]; ++row) {
      std::iota(order.begin(), order.end(), 0);
      std::stable_sort(order.begin(), order.end(),
                       [&](int64_t a, int64_t b) { return x.get({row, a}) > x.get({row, b}); });
      for (int64_t i = 0; i < k; ++i) {
        values.set({row, i}, x.get({row, order[i]}));
        indices.set({row, i}, order[i]);
      }
    }
  });
}
