// Reads and checks whole vectors of indices.
#pragma once

#include "cpu/reductions.h"
#include "cpu/simd/indexing.h"
#include "cpu/simd/vector.h"

namespace aclnn_ops::cpu::ACLNN_OPS_ISA {

// Reads indices into lanes as wide as the data's, and remembers whether any was bad. An index to
// skip becomes a key that no slot has: its low 32 bits are all ones.
template <class Index>
class KeyReader {
 public:
  explicit KeyReader(IndexRange range)
      : last_(splat<Bits>(range.size - 1)), negative_(range.negative) {}

  template <int kSize>
  ACLNN_OPS_INLINE Vec<Unsigned<kSize>> read(const Index* from, int64_t ahead) {
    using Keys = Vec<Unsigned<kSize>>;
    if constexpr (kSize < sizeof(Index)) {
      const Keys first = (Keys)read<2 * kSize>(from, ahead);
      return shuffle<EveryOther<0>>(first, (Keys)read<2 * kSize>(from + kBytes / kSize / 2, ahead));
    } else {
      prefetch(from, ahead);
      const Keys keys = __builtin_convertvector(load<Vec<Bits, kBytes / kSize>>(from), Keys);
      return (Keys)resolved((Vec<Bits>)keys);
    }
  }

  bool all_good() const { return !any((Ints)(signs_ >> (8 * sizeof(Bits) - 1))); }

 private:
  using Bits = std::make_unsigned_t<Index>;

  ACLNN_OPS_INLINE Vec<Bits> resolved(Vec<Bits> index) {
    if (__builtin_expect(negative_ != Negative::kRaise, false)) {
      const auto is_negative = (Vec<Bits>)((Vec<Index>)index < 0);
      if (negative_ == Negative::kSkip) {
        signs_ |= fault_bit<Negative::kSkip>(index, last_);
        return index | is_negative;
      }
      index += is_negative & (last_ + 1);
    }
    signs_ |= fault_bit<Negative::kRaise>(index, last_);
    return index;
  }

  const Vec<Bits> last_;
  const Negative negative_;
  Vec<Bits> signs_{};
};

}  // namespace aclnn_ops::cpu::ACLNN_OPS_ISA
