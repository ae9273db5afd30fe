// Copies between two views, a tile at a time.
#include "kernels/copy.h"

#include "kernels/index_report.h"
#include "kernels/launch.h"
#include "kernels/offsets.h"
#include "kernels/pick.h"

namespace aclnn_ops::ascend {

// Loads or stores the tile with this number, in the view that starts at `address`.
template <bool kLoad>
__aicore__ inline void move_tile(const Bytes& local, GM_ADDR address, const CopyTiles& tiling,
                                 int64_t number) {
  const CopySide& side = kLoad ? tiling.from : tiling.to;
  const int32_t stacked = side.stacked_axis;
  Box box{address, 1, 1, 1, 1, 0, side.strides[stacked]};
  int32_t turns[kMaxCopyAxes];  // The copies along each axis.
  for (int32_t i = 0; i < tiling.rank; ++i) {
    const int64_t step = tiling.extents[i];
    const int64_t tiles = ceil_div(tiling.sizes[i], step);
    const int64_t origin = number % tiles * step;
    const auto extent = static_cast<int32_t>(lesser(step, tiling.sizes[i] - origin));
    number /= tiles;
    box.address += origin * side.strides[i];
    turns[i] = 1;
    if ((side.row_axes >> i & 1) != 0) {
      box.columns += static_cast<int32_t>((extent - 1) * side.strides[i]);
    } else if (i == stacked) {
      box.rows = extent;
    } else {
      turns[i] = extent;
    }
  }

  int32_t done[kMaxCopyAxes] = {};
  for (int32_t at = 0, i = 0; i < tiling.rank;) {
    copy_box<kLoad>(local[at], box, {0, side.pitches[stacked]});
    for (i = 0; i < tiling.rank; ++i) {
      const int32_t step = done[i] + 1 < turns[i] ? 1 : -done[i];
      done[i] += step;
      at += step * side.pitches[i];
      box.address += step * side.strides[i];
      if (step == 1) break;
    }
  }
}

// For tiles that are stored as they were loaded.
__global__ __vector__ void copy_rows(GM_ADDR from, GM_ADDR to, GM_ADDR faults, int32_t checked,
                                     CopyTiles tiling) {
  AscendC::TPipe pipe;
  if (Report(faults, checked != 0).forbids_writing()) return;
  Buffers<HardEvent::MTE3_MTE2> buffers;
  buffers.open(2, tiling.to.bytes);
  finish_set_up();

  const Range share = core_share(tiling.tiles);
  for (int64_t number = share.begin; number < share.end; ++number) {
    const Bytes buffer = buffers.acquire();
    move_tile<true>(buffer, from, tiling, number);
    wait_for<HardEvent::MTE2_MTE3>();
    move_tile<false>(buffer, to, tiling, number);
    buffers.release();
  }
  buffers.close();
}

// Turns a loaded tile into the one to store. All tiles share one table of offsets.
class Rearranger {
 public:
  __aicore__ inline explicit Rearranger(const CopyTiles& tiling)
      : offsets_(allocate_ints(tiling.spaces.offsets)),
        before_(allocate(tiling.spaces.before)),
        after_(allocate(tiling.spaces.after)),
        word_(tiling.word),
        loaded_(tiling.from.bytes / word_),
        stored_(tiling.to.bytes / word_) {}

  // Finds where each stored word lies in a loaded tile.
  __aicore__ inline void map(const CopyTiles& tiling) const {
    const OffsetTable offsets(as<float>(offsets_), as<float>(before_), as<float>(after_), stored_);
    const int32_t growth = word_ == 1 ? 2 : 1;  // Bytes are gathered once zipped.
    for (int32_t i = tiling.rank - 1; i > 0; --i) {
      if (tiling.extents[i] == 1) continue;
      offsets.add_axis(tiling.to.pitches[i] / word_, tiling.extents[i],
                       tiling.from.pitches[i] * growth);
    }
    if (tiling.extents[0] > word_) offsets.add_axis(1, tiling.extents[0] / word_, word_ * growth);
    offsets.finish();
  }

  __aicore__ inline void run(const Bytes& to, const Bytes& from) const {
    if (word_ == 4) return pick_words<uint32_t>(to, from, offsets_, stored_);
    if (word_ == 2) return pick_words<uint16_t>(to, from, offsets_, stored_);
    zip(from);
    pick_words<uint16_t>(after_[2 * stored_], before_, offsets_, stored_);
    unzip(to);
  }

 private:
  static constexpr uint16_t kByteBits = 8;

  // Makes 16-bit words of two tiles of bytes: the first gives the low halves. Bytes reach the
  // integers only by way of half.
  __aicore__ inline void zip(const Bytes& from) const {
    const auto low = as<uint16_t>(before_);
    const auto high = low[loaded_];
    convert(as<half>(low), from, RoundMode::CAST_NONE, kPairedTiles * loaded_);
    convert(as<int16_t>(low), as<half>(low), RoundMode::CAST_RINT, kPairedTiles * loaded_);
    AscendC::ShiftLeft(high, high, kByteBits, loaded_);
    vector_barrier();
    AscendC::Or(low, low, high, loaded_);
    vector_barrier();
  }

  // Splits the gathered words, which lie in the second half of after_, into two tiles of bytes.
  __aicore__ inline void unzip(const Bytes& to) const {
    const auto low = as<uint16_t>(after_);
    AscendC::ShiftLeft(low, low[stored_], kByteBits, stored_);
    vector_barrier();
    AscendC::ShiftRight(low, low, kByteBits, kPairedTiles * stored_);
    vector_barrier();
    convert(as<half>(low), as<int16_t>(low), RoundMode::CAST_NONE, kPairedTiles * stored_);
    convert(to, as<half>(low), RoundMode::CAST_NONE, kPairedTiles * stored_);
  }

  Ints offsets_;
  Bytes before_;  // Scratch, which also holds zipped words before the Gather,
  Bytes after_;   // and after it.
  int32_t word_;
  int32_t loaded_;  // These two count a tile's words.
  int32_t stored_;
};

// For tiles whose rows differ between the two views.
__global__ __vector__ void copy_gathered(GM_ADDR from, GM_ADDR to, GM_ADDR faults, int32_t checked,
                                         CopyTiles tiling) {
  AscendC::TPipe pipe;
  if (Report(faults, checked != 0).forbids_writing()) return;
  const Rearranger rearranger(tiling);
  Buffers<HardEvent::V_MTE2> inputs;
  Buffers<HardEvent::MTE3_V> outputs;
  inputs.open(tiling.spaces.input);
  outputs.open(tiling.spaces.output);
  finish_set_up();
  rearranger.map(tiling);

  const int64_t step = tiling.word == 1 ? kPairedTiles : 1;
  const Range share = core_share(tiling.tiles);
  for (int64_t first = share.begin; first < share.end; first += step) {
    const auto count = static_cast<int32_t>(lesser(step, share.end - first));
    const Bytes output = outputs.acquire();
    // A repeated tile stays in each output buffer.
    if (!tiling.repeats || first < share.begin + tiling.spaces.output.count * step) {
      const Bytes input = inputs.acquire();
      for (int32_t i = 0; i < count; ++i) {
        move_tile<true>(input[i * tiling.from.bytes], from, tiling, first + i);
      }
      wait_for<HardEvent::MTE2_V>();
      rearranger.run(output, input);
      inputs.release();
    }
    wait_for<HardEvent::V_MTE3>();
    for (int32_t i = 0; i < count; ++i) {
      move_tile<false>(output[i * tiling.to.bytes], to, tiling, first + i);
    }
    outputs.release();
  }
  inputs.close();
  outputs.close();
}

void launch_copy_rows(const CopyTiles& tiling, const IndexCall& call, int cores) {
  copy_rows<<<cores, nullptr, call.stream>>>(call.data, call.out, call.report, call.checked,
                                             tiling);
  end_launch("copy_rows");
}

void launch_copy_gathered(const CopyTiles& tiling, const IndexCall& call, int cores) {
  copy_gathered<<<cores, nullptr, call.stream>>>(call.data, call.out, call.report, call.checked,
                                                 tiling);
  end_launch("copy_gathered");
}

}  // namespace aclnn_ops::ascend
