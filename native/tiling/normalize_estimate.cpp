// The cycles and the traffic of a normalize's tiling, by the costs in chip.h.
#include <numeric>

#include "tiling/cores.h"
#include "tiling/normalize_cut.h"

namespace aclnn_ops::ascend::normalize {
namespace {

// What one tile costs each of a core's pipes, in cycles.
struct Pipes {
  double loads = 0, stores = 0, vector = 0;
  double memory_bytes = 0;  // With the pieces that are touched only in part.

  void copy(double& pipe, double bytes_per_cycle, const Part& part, int32_t rows, int32_t columns,
            aclDataType type) {
    const bool gapless = rows == 1 || (part.stride == columns && part.pitch == columns);
    const double count = gapless ? 1 : rows;
    const int64_t length = int64_t{rows} * columns * element_size(type) / (gapless ? 1 : rows);
    const int64_t piece = length >= kLineBytes ? kLineBytes : kPieceBytes;
    const int64_t common = std::gcd(length, gapless ? 0 : part.stride * element_size(type));
    memory_bytes += count * static_cast<double>(length + piece - std::gcd(common, piece));
    const double row_cycles =
        cost::kRowCycles + (length % kBlockBytes ? cost::kPartialStoreCycles : 0);
    pipe += std::max({cost::kCopyCycles, count * row_cycles, count * length / bytes_per_cycle});
  }

  void instructions(double count, double repeats, double cycles_each) {
    vector += std::max(count * cost::kIssueCycles, repeats * cycles_each) + cost::kDrainCycles;
  }
  void pass(int32_t floats, double cycles_each = cost::kUnaryCycles) {
    instructions(1, divide_up(floats, kRepeatLanes), cycles_each);
  }
  void grid(int32_t rows, int32_t width) {
    const double strips = divide_up(width, kRepeatLanes);
    instructions(std::min<double>(strips, 2 * rows), rows * strips, cost::kBinaryCycles);
  }
};

Pipes cost_of_table(const Tiling& tiling, int index) {
  const Table& table = tiling.tables[index];
  Pipes pipes;
  pipes.copy(pipes.loads, cost::kLoadBytesPerCycle, table.part, rows_in(tiling, index),
             columns_in(tiling, index), table.type);
  const int passes = index == kScale && tiling.scale_is_std ? 12 : 1;
  for (int i = 0; i < passes; ++i) pipes.pass(table.staged, cost::kBinaryCycles);
  if (table.offsets_of >= 0) pipes.pass(table.entries, kRepeatLanes / cost::kGatheredPerCycle);
  if (table.form == Form::kByRow || table.span > 1) pipes.pass(table.entries * kBlockLanes);
  for (int phase = 0; table.span > 1 && phase < kBlockLanes; ++phase) {
    pipes.grid(static_cast<int32_t>(divide_up(table.entries, kBlockLanes)), table.span + phase);
  }
  return pipes;
}

Pipes cost_of_data(const Tiling& tiling) {
  const int32_t rows = rows_in(tiling, kData), columns = columns_in(tiling, kData);
  Pipes pipes;
  pipes.copy(pipes.loads, cost::kLoadBytesPerCycle, tiling.data, rows, columns, tiling.input_type);
  pipes.copy(pipes.stores, cost::kStoreBytesPerCycle, tiling.data, rows, columns, tiling.out_type);
  if (tiling.input_type != ACL_FLOAT) pipes.pass(tiling.floats);
  if (tiling.out_type != ACL_FLOAT) pipes.pass(tiling.floats);
  for (const Table& table : tiling.tables) {
    const bool dense = table.form == Form::kByElement ||
                       (table.form == Form::kByRow && tiling.width == kBlockLanes);
    if (table.form == Form::kNumber) {
      pipes.pass(tiling.floats);
    } else if (dense) {
      pipes.pass(tiling.floats, cost::kBinaryCycles);
    } else if (table.form != Form::kAbsent) {
      pipes.grid(tiling.floats / tiling.width, tiling.width);
    }
  }
  return pipes;
}

}  // namespace

void estimate(const NormalizeProblem& problem, Candidate& candidate) {
  const Tiling& tiling = candidate.tiling;
  const double tiles = tiling.tiles, rounds = divide_up(tiling.tiles, candidate.cores);
  candidate.bytes = static_cast<double>(problem.count) *
                    (element_size(tiling.input_type) + element_size(tiling.out_type));
  // The first tile makes every table. Any later one has its share of the remaining work.
  Pipes first = cost_of_data(tiling), later = first;
  for (int i = 0; i < kTables; ++i) {
    const Table& table = tiling.tables[i];
    if (table.form <= Form::kNumber) continue;
    double run = 1;  // Of consecutive tiles that share the table.
    for (int step = 0; step < tiling.rank; ++step) {
      const Axis& axis = tiling.axes[tiling.order[step]];
      if (axis.tiles > 1 && axis.strides[i] != 0) break;
      run *= axis.tiles;
    }
    const double builds = std::min(tiles, tiles / run + candidate.cores - 1);
    candidate.bytes += builds * distinct(tiling, i, 0, tiling.rank) * element_size(table.type);
    const Pipes pipes = cost_of_table(tiling, i);
    for (double Pipes::* pipe : {&Pipes::loads, &Pipes::vector, &Pipes::memory_bytes}) {
      first.*pipe += pipes.*pipe;
      later.*pipe += pipes.*pipe / run;
    }
    for (int k = 0; table.offsets_of == i && k < 5 * tiling.rank; ++k) first.pass(table.entries);
  }
  const double bandwidth = cost::kStreamBytesPerCycle * 48 / candidate.cores;
  // Two buffers hide a copy's latency only as far as the other tile keeps the core busy.
  const double each =
      std::max({later.memory_bytes / bandwidth, later.loads, later.stores, later.vector,
                (later.loads + cost::kLoadLatencyCycles + later.vector) / 2});
  const double alone = std::max(first.memory_bytes / bandwidth, first.loads + first.stores);
  candidate.cycles =
      candidate.cores * cost::kCoreStartCycles + alone + first.vector + (rounds - 1) * each;
}

}  // namespace aclnn_ops::ascend::normalize
