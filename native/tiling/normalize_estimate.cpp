// The cycles and the traffic of a normalize's tiling.
#include "tiling/normalize_cut.h"

namespace aclnn_ops::ascend::normalize {
namespace {

using namespace cost;

Traffic traffic_of(const Part& part, int32_t rows, int32_t columns, aclDataType type,
                   double misses) {
  const bool gapless = rows == 1 || (part.stride == columns && part.pitch == columns);
  const int64_t bytes = int64_t{gapless ? rows : 1} * columns * element_size(type);
  const int64_t starts = bytes | (gapless ? 0 : part.stride * element_size(type));
  return {1, real(gapless ? 1 : rows), bytes, starts & -starts, 0, misses};
}

// Of apply() in kernels/grid.h.
Work grid_work(int32_t rows, int32_t width) {
  const double strips = real(divide_up(width, kRepeatLanes));
  Work work = vector_work(1, kBinaryCycles, rows * strips * kRepeatLanes);
  work.scalar += std::min<double>(strips, 2 * rows) * kIssueCycles;
  return work;
}

Work table_work(const Tiling& tiling, int index) {
  const Table& table = tiling.tables[index];
  Work work = load_work(traffic_of(table.part, rows_in(tiling, index), columns_in(tiling, index),
                                   table.type, 1)) +
              vector_work(1, kBinaryCycles, table.staged);
  if (table.offsets_of >= 0)
    work += vector_work(1, kRepeatLanes / kGatheredPerCycle, table.entries);
  if (table.form == Form::kByRow || table.span > 1) {
    work += vector_work(1, kUnaryCycles, table.entries * kBlockLanes);
  }
  if (table.span == 1) return work;
  // Each of eight rounds takes an eighth of the entries, and starts somewhere in a block.
  return work + grid_work(static_cast<int32_t>(divide_up(table.entries, kBlockLanes)),
                          table.span + kBlockLanes / 2) *
                    kBlockLanes;
}

// The consecutive tiles that need the same part of a parameter.
double tiles_that_share(const Tiling& tiling, int index) {
  double run = 1;
  for (int step = 0; step < tiling.rank; ++step) {
    const Axis& axis = tiling.axes[tiling.order[step]];
    if (axis.tiles > 1 && axis.strides[index] != 0) break;
    run *= real(axis.tiles);
  }
  return run;
}

Work data_work(const Tiling& tiling, double bytes) {
  const int32_t rows = rows_in(tiling, kData), columns = columns_in(tiling, kData);
  double passes = tiling.out_type != ACL_FLOAT;
  double cycles = passes * kUnaryCycles, grids = 0;
  for (const Table& table : tiling.tables) {
    const bool dense = table.form == Form::kByElement ||
                       (table.form == Form::kByRow && tiling.width == kBlockLanes);
    if (table.form == Form::kNumber || dense) {
      ++passes;
      cycles += dense ? kBinaryCycles : kUnaryCycles;
    } else if (table.form != Form::kAbsent) {
      ++grids;
    }
  }
  return load_work(traffic_of(tiling.data, rows, columns, tiling.input_type, 1)) +
         store_work(traffic_of(tiling.data, rows, columns, tiling.out_type, store_misses(bytes))) +
         widening_work(tiling.input_type, tiling.floats) +
         vector_work(passes, cycles, tiling.floats) +
         grid_work(tiling.floats / tiling.width, tiling.width) * grids;
}

}  // namespace

void estimate(const NormalizeProblem& problem, Candidate& candidate) {
  const Tiling& tiling = candidate.tiling;
  const double tiles = real(tiling.tiles), rounds = std::ceil(tiles / candidate.cores);
  candidate.bytes =
      real(problem.count) * (element_size(tiling.input_type) + element_size(tiling.out_type));
  // The first tile makes every table. Any later one has its share of the remaining work.
  Work first = data_work(tiling, candidate.bytes), later = first;
  Work work;
  double share = 0, bytes = 0;  // The share of the tiles that make a table, and what they all load.
  for (int i = 0; i < kTables; ++i) {
    const Table& table = tiling.tables[i];
    if (table.form <= Form::kNumber) continue;
    if (!is_like_previous(tiling, i)) {
      work = table_work(tiling, i);
      share = 1 / tiles_that_share(tiling, i);
      bytes = std::min(tiles, tiles * share + candidate.cores - 1) *
              distinct(tiling, i, 0, tiling.rank) * element_size(table.type);
    }
    const bool inverts = i == kScale && tiling.scale_is_std;
    const Work making = work + vector_work(1, kBinaryCycles, table.staged) * (inverts ? 11 : 0);
    candidate.bytes += bytes;
    first += making;
    later += making * share;
    if (table.offsets_of == i)
      first += vector_work(1, kUnaryCycles, table.entries) * (5 * tiling.rank);
  }
  // Two buffers hide a copy's latency only as far as the other tile keeps the core busy.
  const double each = std::max(later.overlapped(candidate.cores),
                               (later.load + kLoadLatencyCycles + later.vector) / 2);
  candidate.cycles =
      launch_cycles(candidate.cores) + first.in_turn(candidate.cores) + (rounds - 1) * each;
}

}  // namespace aclnn_ops::ascend::normalize
