// The two kernels of all three statistics operators.
#include "kernels/statistics.h"

#include "kernels/launch.h"
#include "kernels/statistics/moments.h"
#include "kernels/statistics/sums.h"
#include "kernels/statistics/tile.h"

namespace aclnn_ops::ascend::statistics {

// Reduces one part of one tile's outputs at a time.
class Reducer {
 public:
  __aicore__ inline Reducer(AscendC::TPipe& pipe, const Tiling& tiling, GM_ADDR input, GM_ADDR mean)
      : tiling_(tiling),
        moments_(pipe, tiling, tiling.reducer),
        input_(tiling, tiling.input, input),
        given_mean_(tiling, tiling.given_mean, mean),
        scratch_{make_buffer(pipe, tiling.reducer, kFirstScratch),
                 make_buffer(pipe, tiling.reducer, kSecondScratch)},
        centres_(make_buffer(pipe, tiling.reducer, kCentres)),
        row_summer_{make_buffer(pipe, tiling.reducer, kFolds),
                    make_buffer(pipe, tiling.reducer, kLastFolds)} {
    input_.allocate(pipe, kInput, kInputOffsets);
    if (tiling.mean != Mean::kComputed) given_mean_.allocate(pipe, kGivenMean, kGivenMeanOffsets);
  }

  __aicore__ inline Moments& moments() { return moments_; }

  __aicore__ inline void reduce(Tile& tile, const Range& reduced_tiles) {
    most_ = static_cast<int32_t>(reduced_tiles.end - reduced_tiles.begin) * tiling_.reduced;
    seen_ = 0;
    sampled_ = 0;
    for (int64_t number = reduced_tiles.begin; number < reduced_tiles.end; ++number) {
      tile.move_along_reduction(tiling_, number);
      shape_ = shape_of(tile);
      if (tiling_.mean != Mean::kComputed) read_given_mean(tile);
      const Floats values = input_.read(tile, shape_, scratch_.second, scratch_);
      if (tiling_.mean == Mean::kComputed) move_pivot(values, tile.reduced);
      add(values, tile.reduced);
      input_.release();
    }
    vector_barrier();
  }

 private:
  __aicore__ inline Shape shape_of(const Tile& tile) const {
    const bool kept_is_inner = tiling_.kept_is_inner;
    const int32_t columns = kept_is_inner ? tile.kept : tile.reduced;
    return {kept_is_inner, kept_is_inner ? tile.reduced : tile.kept, columns,
            round_up(columns, tiling_.pitch_unit)};
  }

  __aicore__ inline void read_given_mean(const Tile& tile) {
    const bool per_element = tiling_.mean == Mean::kGivenPerElement;
    const Shape shape = per_element ? shape_ : Shape{true, 1, tile.kept, padded<float>(tile.kept)};
    const int64_t offset = given_mean_.offset_of(tile);
    if (offset == mean_offset_ && shape.same_as(mean_shape_)) return;
    if (!tiling_.around_zero) {  // The pivots start as 0.
      given_mean_.read(tile, shape, per_element ? centres_ : moments_.pivot(), scratch_);
    }
    if (!per_element) spread_pivot();
    mean_offset_ = offset;
    mean_shape_ = shape;
  }

  // Keeps the pivot at the mean of enough of the values, `count` more included.
  __aicore__ inline void move_pivot(const Floats& values, int32_t count) {
    if (seen_ == 0) {  // One of the values makes a constant exact.
      sum<1>({{moments_.pivot(), {values, shape_.pitch}}}, 1);
      moments_.zero_unless_finite(moments_.pivot());
      spread_pivot();
      sampled_ = 1;
    }
    if (seen_ + count <= kValuesPerSample * sampled_) return;

    const int32_t unit = shape_.kept_is_inner ? 1 : kBlockLanes;
    const int32_t sample = lesser(count, round_up(ceil_div(most_, kValuesPerSample), unit));
    subtract_centres(scratch_.first, values, sample);
    sum<1>({{moments_.batch(kSum), {scratch_.first, shape_.pitch}}}, sample);
    if (seen_ == 0) {
      const Floats shift = moments_.batch(kSum);
      AscendC::Muls(shift, shift, 1.0f / static_cast<float>(sample), moments_.lanes());
      vector_barrier();
      moments_.move_pivot(shift);
    } else {
      fill(moments_.batch(kCount), static_cast<float>(sample), moments_.lanes());
      moments_.recentre();
    }
    spread_pivot();
    sampled_ = seen_ + sample;
  }

  // A row's pivot has to fill a block, for an instruction to repeat it along the row.
  __aicore__ inline void spread_pivot() {
    if (shape_.kept_is_inner) return;
    pivot_has_moved_ = true;
    if (tiling_.subtraction == Subtraction::kScalars) wait_for<AscendC::HardEvent::S_V>();
    AscendC::Brcb(centres_, moments_.pivot(), ceil_div(shape_.rows, kBlockLanes),
                  AscendC::BrcbRepeatParams{1, kRepeatLanes / kBlockLanes});
    vector_barrier();
  }

  // From the first `count` values of each output, and from their padding.
  __aicore__ inline void subtract_centres(const Floats& to, const Floats& values,
                                          int32_t count) const {
    Grid centres{moments_.pivot(), 0};
    if (tiling_.mean == Mean::kGivenPerElement) {
      centres = {centres_, shape_.pitch};
    } else if (!shape_.kept_is_inner) {
      centres = {centres_, kBlockLanes, true};
    }
    const Grid target{to, shape_.pitch};
    const Grid source{values, shape_.pitch};
    const int32_t rows = shape_.kept_is_inner ? count : shape_.rows;
    const int32_t columns =
        shape_.kept_is_inner ? shape_.pitch : round_up(count, tiling_.pitch_unit);
    if (tiling_.subtraction == Subtraction::kByBlocks) {
      apply_by_blocks<Op::kSub>(target, source, centres, rows, columns);
    } else {
      start<Op::kSub>(target, source, centres, rows, columns);
    }
    vector_barrier();
  }

  __aicore__ inline void subtract_scalar_pivots(const Floats& values) {
    if (pivot_has_moved_) wait_for<AscendC::HardEvent::V_S>();
    pivot_has_moved_ = false;
    for (int32_t row = 0; row < shape_.rows; ++row) {
      const Floats line = values[row * shape_.pitch];
      AscendC::Adds(line, line, -centres_.GetValue(row * kBlockLanes), shape_.pitch);
    }
    vector_barrier();
  }

  // Overwrites the values.
  __aicore__ inline void add(const Floats& values, int32_t count) {
    const bool is_first = seen_ == 0;
    seen_ += count;
    if (tiling_.subtraction == Subtraction::kScalars) {
      subtract_scalar_pivots(values);
    } else {
      subtract_centres(values, values, count);
    }
    AscendC::Duplicate(moments_.total(kCount), static_cast<float>(seen_), moments_.lanes());
    apply<Op::kMul>(scratch_.first, values, values, shape_.size());

    const Terms squares{is_first ? moments_.total(kSquares) : moments_.batch(kSquares),
                        {scratch_.first, shape_.pitch}};
    const Terms deviations{is_first ? moments_.total(kSum) : moments_.batch(kSum),
                           {values, shape_.pitch}};
    if (tiling_.mean == Mean::kComputed) {
      sum<2>({squares, deviations}, count);
    } else {
      sum<1>({squares}, count);
    }
    if (!is_first) moments_.add_batch(kCount);  // The next tile's first barrier covers it.
  }

  // Sums the first `count` values of each output, and leaves the grids alone if that is one.
  template <int kGrids>
  __aicore__ inline void sum(const Terms (&all)[kGrids], int32_t count) const {
    if (shape_.kept_is_inner) {
      sum_columns(all, count, shape_.pitch);
    } else {
      row_summer_.sum(all, shape_.rows, count);
    }
  }

  const Tiling& tiling_;
  Moments moments_;
  TileReader input_;
  TileReader given_mean_;
  const Scratch scratch_;
  const Floats centres_;
  const RowSummer row_summer_;
  Shape shape_ = {};
  bool pivot_has_moved_ = false;  // Since the scalar unit last waited for it.
  int32_t most_ = 0;              // For each output: the most values that this part can have,
  int32_t seen_ = 0;              // those that are in the totals,
  int32_t sampled_ = 0;           // and those of which the pivot is the mean.
  int64_t mean_offset_ = 0;       // Of the given mean that was read last, which may serve again.
  Shape mean_shape_ = {};
};

// Adds rows of partial results, each a few planes of `width` lanes, to the moments.
class Merger {
 public:
  __aicore__ inline Merger(AscendC::TPipe& pipe, const Tiling& tiling, GM_ADDR workspace)
      : tiling_(tiling),
        workspace_(workspace),
        moments_(pipe, tiling, tiling.merger),
        scratch_{make_buffer(pipe, tiling.merger, kFirstScratch),
                 make_buffer(pipe, tiling.merger, kSecondScratch)} {
    pipe.InitBuffer(queue_, kQueueDepth, tiling.merger.spaces[kInput].bytes);
  }

  __aicore__ inline Moments& moments() { return moments_; }

  __aicore__ inline void merge(int64_t kept_tile, int32_t first_lane) {
    moments_.clear();
    width_ = lesser(tiling_.merge_width, tiling_.partial_pitch - first_lane);
    for (int64_t part = 0; part < tiling_.parts; part += tiling_.merge_depth) {
      rows_ = static_cast<int32_t>(lesser<int64_t>(tiling_.merge_depth, tiling_.parts - part));
      read((kept_tile * tiling_.parts + part) * tiling_.planes * tiling_.partial_pitch +
           first_lane);
      if (tiling_.mean == Mean::kComputed) {
        if (part == 0) copy(moments_.pivot(), plane(kPivot).data, width_);
        move_to_common_pivot(part == 0);
      }
      sum_columns<1>({{moments_.batch(kSquares), plane(kSquares)}}, rows_, width_);
      moments_.add_batch(kPivot);
      vector_barrier();
      queue_.FreeTensor(partials_);
    }
  }

 private:
  __aicore__ inline void read(int64_t offset) {
    const AscendC::GlobalTensor<float> from = global<float>(workspace_)[offset];
    partials_ = queue_.AllocTensor<float>();
    if (width_ == tiling_.partial_pitch) {
      load(partials_, from, rows_ * tiling_.planes * width_);
    } else {
      load(partials_, from, Rows{rows_ * tiling_.planes, width_, tiling_.partial_pitch, width_});
    }
    queue_.EnQue(partials_);
    partials_ = queue_.DeQue<float>();
  }

  __aicore__ inline Grid plane(Plane which) const {
    return {partials_[which * width_], tiling_.planes * width_};
  }

  // Each part's distance from the common pivot, and its sum around that pivot.
  __aicore__ inline void measure(const Grid& shifts, const Grid& sums) const {
    apply<Op::kSub>(shifts, plane(kPivot), {moments_.pivot(), 0}, rows_, width_);
    apply<Op::kMul>(sums, plane(kCount), shifts, rows_, width_);
    apply<Op::kAdd>(sums, sums, plane(kSum), rows_, width_);
  }

  // Leaves the batch's sum and count, and the parts' squares, around the recentred pivot.
  __aicore__ inline void move_to_common_pivot(bool is_first) {
    const Grid shifts{scratch_.first, width_};
    const Grid sums{scratch_.second, width_};
    measure(shifts, sums);
    const Grid& counts = shifts;
    apply<Op::kMax>(counts, plane(kCount), plane(kCount), rows_, width_);  // A copy to fold.
    sum_columns<2>({{moments_.batch(kSum), sums}, {moments_.batch(kCount), counts}}, rows_, width_);
    if (is_first) {
      apply<Op::kDiv>(moments_.batch(kSum), moments_.batch(kSum), moments_.batch(kCount), width_);
      moments_.move_pivot(moments_.batch(kSum));
    } else {
      moments_.recentre();
    }

    measure(shifts, sums);
    apply<Op::kAdd>(plane(kSum), plane(kSum), sums, rows_, width_);
    apply<Op::kMul>(shifts, shifts, plane(kSum), rows_, width_);
    apply<Op::kAdd>(plane(kSquares), plane(kSquares), shifts, rows_, width_);
    sum_columns<1>({{moments_.batch(kSum), sums}}, rows_, width_);
  }

  const Tiling& tiling_;
  GM_ADDR workspace_;
  Moments moments_;
  const Scratch scratch_;
  AscendC::TQue<AscendC::TPosition::VECIN, 1> queue_;
  Floats partials_;
  int32_t rows_ = 0;
  int32_t width_ = 0;
};

__global__ __vector__ void reduce_tiles(GM_ADDR input, GM_ADDR mean, GM_ADDR residual,
                                        GM_ADDR spread, GM_ADDR workspace, Tiling tiling) {
  AscendC::TPipe pipe;
  Reducer reducer(pipe, tiling, input, mean);
  Tile tile = {};
  const Range items = core_share(tiling.kept_tiles * tiling.parts);
  for (int64_t item = items.begin; item < items.end; ++item) {
    const int64_t part = item % tiling.parts;
    tile.move_to_outputs(tiling, item / tiling.parts);
    reducer.reduce(tile, {part * tiling.reduced_tiles / tiling.parts,
                          (part + 1) * tiling.reduced_tiles / tiling.parts});
    if (tiling.parts == 1) {
      reducer.moments().store_final({mean, residual, spread}, tile.first_output, tile.kept);
    } else {
      reducer.moments().store_partial(
          global<float>(workspace)[item * tiling.planes * tiling.partial_pitch]);
    }
  }
}

__global__ __vector__ void merge_parts(GM_ADDR mean, GM_ADDR residual, GM_ADDR spread,
                                       GM_ADDR workspace, Tiling tiling) {
  AscendC::TPipe pipe;
  Merger merger(pipe, tiling, workspace);
  Tile tile = {};
  const int32_t strips = ceil_div(tiling.kept, tiling.merge_width);
  const Range items = core_share(tiling.kept_tiles * strips);
  for (int64_t item = items.begin; item < items.end; ++item) {
    tile.move_to_outputs(tiling, item / strips);
    const int32_t lane = static_cast<int32_t>(item % strips) * tiling.merge_width;
    if (lane >= tile.kept) continue;
    merger.merge(item / strips, lane);
    merger.moments().store_final({mean, residual, spread}, tile.first_output + lane,
                                 lesser(tiling.merge_width, tile.kept - lane));
  }
}

void launch_reduce(const Tiling& tiling, const Addresses& at, int cores, void* stream) {
  reduce_tiles<<<cores, nullptr, stream>>>(as_bytes(at.input), as_bytes(at.mean),
                                           as_bytes(at.residual), as_bytes(at.spread),
                                           as_bytes(at.workspace), tiling);
  end_launch("reduce_tiles");
}

void launch_merge(const Tiling& tiling, const Addresses& at, int cores, void* stream) {
  merge_parts<<<cores, nullptr, stream>>>(as_bytes(at.mean), as_bytes(at.residual),
                                          as_bytes(at.spread), as_bytes(at.workspace), tiling);
  end_launch("merge_parts");
}

}  // namespace aclnn_ops::ascend::statistics
