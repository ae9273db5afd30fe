// Reads what sort_updates left in the workspace: a core's windows, and their part of each chunk.
#pragma once

#include "kernels/index_buffers.h"

namespace aclnn_ops::ascend {

// One chunk's entries for a window, as loaded.
struct SortedPart {
  int64_t first;  // The chunk's first row in the index.
  int32_t place;  // In the buffers, in elements.
  int32_t count;
};

class SortedWindows {
 public:
  __aicore__ inline SortedWindows(GM_ADDR workspace, const SortedScatter& tiling)
      : workspace_(workspace),
        tiling_(tiling),
        entry_bytes_(tiling.walk.run.size > 1 ? 4 : 2),
        value_bytes_(tiling.sort_spaces.updates.count > 0 ? tiling.walk.element_bytes : 0),
        bounds_(as<uint32_t>(allocate(tiling.spaces.bounds))),
        entries_(allocate(tiling.spaces.entries)) {}

  __aicore__ inline Range own_windows() const {
    return range_at(tiling_.at.firsts, AscendC::GetBlockIdx());
  }

  // Starts on a window, and returns its slots.
  __aicore__ inline Range open(int64_t window) {
    window_ = window;
    chunk_ = 0;
    page_ = -1;
    const Range slots = range_at(tiling_.at.cuts, window);
    filler_ = static_cast<uint16_t>(slots.begin - 1);
    return slots;
  }

  // Loads the window's next parts, with their updates if those were sorted too, and counts them.
  // The scalar unit may read them at once. There are none at the window's end.
  __aicore__ inline int32_t load_parts(const Bytes& values) {
    const int32_t grain = kBlockBytes / (value_bytes_ == 1  ? 1
                                         : value_bytes_ > 0 ? 2
                                                            : entry_bytes_);
    int32_t count = 0;
    filled_ = 0;
    wait_for<HardEvent::S_MTE2>();
    for (; chunk_ < tiling_.walk.tasks && count < kSortedPage; ++chunk_) {
      const uint32_t bounds = bounds_of_chunk();
      const auto begin = static_cast<int32_t>(bounds >> 16);
      const int32_t length = static_cast<int32_t>(bounds & 0xFFFF) - begin;
      if (length == 0) continue;
      if (filled_ + length > kSortedChunk) break;
      const int64_t first = chunk_ * kSortedChunk;
      load_entries(first + begin, length);
      if (value_bytes_ > 0) {
        load(values[filled_ * value_bytes_],
             global<uint8_t>(workspace_ + tiling_.at.values + (first + begin) * value_bytes_),
             length * value_bytes_);
      }
      parts_[count++] = {first, filled_, length};
      filled_ += round_up(length, grain);
    }
    wait_for<HardEvent::MTE2_S>();
    return count;
  }

  __aicore__ inline const SortedPart& part(int32_t i) const { return parts_[i]; }
  __aicore__ inline const Bytes& entries() const { return entries_; }
  __aicore__ inline int32_t filled() const { return filled_; }

 private:
  // Two neighbours in an array of int32. The bounds' buffer is free between windows.
  __aicore__ inline Range range_at(int64_t array, int64_t first) const {
    Peeker ends(as<uint8_t>(bounds_), 4);
    ends.fetch(workspace_ + array + first * 4, 2, 1);
    return {ends[0], ends[1]};
  }

  // The entries at or above the window's first slot, and in the high half those above its last.
  __aicore__ inline uint32_t bounds_of_chunk() {
    constexpr int32_t kPitch = kBlockBytes / 4;
    if (chunk_ / kSortedPage != page_) {
      page_ = chunk_ / kSortedPage;
      const int64_t first = page_ * kSortedPage;
      const auto rows =
          static_cast<int32_t>(lesser<int64_t>(kSortedPage, tiling_.walk.tasks - first));
      wait_for<HardEvent::S_MTE2>();
      load(as<uint16_t>(bounds_),
           global<uint16_t>(workspace_ + tiling_.at.bounds + (first * tiling_.cuts + window_) * 2),
           Rows{rows, 2, tiling_.cuts, 2 * kPitch});
      wait_for<HardEvent::MTE2_S>();
    }
    return bounds_.GetValue(static_cast<uint32_t>(chunk_ % kSortedPage * kPitch));
  }

  // Pads the last block with the entry of the slot before the window, which the Inverter ignores.
  __aicore__ inline void load_entries(int64_t first, int32_t length) const {
    const int32_t bytes = length * entry_bytes_;
    const auto padding = static_cast<uint8_t>((round_up(bytes, kBlockBytes) - bytes) / 2);
    AscendC::DataCopyPad(as<uint16_t>(entries_[filled_ * entry_bytes_]),
                         global<uint16_t>(workspace_ + tiling_.at.entries + first * entry_bytes_),
                         AscendC::DataCopyExtParams{1, static_cast<uint32_t>(bytes), 0, 0, 0},
                         AscendC::DataCopyPadExtParams<uint16_t>{true, 0, padding, filler_});
  }

  GM_ADDR workspace_;
  const SortedScatter& tiling_;
  int32_t entry_bytes_;
  int32_t value_bytes_;
  AscendC::LocalTensor<uint32_t> bounds_;
  Bytes entries_;
  SortedPart parts_[kSortedPage];
  int64_t window_ = 0;
  int64_t chunk_ = 0;
  int64_t page_ = -1;
  int32_t filled_ = 0;
  uint16_t filler_ = 0;
};

}  // namespace aclnn_ops::ascend
