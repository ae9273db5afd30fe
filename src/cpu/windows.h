// Divides a scatter's slots among threads. Where the cuts fall affects only speed.
#pragma once

#include <algorithm>

#include "cpu/arithmetic.h"

namespace aclnn_ops::cpu {

class Windows {
 public:
  static constexpr int64_t kMostShared = 16;

  // About `count` equal windows, or more if a SlotTable could not number one's slots.
  Windows(int64_t slots, int64_t count)
      : equal_(split(slots, min(ceil_div(slots, count), INT32_MAX))) {}

  // Moves the cuts if a sample of the slots that are hit shows that one window would get much more
  // than its share, as with word or node frequencies. Reorders the sample.
  void balance(int64_t* sample, int64_t size) {
    if (count() == 1 || count() > kMostShared || equal_.size > INT32_MAX) return;
    int64_t hits[kMostShared] = {};
    for (int64_t i = 0; i < size; ++i) ++hits[sample[i] / equal_.step];
    if (*std::max_element(hits, hits + count()) * count() * 3 <= size * 4) return;
    std::sort(sample, sample + size);
    for (int64_t i = 1; i < count(); ++i) cuts_[i] = sample[i * size / count()];
    cuts_[count()] = equal_.size;
    is_equal_ = false;
  }

  int64_t count() const { return equal_.count; }
  int64_t start(int64_t i) const { return is_equal_ ? equal_.start(i) : cuts_[i]; }
  int64_t length(int64_t i) const { return is_equal_ ? equal_.length(i) : cuts_[i + 1] - cuts_[i]; }
  int64_t longest() const {
    int64_t most = length(0);
    for (int64_t i = 1; i < count(); ++i) most = max(most, length(i));
    return most;
  }

 private:
  Split equal_;
  bool is_equal_ = true;
  int64_t cuts_[kMostShared + 1] = {};
};

}  // namespace aclnn_ops::cpu
