#include "api/view.h"

#include <cstdlib>

#include "api/error.h"
#include "opdev/common_types.h"

namespace aclnn_ops {
namespace {

// Beyond any memory, and small enough that sums and byte sizes of such values cannot overflow.
constexpr int64_t kMaxElements = int64_t{1} << 56;

int64_t bounded_product(int64_t a, int64_t b, const char* name) {
  int64_t product = 0;
  require(!__builtin_mul_overflow(a, b, &product) && product >= -kMaxElements &&
              product <= kMaxElements,
          name, " is too large");
  return product;
}

template <class Dims>
int64_t count_elements(const Dims& dims, const char* name) {
  int64_t product = 1;
  bool empty = false;
  for (size_t i = 0; i < dims.GetDimNum(); ++i) {
    const int64_t size = dims.GetDim(i);
    require(size >= 0, name, " has the negative size ", size);
    empty |= size == 0;
    product = bounded_product(product, std::max<int64_t>(size, 1), name);
  }
  return empty ? 0 : product;
}

}  // namespace

std::ostream& operator<<(std::ostream& stream, const Shape& shape) {
  stream << '[';
  for (int i = 0; i < shape.size(); ++i) stream << (i > 0 ? ", " : "") << shape[i];
  return stream << ']';
}

bool View::is_contiguous() const {
  int64_t expected = 1;
  for (int i = rank() - 1; i >= 0 && count > 0; --i) {
    if (shape[i] > 1 && strides[i] != expected) return false;
    expected *= shape[i];
  }
  return true;
}

void View::make_rank_at_least_one() {
  if (rank() > 0) return;
  shape.push_back(1);
  strides.push_back(0);
}

View read_input(const aclTensor* tensor, const char* name) {
  require_non_null(tensor, name);
  const int code = static_cast<int>(tensor->GetDataType());
  const TypeInfo* info = find_type(code);
  require(info != nullptr, name, " has the unsupported data type ", code);
  const auto& dims = tensor->GetViewShape();
  const auto& strides = tensor->GetViewStrides();
  const size_t rank = dims.GetDimNum();
  require(rank <= kMaxRank, name, " has rank ", rank, "; the most is ", kMaxRank);
  require(strides.size() == rank, name, " has ", strides.size(), " strides for rank ", rank);

  View view{tensor, name, info->type, {}, {}, count_elements(dims, name), 0, 0};
  int64_t lowest = 0;
  int64_t highest = 0;
  for (size_t i = 0; i < rank; ++i) {
    const int64_t size = dims.GetDim(i);
    const int64_t stride = size > 1 && view.count > 0 ? strides[i] : 0;
    view.shape.push_back(size);
    view.strides.push_back(stride);
    (stride < 0 ? lowest : highest) += bounded_product(stride, size - 1, name);
  }
  if (view.count == 0) return view;

  const int64_t offset = tensor->GetViewOffset();
  const int64_t storage = count_elements(tensor->GetStorageShape(), name);
  require(offset >= -lowest && offset < storage - highest, name, " with shape ", view.shape,
          ", strides ", view.strides, " and offset ", offset, " leaves its storage of ", storage,
          " elements");
  view.begin = lowest * info->size;
  view.end = (highest + 1) * info->size;
  return view;
}

View read_numbers(const aclTensor* tensor, const char* name) {
  const View view = read_input(tensor, name);
  require(is_float(view.type) || is_small_integer(view.type), name, " is ", type_name(view.type),
          "; it must be floating-point, or an integer of 8 or 16 bits");
  return view;
}

View read_output(const aclTensor* tensor, const char* name) {
  const View view = read_input(tensor, name);
  // Each axis must step over all that the axes with smaller steps cover.
  for (int i = 0; i < view.rank() && view.count > 0; ++i) {
    int64_t covered = 0;
    for (int j = 0; j < view.rank(); ++j) {
      if (j != i && std::abs(view.strides[j]) <= std::abs(view.strides[i])) {
        covered += std::abs(view.strides[j]) * (view.shape[j] - 1);
      }
    }
    require(view.shape[i] == 1 || std::abs(view.strides[i]) > covered, name, " with shape ",
            view.shape, " and strides ", view.strides, " overlaps itself");
  }
  return view;
}

bool is_same_memory(const View& a, const View& b) {
  return a.tensor->GetStorageAddr() != nullptr && b.tensor->GetStorageAddr() != nullptr &&
         a.count > 0 && a.tensor->GetData() == b.tensor->GetData() && a.strides == b.strides;
}

int normalize_dim(int64_t dim, int rank) {
  require(dim >= -rank && dim < rank, "dim ", dim, " is out of range for rank ", rank);
  return static_cast<int>(dim < 0 ? dim + rank : dim);
}

DimSet read_dims(const aclIntArray* dims, int rank) {
  DimSet reduced;
  if (dims == nullptr || dims->Size() == 0) return reduced.set();
  for (uint64_t i = 0; i < dims->Size(); ++i) {
    const int dim = normalize_dim((*dims)[i], std::max(rank, 1));
    require(!reduced[dim], "dim ", dim, " appears twice");
    reduced.set(dim);
  }
  return reduced;
}

}  // namespace aclnn_ops
