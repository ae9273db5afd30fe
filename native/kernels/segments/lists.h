// Reads and checks the offsets or the lengths, and the index.
#pragma once

#include "kernels/index_report.h"
#include "kernels/segments.h"

namespace aclnn_ops::ascend::segments {

__aicore__ inline int64_t within(int64_t value, int64_t low, int64_t high) {
  return value < low ? low : lesser(value, high);
}

// Hands the scalar unit consecutive integers. The next chunk loads while it reads this one.
class ListReader {
 public:
  __aicore__ inline ListReader(GM_ADDR address, int32_t size)
      : address_(address),
        size_(size),
        buffer_(allocate(kReaderBytes)),
        loaded_(GetTPipePtr()->AllocEventID<HardEvent::MTE2_S>()) {}

  __aicore__ inline void start(const Range& range) {
    drain();
    unloaded_ = range;
    next_ = end_ = 0;
    request();
  }

  __aicore__ inline int64_t next() {
    if (next_ == end_) {
      next_ = half_ * kListChunk;
      end_ = next_ + requested_;
      half_ = 1 - half_;
      drain();
      request();
    }
    return integer_at(buffer_, size_, next_++);
  }

  __aicore__ inline void close() {
    drain();
    GetTPipePtr()->ReleaseEventID<HardEvent::MTE2_S>(loaded_);
  }

 private:
  __aicore__ inline void request() {
    if (size_ == 0 || unloaded_.begin >= unloaded_.end) return;
    requested_ = static_cast<int32_t>(lesser<int64_t>(kListChunk, unloaded_.end - unloaded_.begin));
    wait_for<HardEvent::S_MTE2>();
    load(buffer_[half_ * kListChunk * size_], global<uint8_t>(address_)[unloaded_.begin * size_],
         requested_ * size_);
    AscendC::SetFlag<HardEvent::MTE2_S>(loaded_);
    unloaded_.begin += requested_;
  }

  __aicore__ inline void drain() {
    if (requested_ > 0) AscendC::WaitFlag<HardEvent::MTE2_S>(loaded_);
    requested_ = 0;
  }

  GM_ADDR address_;
  int32_t size_;
  Bytes buffer_;
  AscendC::TEventID loaded_;
  Range unloaded_{0, 0};
  int32_t half_ = 0;       // Of the buffer: the one that is loading.
  int32_t requested_ = 0;  // The entries that are loading.
  int32_t next_ = 0;
  int32_t end_ = 0;
};

// The offsets or lengths, and the index, with every value checked on its way out.
class CheckedLists {
 public:
  __aicore__ inline CheckedLists(const Lists& lists, GM_ADDR offsets, GM_ADDR index, Report& report)
      : lists_(lists),
        offsets_address_(offsets),
        report_(report),
        peeked_(allocate(kPeekedBytes), lists.offset_bytes),
        offsets_(offsets, lists.offset_bytes + lists.length_bytes),
        index_(index, lists.index_bytes) {}

  // Two offsets out of turn, which is slow, each moved into [0, members].
  __aicore__ inline Range peek_offsets(int64_t first, int64_t second) {
    if (lists_.offset_bytes == 0) return {first * lists_.length, second * lists_.length};
    peeked_.fetch(offsets_address_ + first * lists_.offset_bytes, 2, second - first);
    return {within(peeked_[0], 0, lists_.members), within(peeked_[1], 0, lists_.members)};
  }

  // For these segments, next_offset() gives each start and then the last one's end. Each
  // segment also needs one call of without_padding(), in order.
  __aicore__ inline void start_segments(const Range& segments) {
    offsets_.start({segments.begin, segments.end + (lists_.offset_bytes > 0 ? 1 : 0)});
    entry_ = segments.begin;
    offset_ = 0;
  }

  // Returns -1 for a bad one.
  __aicore__ inline int64_t next_offset() {
    const int64_t entry = entry_++;
    if (lists_.offset_bytes == 0) return entry * lists_.length;
    const int64_t value = offsets_.next();
    if (value >= offset_ && value <= lists_.members) return offset_ = value;
    report_.note((lists_.index_bytes > 0 ? lists_.members : 0) + entry, value);
    return -1;
  }

  // Where a segment's padding starts. A bad length counts as 0.
  __aicore__ inline int64_t without_padding(int64_t segment, const Range& members) {
    if (lists_.length_bytes == 0) return members.end;
    const int64_t value = offsets_.next();
    if (value >= 0 && value <= lists_.length) return members.begin + value;
    report_.note(segment, value);
    return members.begin;
  }

  __aicore__ inline void start_index(const Range& positions) {
    index_.start(positions);
    position_ = positions.begin;
  }

  // The row that the next index names, or kSkipped, or kBad.
  __aicore__ inline int64_t next_row() {
    const int64_t value = index_.next();
    const int64_t row = slot_of(lists_.range, value);
    if (row == kBad)
      report_.note((lists_.length_bytes > 0 ? lists_.segments : 0) + position_, value);
    ++position_;
    return row;
  }

  __aicore__ inline void skip_padding(int64_t count) {
    for (int64_t i = 0; i < count; ++i) index_.next();
    position_ += count;
  }

  // These three check this core's share.
  __aicore__ inline void check_index(int64_t begin, int64_t end) {
    if (lists_.index_bytes == 0 || begin >= end) return;
    const Range share = core_share(end - begin);
    start_index({begin + share.begin, begin + share.end});
    for (int64_t i = share.begin; i < share.end; ++i) next_row();
  }

  __aicore__ inline void check_offsets() {
    if (lists_.offset_bytes == 0) return;
    Range share = core_share(lists_.segments + 1);
    if (share.begin > 0) --share.begin;
    start_segments({share.begin, share.end - 1});
    for (int64_t i = share.begin; i < share.end; ++i) next_offset();
  }

  // The lengths, and the entries of the index that they select.
  __aicore__ inline void check_padded() {
    const Range share = core_share(lists_.segments);
    start_segments(share);
    start_index({share.begin * lists_.length, share.end * lists_.length});
    for (int64_t segment = share.begin; segment < share.end; ++segment) {
      const int64_t used = without_padding(segment, {0, lists_.length});
      if (lists_.index_bytes == 0) continue;
      for (int64_t i = 0; i < used; ++i) next_row();
      skip_padding(lists_.length - used);
    }
  }

  __aicore__ inline void close() {
    offsets_.close();
    index_.close();
  }

 private:
  const Lists& lists_;
  GM_ADDR offsets_address_;
  Report& report_;
  Peeker peeked_;
  ListReader offsets_;
  ListReader index_;
  int64_t entry_ = 0;
  int64_t offset_ = 0;
  int64_t position_ = 0;
};

// Finds the first segment that starts at or after each end of a range of places. Each round loads
// evenly spaced offsets, so it waits for memory a quarter as often as a binary search. The answer
// never falls as the place grows, even if the offsets are bad, so no two cores take one segment.
class SegmentSearch {
 public:
  __aicore__ inline SegmentSearch(const Lists& lists, GM_ADDR offsets)
      : lists_(lists), offsets_(offsets), samples_(allocate(kSampleBytes)) {}

  __aicore__ inline Range find(const Range& places) const {
    Range first = candidates(places.begin);
    Range last = candidates(places.end);
    const Bytes more = samples_[kSearchFan * kBlockBytes];
    while (first.begin < first.end || last.begin < last.end) {
      const bool together = first.begin == last.begin && first.end == last.end;
      wait_for<HardEvent::S_MTE2>();
      sample(samples_, first);
      if (!together) sample(more, last);
      wait_for<HardEvent::MTE2_S>();
      narrow(first, samples_, places.begin);
      narrow(last, together ? samples_ : more, places.end);
    }
    return {first.begin, last.begin};
  }

 private:
  // The answer lies in [begin, end].
  __aicore__ inline Range candidates(int64_t place) const {
    if (place > 0 && place < lists_.members + lists_.segments && lists_.offset_bytes > 0) {
      return {0, lists_.segments};
    }
    const int64_t each = lists_.offset_bytes > 0 ? 1 : lists_.length + 1;
    const int64_t segment = lesser(ceil_div(place, each), lists_.segments);
    return {segment, segment};
  }

  __aicore__ inline static int64_t step_of(const Range& range) {
    return ceil_div<int64_t>(range.end - range.begin, kSearchFan);
  }

  __aicore__ inline void sample(const Bytes& to, const Range& range) const {
    if (range.begin >= range.end) return;
    const int32_t size = lists_.offset_bytes;
    const int64_t step = step_of(range);
    const auto count = static_cast<int32_t>(ceil_div(range.end - range.begin, step));
    load_box(to, {offsets_ + range.begin * size, size, 1, count, 1, 0, step},
             {0, step == 1 ? 1 : kBlockBytes / size});
  }

  __aicore__ inline void narrow(Range& range, const Bytes& samples, int64_t place) const {
    if (range.begin >= range.end) return;
    const int32_t size = lists_.offset_bytes;
    const int64_t step = step_of(range);
    const int32_t pitch = step == 1 ? 1 : kBlockBytes / size;
    int32_t i = 0;
    for (int64_t segment = range.begin; segment < range.end; segment += step, i += pitch) {
      if (integer_at(samples, size, i) >= place - segment) {
        range.end = segment;
      } else {
        range.begin = segment + 1;
      }
    }
  }

  const Lists& lists_;
  GM_ADDR offsets_;
  Bytes samples_;
};

}  // namespace aclnn_ops::ascend::segments
