// What every gather and scatter shares: addressing lanes, and finding and reporting bad indices.
#pragma once

#include <atomic>

#include "api/backend.h"
#include "cpu/arithmetic.h"
#include "cpu/kernels.h"
#include "cpu/pool.h"

namespace aclnn_ops::cpu {

inline constexpr IndexAxis kSingleLane{1, 1, 0, 0, 0, 0, 0};

// The axes off `dim` that the index spans.
Axes<IndexAxis> lane_axes(const IndexProblem& problem);

inline int64_t count_lanes(const IndexProblem& problem) {
  return positions(problem.outer) * positions(problem.inner);
}

// Whether a call that touches so many bytes pushes its own output out of the caches anyway.
Stores stores_for(double bytes);

// Each operand's address at one position.
struct Cursor {
  char *data, *index, *updates, *out;
};

class IndexPlan : public Plan {
 public:
  uint64_t workspace_size() const final { return 0; }
  void run(const Operands& operands, aclrtStream stream) const final;

 protected:
  IndexPlan(const IndexProblem& problem, bool in_place);

  // For note_layout.
  virtual const char* layout_name() const = 0;

  // Returns false if it met a bad index, which it must not have used.
  virtual bool execute(const Cursor& origin) const = 0;

  Cursor advanced(Cursor at, const IndexAxis& axis, int64_t steps) const {
    return {at.data + steps * axis.data * size_, at.index + steps * axis.index * index_size_,
            at.updates + steps * axis.updates * size_, at.out + steps * axis.out * size_};
  }
  Cursor advanced(Cursor at, const Axes<IndexAxis>& axes, int64_t position) const {
    for_coordinates(axes, position,
                    [&](const IndexAxis& axis, int64_t i) { at = advanced(at, axis, i); });
    return at;
  }

  // Unchecked.
  int64_t index_at(const Cursor& at) const {
    return index_size_ == 4 ? *reinterpret_cast<const int32_t*>(at.index)
                            : *reinterpret_cast<const int64_t*>(at.index);
  }

  const IndexProblem problem_;
  const IndexRange range_;
  const IndexKernels& kernels_;
  const int64_t size_, index_size_;  // Bytes in an element.
  const double lanes_;

 private:
  bool check(const Cursor& origin) const;
  aclnnOpsIndexFault first_fault(const Cursor& origin) const;

  const bool checks_first_;
};

}  // namespace aclnn_ops::cpu
