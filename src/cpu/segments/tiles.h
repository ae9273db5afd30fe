// Cuts rows into tiles of columns, and chooses how the kernels go through them.
#pragma once

#include "api/segments.h"
#include "cpu/kernels.h"
#include "cpu/segments/kernels.h"
#include "cpu/statistics_kernels.h"

namespace aclnn_ops::cpu::segments {

// The kernels for one width.
struct Loops {
  Reduce reduce;
  Reduce measure;    // For Output::kPartial.
  Reduce in_double;  // Stands in for either after a range flag. Null if the slow path has to.
};

// One tile's columns in the first row of each operand.
struct Tile {
  const char* input;
  const void* input_end;
  char *out, *mean;
  int64_t width;
  Loops loops;
  int64_t planes;  // Over 1 only for runs, and then no segment is long.
};

inline constexpr int64_t kJoinedColumns = 64;  // At most.

class Tiles {
 public:
  explicit Tiles(const SegmentProblem& problem);

  int64_t count() const { return count_; }
  int64_t widest() const { return columns_.step; }
  int64_t most_planes() const { return groups_.step; }
  Tile at(int64_t number, const Operands& operands) const;

  // The kernels take only consecutive columns. Any others pass through a thread's scratch, a window
  // at a time: the input's are packed there, and the results' are unpacked from there.
  bool packs() const { return across.input != 1; }
  bool unpacks() const { return across.out != 1 || across.mean != 1; }

  const Kernels& kernels;
  const StatisticsKernels& statistics;
  const Fold fold;
  const int64_t input_size, out_size;  // Bytes in an element.
  const int64_t pitch;                 // These four are as in Batch.
  int64_t chain, ahead;
  bool along_rows;
  RowAxis across{1, 1, 1, 1};  // The axis of the columns.
  // The scratch for a window's rows, and for each output.
  int64_t packed_bytes = 0, result_bytes = 0;
  // Narrow rows that follow each other are measured this many at a time, as one wider row.
  int64_t joined_rows = 1;
  Loops joined{};
  // Null unless a row is one element. Those that are not consecutive are lined up in scratch first.
  ReduceRuns reduce_runs = nullptr;
  bool lists_runs = false;  // Short segments go that way too, and not only long ones.
  // A tile of consecutive runs has a group of planes along this axis.
  RowAxis grouped{1, 0, 0, 0};
  bool streaming;  // Worthwhile, if the outputs turn out to be aligned.

 private:
  void choose_columns(const SegmentProblem& problem);
  void choose_runs(const SegmentProblem& problem);
  void choose_prefetching();
  Loops loops_for(aclDataType type, int64_t width) const;

  Axes<RowAxis> planes_;  // The other axes, which make more tiles.
  Split columns_, groups_;
  int64_t count_;
  int64_t input_extent_;      // In bytes, from the input's first element to its end.
  Loops loops_, last_loops_;  // The second is for the last tile of a row.
};

}  // namespace aclnn_ops::cpu::segments
