// The kernels of normalize and cast, which is a normalize without parameters, and of fill.
#include "kernels/normalize.h"

#include "kernels/launch.h"
#include "kernels/normalize_table.h"

namespace aclnn_ops::ascend::normalize {

__aicore__ inline Tile locate(const Tiling& tiling, int64_t number) {
  Tile tile = {};
  for (int32_t step = 0; step < tiling.rank; ++step) {
    const int32_t i = tiling.order[step];
    const Axis& axis = tiling.axes[i];
    const int64_t origin = number % axis.tiles * axis.extent;
    number /= axis.tiles;
    for (int32_t operand = 0; operand <= kData; ++operand) {
      tile.offsets[operand] += origin * axis.strides[operand];
    }
    const auto extent = static_cast<int32_t>(lesser<int64_t>(axis.extent, axis.size - origin));
    if (i == tiling.row_axis) tile.row_extent = extent;
    if (i == tiling.column_axis) tile.column_extent = extent;
  }
  return tile;
}

// Leaves the tile's results in `output`, in their own type.
__aicore__ inline void compute(const Tiling& tiling, const Parameter* parameters, int32_t count,
                               const Bytes& output, const Bytes& input, const Floats& work) {
  const int32_t width = tiling.width, rows = ceil_div(count, width);
  const Floats results = tiling.out_type == ACL_FLOAT ? as<float>(output) : work;
  Floats values = as<float>(input);
  if (tiling.input_type != ACL_FLOAT) {
    cast_to_floats(tiling.input_type, results, input, rows * width);
    values = results;
  }
  if (parameters[0].apply_to<Op::kSub>(results, values, rows, width)) values = results;
  if (parameters[1].apply_to<Op::kMul>(results, values, rows, width)) values = results;
  if (parameters[2].apply_to<Op::kMul>(results, values, rows, width)) values = results;
  if (parameters[3].apply_to<Op::kAdd>(results, values, rows, width)) values = results;
  if (tiling.out_type != ACL_FLOAT) {
    round_to_halves(tiling.out_type, output, as<uint8_t>(values), rows * width);
  }
}

__global__ __vector__ void normalize_tiles(GM_ADDR x, GM_ADDR mean, GM_ADDR scale, GM_ADDR weight,
                                           GM_ADDR bias, GM_ADDR out, Tiling tiling) {
  AscendC::TPipe pipe;
  Buffers<HardEvent::V_MTE2> inputs;
  Buffers<HardEvent::MTE3_V> outputs;
  inputs.open(tiling.spaces.input);
  outputs.open(tiling.spaces.output);
  const Floats work = allocate_floats(tiling.spaces.work),
               ones = allocate_floats(tiling.spaces.ones);
  GM_ADDR addresses[kTables] = {mean, scale, weight, bias};
  Parameter parameters[kTables];
  for (int32_t i = 0; i < kTables; ++i) {
    parameters[i].open(tiling, i, addresses[i], work, parameters);
  }
  vector_barrier();
  ascend::fill(ones, 1.0f, tiling.spaces.ones.bytes / 4);

  const Range share = core_share(tiling.tiles);
  for (int64_t number = share.begin; number < share.end; ++number) {
    const Tile tile = locate(tiling, number);
    const Bytes input = inputs.acquire();
    bool requested[kTables];
    for (int32_t i = 0; i < kTables; ++i) requested[i] = parameters[i].request(tile, input);
    const Rows rows = rows_of(tiling, tile, tiling.data, kData);
    load_elements(input, x, tile.offsets[kData], tiling.input_bytes, rows);
    for (int32_t i = 0; number == share.begin && i < kTables; ++i) parameters[i].compute_offsets();
    wait_for<HardEvent::MTE2_V>();
    for (int32_t i = 0; i < kTables; ++i) {
      if (requested[i]) parameters[i].build(input, ones);
    }

    const Bytes output = outputs.acquire();
    compute(tiling, parameters, (rows.rows - 1) * rows.pitch + rows.count, output, input, work);
    inputs.release();
    wait_for<HardEvent::V_MTE3>();
    if (tiling.out_type == ACL_FLOAT) {
      store(global<float>(out)[tile.offsets[kData]], as<float>(output), rows);
    } else {
      store(global<half>(out)[tile.offsets[kData]], as<half>(output), rows);
    }
    outputs.release();
  }
  inputs.close();
  outputs.close();
}

__global__ __vector__ void fill_bytes(GM_ADDR out, uint64_t pattern, int64_t bytes) {
  constexpr int64_t kStep = 16 * 1024;
  AscendC::TPipe pipe;
  const auto size = static_cast<int32_t>(lesser(kStep, bytes));
  const Bytes buffer = allocate(size);
  vector_barrier();
  fill_pattern(buffer, pattern, size);
  wait_for<HardEvent::V_MTE3>();
  const Range lines = core_share(ceil_div<int64_t>(bytes, kLineBytes));
  const int64_t end = lesser(lines.end * kLineBytes, bytes);
  for (int64_t at = lines.begin * kLineBytes; at < end; at += kStep) {
    store(global<uint8_t>(out + at), buffer, static_cast<int32_t>(lesser(kStep, end - at)));
  }
}

void launch_normalize(const Tiling& tiling, const Addresses& addresses, int cores, void* stream) {
  void* const* parameters = addresses.parameters;
  normalize_tiles<<<cores, nullptr, stream>>>(
      as_bytes(addresses.input), as_bytes(parameters[0]), as_bytes(parameters[1]),
      as_bytes(parameters[2]), as_bytes(parameters[3]), as_bytes(addresses.out), tiling);
  end_launch("normalize_tiles");
}

void launch_fill(void* out, uint64_t pattern, int64_t bytes, int cores, void* stream) {
  fill_bytes<<<cores, nullptr, stream>>>(as_bytes(out), pattern, bytes);
  end_launch("fill_bytes");
}

}  // namespace aclnn_ops::ascend::normalize
