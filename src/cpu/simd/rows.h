// Copies and conversions of rows and panels.
#pragma once

#include "cpu/kernels.h"
#include "cpu/lookahead.h"
#include "cpu/simd/floats.h"

namespace aclnn_ops::cpu::ACLNN_OPS_ISA {

// Copies kPiece to 2 * kPiece bytes, with two overlapping moves.
template <int kPiece>
ACLNN_OPS_INLINE void copy_ends(char* to, const char* from, int64_t bytes) {
  std::memcpy(to, from, kPiece);
  std::memcpy(to + bytes - kPiece, from + bytes - kPiece, kPiece);
}

template <int kPiece>
ACLNN_OPS_INLINE void copy_short(char* to, const char* from, int64_t bytes) {
  if (bytes >= kPiece) {
    copy_ends<kPiece>(to, from, bytes);
  } else if constexpr (kPiece > 1) {
    copy_short<kPiece / 2>(to, from, bytes);
  }
}

// Copies a contiguous row of From into one of To.
template <class To, class From>
struct Row {
  static constexpr bool kConverts = !std::is_same_v<To, From>;
  static constexpr int64_t kStep = kConverts ? kLanes : kBytes / sizeof(To);

  ACLNN_OPS_INLINE static auto read(const From* from) {
    if constexpr (kConverts) {
      return encode<To>(load_as<float>(from));
    } else {
      return load<Vec<To>>(from);
    }
  }

  ACLNN_OPS_INLINE static To read_one(const From* from) {
    if constexpr (kConverts) {
      return encode_one<To>(decode_one(*from));
    } else {
      return *from;
    }
  }

  ACLNN_OPS_INLINE static void cached(To* to, const From* from, int64_t count) {
    if (count >= kStep) {
      for (int64_t i = 0; i < count - kStep; i += kStep) store(to + i, read(from + i));
      store(to + count - kStep, read(from + count - kStep));
    } else if constexpr (kConverts) {
      for (int64_t i = 0; i < count; ++i) to[i] = read_one(from + i);
    } else {
      copy_short<kBytes / 2>(reinterpret_cast<char*>(to), reinterpret_cast<const char*>(from),
                             count * sizeof(To));
    }
  }

  // Only whole lines are streamed: a partial one would cost a read in the memory controller.
  static void streaming(To* to, const From* from, int64_t count) {
    constexpr int64_t kPerLine = kLine / sizeof(To);
    const int64_t head = min(count, -reinterpret_cast<uintptr_t>(to) % kLine / sizeof(To));
    const int64_t tail = (count - head) % kPerLine;
    if (head) cached(to, from, head);
    for (int64_t i = head; i < count - tail; i += kStep) stream(to + i, read(from + i));
    if (tail) cached(to + count - tail, from + count - tail, tail);
  }

  ACLNN_OPS_INLINE static void apply(char* to, const char* from, int64_t count, Stores stores) {
    if (stores == Stores::kStreaming) {
      return streaming(reinterpret_cast<To*>(to), reinterpret_cast<const From*>(from), count);
    }
    cached(reinterpret_cast<To*>(to), reinterpret_cast<const From*>(from), count);
  }

  ACLNN_OPS_INLINE static void prefetch_target(char* base, int64_t offset, int64_t count,
                                               Stores stores) {
    const int64_t bytes = count * sizeof(To);
    if (stores == Stores::kCached) return prefetch_row(base, offset, bytes);
    const uintptr_t start = reinterpret_cast<uintptr_t>(base) + offset;
    if (start % kLine) prefetch(base, offset);
    if ((start + bytes) % kLine) prefetch(base, offset + bytes);
  }
};

// Interleaves the first or second halves of two vectors of kCount lanes, in each part of kSide
// lanes.
template <int kCount, int kSide, int kFirst>
struct Zip {
  static constexpr int lane(int i) {
    return i / kSide * kSide + kFirst + i % kSide / 2 + i % 2 * kCount;
  }
};

// 16 bytes, and with AVX2 perhaps 16 more from `distance` bytes further on.
template <class V>
ACLNN_OPS_INLINE V load_parts(const char* from, [[maybe_unused]] int64_t distance) {
#if defined(__AVX2__)
  if constexpr (sizeof(V) == 32) {
    return (V)_mm256_set_m128i(load<__m128i>(from + distance), load<__m128i>(from));
  }
#endif
  return load<V>(from);
}

// Transposes a panel in squares of 16-byte rows, kSquares of them side by side. The last squares
// overlap those before them. Returns false if the panel is too small.
template <class T, int kSquares = (kBytes > 16 && sizeof(T) > 1 ? 2 : 1)>
bool transpose_squares(const Panel to, const Panel from, int64_t rows, int64_t columns) {
  constexpr int kSide = 16 / sizeof(T), kCount = kSquares * kSide;
  using V = Vec<T, kCount>;
  if (rows < kSide || columns < kSide) return false;
  if constexpr (kSquares > 1) {
    if (columns < kCount) return transpose_squares<T, 1>(to, from, rows, columns);
  }
  for (int64_t next_row = 0; next_row < rows; next_row += kSide) {
    for (int64_t next_column = 0; next_column < columns; next_column += kCount) {
      const int64_t r = min(next_row, rows - kSide), c = min(next_column, columns - kCount);
      V square[kSide], zipped[kSide];
      ACLNN_OPS_UNROLL
      for (int i = 0; i < kSide; ++i) {
        square[i] =
            load_parts<V>(from.data + r * sizeof(T) + (c + i) * from.column, kSide * from.column);
      }
      ACLNN_OPS_UNROLL
      for (int round = 1; round < kSide; round *= 2) {
        ACLNN_OPS_UNROLL
        for (int i = 0; i < kSide / 2; ++i) {
          zipped[2 * i] = shuffle<Zip<kCount, kSide, 0>>(square[i], square[i + kSide / 2]);
          zipped[2 * i + 1] =
              shuffle<Zip<kCount, kSide, kSide / 2>>(square[i], square[i + kSide / 2]);
        }
        ACLNN_OPS_UNROLL
        for (int i = 0; i < kSide; ++i) square[i] = zipped[i];
      }
      ACLNN_OPS_UNROLL
      for (int i = 0; i < kSide; ++i) store(to.data + (r + i) * to.row + c * sizeof(T), square[i]);
    }
  }
  return true;
}

template <class To, class From>
void move_strided(const Panel to, const Panel from, int64_t rows, int64_t columns) {
  // If the two run in different directions, a band's source lines stay cached from row to row.
  const int64_t band = rows > 1 && magnitude(from.row) < magnitude(from.column) ? 16 : columns;
  for (int64_t first = 0; first < columns; first += band) {
    const int64_t count = min(band, columns - first);
    if constexpr (std::is_same_v<To, From>) {
      if (to.column == sizeof(To) && from.row == sizeof(From) &&
          transpose_squares<To>({to.data + first * to.column, to.row, to.column},
                                {from.data + first * from.column, from.row, from.column}, rows,
                                count)) {
        continue;
      }
    }
    for (int64_t r = 0; r < rows; ++r) {
      char* out = to.data + r * to.row + first * to.column;
      const char* in = from.data + r * from.row + first * from.column;
#pragma GCC unroll 4
      for (int64_t i = 0; i < count; ++i) {
        const auto* element = reinterpret_cast<const From*>(in + i * from.column);
        store(out + i * to.column, Row<To, From>::read_one(element));
      }
    }
  }
}

template <class To, class From>
void move(const Panel& to_panel, const Panel& from_panel, int64_t rows, int64_t columns,
          Stores stores) {
  using Loop = Row<To, From>;
  Panel to = to_panel, from = from_panel;
  if (rows > 1 && (columns == 1 || magnitude(to.row) < magnitude(to.column))) {
    to = {to.data, to.column, to.row};
    from = {from.data, from.column, from.row};
    const int64_t turned = rows;
    rows = columns;
    columns = turned;
  }
  if (to.row == columns * to.column && from.row == columns * from.column) {
    columns *= rows;
    rows = 1;
  }
  if (to.column == sizeof(To) && from.column == 0) {
    for (int64_t r = 0; r < rows; ++r) {
      const To value = Loop::read_one(reinterpret_cast<const From*>(from.data + r * from.row));
      To* out = reinterpret_cast<To*>(to.data + r * to.row);
      for (int64_t i = 0; i < columns; ++i) out[i] = value;
    }
    return;
  }
  if (to.column != sizeof(To) || from.column != sizeof(From)) {
    return move_strided<To, From>(to, from, rows, columns);
  }
  const bool from_has_gaps = rows > 1 && from.row > columns * from.column;
  const bool to_has_gaps = rows > 1 && to.row > columns * to.column;
  const Lookahead ahead(rows, columns * sizeof(From));
  for (int64_t r = 0; r < rows; ++r) {
    if (from_has_gaps) {
      const int64_t bytes = columns * sizeof(From);
      prefetch_row(from.data, r * from.row + ahead.offset(r, from.row, bytes), bytes);
    }
    if (to_has_gaps) {
      const int64_t offset = r * to.row + ahead.offset(r, to.row, columns * sizeof(To));
      Loop::prefetch_target(to.data, offset, columns, stores);
    }
    Loop::apply(to.data + r * to.row, from.data + r * from.row, columns, stores);
  }
}

}  // namespace aclnn_ops::cpu::ACLNN_OPS_ISA
