// The stock gathers and scatters. Quirk: none checks an index, so a bad one is a fault at the next
// synchronisation.
#include <numeric>
#include <random>

#include "aclnn_ops/operators.h"
#include "aclnn_ops/vendor.h"
#include "double.h"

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
    const double old = out.real(slot), value = updates.real(at);
    out.set_real(slot, reduce == 1 ? old + value : old * value);
  } else {
    const uint64_t old = out.integer(slot), value = updates.integer(at);
    out.set_integer(slot, reduce == 1 ? old + value : old * value);
  }
}

// Quirks: a broadcast index is written out, and off the last axis the data is transposed.
uint64_t element_temporaries(const Tensor& data, int64_t dim, const Tensor& index, int transposes) {
  return (index.is_broadcast() ? index.total_bytes() : 0) +
         (dim == data.rank() - 1 ? 0 : transposes * data.total_bytes());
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

aclnnStatus aclnnGatherGetWorkspaceSize(const aclTensor* self, int64_t dim,
                                        const aclTensor* indices, aclTensor* result, uint64_t* size,
                                        aclOpExecutor** executor) {
  const Tensor x(self), index(indices), out(result);
  const bool is_valid = x.type != ACL_COMPLEX64 && out.type == x.type && is_index(index) &&
                        index.rank() == x.rank() && out.shape == index.shape;
  const auto kernel = [=] {
    index.for_each(
        [&](const Index& at) { out.set_integer(at, x.integer(locate(x, dim, index, at))); });
  };
  return prepare(is_valid, size, executor, kernel, element_temporaries(x, dim, index, 1));
}
STAGE_TWO(aclnnGather)

aclnnStatus aclnnScatterGetWorkspaceSize(const aclTensor* self, int64_t dim,
                                         const aclTensor* indices, const aclTensor* src,
                                         int64_t reduce, aclTensor* result, uint64_t* size,
                                         aclOpExecutor** executor) {
  const Tensor data(self), index(indices), updates(src), out(result);
  const bool is_valid = !data.is_wide_unsigned() && updates.type == data.type &&
                        out.type == data.type && out.shape == data.shape && is_index(index) &&
                        index.rank() == data.rank() && updates.rank() == data.rank() &&
                        std::equal(index.shape.begin(), index.shape.end(), updates.shape.begin(),
                                   std::less_equal<>());
  const auto kernel = [=] {
    out.copy_from(data);
    for_each_shuffled(index, dim, [&](const Index& at) {
      update(out, locate(data, dim, index, at), updates, at, reduce);
    });
  };
  // Quirk: what runs on the AI CPU fills a whole new tensor.
  const bool is_on_ai_core = reduce != 2 && data.is_one_of({ACL_FLOAT, ACL_FLOAT16, ACL_BF16,
                                                            ACL_INT32, ACL_INT8, ACL_UINT8});
  return prepare(
      is_valid, size, executor, kernel,
      element_temporaries(data, dim, index, 2) + (is_on_ai_core ? 0 : data.total_bytes()));
}
STAGE_TWO(aclnnScatter)

aclnnStatus aclnnIndexSelectGetWorkspaceSize(const aclTensor* self, int64_t dim,
                                             const aclTensor* indices, aclTensor* result,
                                             uint64_t* size, aclOpExecutor** executor) {
  const Tensor x(self), index(indices), out(result);
  return prepare(are_slices(x, dim, index, out), size, executor, [=] {
    Index from;
    out.for_each([&](const Index& at) {
      from = at;
      from[dim] = index.integer({at[dim]});
      out.set_integer(at, x.integer(from));
    });
  });
}
STAGE_TWO(aclnnIndexSelect)

aclnnStatus aclnnInplaceIndexCopyGetWorkspaceSize(aclTensor* selfRef, int64_t dim,
                                                  const aclTensor* indices, const aclTensor* src,
                                                  uint64_t* size, aclOpExecutor** executor) {
  const Tensor data(selfRef), index(indices), source(src);
  const bool is_valid = !data.is_wide_unsigned() && are_slices(data, dim, index, source);
  // Quirk: off the first axis the data is transposed, and back.
  return prepare(
      is_valid, size, executor, [=] { update_slices(data, dim, index, source, 0); },
      dim == 0 ? 0 : 2 * data.total_bytes());
}
STAGE_TWO(aclnnInplaceIndexCopy)

aclnnStatus aclnnIndexAddGetWorkspaceSize(const aclTensor* self, int64_t dim,
                                          const aclTensor* indices, const aclTensor* src,
                                          const aclScalar* alpha, aclTensor* result, uint64_t* size,
                                          aclOpExecutor** executor) {
  const Tensor data(self), index(indices), source(src), out(result);
  const bool is_valid = !data.is_wide_unsigned() && are_slices(data, dim, index, source) &&
                        out.type == data.type && out.shape == data.shape && number(alpha) == 1;
  const auto kernel = [=] {
    update_slices(data, dim, index, source, 1);  // Quirk: into self, even if out is another tensor.
    out.copy_from(data);
  };
  const bool is_in_place = data.is_one_of({ACL_FLOAT, ACL_FLOAT16, ACL_INT32, ACL_INT16}) ||
                           (data.type == ACL_BF16 && dim == 0);
  return prepare(is_valid, size, executor, kernel, is_in_place ? 0 : data.total_bytes());
}
STAGE_TWO(aclnnIndexAdd)
