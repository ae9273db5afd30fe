// Gather and scatter among a handful of slots, with no scalar access at all: each slot's row of the
// tile is blended in wherever the index names it.
#include "cpu/simd/key_reader.h"

namespace aclnn_ops::cpu::ACLNN_OPS_ISA {
namespace {

// Each slot costs about a cycle for each vector, where the scalar loop takes one for each element.
constexpr bool selection_pays(int size, int64_t slots) { return slots * size <= kBytes; }

struct Gathering;  // Stands for the reduction that a gather does not have.

template <class Index, class T, class Op>
bool select(const Sweep& work) {
  constexpr bool kGathers = std::is_same_v<Op, Gathering>;
  constexpr int64_t kStep = kBytes / sizeof(T);
  const int64_t size = work.range.size, scale = work.scale, columns = work.columns;
  const int64_t index_ahead = work.index.ahead, values_ahead = work.values.ahead;
  T* const slots = reinterpret_cast<T*>(work.slots);
  const bool streams = kGathers && work.stores == Stores::kStreaming;
  const T fill = kGathers ? static_cast<T>(work.fill) : T{};
  KeyReader<Index> reader(work.range);
  for (int64_t r = 0; r < work.rows; ++r) {
    const auto* index = reinterpret_cast<const Index*>(work.index.data + r * work.index.pitch);
    T* values = reinterpret_cast<T*>(work.values.data + r * work.values.pitch);
    int64_t i = 0;
    const auto step = [&](auto vectors) __attribute__((always_inline)) {
      constexpr int kVectors = decltype(vectors)::value;
      Vec<Unsigned<sizeof(T)>> keys[kVectors], number{};
      Vec<T> value[kVectors];
      ACLNN_OPS_UNROLL
      for (int v = 0; v < kVectors; ++v) {
        const int64_t at = i + v * kStep;
        if (!streams && v * kBytes % kLine == 0) prefetch(values + at, values_ahead);
        keys[v] = reader.template read<sizeof(T)>(index + at, index_ahead);
        value[v] = kGathers ? splat(fill) : load<Vec<T>>(values + at);
      }
      T* row = slots + i;
      for (int64_t s = 0; s < size; ++s, number += 1, row += scale) {
        ACLNN_OPS_UNROLL
        for (int v = 0; v < kVectors; ++v) {
          const auto slot = load<Vec<T>>(row + v * kStep);
          if constexpr (kGathers) {
            value[v] = keys[v] == number ? slot : value[v];
          } else {
            store(row + v * kStep, keys[v] == number ? Op::apply(slot, value[v]) : slot);
          }
        }
      }
      ACLNN_OPS_UNROLL
      for (int v = 0; v < kVectors; ++v, i += kStep) {
        if (kGathers) streams ? stream(values + i, value[v]) : store(values + i, value[v]);
      }
    };
    // The loop over the slots is so short that its own overhead is worth sharing. Narrow types
    // have more slots, and there it is worth the code only if nothing is computed.
    if constexpr (sizeof(T) >= 4 || kGathers || std::is_same_v<Op, Overwrite>) {
      while (i + 4 * kStep <= columns) step(std::integral_constant<int, 4>());
    }
    while (i + kStep <= columns) step(std::integral_constant<int, 1>());
    prefetch(index + columns, index_ahead - 1);
    if (!streams) prefetch(values + columns, values_ahead - 1);
    for (; i < columns; ++i) {
      int64_t at = index[i];
      if (!work.range.resolve(at)) return false;
      if constexpr (kGathers) {
        values[i] = at < 0 ? fill : slots[at * scale + i];
      } else if (at >= 0) {
        slots[at * scale + i] = Op::apply(slots[at * scale + i], values[i]);
      }
    }
  }
  return reader.all_good();
}

template <class T, class Op>
Sweeper selector(aclDataType index) {
  return index == ACL_INT32 ? select<int32_t, T, Op> : select<int64_t, T, Op>;
}

}  // namespace

Sweeper choose_gather_by_selection(aclDataType index, int size, int64_t slots) {
  if (!selection_pays(size, slots)) return nullptr;
  return with_bits(size, [=](auto bits) { return selector<decltype(bits), Gathering>(index); });
}

Sweeper choose_update_by_selection(aclDataType index, aclDataType type, int size,
                                   Reduction reduction, int64_t slots) {
  if (!selection_pays(size, slots)) return nullptr;
  return with_reduction(type, size, reduction, [index](auto value, auto op) {
    return selector<decltype(value), decltype(op)>(index);
  });
}

}  // namespace aclnn_ops::cpu::ACLNN_OPS_ISA
