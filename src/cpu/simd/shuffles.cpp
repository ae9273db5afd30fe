// Copies of short rows, and of elements that lie a few bytes apart.
#include "cpu/shuffle_kernels.h"
#include "cpu/simd/vector.h"

namespace aclnn_ops::cpu::ACLNN_OPS_ISA {
namespace {

using Bytes = Vec<uint8_t, Shuffle::kWidth>;

#if defined(__x86_64__) && !defined(__SSSE3__)
constexpr auto shuffle_bytes = nullptr;
#else
ACLNN_OPS_INLINE Bytes pick(Bytes from, Bytes picks) {
#if defined(__x86_64__)
  return (Bytes)_mm_shuffle_epi8((__m128i)from, (__m128i)picks);
#else
  return vqtbl1q_u8(from, picks);
#endif
}

template <int kLoads>
void shuffle_with(char* to, const char* from, const Shuffle& shared) {
  if constexpr (kLoads > 1) {
    if (shared.loads < kLoads) return shuffle_with<kLoads - 1>(to, from, shared);
  }
  Bytes picks[kLoads];
  int64_t offsets[kLoads];
  ACLNN_OPS_UNROLL
  for (int i = 0; i < kLoads; ++i) {
    picks[i] = load<Bytes>(shared.picks[i]);
    offsets[i] = shared.offsets[i];
  }
  const int64_t to_step = shared.to_step, from_step = shared.from_step;
#pragma GCC unroll 2
  for (int64_t step = 0, steps = shared.steps; step < steps; ++step) {
    const char* const source = from + step * from_step;
    Bytes result{};
    ACLNN_OPS_UNROLL
    for (int i = 0; i < kLoads; ++i) result |= pick(load<Bytes>(source + offsets[i]), picks[i]);
    store(to + step * to_step, result);
  }
}

constexpr auto shuffle_bytes = shuffle_with<Shuffle::kMostLoads>;
#endif

// Rows of kPiece to 2 * kPiece bytes take two moves that overlap. The C library has the best loop
// for long rows.
template <int kPiece>
void copy_rows(char* to, int64_t to_pitch, const char* from, int64_t from_pitch, int64_t rows,
               int64_t bytes) {
  using Piece = Vec<uint8_t, min(kPiece, kBytes)>;
  if (bytes > 2 * kPiece) {
    if constexpr (kPiece < 128) {
      return copy_rows<2 * kPiece>(to, to_pitch, from, from_pitch, rows, bytes);
    }
    for (int64_t r = 0; r < rows; ++r) std::memcpy(to + r * to_pitch, from + r * from_pitch, bytes);
    return;
  }
  // The hardware does not foresee rows that lie far apart.
  const int64_t ahead = rows_ahead(min(magnitude(from_pitch), 2 * kPiece)) * from_pitch;
  for (int64_t r = 0; r < rows; ++r) {
    char* const target = to + r * to_pitch;
    const char* const source = from + r * from_pitch;
    ACLNN_OPS_UNROLL
    for (int64_t i = 0; i < 2 * kPiece; i += sizeof(Piece)) {
      const int64_t at = i < kPiece ? i : bytes - 2 * kPiece + i;
      if (i % kLine == 0) prefetch(source + at, ahead);
      store(target + at, load<Piece>(source + at));
    }
  }
}

}  // namespace

extern const ShuffleKernels kShuffleKernels{shuffle_bytes, copy_rows<16>};

}  // namespace aclnn_ops::cpu::ACLNN_OPS_ISA
