// The planes of some consecutive segments, and their way out to global memory.
#pragma once

#include "kernels/combine.h"
#include "kernels/segments/rows.h"

namespace aclnn_ops::ascend::segments {

class Results {
 public:
  __aicore__ inline Results(const Tiling& tiling, const Addresses& at)
      : tiling_(tiling),
        at_(at),
        pitch_(tiling.grids.pitch),
        planes_(allocate_floats(tiling.spaces.planes)),
        blocks_(allocate_floats(tiling.spaces.blocks)),
        mask_(allocate(tiling.spaces.mask)) {
    numbers_.open(tiling.spaces.counts);
    outputs_.open(tiling.spaces.outputs);
  }

  __aicore__ inline Floats plane(int32_t which) const {
    return planes_[which * tiling_.spaces.planes.bytes / 4];
  }

  // Tells the vector unit how many rows each result has.
  __aicore__ inline void set_counts(const int16_t* counts, int32_t results) {
    if (!divides()) return;
    const Floats numbers = as<float>(numbers_.begin());
    for (int32_t i = 0; i < results; ++i) {
      numbers.SetValue(i, static_cast<float>(static_cast<int32_t>(counts[i])));
    }
    numbers_.publish();
    spread_numbers(blocks_, numbers, results);
    numbers_.end();
  }

  __aicore__ inline void set_first_count(int64_t count) const {
    if (divides()) ascend::fill(blocks_, static_cast<float>(count), kBlockLanes);
  }

  // Makes the squares those around the mean. `spare` is as large as a plane's results.
  __aicore__ inline void centre(const Floats& spare, int32_t results) const {
    apply<Op::kDiv>({spare, pitch_}, grid(kDeviations), counts(), results, pitch_);
    apply<Op::kMul>(spare, spare, plane(kDeviations), results * pitch_);
    apply<Op::kSub>(plane(kSquares), plane(kSquares), spare, results * pitch_);
  }

  // Leaves the means in kTotal, and the standard deviations in kSquares.
  __aicore__ inline void finish(int32_t results) const {
    if (divides()) apply<Op::kDiv>(grid(kTotal), grid(kTotal), counts(), results, pitch_);
    if (tiling_.fold != Fold::kMoments) return;
    // Where the deviations cancel, as those of a constant do, the pivot is the exact mean.
    const int32_t lanes = round_up(results * pitch_, kRepeatInts);
    AscendC::CompareScalar(mask_, plane(kDeviations), 0.0f, AscendC::CMPMODE::EQ, lanes);
    AscendC::Maxs(plane(kSquares), plane(kSquares), 0.0f, results * pitch_);
    vector_barrier();
    AscendC::Select(plane(kTotal), mask_, plane(kPivot), plane(kTotal),
                    AscendC::SELMODE::VSEL_TENSOR_TENSOR_MODE, lanes);
    apply<Op::kMul>(grid(kSquares), grid(kSquares), per_freedom(results), results, pitch_);
    AscendC::Sqrt(plane(kSquares), plane(kSquares), results * pitch_);
    vector_barrier();
  }

  // Replaces finished results that had no rows. store() has the barrier.
  __aicore__ inline void fill(int32_t first, int32_t results) const {
    AscendC::Duplicate(plane(kTotal)[first * pitch_], tiling_.fill, results * pitch_);
    if (tiling_.fold != Fold::kMoments) return;
    AscendC::Duplicate(plane(kSquares)[first * pitch_], tiling_.fill, results * pitch_);
  }

  __aicore__ inline void store(int64_t segment, int32_t results, const Strip& strip) {
    const bool moments = tiling_.fold == Fold::kMoments;
    const int32_t size = tiling_.out_bytes;
    const Bytes out = outputs_.acquire();
    const Bytes mean = out[tiling_.spaces.outputs.bytes / 2];
    vector_barrier();
    narrow(out, plane(moments ? kSquares : kTotal), results * pitch_);
    if (moments) narrow(mean, plane(kTotal), results * pitch_);
    wait_for<HardEvent::V_MTE3>();
    const int64_t at =
        (strip.slab * tiling_.out_slab_pitch + segment * tiling_.out_pitch + strip.first) * size;
    store_box({at_.out + at, size, 1, results, strip.columns, 0, tiling_.out_pitch}, out,
              {0, pitch_});
    if (moments) {
      store_box({at_.mean + at, size, 1, results, strip.columns, 0, tiling_.out_pitch}, mean,
                {0, pitch_});
    }
    outputs_.release();
  }

  // Stores the planes of the first result as they are.
  __aicore__ inline void store_piece(bool is_first, int64_t cell, const Strip& strip) {
    const Bytes out = outputs_.acquire();
    for (int32_t i = 0; i < tiling_.planes; ++i) move(as<float>(out)[i * pitch_], plane(i), pitch_);
    vector_barrier();
    wait_for<HardEvent::V_MTE3>();
    store_box(piece_box(tiling_, at_.pieces, is_first, cell, strip), out, {pitch_, pitch_});
    outputs_.release();
  }

  __aicore__ inline void close() {
    numbers_.close();
    outputs_.close();
  }

 private:
  __aicore__ inline bool divides() const {
    return tiling_.fold == Fold::kMean || tiling_.fold == Fold::kMoments;
  }
  __aicore__ inline Grid grid(Plane which) const { return {plane(which), pitch_}; }
  __aicore__ inline Grid counts() const { return {blocks_, kBlockLanes, true}; }

  // 1 / (count - correction), or 0 if that is not positive. It replaces the counts.
  __aicore__ inline Grid per_freedom(int32_t results) const {
    const int32_t lanes = results * kBlockLanes;
    const Floats divisors = blocks_[tiling_.spaces.blocks.bytes / 4];
    AscendC::Adds(blocks_, blocks_, -tiling_.correction, lanes);
    vector_barrier();
    AscendC::Maxs(divisors, blocks_, 1.0f, lanes);
    vector_barrier();
    AscendC::Maxs(blocks_, blocks_, 0.0f, lanes);
    vector_barrier();
    AscendC::Mins(blocks_, blocks_, 1.0f, lanes);
    vector_barrier();
    apply<Op::kDiv>(blocks_, blocks_, divisors, lanes);
    return counts();
  }

  __aicore__ inline void narrow(const Bytes& to, const Floats& from, int32_t count) const {
    if (tiling_.out_bytes == 2)
      return round_to_halves(tiling_.out_type, to, as<uint8_t>(from), count);
    move(as<float>(to), from, count);
    vector_barrier();
  }

  const Tiling& tiling_;
  const Addresses& at_;
  int32_t pitch_;
  Floats planes_;
  Floats blocks_;
  Bytes mask_;
  Handover numbers_;
  Buffers<HardEvent::MTE3_V> outputs_;
};

}  // namespace aclnn_ops::ascend::segments
