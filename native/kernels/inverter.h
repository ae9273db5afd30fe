// Applies a chunk of updates to a tile on the vector unit. An A2 has no vector Scatter, so the
// Inverter finds for each place in the tile the updates that go there.
//
// It sorts the updates by place, and merges them with a marker for each place, a stretch of places
// at a time. A place's updates then lie between its marker and the next, in index order, and where
// the markers came to lie says where to Gather them from.
#pragma once

#include "kernels/combine.h"
#include "kernels/pick.h"
#include "kernels/sort.h"

namespace aclnn_ops::ascend {

class Inverter {
 public:
  // Its first two buffers must be the kernel's first after the report.
  __aicore__ inline Inverter(const Update& how, int32_t size, int32_t stretch,
                             const InverterSpaces& spaces)
      : how_(how),
        size_(size),
        stretch_(stretch),
        sorter_{allocate_ints(spaces.sorted), allocate_ints(spaces.merged)},
        markers_(allocate_ints(spaces.markers)),
        offsets_(allocate_ints(spaces.offsets)),
        sources_(allocate(spaces.sources)),
        offset_count_(spaces.offsets.bytes / 4) {}

  // Room for a chunk, which the caller may use between calls of apply().
  __aicore__ inline const Ints& scratch() const { return sorter_.pairs; }

  // Borrows scratch: `numbers` has room for a stretch, and `words` and `mask` for the stretch's
  // markers merged with a chunk.
  __aicore__ inline void set_up(const Ints& numbers, const Ints& words, const Bytes& mask) {
    numbers_ = numbers;
    words_ = words;
    mask_ = mask;
    enumerate(offsets_, offset_count_);
    multiply(offsets_, offsets_, 4, offset_count_);
    // A marker's payload is its key less the largest int32, and so stays below 0 as both move.
    const Ints& places = sorter_.spare;
    const int32_t count = marker_words();
    enumerate(markers_, count);
    shift_right(places, markers_, 1, count);
    subtract(markers_, markers_, places, count);
    subtract(markers_, markers_, places, count);
    multiply(markers_, markers_, -kInt32Max, count);
    add(markers_, key_of(0), count);
    multiply(places, places, kKeysPerPlace, count);
    subtract(markers_, markers_, places, count);
  }

  // `places` counts from 1, and is overwritten. Updates outside the tile, and all from `span` on,
  // are left out. `tile` has `tile_places`, in whole repeats. For a reduction, its elements and
  // `values` have 32 bits.
  __aicore__ inline void apply(const Bytes& tile, int32_t tile_places, const Ints& places,
                               const Bytes& values, int32_t span) {
    const int32_t count = round_up(span, kRepeatInts);
    sort(places, values, span, count);
    wait_for<HardEvent::V_S>();
    int32_t begin = rank_of(0, 0, count);
    for (int32_t first = 0; first < tile_places; first += stretch_) {
      const int32_t length = lesser(stretch_, tile_places - first);
      const int32_t end = rank_of(first + length, begin, count);
      if (end > begin) {
        merge(first, length, {begin, end});
        if (overwrites()) {
          overwrite(tile[first * size_], length);
        } else {
          reduce(as<int32_t>(tile)[first], length);
        }
      }
      begin = end;
    }
    wait_for<HardEvent::S_V>();
  }

 private:
  // A marker has the highest of its place's keys. An update's key is lower by its offset in the
  // chunk and one more, so no two are equal, and the sort need not be stable.
  static constexpr int32_t kKeyBits = 14;
  static constexpr int32_t kKeysPerPlace = 1 << kKeyBits;
  static_assert(4 * kMaxInverted < kKeysPerPlace && kMaxTilePlaces <= 1 << 16);

  __aicore__ inline static int32_t key_of(int32_t place) {
    return 0x7E000000 - place * kKeysPerPlace;
  }

  __aicore__ inline bool overwrites() const { return how_.combine == Combine::kOverwrite; }
  __aicore__ inline int32_t marker_words() const { return 2 * (stretch_ + 1); }

  // The payload is the update itself for a reduction. For an overwrite it is the update's offset in
  // sources_, where a stretch of the tile comes first.
  __aicore__ inline void sort(const Ints& places, const Bytes& values, int32_t span,
                              int32_t count) const {
    const Ints keys = sorter_.free_at_first(count);
    const Ints payload = keys[count];
    if (span < count) drop_tail(places, offsets_, keys, 4 * span, count);
    at_most(places, places, kMaxTilePlaces + 1, count);
    multiply(keys, places, -kKeysPerPlace, count);
    add(keys, key_of(-1) - 1, count);
    subtract(keys, keys, offsets_, count);
    if (overwrites()) {
      bitwise_or(sources_[stretch_ * size_], values, values, count * size_);
      scale_offsets(payload, count);
      add(payload, stretch_ * size_, count);
    } else {
      multiply(payload, as<int32_t>(values), 1, count);
    }
    sorter_.sort(keys, payload, count);
  }

  // Sets `to` to the byte offsets of consecutive elements.
  __aicore__ inline void scale_offsets(const Ints& to, int32_t count) const {
    if (size_ < 4) return shift_right(to, offsets_, size_ == 1 ? 2 : 1, count);
    multiply(to, offsets_, size_ / 4, count);
  }

  // How many sorted updates come before this place, given that `low` to `high` of them do.
  __aicore__ inline int32_t rank_of(int32_t place, int32_t low, int32_t high) const {
    const int32_t key = key_of(place);
    if (low == high || sorter_.pairs.GetValue(2 * low) < key) return low;
    for (++low; low < high;) {
      const int32_t middle = (low + high) / 2;
      if (sorter_.pairs.GetValue(2 * middle) > key) {
        low = middle + 1;
      } else {
        high = middle;
      }
    }
    return low;
  }

  // Leaves the payloads of a stretch's markers and updates in words_, and the markers' offsets
  // among them in bounds_. One more marker ends the last place. An overwrite does without the
  // first.
  __aicore__ inline void merge(int32_t first, int32_t length, const Range& ranks) {
    if (first != first_marked_)
      add(markers_, (first_marked_ - first) * kKeysPerPlace, marker_words());
    first_marked_ = first;
    const Ints& merged = sorter_.spare;
    const int32_t markers = overwrites() ? length : length + 1;
    const auto updates = static_cast<int32_t>(ranks.end - ranks.begin);
    merge_two(merged, markers_[overwrites() ? 2 : 0], markers,
              sorter_.pairs[2 * static_cast<int32_t>(ranks.begin)], updates);
    vector_barrier();
    const int32_t count = markers + updates;
    take_from_pairs<uint32_t>(words_, merged, kFirstOfTwo, count);
    shift_left(words_, words_, 32 - kKeyBits, count);
    mark_equal(mask_, words_, 0, round_up(count, kRepeatInts));
    take_from_pairs<uint32_t>(words_, merged, kSecondOfTwo, count);
    compress(bounds_, offsets_, mask_, count);
  }

  // Just before the marker that ends a place lies its last update, or else another marker. A
  // marker's payload is below the offset of the place's old value, and an update's is above it.
  __aicore__ inline void overwrite(const Bytes& stretch, int32_t length) const {
    const Ints& winners = numbers_;
    bitwise_or(sources_, stretch, stretch, length * size_);
    add(bounds_, -4, length);
    at_least(bounds_, bounds_, 0, length);
    gather(winners, words_, bounds_, 0, length);
    scale_offsets(bounds_, length);
    AscendC::Max(winners, winners, bounds_, length);
    vector_barrier();
    pick(stretch, sources_, winners, sorter_.spare, mask_, size_, length);
  }

  // Round r applies each place's r-th update, for as long as enough places have one.
  __aicore__ inline void reduce(const Ints& totals, int32_t length) const {
    const Ints& spans = numbers_;  // The bytes from each place's marker to the next.
    const Ints scratch = sorter_.spare[stretch_ + kRepeatInts];
    gather(spans, bounds_, offsets_, 4, length);
    subtract(spans, spans, bounds_, length);
    convert(as<float>(spans), spans, RoundMode::CAST_RINT, length);
    for (int32_t round = 1;; ++round) {
      AscendC::CompareScalar(mask_, as<float>(spans), static_cast<float>(4 * round),
                             AscendC::CMPMODE::GT, static_cast<uint32_t>(length));
      vector_barrier();
      const int32_t unfinished = compress(scratch, offsets_, mask_, length);
      wait_for<HardEvent::V_S>();
      if (round > kMaxRounds || unfinished * kPlacesPerStraggler < length + kRoundOverheadPlaces) {
        const Stragglers rest{*this, totals, scratch, unfinished, round};
        if (how_.type == ACL_INT32) {
          rest.finish<int32_t>();
        } else {
          rest.finish<float>();
        }
        return wait_for<HardEvent::S_V>();
      }
      gather(scratch, words_, bounds_, 4 * round, length);
      combine_vectors(how_, as<uint8_t>(scratch), as<uint8_t>(totals), as<uint8_t>(scratch),
                      length);
      vector_barrier();
      AscendC::Select(as<float>(totals), mask_, as<float>(scratch), as<float>(totals),
                      AscendC::SELMODE::VSEL_TENSOR_TENSOR_MODE, static_cast<uint32_t>(length));
      vector_barrier();
    }
  }

  // The few places with more updates than there were rounds, which the scalar unit finishes.
  struct Stragglers {
    const Inverter& from;
    Ints totals;
    Ints offsets;
    int32_t count;
    int32_t round;

    template <class T>
    __aicore__ inline void finish() const {
      for (int32_t i = 0; i < count; ++i) {
        const int32_t place = offsets.GetValue(i) / 4;
        const int32_t end = from.bounds_.GetValue(place + 1) / 4;
        T total = as<T>(totals).GetValue(place);
        for (int32_t at = from.bounds_.GetValue(place) / 4 + round; at < end; ++at) {
          total = combined(from.how_.combine, total, as<T>(from.words_).GetValue(at));
        }
        as<T>(totals).SetValue(place, total);
      }
    }
  };

  __aicore__ inline static void gather(const Ints& to, const Ints& from, const Ints& offsets,
                                       int32_t base, int32_t count) {
    AscendC::Gather(to, from, as<uint32_t>(offsets), static_cast<uint32_t>(base),
                    static_cast<uint32_t>(count));
    vector_barrier();
  }

  const Update& how_;
  int32_t size_;
  int32_t stretch_;
  Sorter sorter_;
  Ints markers_;
  Ints offsets_;  // 0, 4, 8 and so on.
  Bytes sources_;
  int32_t offset_count_;
  const Ints& bounds_ = sorter_.spare;
  Ints numbers_;
  Ints words_;
  Bytes mask_;
  int32_t first_marked_ = 0;  // The place of the first marker.
};

}  // namespace aclnn_ops::ascend
