#include "core/footprint.h"

#include <cstdlib>
#include <numeric>

namespace aclnn_ops::core {
namespace {

// The least common multiple, or `most` if that is lower.
size_t common_period(size_t a, size_t b, size_t most) {
  const size_t times = b / std::gcd(a, b);
  return a > most / times ? most : a * times;
}

size_t power_of_two_above(size_t size) { return size_t{2} << (63 - __builtin_clzll(size | 1)); }

}  // namespace

Footprint::Footprint(const Tensor& tensor) : Footprint(tensor.extent()) {
  if (tensor.is_dense()) return;
  const auto size = static_cast<size_t>(size_of(tensor.type));
  SmallVector<Repeat, 8> axes;
  for (size_t i = 0; i < tensor.rank(); ++i) {
    if (tensor.shape[i] == 1 || tensor.strides[i] == 0) continue;
    axes.push_back({static_cast<size_t>(std::abs(tensor.strides[i])) * size,
                    static_cast<size_t>(tensor.shape[i])});
  }
  std::sort(axes.begin(), axes.end(), [](Repeat a, Repeat b) { return a.stride < b.stride; });
  size_t span = run_ = size;
  for (const auto [stride, count] : axes) {
    if (stride < span) {
      *this = extent_;
      return;
    }
    span += stride * (count - 1);
    if (stride == run_) {
      run_ = span;
    } else if (has_gaps() && stride == repeats_.back().stride * repeats_.back().count) {
      repeats_.back().count *= count;
    } else {
      repeats_.push_back({stride, count});
    }
  }
}

bool Footprint::operator==(const Footprint& other) const {
  return extent_.begin == other.extent_.begin && run_ == other.run_ && repeats_ == other.repeats_;
}

bool Footprint::absorb(const Footprint& other) {
  const bool joins = other.extent_.begin == extent_.begin + run_ ||
                     extent_.begin == other.extent_.begin + other.run_;
  if (!joins || !(other.repeats_ == repeats_)) return false;
  size_t span = run_ + other.run_;
  for (const auto [stride, count] : repeats_) {
    if (stride < span) return false;
    span += stride * (count - 1);
  }
  run_ += other.run_;
  extent_.begin = std::min(extent_.begin, other.extent_.begin);
  extent_.end = extent_.begin + span;
  return true;
}

size_t Footprint::pitch() const {
  size_t divisor = 0;
  for (const auto [stride, count] : repeats_) divisor = std::gcd(divisor, stride);
  return divisor;
}

Footprint::Key Footprint::key() const {
  const auto [begin, end] = extent_;
  return {pitch(), power_of_two_above(run_), power_of_two_above(end - begin),
          has_gaps() ? begin % pitch() : 0, begin};
}

Footprint::Key Footprint::first_near(const Key& from) const {
  const auto [their_pitch, run, length, phase, begin] = from;
  if (run < their_pitch) {
    // The phases that are near go on from `first`, and round the end of the pitch.
    const size_t width = pitch() % their_pitch == 0 ? run_ : extent_.end - extent_.begin;
    const size_t first = (extent_.begin + their_pitch - run) % their_pitch;
    if ((phase < first ? phase + their_pitch : phase) - first > run + width)
      return {their_pitch, run, length, phase < first ? first : their_pitch, 0};
  }
  if (begin + length < extent_.begin)
    return {their_pitch, run, length, phase, extent_.begin - length};
  return begin > extent_.end ? Key{their_pitch, run, length, phase + 1, 0} : from;
}

Extent Footprint::run_from(uintptr_t at) const {
  if (at >= extent_.end) return {UINTPTR_MAX, UINTPTR_MAX};
  uintptr_t begin = extent_.begin;
  size_t span = extent_.end - extent_.begin;
  for (size_t i = repeats_.size(); i-- > 0 && begin < at;) {
    const auto [stride, count] = repeats_[i];
    span -= stride * (count - 1);
    begin += (at - begin) / stride * stride;
    if (at >= begin + span) begin += stride;
  }
  return {begin, begin + run_};
}

// Between two places at which a hole begins or ends, all patterns repeat together. So one period of
// each such stretch is searched, and two columns of a tall array take a few steps.
bool Footprint::meets(const Footprint& other, const List& holes) const {
  uintptr_t at = std::max(extent_.begin, other.extent_.begin);
  const uintptr_t end = std::min(extent_.end, other.extent_.end);
  while (at < end) {
    uintptr_t stretch_end = end;
    size_t length = common_period(period(), other.period(), end - at);
    for (const Footprint* hole : holes) {
      const auto [first, last] = hole->extent_;
      if (last <= at) continue;
      stretch_end = std::min(stretch_end, first > at ? first : last);
      if (first <= at) length = common_period(length, hole->period(), end - at);
    }
    for (const uintptr_t limit = std::min(stretch_end, at + length); at < limit;) {
      uintptr_t next = std::max({at, run_from(at).begin, other.run_from(at).begin});
      for (auto hole = holes.begin(); next == at && hole != holes.end(); ++hole) {
        if (const Extent run = (*hole)->run_from(at); run.begin <= at) next = run.end;
      }
      if (next == at) return true;
      at = next;
    }
    at = std::max(at, stretch_end);
  }
  return false;
}

}  // namespace aclnn_ops::core
