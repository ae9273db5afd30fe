// A tensor descriptor, read once and checked against its storage.
#pragma once

#include <bitset>
#include <cstdint>
#include <ostream>

#include "aclnn/acl_meta.h"
#include "api/axes.h"
#include "api/dtype.h"

namespace aclnn_ops {

using Shape = Axes<int64_t>;
std::ostream& operator<<(std::ostream& stream, const Shape& shape);

struct View {
  const aclTensor* tensor;
  const char* name;
  aclDataType type;
  Shape shape;
  Shape strides;  // 0 wherever a stride is never used: on an axis of size 1, or in an empty view.
  int64_t count;
  int64_t begin;  // The bytes it spans, from its first element.
  int64_t end;

  int rank() const { return shape.size(); }
  bool is_contiguous() const;
  // CANN treats a scalar operand as a vector of one.
  void make_rank_at_least_one();
};

View read_input(const aclTensor* tensor, const char* name);
// Also refuses a type that the statistics, normalize and the segments do not compute with.
View read_numbers(const aclTensor* tensor, const char* name);
// Also refuses a view whose elements may share an address.
View read_output(const aclTensor* tensor, const char* name);

// Whether the two are the same elements, in the same order, at the descriptors' present addresses.
bool is_same_memory(const View& a, const View& b);

// Wraps a negative dim and refuses one that is out of range.
int normalize_dim(int64_t dim, int rank);

// A bit for each axis that `dims` names. A null or empty list sets them all.
using DimSet = std::bitset<kMaxRank>;
DimSet read_dims(const aclIntArray* dims, int rank);

}  // namespace aclnn_ops
