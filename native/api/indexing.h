// Stage one of a scatter, for each of the entry points that CANN has for it.
#pragma once

#include "api/executor.h"

namespace aclnn_ops {

struct ScatterOptions {
  Reduction reduction;
  bool include_self = true;
  Negative negative = Negative::kRaise;
};

// These refuse a code that is unknown, or beyond `last`.
Reduction read_reduction(int64_t code, Reduction last = Reduction::kMean);
Negative read_negative(int64_t code);

// If `src` is null, every update is `value`: bits of self's type.
std::unique_ptr<Executor> prepare_scatter(const aclTensor* self, int64_t dim,
                                          const aclTensor* index, const aclTensor* src,
                                          uint64_t value, const ScatterOptions& options,
                                          const aclTensor* out);

}  // namespace aclnn_ops
