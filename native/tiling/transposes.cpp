#include "tiling/transposes.h"

#include "tiling/budget.h"

namespace aclnn_ops::ascend {
namespace {

// With an odd number of blocks between rows, a column's blocks lie in different banks.
int32_t odd_pitch(int64_t bytes) {
  return static_cast<int32_t>((divide_up(bytes, kBlockBytes) | 1) * kBlockBytes);
}

}  // namespace

Matrices with_tile(Matrices shape, bool tall) {
  constexpr int64_t kTileBytes = 32 * 1024;
  constexpr int64_t kRowGrain = 32;  // Bytes are transposed 32 rows at a time.
  const int64_t size = shape.to_bytes;
  const int64_t columns =
      std::min<int64_t>(kLineBytes / shape.from_bytes, size == 1 && !tall ? 256 : 128);
  shape.tile_columns =
      static_cast<int32_t>(std::min(columns, align_up(shape.columns, kBlockBytes / size)));
  shape.tile_rows = static_cast<int32_t>(
      std::min(kTileBytes / (columns * shape.from_bytes), align_up(shape.rows, kRowGrain)));
  shape.from_pitch = odd_pitch(shape.tile_columns * size);
  shape.to_pitch = odd_pitch(shape.tile_rows * size);
  shape.tiles = shape.batches * divide_up(shape.rows, shape.tile_rows) *
                divide_up(shape.columns, shape.tile_columns);
  return shape;
}

void set_spaces(Transposes& tiling) {
  int64_t input = 0, output = 0, narrowed = 0, offsets = 0;
  for (const Matrices& shape : tiling.operands) {
    if (shape.tiles == 0) continue;
    const int64_t tile = shape.tile_rows * shape.from_pitch;
    input = std::max(input, tile * shape.from_bytes / shape.to_bytes);
    output = std::max<int64_t>(output, shape.tile_columns * shape.to_pitch);
    if (shape.from_bytes != shape.to_bytes) narrowed = tile;
    if (shape.to_bytes == 8) offsets = std::max<int64_t>(offsets, 16 * shape.tile_rows);
  }
  Budget budget(kCheckingBytes);
  tiling.spaces = {budget.take(input, 2), budget.take(output, 2), budget.take(narrowed),
                   budget.take(offsets)};
}

double transpose_cycles(const Transposes& tiling, int cores, Misses misses) {
  Work all;
  Work tile;
  for (const Matrices& shape : tiling.operands) {
    if (shape.tiles == 0) continue;
    // The average tile, since a short row takes as long as a longer one.
    const int64_t rows = even_step(shape.rows, shape.tile_rows);
    const int64_t columns = even_step(shape.columns, shape.tile_columns);
    const double bytes = real(rows * columns * shape.to_bytes);
    tile = load_work({1, real(rows), columns * shape.from_bytes,
                      grain_of(shape.from_row * shape.from_bytes), 0, misses.loads}) +
           store_work({1, real(columns), rows * shape.to_bytes,
                       grain_of(shape.to_row * shape.to_bytes), 0, misses.stores}) +
           vector_work(3, shape.to_bytes == 8 ? 16 / cost::kGatheredPerCycle : 0.5, bytes);
    all += tile * (real(shape.batches * shape.rows * shape.columns) / real(rows * columns) / cores);
  }
  return launch_cycles(cores) + all.overlapped(cores) + tile.in_turn(1) + cost::kLoadLatencyCycles;
}

}  // namespace aclnn_ops::ascend
