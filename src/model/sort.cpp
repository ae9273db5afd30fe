// Sort32 and MrgSort: high scores come first, and equal ones keep their order.
#include "model/ascendc/sort.h"

#include <cmath>

#include "model/operands.h"

namespace aclnn_ops::model {
namespace {

struct Pair {
  float score;
  uint32_t payload;
};

constexpr uint32_t kPairsInRepeat = kRepeat / sizeof(Pair);
constexpr double kRepeatCycles = kPairsInRepeat / cost::kSortedPerCycle;

bool comes_first(const Pair& a, const Pair& b) { return a.score > b.score; }

}  // namespace

void sort_32(Type type, const Local& to, const Local& scores, const Local& payloads,
             int32_t repeats) {
  constexpr const char* kName = "Sort32";
  check_type(kName, type, {Type::kF32});
  check_range(kName, "number of repeats", repeats, 1, kRepeatLimit);
  if (to.address % kRepeat != 0 || (scores.address | payloads.address) % (kRepeat / 2) != 0) {
    violate(rule::kAlignment, kName, " needs its result on 256 bytes, and its sources on 128");
  }
  const int64_t count = int64_t{repeats} * kPairsInRepeat;
  UnifiedBuffer& memory =
      issue(kName, elements(kName, to, Type::kI64, count),
            {elements(kName, scores, type, count), elements(kName, payloads, Type::kU32, count)},
            InPlace::kRefused, kRepeatCycles);
  for (size_t first = 0; first < static_cast<size_t>(count); first += kPairsInRepeat) {
    Pair pairs[kPairsInRepeat];
    for (size_t i = 0; i < kPairsInRepeat; ++i) {
      const Pair pair{element<float>(memory.data(scores), first + i),
                      element<uint32_t>(memory.data(payloads), first + i)};
      if (std::isnan(pair.score)) violate(rule::kRange, kName, " has no documented order for NaN");
      size_t at = i;
      for (; at > 0 && comes_first(pair, pairs[at - 1]); --at) pairs[at] = pairs[at - 1];
      pairs[at] = pair;
    }
    std::memcpy(memory.data(to + first * sizeof(Pair)), pairs, sizeof(pairs));
  }
}

void merge_lists(Type type, const Local& to, const Local (&lists)[4],
                 const AscendC::MrgSort4Info& shape) {
  constexpr const char* kName = "MrgSort";
  check_type(kName, type, {Type::kF32});
  check_range(kName, "ifExhaustedSuspension", shape.ifExhaustedSuspension, 0, 0);
  check_range(kName, "number of repeats", shape.repeatTimes, 1, kRepeatLimit);
  if (shape.validBit != 3 && shape.validBit != 7 && shape.validBit != 15) {
    violate(rule::kRange, kName, "'s validBit is ", shape.validBit, ", not 3, 7 or 15");
  }
  const int used = shape.validBit == 3 ? 2 : shape.validBit == 7 ? 3 : 4;
  uint64_t total = 0;
  for (int i = 0; i < used; ++i) {
    check_range(kName, "list length", shape.elementLengths[i], 1, 4095);
    const bool is_regular = used == 4 && shape.elementLengths[i] == shape.elementLengths[0] &&
                            lists[i].address == lists[0].address + total * sizeof(Pair);
    if (shape.repeatTimes > 1 && !is_regular) {
      violate(rule::kRange, kName, " repeats only over four equal lists that lie end to end");
    }
    total += shape.elementLengths[i];
  }
  const uint64_t pitch = total * sizeof(Pair);
  const auto list = [&](int number) {
    const int i = std::min(number, used - 1);
    return Footprint{
        lists[i],    shape.elementLengths[i] * sizeof(Pair), shape.repeatTimes, pitch, 1,
        sizeof(Pair)};
  };
  UnifiedBuffer& memory =
      issue(kName, {to, pitch, shape.repeatTimes, pitch}, {list(0), list(1), list(2), list(3)},
            InPlace::kRefused, kRepeatCycles);
  std::vector<Pair> merged(total);
  for (uint32_t repeat = 0; repeat < shape.repeatTimes; ++repeat) {
    Pair* end = merged.data();
    for (int i = 0; i < used; ++i) {
      Pair* middle = end;
      end += shape.elementLengths[i];
      std::memcpy(middle, memory.data(lists[i] + repeat * pitch), list(i).bytes);
      if (!std::is_sorted(middle, end, comes_first)) {
        violate(rule::kRange, kName, " is given a list that is not sorted");
      }
      std::inplace_merge(merged.data(), middle, end, comes_first);
    }
    std::memcpy(memory.data(to + repeat * pitch), merged.data(), pitch);
  }
}

}  // namespace aclnn_ops::model
