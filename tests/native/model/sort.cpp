// Sort32 and MrgSort: their order, and the uses of them that the model refuses.
#include <cmath>

#include "bench.h"

using namespace model_test;

namespace {

// What a kernel does wrong.
enum class Mistake { kNone, kMisaligned, kNan, kUnsorted, kGaps, kValidBit };

// Sorts 256 scores, i % 5, into two lists of 128 in k.undefined, with i as the payload.
void sort_in_two(Kernel& k, Mistake mistake) {
  for (uint32_t i = 0; i < 256; ++i) {
    k.a.SetValue(i, mistake == Mistake::kNan ? NAN : static_cast<float>(i % 5));
    as<uint32_t>(k.b).SetValue(i, i);
  }
  wait_for<HardEvent::S_V>();
  const LocalTensor<float> runs = k.buffer(kLanes * 4);
  Sort32(runs[mistake == Mistake::kMisaligned ? 8 : 0], k.a, as<uint32_t>(k.b), 8);
  vector_barrier();
  MrgSort4Info shape;
  for (uint16_t& length : shape.elementLengths) length = mistake == Mistake::kGaps ? 16 : 32;
  shape.validBit = mistake == Mistake::kValidBit ? 5 : 15;
  shape.repeatTimes = 2;
  const LocalTensor<float> from = mistake == Mistake::kUnsorted ? k.a : runs;
  MrgSort(k.undefined, MrgSortSrcList<float>{from, from[64], from[128], from[192]}, shape);
  wait_for<HardEvent::V_S>();
}

void check_order(Kernel& k) {
  sort_in_two(k, Mistake::kNone);
  uint32_t at = 0;
  for (uint32_t first : {0u, 128u}) {
    for (int score = 4; score >= 0; --score) {
      for (uint32_t i = first; i < first + 128; ++i) {
        if (static_cast<int>(i % 5) != score) continue;
        expect(k.undefined.GetValue(at) == static_cast<float>(score) &&
                   as<uint32_t>(k.undefined).GetValue(at + 1) == i,
               "high scores come first, and equal ones keep their order");
        at += 2;
      }
    }
  }
}

}  // namespace

int main() {
  Bench bench;
  const std::string error = bench.run(1, check_order);
  expect(error.empty(), "the right kernel failed: " + error);
  const std::pair<Mistake, const char*> refusals[] = {{Mistake::kMisaligned, "on 256 bytes"},
                                                      {Mistake::kNan, "NaN"},
                                                      {Mistake::kUnsorted, "not sorted"},
                                                      {Mistake::kGaps, "end to end"},
                                                      {Mistake::kValidBit, "validBit is 5"}};
  for (const auto& refusal : refusals) {
    const std::string got = bench.run(1, [&](Kernel& k) { sort_in_two(k, refusal.first); });
    expect(got.find(refusal.second) != std::string::npos,
           std::string("expected '") + refusal.second + "', but got: " + got);
  }
  return failures == 0 ? 0 : 1;
}
