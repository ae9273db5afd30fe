// The stock gathers and scatters. Quirk: none checks an index, so a bad one is a fault at the next
// synchronisation.
#include <numeric>
#include <random>

#include "call.h"

using namespace doubles;

namespace {

bool is_index(const Tensor& index) { return index.is_one_of({ACL_INT32, ACL_INT64}); }

// Quirks: int64 is narrowed, and a negative value wraps.
Index locate(const Tensor& data, int64_t dim, const Tensor& index, Index at) {
  const int64_t value = static_cast<int32_t>(index.integer(at));
  at[dim] = value < 0 ? value + data.shape[dim] : value;
  return at;
}

// Quirk: duplicates apply in no particular order.
template <class Visit>
void for_each_shuffled(const Tensor& tensor, int64_t dim, const Visit& visit) {
  Index order(tensor.shape[dim]);
  std::iota(order.rbegin(), order.rend(), 0);
  if (order.size() > 2) std::shuffle(order.begin(), order.end(), std::minstd_rand(1));
  Index shuffled;
  tensor.for_each([&](const Index& at) {
    shuffled = at;
    shuffled[dim] = order[at[dim]];
    visit(shuffled);
  });
}

// Quirks: an unknown code overwrites, and half types round at every step, as on the AI CPU.
void update(const Tensor& out, const Index& slot, const Tensor& updates, const Index& at,
            int64_t reduce) {
  if (reduce != 1 && reduce != 2) {
    out.set_integer(slot, updates.integer(at));
  } else if (out.is_float()) {
    const Number old = out.get(slot), value = updates.get(at);
    out.set(slot, reduce == 1 ? old + value : old * value);
  } else {
    const uint64_t old = out.integer(slot), value = updates.integer(at);
    out.set_integer(slot, reduce == 1 ? old + value : old * value);
  }
}

// Quirk: off the last axis the data is transposed.
uint64_t transposed_bytes(const Tensor& data, int64_t dim) {
  return dim == data.rank() - 1 ? 0 : data.total_bytes();
}

// Whether `slices` has one slice of `data` for each index.
bool are_slices(const Tensor& data, int64_t dim, const Tensor& index, const Tensor& slices) {
  Index shape = data.shape;
  shape.at(dim) = index.count();
  return is_index(index) && index.rank() == 1 && slices.type == data.type && slices.shape == shape;
}

void update_slices(const Tensor& data, int64_t dim, const Tensor& index, const Tensor& source,
                   int64_t reduce) {
  Index slot;
  for_each_shuffled(source, dim, [&](const Index& at) {
    slot = at;
    slot[dim] = index.integer({at[dim]});  // Quirk: a negative one does not wrap here.
    update(data, slot, source, at, reduce);
  });
}

}  // namespace

OPERATOR(aclnnGather, const aclTensor* self, int64_t dim, const aclTensor* indices,
         aclTensor* result) {
  Call call(size, executor);
  const Tensor x = call.in(self), index = call.in(indices), out = call.out(result);
  call.require(is_index(index) && index.rank() == x.rank() && out.type == x.type &&
               out.shape == index.shape);
  call.on_core_if(x.type != ACL_BOOL);
  call.needs(transposed_bytes(x, dim));
  return call.prepare([=] {
    index.for_each(
        [&](const Index& at) { out.set_integer(at, x.integer(locate(x, dim, index, at))); });
  });
}

OPERATOR(aclnnScatter, const aclTensor* self, int64_t dim, const aclTensor* indices,
         const aclTensor* src, int64_t reduce, aclTensor* result) {
  Call call(size, executor);
  const Tensor data = call.in(self), index = call.in(indices), updates = call.in(src);
  const Tensor out = call.out(result);
  call.require(!data.is_wide_unsigned() && updates.type == data.type && out.type == data.type);
  call.require(out.shape == data.shape && is_index(index) && index.rank() == data.rank());
  call.require(std::equal(index.shape.begin(), index.shape.end(), updates.shape.begin(),
                          updates.shape.end(), std::less_equal<>()));
  // Quirk: what runs on the AI CPU fills a whole new tensor.
  const bool is_on_core =
      reduce != 2 && !is_310() &&
      data.is_one_of({ACL_FLOAT, ACL_FLOAT16, ACL_BF16, ACL_INT32, ACL_INT8, ACL_UINT8});
  call.on_core_if(is_on_core);
  call.needs(2 * transposed_bytes(data, dim) + (is_on_core ? 0 : data.total_bytes()));
  return call.prepare([=] {
    out.copy_from(data);
    for_each_shuffled(index, dim, [&](const Index& at) {
      update(out, locate(data, dim, index, at), updates, at, reduce);
    });
  });
}

OPERATOR(aclnnIndexSelect, const aclTensor* self, int64_t dim, const aclTensor* indices,
         aclTensor* result) {
  Call call(size, executor);
  const Tensor x = call.in(self), index = call.in(indices), out = call.out(result);
  call.require(are_slices(x, dim, index, out));
  return call.prepare([=] {
    Index from;
    out.for_each([&](const Index& at) {
      from = at;
      from[dim] = index.integer({at[dim]});
      out.set_integer(at, x.integer(from));
    });
  });
}

OPERATOR(aclnnInplaceIndexCopy, aclTensor* selfRef, int64_t dim, const aclTensor* indices,
         const aclTensor* src) {
  Call call(size, executor);
  const Tensor data = call.in(selfRef), index = call.in(indices), source = call.in(src);
  call.require(!data.is_wide_unsigned() && are_slices(data, dim, index, source));
  call.on_core_if(data.is_float() || data.type == ACL_INT32 ||
                  (data.type == ACL_INT64 && !is_310()));
  call.needs(dim == 0 ? 0 : 2 * data.total_bytes());  // Quirk: it transposes the data, and back.
  return call.prepare([=] { update_slices(data, dim, index, source, 0); });
}

OPERATOR(aclnnIndexAdd, const aclTensor* self, int64_t dim, const aclTensor* indices,
         const aclTensor* src, const aclScalar* alpha, aclTensor* result) {
  Call call(size, executor);
  const Tensor data = call.in(self), index = call.in(indices), source = call.in(src);
  const Tensor out = call.any(result);
  call.require(!data.is_wide_unsigned() && are_slices(data, dim, index, source));
  call.require(out.type == data.type && out.shape == data.shape && number(alpha) == 1);
  const bool is_on_core = data.is_float() || (data.is_one_of({ACL_INT32, ACL_INT16}) && !is_310());
  call.on_core_if(is_on_core);
  call.needs(is_on_core && (data.type != ACL_BF16 || dim == 0) ? 0 : data.total_bytes());
  return call.prepare([=] {
    update_slices(data, dim, index, source, 1);  // Quirk: into self, even if out is another tensor.
    out.copy_from(data);
  });
}
