// Gathers from short lanes. As many lanes as fit two vectors are loaded whole, and one permutation
// then serves a vector of indices.
#include "cpu/simd/key_reader.h"

namespace aclnn_ops::cpu::ACLNN_OPS_ISA {

#if defined(__AVX2__)

namespace {

// Lane i of the result is lane keys[i] of `low` followed by `high`.
ACLNN_OPS_INLINE Words look_up(Words low, Words high, Words keys) {
#if defined(__AVX512F__)
  return (Words)_mm512_permutex2var_epi32((__m512i)low, (__m512i)keys, (__m512i)high);
#else
  return (Words)_mm256_blendv_ps(_mm256_permutevar8x32_ps((__m256)low, (__m256i)keys),
                                 _mm256_permutevar8x32_ps((__m256)high, (__m256i)keys),
                                 (__m256)(keys << 28));
#endif
}

template <class T>
ACLNN_OPS_INLINE Words load_words(const T* from) {
  if constexpr (sizeof(T) == 2) {
    return extend(load<Shorts>(from));
  } else {
    return load<Words>(from);
  }
}

// How many lanes are taken at a time.
constexpr int64_t group_size(int64_t slots, int64_t count) {
  return min(2 * kLanes / slots, max(kLanes / count, 1));
}

template <class Index, class T, Negative kNegative>
bool permute_as(const ShortLanes& work) {
  const int64_t slots = work.range.size, count = work.count, group = group_size(slots, count);
  const auto* data = reinterpret_cast<const T*>(work.data);
  const auto* index = reinterpret_cast<const Index*>(work.index);
  T* out = reinterpret_cast<T*>(work.out);
  const T fill = static_cast<T>(work.fill);
  Words lane_starts{};
  for (int i = 0; i < kLanes && group > 1; ++i) lane_starts[i] = i / count * slots;

  // Whole vectors reach into the lanes after the group, whose outputs are written again later. The
  // last lanes have none after them, and go element by element.
  const int64_t step = group * count;
  const int64_t reach = max(ceil_div(2 * kLanes, slots), ceil_div(round_up(step, kLanes), count));
  KeyReader<Index> reader({slots, kNegative});
  int64_t left = work.lanes;
  for (; left >= reach; left -= group, data += group * slots, index += step, out += step) {
    prefetch(data, kBytesAhead);
    const Words low = load_words(data), high = load_words(data + kLanes);
    for (int64_t i = 0; i < step; i += kLanes) {
      prefetch(out + i, kBytesAhead / 2);
      const Words keys = reader.template read<4>(index + i, kBytesAhead);
      Words values = look_up(low, high, keys + lane_starts);
      if (kNegative == Negative::kSkip) values = (Ints)keys < 0 ? splat<uint32_t>(fill) : values;
      store(out + i, __builtin_convertvector(values, Vec<T, kLanes>));
    }
  }
  for (; left > 0; --left, data += slots) {
    for (int64_t i = 0; i < count; ++i) {
      int64_t at = *index++;
      if (!resolve<kNegative>(at, slots)) return false;
      *out++ = at < 0 ? fill : data[at];
    }
  }
  return reader.all_good();
}

template <class Index, class T>
bool permute(const ShortLanes& work) {
  return with_negative(work.range.negative, [&](auto negative) {
    return permute_as<Index, T, decltype(negative)::value>(work);
  });
}

}  // namespace

Permute choose_permute(aclDataType index, int size, int64_t slots, int64_t count) {
  // With under four outputs to a vector, the scalar loop is as fast.
  if (count > kChunk || group_size(slots, count) * count < 4) return nullptr;
  const bool is_wide = index == ACL_INT64;
  if (size == 2) return is_wide ? permute<int64_t, uint16_t> : permute<int32_t, uint16_t>;
  if (size == 4) return is_wide ? permute<int64_t, uint32_t> : permute<int32_t, uint32_t>;
  return nullptr;
}

#else

Permute choose_permute(aclDataType, int, int64_t, int64_t) { return nullptr; }

#endif

}  // namespace aclnn_ops::cpu::ACLNN_OPS_ISA
