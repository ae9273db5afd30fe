// Transposes up to three operands in one launch, a tile at a time, in rows long enough to travel
// at full speed on both sides.
#include "kernels/index_report.h"
#include "kernels/launch.h"

namespace aclnn_ops::ascend {

class Transposer {
 public:
  __aicore__ inline explicit Transposer(const Transposes& tiling)
      : narrowed_(allocate(tiling.spaces.narrowed)),
        offsets_(allocate_ints(tiling.spaces.offsets)) {
    inputs_.open(tiling.spaces.input);
    outputs_.open(tiling.spaces.output);
    finish_set_up();
  }

  // A core's tiles follow one another down the rows, so it writes whole lines by itself.
  __aicore__ inline void run(const Matrices& shape, GM_ADDR from, GM_ADDR to, Range tiles) {
    if (shape.to_bytes == 8) map_column(shape);
    const int64_t down = ceil_div<int64_t>(shape.rows, shape.tile_rows);
    const int64_t across = ceil_div<int64_t>(shape.columns, shape.tile_columns);
    for (int64_t tile = tiles.begin; tile < tiles.end; ++tile) {
      const int64_t row = tile % down * shape.tile_rows;
      const int64_t column = tile / down % across * shape.tile_columns;
      const int64_t batch = tile / down / across;
      const auto rows = static_cast<int32_t>(lesser<int64_t>(shape.tile_rows, shape.rows - row));
      const auto columns =
          static_cast<int32_t>(lesser<int64_t>(shape.tile_columns, shape.columns - column));
      const int64_t source = batch * shape.from_batch + row * shape.from_row + column;
      const int64_t target = batch * shape.to_batch + column * shape.to_row + row;
      move_tile(
          shape,
          {from + source * shape.from_bytes, shape.from_bytes, 1, rows, columns, 0, shape.from_row},
          {to + target * shape.to_bytes, shape.to_bytes, 1, columns, rows, 0, shape.to_row});
    }
  }

  __aicore__ inline void close() {
    inputs_.close();
    outputs_.close();
  }

 private:
  static constexpr int32_t kListed = 16;  // The blocks that TransDataTo5HD takes in a repeat.

  __aicore__ inline void move_tile(const Matrices& shape, const Box& from, const Box& to) {
    const int32_t size = shape.to_bytes;
    Bytes input = inputs_.acquire();
    load_box(input, from, {0, shape.from_pitch / size});
    wait_for<HardEvent::MTE2_V>();
    if (shape.from_bytes != size) {
      convert(as<int32_t>(narrowed_), as<int64_t>(input), RoundMode::CAST_NONE,
              from.rows * shape.from_pitch / size);
      input = narrowed_;
    }
    const Bytes output = outputs_.acquire();
    if (size == 1) transpose<uint8_t>(output, input, shape, from);
    if (size == 2) transpose<uint16_t>(output, input, shape, from);
    if (size == 4) transpose<uint32_t>(output, input, shape, from);
    if (size == 8) gather_columns(output, input, shape, from);
    inputs_.release();
    wait_for<HardEvent::V_MTE3>();
    store_box(to, output, {0, shape.to_pitch / size});
    outputs_.release();
  }

  // Each call takes 16 rows, a block of each in a repeat. That block's columns become rows of 16
  // elements: two blocks, one, or for bytes the half of one, from the half of each source.
  template <class T>
  __aicore__ inline static void transpose(const Bytes& to, const Bytes& from, const Matrices& shape,
                                          const Box& box) {
    constexpr int32_t kSize = sizeof(T);
    constexpr int32_t kColumns = kBlockBytes / kSize;
    constexpr int32_t kHalves = kSize == 1 ? 2 : 1;
    constexpr int32_t kBlocksInRow = kSize == 4 ? 2 : 1;
    const int32_t repeats = ceil_div(box.columns, kColumns);
    AscendC::TransDataTo5HDParams params;
    params.repeatTimes = static_cast<uint8_t>(repeats);
    params.srcRepStride = repeats == 1 ? 0 : 1;
    params.dstRepStride =
        static_cast<uint16_t>(repeats == 1 ? 0 : kColumns * shape.to_pitch / kBlockBytes);
    for (int32_t to_half = 0; to_half < kHalves; ++to_half) {
      for (int32_t row = to_half * kListed; row < box.rows; row += kHalves * kListed) {
        for (int32_t from_half = 0; from_half < kHalves; ++from_half) {
          uint64_t sources[kListed];
          uint64_t targets[kListed];
          for (int32_t i = 0; i < kListed; ++i) {
            const int32_t block = row / kColumns + i % kBlocksInRow;
            const int32_t column = from_half * kListed + i / kBlocksInRow;
            sources[i] = (uint64_t)from[(row + i) * shape.from_pitch].GetPhyAddr();
            targets[i] = (uint64_t)to[column * shape.to_pitch + block * kBlockBytes].GetPhyAddr();
          }
          params.dstHighHalf = to_half == 1;
          params.srcHighHalf = from_half == 1;
          AscendC::TransDataTo5HD<T>(targets, sources, params);
        }
      }
      vector_barrier();
    }
  }

  // TransDataTo5HD has no 64-bit form. These are the offsets of the words in a tile's first column.
  __aicore__ inline void map_column(const Matrices& shape) const {
    const int32_t count = 2 * shape.tile_rows;
    const Ints rows = offsets_[count];
    enumerate(offsets_, count);
    shift_right(rows, offsets_, 1, count);
    multiply(rows, rows, shape.from_pitch - 8, count);
    multiply(offsets_, offsets_, 4, count);
    add(offsets_, rows, count);
  }

  __aicore__ inline void gather_columns(const Bytes& to, const Bytes& from, const Matrices& shape,
                                        const Box& box) const {
    for (int32_t column = 0; column < box.columns; ++column) {
      AscendC::Gather(as<uint32_t>(to[column * shape.to_pitch]), as<uint32_t>(from),
                      as<uint32_t>(offsets_), static_cast<uint32_t>(column * 8),
                      static_cast<uint32_t>(2 * box.rows));
    }
    vector_barrier();
  }

  Bytes narrowed_;
  Ints offsets_;
  Buffers<HardEvent::V_MTE2> inputs_;
  Buffers<HardEvent::MTE3_V> outputs_;
};

__global__ __vector__ void transpose_operands(GM_ADDR from0, GM_ADDR from1, GM_ADDR from2,
                                              GM_ADDR to0, GM_ADDR to1, GM_ADDR to2, GM_ADDR faults,
                                              int32_t checked, Transposes tiling) {
  AscendC::TPipe pipe;
  if (Report(faults, checked != 0).forbids_writing()) return;
  Transposer transposer(tiling);
  GM_ADDR from[kMaxTransposed] = {from0, from1, from2};
  GM_ADDR to[kMaxTransposed] = {to0, to1, to2};
  int64_t total = 0;
  for (const Matrices& shape : tiling.operands) total += shape.tiles;
  Range share = core_share(total);
  for (int32_t i = 0; i < kMaxTransposed; ++i) {
    const Matrices& shape = tiling.operands[i];
    const Range tiles{share.begin < 0 ? 0 : share.begin, lesser(share.end, shape.tiles)};
    if (tiles.begin < tiles.end) transposer.run(shape, from[i], to[i], tiles);
    share = {share.begin - shape.tiles, share.end - shape.tiles};
  }
  transposer.close();
}

void launch_transpose(const Transposes& tiling, uint8_t* const (&from)[kMaxTransposed],
                      uint8_t* const (&to)[kMaxTransposed], const IndexCall& call, int cores) {
  transpose_operands<<<cores, nullptr, call.stream>>>(from[0], from[1], from[2], to[0], to[1],
                                                      to[2], call.report, call.checked, tiling);
  end_launch("transpose_operands");
}

}  // namespace aclnn_ops::ascend
