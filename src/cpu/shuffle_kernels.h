// The loops of copies whose elements come a few at a time, as the channels of pixels do.
// simd/shuffles.cpp defines them for each instruction set.
#pragma once

#include <cstdint>

namespace aclnn_ops::cpu {

// Each step loads a few vectors of 16 bytes, picks the bytes of one vector from them, and stores
// it. The next step's store replaces the bytes from `to_step` on.
struct Shuffle {
  static constexpr int kWidth = 16, kMostLoads = 6;
  static constexpr uint8_t kNothing = 0x80;

  int64_t steps, to_step, from_step;
  int loads;
  int64_t offsets[kMostLoads];
  uint8_t picks[kMostLoads][kWidth];  // For each byte of the result: one of the load, or kNothing.
};

struct ShuffleKernels {
  // Null if the instruction set cannot pick bytes.
  void (*shuffle)(char* to, const char* from, const Shuffle&);
  // Copies rows of at least 16 consecutive bytes.
  void (*copy_rows)(char* to, int64_t to_pitch, const char* from, int64_t from_pitch, int64_t rows,
                    int64_t bytes);
};

}  // namespace aclnn_ops::cpu
