// What the model computes where an A2 differs from the obvious, and what it counts.
#include <cmath>
#include <limits>

#include "aclnn_ops/model.h"
#include "aclnn_ops/sim.h"
#include "api/error.h"
#include "bench.h"
#include "runtime/written_bytes.h"
#include "tiling/device.h"

using namespace model_test;

namespace {

constexpr float kInf = std::numeric_limits<float>::infinity();

void settle() { PipeBarrier<PIPE_ALL>(); }

// `Bits` and `ToBits` stand for types that the scalar unit cannot handle.
template <class From, class To, class ToBits = To, class Bits>
ToBits cast(Kernel& k, Bits value, RoundMode mode = RoundMode::CAST_RINT) {
  as<Bits>(k.a).SetValue(0, value);
  settle();
  Cast(as<To>(k.b), as<From>(k.a), mode, 1);
  settle();
  return as<ToBits>(k.b).GetValue(0);
}

// Every finite value widens exactly, and the floats between it and the next round to the nearer.
template <class T, int kFractionBits>
void casts_round_to_even(Kernel& k) {
  constexpr int kBias = (1 << (14 - kFractionBits)) - 1;
  constexpr uint16_t kInfBits = (2 * kBias + 1) << kFractionBits;
  const auto narrow = [&](float value) { return cast<float, T, uint16_t>(k, value); };
  const auto widen = [&](uint16_t bits) { return cast<T, float>(k, bits, RoundMode::CAST_NONE); };
  for (uint16_t bits = 0; bits < kInfBits; ++bits) {
    const int exponent = bits >> kFractionBits;
    const int digits = bits % (1 << kFractionBits) + (exponent > 0 ? 1 << kFractionBits : 0);
    const float step = std::ldexp(1.0f, std::max(exponent, 1) - kBias - kFractionBits);
    const float value = static_cast<float>(digits) * step;
    const float tie = value + step / 2;
    const bool right = widen(bits) == value && narrow(-value) == (bits | 0x8000) &&
                       narrow(std::nextafter(tie, 0.0f)) == bits &&
                       narrow(tie) == bits + bits % 2 &&
                       narrow(std::nextafter(tie, kInf)) == bits + 1;
    if (!right) return expect(false, "casts of the bits " + std::to_string(bits));
  }
  expect(widen(kInfBits) == kInf && narrow(kInf) == kInfBits, "inf survives casts");
  expect(std::isnan(widen(narrow(NAN))), "NaN survives casts");
}

void integer_casts_saturate(Kernel& k) {
  expect(cast<int64_t, int32_t>(k, int64_t{1} << 32, RoundMode::CAST_NONE) == INT32_MAX, "int64");
  expect(cast<float, int32_t>(k, -3e9f) == INT32_MIN, "float to int32 saturates");
  expect(cast<float, int64_t>(k, kInf) == INT64_MAX, "inf to int64 saturates");
  expect(cast<float, int32_t>(k, NAN) == 0, "NaN becomes 0");
  expect(cast<float, int32_t>(k, 2.5f) == 2, "ties go to even");
  expect(cast<float, float>(k, -0.5f, RoundMode::CAST_FLOOR) == -1, "floor");
}

void extremes_rank_nan_and_zero(Kernel& k) {
  k.a.SetValue(0, NAN);
  k.b.SetValue(1, NAN);
  k.a.SetValue(2, -0.0f);
  settle();
  Max(k.undefined, k.a, k.b, 3);
  Min(k.undefined[8], k.b, k.a, 3);
  settle();
  for (int i : {0, 1, 8, 9}) expect(std::isnan(k.undefined.GetValue(i)), "NaN wins");
  expect(!std::signbit(k.undefined.GetValue(2)) && std::signbit(k.undefined.GetValue(10)), "zeros");
}

void integers_wrap_and_shift(Kernel& k) {
  const auto words = as<int16_t>(k.a);
  words.SetValue(0, INT16_MAX);
  words.SetValue(16, 0xaaaa);
  settle();
  Add(words, words, words, 1);
  ShiftLeft(words[16], words[16], int16_t{1}, 1);
  settle();
  expect(words.GetValue(0) == -2, "Add wraps");
  expect(words.GetValue(16) == static_cast<int16_t>(0xd554), "a signed shift keeps the sign");
}

void loads_fill_their_last_block(Kernel& k) {
  DataCopyPad(k.a, k.memory[10], {2, 12, 28, 0, 0}, {true, 0, 0, -1.0f});
  DataCopyPad(k.b, k.memory[10], {1, 12, 0, 0, 0}, {true, 1, 1, -1.0f});
  settle();
  expect(k.a.GetValue(2) == 12 && k.a.GetValue(7) == 10 && k.a.GetValue(15) == 20 &&
             k.a.GetValue(16) == 1,
         "without padding, the filler is the row's first element");
  expect(k.b.GetValue(0) == -1 && k.b.GetValue(1) == 10 && k.b.GetValue(7) == -1, "padding");
}

void reductions_add_neighbours(Kernel& k) {
  k.a.SetValue(0, 0x1p24f);  // In order, each following 1 would be lost.
  settle();
  WholeReduceSum(k.b, k.a, 4, 1, 1, 1, 8);
  settle();
  expect(k.b.GetValue(0) == 0x1p24f + 2, "WholeReduceSum is a tree");
}

void count_up_from_zero(Kernel& k) {
  load(k.a, k.memory, kLanes);
  settle();
}

// Element i of source block j goes to place j of row i.
template <class T>
void transposes_turn_blocks_into_rows(Kernel& k) {
  constexpr uint32_t kPerBlock = 32 / sizeof(T);
  const auto from = as<T>(k.a);
  const auto to = as<T>(k.b);
  uint64_t targets[16];
  uint64_t sources[16];
  for (uint32_t j = 0; j < 16; ++j) {
    for (uint32_t i = 0; i < kPerBlock; ++i) from.SetValue(j * kPerBlock + i, 13 * j + i);
    targets[j] = to[j * kPerBlock].GetPhyAddr();
    sources[j] = from[j * kPerBlock].GetPhyAddr();
  }
  settle();
  constexpr bool kHigh = sizeof(T) == 1;  // Bytes go from one half of a block to one half.
  TransDataTo5HD<T>(targets, sources, {kHigh, kHigh, 1, 0, 0});
  settle();
  const uint32_t place = kHigh ? 5 * 32 + 16 + 9 : 5 * 16 + 9;
  expect(to.GetValue(place) == 13 * 9 + 5 + (kHigh ? 16 : 0), "TransDataTo5HD");
}

void patterns_and_block_sums(Kernel& k) {
  count_up_from_zero(k);
  uint64_t kept = 0;
  GatherMask(k.b, k.a, uint8_t{5}, true, 11, {1, 1, 8, 0}, kept);
  BlockReduceSum(k.undefined, k.a, 1, 11, 1, 1, 8);
  settle();
  expect(kept == 3 && k.b.GetValue(2) == 10, "pattern 5 takes the third of every four");
  expect(k.undefined.GetValue(0) == 28 && k.undefined.GetValue(1) == 27, "sums of blocks");
}

void nan_is_not_even_unequal(Kernel& k) {
  count_up_from_zero(k);
  k.a.SetValue(3, std::nanf(""));
  const auto bits = [&](CMPMODE mode) {
    settle();
    CompareScalar(as<uint8_t>(k.b), k.a, 1.0f, mode, 64);
    settle();
    return as<uint8_t>(k.b).GetValue(0) & 15;
  };
  expect(bits(CMPMODE::LT) == 1 && bits(CMPMODE::EQ) == 2 && bits(CMPMODE::GT) == 4, "LT, EQ, GT");
  expect(bits(CMPMODE::LE) == 3 && bits(CMPMODE::GE) == 6 && bits(CMPMODE::NE) == 5, "LE, GE, NE");
}

using Steps = std::vector<int32_t>;

// What Add, Sub, Mul, Adds and Muls make of two integers.
template <class T>
Steps after_each_step(Kernel& k, T a, T b) {
  constexpr int32_t kBlock = kBlockBytes / sizeof(T);
  const auto x = as<T>(k.a), y = x[kBlock], to = as<T>(k.b);
  x.SetValue(0, a);
  y.SetValue(0, b);
  settle();
  Add(to, x, y, 1);
  Sub(to[kBlock], x, y, 1);
  Mul(to[2 * kBlock], x, y, 1);
  Adds(to[3 * kBlock], x, b, 1);
  Muls(to[4 * kBlock], x, b, 1);
  settle();
  Steps results;
  for (int32_t i = 0; i < 5; ++i) results.push_back(to.GetValue(i * kBlock));
  return results;
}

void saturation_mode_stops_at_the_limits(Bench& bench) {
  must(aclrtSetDeviceSatMode(ACL_RT_OVERFLOW_MODE_SATURATION));
  const std::string error = bench.run(1, [](Kernel& k) {
    expect(cast<float, half, uint16_t>(k, -kInf) == 0xfbff, "-inf saturates");
    expect(cast<float, bfloat16_t, uint16_t>(k, std::nanf("")) == 0, "NaN becomes 0");
    expect(after_each_step<int32_t>(k, INT32_MAX, 2) ==
               Steps{INT32_MAX, INT32_MAX - 2, INT32_MAX, INT32_MAX, INT32_MAX},
           "int32 saturates");
    expect(after_each_step<int16_t>(k, INT16_MIN, 2) ==
               Steps{INT16_MIN + 2, INT16_MIN, INT16_MIN, INT16_MIN + 2, INT16_MIN},
           "int16 saturates");
  });
  expect(error.empty(), error);
  must(aclrtSetDeviceSatMode(ACL_RT_OVERFLOW_MODE_INFNAN));
}

void a_new_run_forgets_its_workspace(Bench& bench) {
  const auto reads_first = [](Kernel& k) { load(k.a, k.memory, 1); };
  aclnn_ops::Operands operands;
  bench.run(1, [&](Kernel& k) { operands.workspace = k.address; });
  begin_run(operands, 4);
  expect(bench.run(1, reads_first).find("unwritten") != std::string::npos, "a workspace is new");
  bench.run(1, [](Kernel& k) { store(k.memory, k.b, 1); });
  expect(bench.run(1, reads_first).empty(), "a later launch reads what an earlier one stored");
}

void a_copy_keeps_bytes_unwritten() {
  aclnn_ops::runtime::WrittenBytes source(300);
  aclnn_ops::runtime::WrittenBytes target(300);
  source.set(3, 200, true);
  target.set(0, 300, true);
  target.copy(10, source, 1, 250);
  expect(target.find(0, 300, false) == 10 && target.find(10, 300, true) == 12 &&
             target.find(12, 300, false) == 209 && target.find(209, 300, true) == 260,
         "a copy of partly written bytes");
}

aclnnOpsModelLaunch timed(Bench& bench, void (*body)(Kernel&)) {
  aclnnOpsStartModelTimeline(true);
  const std::string error = bench.run(1, body);
  const aclnnOpsModelLaunch* launch = nullptr;
  if (aclnnOpsStopModelTimeline(&launch) != 1 || !error.empty()) std::abort();
  return *launch;
}

template <bool kWaits>
void load_and_divide(Kernel& k) {
  load(k.a, k.memory, kLanes);
  if (kWaits) wait_for<HardEvent::MTE2_V>();
  Div(k.undefined, k.b, k.b, kLanes);
}

void pipes_overlap_unless_one_waits(Bench& bench) {
  const auto cycles = [](double us) { return std::round(us * cost::kCyclesPerMicrosecond); };
  const aclnnOpsModelLaunch apart = timed(bench, load_and_divide<false>);
  const aclnnOpsModelLaunch in_turn = timed(bench, load_and_divide<true>);
  const double division = kLanes / 64 * cost::kDivisionCycles + cost::kDrainCycles;
  expect(cycles(in_turn.time - apart.time) == cost::kFlagCycles + division, "a flag's price");
  expect(cycles(apart.load) == std::round(kLanes * 4 / cost::kLoadBytesPerCycle), "a load's work");
  // Of the guesses, this kernel has only a flag's.
  expect(cycles(in_turn.doubled - in_turn.time) == cost::kFlagCycles &&
             cycles(in_turn.time - in_turn.halved) == cost::kFlagCycles / 2,
         "guesses are scaled");
  expect(aclnnOpsStopModelTimeline(nullptr) == 0, "a timeline that has stopped is empty");
}

void counters_add_up(Bench& bench) {
  aclnnOpsModelCounters counted;
  aclnnOpsTakeModelCounters(nullptr);
  bench.run(2, [](Kernel& k) {
    if (GetBlockIdx() == 1) return;
    const auto to_piece = (128 - reinterpret_cast<uintptr_t>(k.address) % 128) / 4;
    load(k.a, k.memory[to_piece + 31], Rows{2, 2, 64, 8});  // Each row straddles two pieces.
    store(k.memory[to_piece + 512], k.b, 32);
    k.undefined.SetValue(0, 1.0f);
    Div(k.undefined[8], k.b, k.b, 65);
  });
  aclnnOpsTakeModelCounters(&counted);
  constexpr uint64_t kSetUp = 2 * kLanes / 64;  // Kernel's two Duplicates.
  expect(counted.launches == 1 && counted.copies == 2 && counted.scalarAccesses == 1, "counts");
  expect(counted.bytesRead == 16 && counted.roundedBytesRead == 512, "bytes read");
  expect(counted.bytesWritten == 128 && counted.roundedBytesWritten == 128, "bytes written");
  expect(counted.vectorRepeats == 2 * kSetUp + 2, "repeats");
  expect(counted.busiestCoreWork == kSetUp + 5 * 7 + 1 + 2 * 4, "the busiest core's work");
  expect(counted.work == counted.busiestCoreWork + kSetUp, "all work");
  aclnnOpsTakeModelCounters(&counted);
  expect(counted.launches == 0, "reading resets the counters");
}

void a_failed_launch_throws_its_status(Bench& bench) {
  aclnnOpsSimFailCall(1, ACL_ERROR_RT_NO_STREAM_RESOURCE);
  aclnnStatus status = ACLNN_SUCCESS;
  try {
    bench.run(1, [](Kernel&) {});
  } catch (const aclnn_ops::Error& error) {
    status = error.status();
  }
  expect(status == ACL_ERROR_RT_NO_STREAM_RESOURCE, "a failed launch throws its status");
}

}  // namespace

int main() {
  Bench bench;
  for (auto* kernel :
       {casts_round_to_even<half, 10>, casts_round_to_even<bfloat16_t, 7>, integer_casts_saturate,
        extremes_rank_nan_and_zero, integers_wrap_and_shift, loads_fill_their_last_block,
        reductions_add_neighbours, transposes_turn_blocks_into_rows<uint8_t>,
        transposes_turn_blocks_into_rows<uint16_t>, transposes_turn_blocks_into_rows<uint32_t>,
        patterns_and_block_sums, nan_is_not_even_unequal}) {
    const std::string error = bench.run(1, kernel);
    expect(error.empty(), error);
  }
  saturation_mode_stops_at_the_limits(bench);
  pipes_overlap_unless_one_waits(bench);
  a_new_run_forgets_its_workspace(bench);
  a_copy_keeps_bytes_unwritten();
  counters_add_up(bench);
  a_failed_launch_throws_its_status(bench);
  return failures == 0 ? 0 : 1;
}
