// Updates of listed rows by listed rows: the loops of the `_slices` operators.
#include "cpu/reductions.h"
#include "cpu/simd/indexing.h"
#include "cpu/simd/rows.h"

namespace aclnn_ops::cpu::ACLNN_OPS_ISA {
namespace {

// The loop is so short that the processor looks far enough ahead by itself.
template <int kPiece>
void copy_short_rows(const RowList to, const RowList from, int64_t count, int64_t bytes) {
  if constexpr (kPiece > 1) {
    if (bytes < kPiece) return copy_short_rows<kPiece / 2>(to, from, count, bytes);
  }
  for (int64_t i = 0; i < count; ++i) {
    copy_ends<kPiece>(to.data + to.offsets[i], from.data + from.offsets[i], bytes);
  }
}

// As quick as memcpy where the rows are in cache, and quicker where they are not: for each line
// that it copies, it asks for one of a later row. Asking for a whole row at once would stall the
// copy.
template <bool kRequestsTargets>
void copy_long_rows(const RowList to, const RowList from, int64_t count, int64_t bytes) {
  const int64_t ahead = rows_ahead(2 * bytes);
  for (int64_t r = 1; r < min(ahead, count); ++r) {
    prefetch_row(from.data, from.offsets[r], bytes);
    if (kRequestsTargets) prefetch_row(to.data, to.offsets[r], bytes);
  }
  for (int64_t r = 0; r < count; ++r) {
    const int64_t later = min(r + ahead, count - 1);
    char* target = to.data + to.offsets[r];
    const char* source = from.data + from.offsets[r];
    const char *later_target = to.data + to.offsets[later],
               *later_source = from.data + from.offsets[later];
    const auto request = [=](int64_t i) __attribute__((always_inline)) {
      prefetch(later_source, i);
      if (kRequestsTargets) prefetch(later_target, i);
    };
    const auto copy = [=](int64_t first, int64_t length) __attribute__((always_inline)) {
      ACLNN_OPS_UNROLL
      for (int64_t i = 0; i < length; i += kBytes) {
        store(target + first + i, load<Words>(source + first + i));
      }
    };
    // Between the first vector and the last line, which overlap them, the stores are aligned.
    request(0);
    copy(0, kBytes);
    for (int64_t i = -reinterpret_cast<uintptr_t>(target) % kBytes; i + kLine < bytes; i += kLine) {
      request(i + kLine);
      copy(i, kLine);
    }
    request(bytes - 1);
    copy(bytes - kLine, kLine);
  }
}

void copy_cached_rows(const RowList to, const RowList from, int64_t count, int64_t bytes) {
  if (bytes < kLine || count == 0) return copy_short_rows<kLine / 2>(to, from, count, bytes);
  // The processor's own prefetcher serves a gather's targets, which follow each other.
  const bool are_consecutive = to.offsets[count - 1] - to.offsets[0] == (count - 1) * bytes;
  (are_consecutive ? copy_long_rows<false> : copy_long_rows<true>)(to, from, count, bytes);
}

template <class To, class From, class Op>
void update_elements(const RowList to, const RowList from, int64_t count) {
  for (int64_t i = 0; i < count; ++i) {
    prefetch(to.data, to.offsets[i]);
    prefetch(from.data, from.offsets[i]);
  }
  for (int64_t i = 0; i < count; ++i) {
    To& slot = *reinterpret_cast<To*>(to.data + to.offsets[i]);
    const auto* value = reinterpret_cast<const From*>(from.data + from.offsets[i]);
    slot = Op::apply(slot, Row<To, From>::read_one(value));
  }
}

// A vector whose first kSize bytes come from memory. The rest are zero.
template <class V, int kSize>
ACLNN_OPS_INLINE V load_start(const char* from) {
  using Quads = Vec<uint64_t, sizeof(V) / 8>;
  if constexpr (kSize == sizeof(V)) {
    return load<V>(from);
  } else if constexpr (kSize == 16) {
    return (V)Quads{load<uint64_t>(from), load<uint64_t>(from + 8)};
  } else {
    return (V)Quads{load<Unsigned<kSize>>(from)};
  }
}

template <int kSize, class V>
ACLNN_OPS_INLINE void store_start(char* to, V value) {
  if constexpr (kSize == sizeof(V)) {
    store(to, value);
  } else {
    store(to, ((Vec<Unsigned<kSize>, sizeof(V) / kSize>)value)[0]);
  }
}

// A row of up to 2 * kPiece elements is held in two registers, its first kPiece elements and its
// last. Where they overlap they agree. It stays there while the updates that follow name it too.
template <class To, class From, class Op, int kPiece>
void reduce_short_rows(const RowList to, const RowList from, int64_t count, int64_t width) {
  if constexpr (kPiece > 1) {
    if (width <= kPiece) return reduce_short_rows<To, From, Op, kPiece / 2>(to, from, count, width);
  }
  constexpr int kSize = kPiece * sizeof(To), kAhead = 24;
  using V = Vec<To, max(kSize, 16) / sizeof(To)>;
  const auto read = [](const char* update) __attribute__((always_inline)) {
    if constexpr (kIsHalf<From>) {
      const Floats wide = decode<From>(load_start<Shorts, kPiece * sizeof(From)>(update));
      return load<V>(&wide);
    } else {
      return load_start<V, kSize>(update);
    }
  };
  const int64_t rest = width - kPiece;
  for (int64_t i = 0; i < count;) {
    const int64_t offset = to.offsets[i];
    char* row = to.data + offset;
    if (i + kAhead < count) {
      prefetch(to.data, to.offsets[i + kAhead]);
      if (kSize >= 16) prefetch(to.data + width * sizeof(To) - 1, to.offsets[i + kAhead]);
    }
    V first = load_start<V, kSize>(row), last = load_start<V, kSize>(row + rest * sizeof(To));
    do {
      const char* update = from.data + from.offsets[i];
      prefetch(update, kBytesAhead / 2);
      first = Op::apply(first, read(update));
      last = Op::apply(last, read(update + rest * sizeof(From)));
    } while (++i < count && to.offsets[i] == offset);
    store_start<kSize>(row, first);
    store_start<kSize>(row + rest * sizeof(To), last);
  }
}

// While it works on one row it asks for a later one, a line at a time.
template <class To, class From, class Op>
void reduce_long_rows(const RowList to, const RowList from, int64_t count, int64_t width) {
  using Loop = Row<To, From>;
  const int64_t ahead = rows_ahead(width * sizeof(To)), end = width - Loop::kStep;
  for (int64_t r = 1; r < min(ahead, count); ++r) {
    prefetch_row(to.data, to.offsets[r], width * sizeof(To));
    prefetch_row(from.data, from.offsets[r], width * sizeof(From));
  }
  for (int64_t r = 0; r < count; ++r) {
    const int64_t later = min(r + ahead, count - 1);
    To* row = reinterpret_cast<To*>(to.data + to.offsets[r]);
    const auto* update = reinterpret_cast<const From*>(from.data + from.offsets[r]);
    const To* later_row = reinterpret_cast<To*>(to.data + to.offsets[later]);
    const auto* later_update = reinterpret_cast<const From*>(from.data + from.offsets[later]);
    const auto updated = [&](int64_t i) __attribute__((always_inline)) {
      return Op::apply(load<Vec<To>>(row + i), Loop::read(update + i));
    };
    const Vec<To> last = updated(end);  // Taken first, since it may overlap the one before it.
    int64_t i = 0;
    for (constexpr int64_t kPerLine = kLine / sizeof(To); i + kPerLine <= width; i += kPerLine) {
      prefetch(later_row + i);
      prefetch(later_update + i);
      ACLNN_OPS_UNROLL
      for (int64_t j = 0; j < kPerLine; j += Loop::kStep) store(row + i + j, updated(i + j));
    }
    prefetch(later_row + width - 1);
    prefetch(later_update + width - 1);
    if (i == width) continue;
    prefetch(later_row + i);
    prefetch(later_update + i);
    for (; i < end; i += Loop::kStep) store(row + i, updated(i));
    store(row + end, last);
  }
}

template <class To, class From, class Op>
void reduce_rows(const RowList to, const RowList from, int64_t count, int64_t width, Stores) {
  constexpr int kStep = kBytes / sizeof(To);
  if (width == 1) return update_elements<To, From, Op>(to, from, count);
  if (width > 2 * kStep) return reduce_long_rows<To, From, Op>(to, from, count, width);
  reduce_short_rows<To, From, Op, kStep>(to, from, count, width);
}

template <class To, class From>
void copy_rows(const RowList to, const RowList from, int64_t count, int64_t width, Stores stores) {
  using Loop = Row<To, From>;
  if (width == 1) return update_elements<To, From, Overwrite>(to, from, count);
  if (!Loop::kConverts && (stores == Stores::kCached || width * sizeof(To) < kLine)) {
    return copy_cached_rows(to, from, count, width * sizeof(To));
  }
  const int64_t ahead = rows_ahead(width * sizeof(From));
  for (int64_t i = -ahead; i < count; ++i) {
    if (i + ahead < count) {
      prefetch_row(from.data, from.offsets[i + ahead], width * sizeof(From));
      Loop::prefetch_target(to.data, to.offsets[i + ahead], width, stores);
    }
    if (i >= 0) Loop::apply(to.data + to.offsets[i], from.data + from.offsets[i], width, stores);
  }
}

template <class Half>
UpdateRows choose_half_rows(bool widens, Reduction reduction) {
  if (!widens) return copy_rows<Half, float>;
  if (reduction == Reduction::kOverwrite) return copy_rows<float, Half>;
  if (reduction == Reduction::kMultiply) return reduce_rows<float, Half, Multiply>;
  return reduce_rows<float, Half, Add>;
}

}  // namespace

UpdateRows choose_reduce_rows(aclDataType type, int size, Reduction reduction) {
  return with_reduction(type, size, reduction, [](auto value, auto op) -> UpdateRows {
    using T = decltype(value);
    if constexpr (std::is_same_v<decltype(op), Overwrite>) {
      return copy_rows<T, T>;
    } else {
      return reduce_rows<T, T, decltype(op)>;
    }
  });
}

UpdateRows choose_reduce_converted_rows(aclDataType to, aclDataType from, Reduction reduction) {
  if (to == ACL_BF16 || from == ACL_BF16) {
    return choose_half_rows<BFloat16>(to == ACL_FLOAT, reduction);
  }
  return choose_half_rows<Float16>(to == ACL_FLOAT, reduction);
}

}  // namespace aclnn_ops::cpu::ACLNN_OPS_ISA
