// Takes a strip's indices and values to a Sweeper in memory order. Every order that it chooses
// keeps each lane's indices in sequence.
#pragma once

#include "cpu/strips.h"

namespace aclnn_ops::cpu {

// The next strip's data and output, where each is one run of memory.
struct Upcoming {
  const char *data = nullptr, *out = nullptr;
  int64_t bytes = 0;
};

// One pass over `count` indices in each of `width` lanes.
struct Pass {
  Sweeper sweeper;
  char* slots;
  int64_t slot_size;
  char *index, *values;
  int64_t count, width;
  Upcoming upcoming{};
  Stores stores = Stores::kCached;  // A gather's. Only rows that are aligned can be streamed.
  bool scouts = false;
};

class Walk {
 public:
  // `values` is a gather's output, or a scatter's updates.
  Walk(const IndexProblem& problem, const Strips& strips, Stride values);

  const SweepKind& kind() const { return kind_; }

  // Otherwise run() buffers some operand, and ignores what is upcoming.
  bool contiguous() const { return index_.column == index_size_ && values_.column == size_; }

  // Both return false at a bad index.
  bool run(const Pass& pass) const;
  // For the pass's values stands the one at `values`, which is as large as a slot.
  bool run_with_constant(const Pass& pass) const;

 private:
  Sweep describe(const Pass& pass) const;
  bool in_rows(const Pass& pass) const;
  bool in_chunks(const Pass& pass, char* constants) const;
  bool sweep_flat(Sweeper sweeper, Sweep sweep) const;

  const IndexKernels& kernels_;
  const int64_t size_, index_size_;
  const bool gathers_;
  bool by_lane_;  // A row of the walk is a lane, rather than one index of every lane.
  SweepKind kind_;
  Panel index_, values_;  // Only their strides.
  IndexRange range_;
  uint64_t fill_;
  int64_t scale_, row_step_, column_step_;
  int64_t chunk_rows_, chunk_columns_;
  bool crosswise_;  // The values run down the rows, so chunks are transposed.
  bool flat_;       // Rows are short, so a chunk's are swept as one.
  int64_t pattern_[kChunk];
};

}  // namespace aclnn_ops::cpu
