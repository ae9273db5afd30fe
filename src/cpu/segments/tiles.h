// Cuts rows into tiles of consecutive columns, and chooses how the kernels go through them.
#pragma once

#include "api/segments.h"
#include "cpu/arithmetic.h"
#include "cpu/segments/kernels.h"
#include "cpu/statistics_kernels.h"

namespace aclnn_ops::cpu::segments {

// One tile's columns in the first row of each operand.
struct Tile {
  const char* input;
  const void* input_end;
  char *out, *mean;
  int64_t width;
  Reduce reduce, measure;  // The second is for Output::kPartial.
  int64_t planes;          // Over 1 only for runs, and then no segment is long.
};

inline constexpr int64_t kJoinedColumns = 48;  // At most.

class Tiles {
 public:
  explicit Tiles(const SegmentProblem& problem);

  int64_t count() const { return count_; }
  int64_t widest() const { return columns_.step; }
  int64_t most_planes() const { return groups_.step; }
  Tile at(int64_t number, const Operands& operands) const;

  const Kernels& kernels;
  const StatisticsKernels& statistics;
  const Fold fold;
  const int64_t input_size, out_size;  // Bytes in an element.
  const int64_t pitch;                 // These four are as in Batch.
  int64_t chain, ahead;
  bool along_rows;
  // Narrow rows that follow each other are measured this many at a time, as one wider row.
  int64_t joined_rows = 1;
  Reduce measure_joined = nullptr;
  // Null unless each segment is a run of consecutive elements. A tile then has a group of planes
  // along this axis.
  ReduceRuns reduce_runs = nullptr;
  RowAxis grouped{1, 0, 0, 0};
  bool streaming;  // Worthwhile, if the outputs turn out to be aligned.

 private:
  // Only an axis that is consecutive in every operand has columns. The others make more tiles.
  Axes<RowAxis> planes_;
  Split columns_, groups_;
  int64_t count_;
  int64_t input_extent_;           // In bytes, from the input's first element to its end.
  Reduce reduce_[2], measure_[2];  // The second of each is for the last tile of a row.
};

}  // namespace aclnn_ops::cpu::segments
