// Where a tile lies, and how an operand's part of it becomes a grid of floats.
#pragma once

#include "kernels/floats.h"
#include "kernels/offsets.h"
#include "kernels/statistics/buffers.h"

namespace aclnn_ops::ascend::statistics {

struct Tile {
  int64_t origin[kMaxAxes];
  int32_t extent[kMaxAxes];
  int32_t kept;
  int32_t reduced;
  int64_t first_output;  // Its outputs are consecutive.

  __aicore__ inline void move_to_outputs(const Tiling& tiling, int64_t kept_tile) {
    kept = place(tiling, false, kept_tile);
    first_output = 0;
    for (int32_t i = 0; i < tiling.rank; ++i) {
      if (!tiling.axes[i].reduced) first_output = first_output * tiling.axes[i].size + origin[i];
    }
  }

  __aicore__ inline void move_along_reduction(const Tiling& tiling, int64_t reduced_tile) {
    reduced = place(tiling, true, reduced_tile);
  }

  // Positions the axes of one kind, and returns the product of their extents.
  __aicore__ inline int32_t place(const Tiling& tiling, bool of_reduced, int64_t number) {
    int32_t product = 1;
    for (int32_t step = 0; step < tiling.rank; ++step) {
      const int32_t i = tiling.order[step];
      const Axis& axis = tiling.axes[i];
      if (axis.reduced != of_reduced) continue;
      origin[i] = number % axis.tiles * axis.extent;
      number /= axis.tiles;
      extent[i] = static_cast<int32_t>(lesser<int64_t>(axis.extent, axis.size - origin[i]));
      product *= extent[i];
    }
    return product;
  }
};

// A tile as a grid, with its kept axes along one side and its reduced axes along the other.
struct Shape {
  bool kept_is_inner;
  int32_t rows;
  int32_t columns;
  int32_t pitch;  // The columns beyond `columns` hold copies of real elements.

  __aicore__ inline int32_t size() const { return rows * pitch; }
  __aicore__ inline bool same_as(const Shape& other) const {
    return rows == other.rows && columns == other.columns;
  }
};

struct Scratch {
  Floats first;
  Floats second;
};

class TileReader {
 public:
  __aicore__ inline TileReader(const Tiling& tiling, const Source& source, GM_ADDR address)
      : tiling_(tiling), source_(source), address_(address) {}

  __aicore__ inline void allocate(AscendC::TPipe& pipe, Buffer runs, Buffer offsets) {
    pipe.InitBuffer(queue_, kQueueDepth, tiling_.reducer.spaces[runs].bytes);
    offsets_ = make_buffer(pipe, tiling_.reducer, offsets);
  }

  __aicore__ inline int64_t offset_of(const Tile& tile) const {
    int64_t offset = 0;
    for (int32_t i = 0; i < tiling_.rank; ++i) offset += tile.origin[i] * source_.strides[i];
    return offset;
  }

  // Returns the grid, which is the caller's to overwrite until release(). It is in `to`, which may
  // be scratch.second, unless the input needs no conversion at all.
  __aicore__ inline Floats read(const Tile& tile, const Shape& shape, const Floats& to,
                                const Scratch& scratch) {
    const int32_t count = lay_out(tile);
    staged_ = queue_.AllocTensor<float>();
    if (source_.type == ACL_FLOAT) {
      load_runs<float>(tile, count);
    } else if (source_.element_bytes == 1) {
      load_runs<uint8_t>(tile, count);
    } else {
      load_runs<half>(tile, count);
    }
    queue_.EnQue(staged_);
    const bool gathers = source_.arrangement == Arrangement::kGathered;
    if (gathers && !shape.same_as(offsets_shape_)) compute_offsets(tile, shape, scratch);
    staged_ = queue_.DeQue<float>();
    if (is_used_in_place()) return staged_;

    const Floats floats =
        widen(source_.arrangement == Arrangement::kAsLoaded ? to : scratch.first, count);
    if (source_.arrangement != Arrangement::kAsLoaded) {
      if (gathers) {
        AscendC::Gather(to, floats, offsets_.ReinterpretCast<uint32_t>(), 0, shape.size());
      } else {
        transpose(to, floats, shape);
      }
      vector_barrier();
    }
    queue_.FreeTensor(staged_);
    return to;
  }

  __aicore__ inline void release() {
    if (is_used_in_place()) queue_.FreeTensor(staged_);
  }

 private:
  __aicore__ inline bool is_used_in_place() const {
    return source_.arrangement == Arrangement::kAsLoaded && source_.type == ACL_FLOAT;
  }

  // The elements that a run of `count` takes up in the staging buffer.
  __aicore__ inline int32_t padded_run(int32_t count) const {
    return round_up(count, kBlockBytes / source_.element_bytes);
  }

  // Decides where each axis steps in the staging buffer, and returns the elements taken up.
  __aicore__ inline int32_t lay_out(const Tile& tile) {
    const int32_t outermost = source_.run_axis;
    run_ = outermost < tiling_.rank
               ? tile.extent[outermost] * static_cast<int32_t>(source_.strides[outermost])
               : 1;
    int32_t count = padded_run(run_);
    for (int32_t i = tiling_.rank - 1; i >= 0; --i) {
      if (i >= outermost || source_.strides[i] == 0) {
        steps_[i] = static_cast<int32_t>(source_.strides[i]);
      } else {
        steps_[i] = count;
        count *= tile.extent[i];
      }
    }
    return count;
  }

  template <class T>
  __aicore__ inline void load_runs(const Tile& tile, int32_t count) {
    const int32_t row_axis = source_.row_axis;
    const Rows rows{row_axis < 0 ? 1 : tile.extent[row_axis], run_,
                    row_axis < 0 ? 0 : source_.strides[row_axis], padded<T>(run_)};
    const AscendC::GlobalTensor<T> from = global<T>(address_)[offset_of(tile)];
    for (int32_t at = 0; at < count; at += rows.rows * rows.pitch) {
      int64_t offset = 0;
      for (int32_t i = 0; at > 0 && i < source_.run_axis; ++i) {
        if (steps_[i] != 0) offset += at / steps_[i] % tile.extent[i] * source_.strides[i];
      }
      load(staged_.ReinterpretCast<T>()[at], from[offset], rows);
    }
  }

  __aicore__ inline Floats widen(const Floats& to, int32_t count) const {
    if (source_.type == ACL_FLOAT) return staged_;
    widen_to_floats(source_.type, to, as<uint8_t>(staged_), count);
    return to;
  }

  // Turns the runs, one for each output, into columns. The last run stands in for missing ones.
  __aicore__ inline void transpose(const Floats& to, const Floats& runs, const Shape& shape) const {
    const int32_t whole = shape.columns / kTransposedRows;
    if (whole > 0) transpose_groups(to, runs, shape, 0, whole);
    if (whole * kTransposedRows < shape.pitch) transpose_groups(to, runs, shape, whole, 1);
  }

  __aicore__ inline void transpose_groups(const Floats& to, const Floats& runs, const Shape& shape,
                                          int32_t first_group, int32_t groups) const {
    const int32_t run_pitch = padded_run(shape.rows);
    const int32_t first = first_group * kTransposedRows;
    AscendC::TransDataTo5HDParams params;
    params.repeatTimes = static_cast<uint8_t>(groups);
    params.dstRepStride = static_cast<uint16_t>(groups == 1 ? 0 : kTransposedRows / kBlockLanes);
    params.srcRepStride =
        static_cast<uint16_t>(groups == 1 ? 0 : kTransposedRows * run_pitch / kBlockLanes);
    for (int32_t row = 0; row < shape.rows; row += kBlockLanes) {
      uint64_t targets[kTransposedRows];
      uint64_t sources[kTransposedRows];
      for (int32_t i = 0; i < kTransposedRows; ++i) {
        sources[i] =
            (uint64_t)runs[lesser(first + i, shape.columns - 1) * run_pitch + row].GetPhyAddr();
        targets[i] =
            (uint64_t)to[(row + i / 2) * shape.pitch + first + i % 2 * kBlockLanes].GetPhyAddr();
      }
      AscendC::TransDataTo5HD<float>(targets, sources, params);
    }
  }

  // Finds where each position of the grid lies among the runs.
  __aicore__ inline void compute_offsets(const Tile& tile, const Shape& shape,
                                         const Scratch& scratch) {
    const OffsetTable offsets(offsets_, scratch.first, scratch.second, shape.size());
    for (int32_t inner = 0; inner < 2; ++inner) {
      const bool of_reduced = (inner == 1) != shape.kept_is_inner;
      int32_t place = of_reduced ? tile.reduced : tile.kept;
      if (inner == 0) place *= shape.pitch;
      for (int32_t i = 0; i < tiling_.rank; ++i) {
        if (tiling_.axes[i].reduced != of_reduced || tile.extent[i] == 1) continue;
        place /= tile.extent[i];
        offsets.add_axis(place, tile.extent[i], steps_[i] * 4);
      }
    }
    offsets.finish();
    offsets_shape_ = shape;
  }

  const Tiling& tiling_;
  const Source& source_;
  GM_ADDR address_;
  AscendC::TQue<AscendC::TPosition::VECIN, 1> queue_;
  Floats staged_;
  int32_t run_ = 0;
  int32_t steps_[kMaxAxes] = {};
  Floats offsets_;  // For Gather, in bytes. Only a tile at an edge has another shape.
  Shape offsets_shape_ = {};
};

}  // namespace aclnn_ops::ascend::statistics
