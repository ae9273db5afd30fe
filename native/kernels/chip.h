// The Atlas A2 as the tilings and kernels know it: its names, sizes and costs.
// docs/sim.md lists the sources that are cited in brackets.
#pragma once

#include <cstdint>

namespace aclnn_ops::ascend {

// How aclrtGetSocName begins on the chips that run these kernels. Python reads this line too.
#ifndef __CCE_AICORE__  // Device code may have no string literals at namespace scope.
constexpr const char* kChipPrefixes[] = {"Ascend910B", "Ascend910_93"};
#endif

// The unified buffer has 192 KiB, of which Select claims the last 8 [api].
constexpr int32_t kBufferBytes = 184 * 1024;
constexpr int32_t kBlockBytes = 32;     // Operands in the unified buffer start on a block [api].
constexpr int32_t kRepeatBytes = 256;   // What one repeat of a vector instruction covers [api].
constexpr int32_t kMaxRepeats = 255;    // Also the largest repeat stride, in blocks [api].
constexpr int32_t kMaxCopyRows = 4095;  // [api]
constexpr int32_t kBlockLanes = kBlockBytes / 4;    // The floats of a block,
constexpr int32_t kRepeatLanes = kRepeatBytes / 4;  // and of a repeat.
constexpr int32_t kPieceBytes = 128;                // The least that a copy moves [limits].
constexpr int32_t kLineBytes = 512;      // Cores that meet on one line take turns [lines].
constexpr int64_t kL2Bytes = 192 << 20;  // [copies]

// Room in the unified buffer: `count` buffers of `bytes` each. See tiling/budget.h.
struct Space {
  int32_t bytes;
  int32_t count;
};

// For the host. A row of a copy travels in aligned pieces of 128, 256 or 512 bytes [limits]. The
// largest that the row could fill fits the published times of unaligned rows [copies].
constexpr int64_t piece_bytes(int64_t row_bytes) {
  return row_bytes >= kLineBytes        ? kLineBytes
         : row_bytes >= 2 * kPieceBytes ? 2 * kPieceBytes
                                        : kPieceBytes;
}

// The tilings rank their choices by these costs, and sim's timeline is built from them.
namespace cost {

constexpr double kCyclesPerMicrosecond = 1800;  // A 910B2 or 910B3 [platform].

// Shared by all cores. Memory's figures are fitted to [copies]: whole lines arrive at 1.49 TB/s,
// and lone pieces at 0.98 TB/s.
constexpr double kMemoryBytesPerCycle = 1000;
constexpr double kMemoryLineCycles = 0.107;  // For each line that L2 does not hold yet.
constexpr double kL2BytesPerCycle = 2889;    // 5.2 TB/s [copies].
constexpr double kMeetingCycles = 0.36;      // Of a request that meets another core's [copies].

// A stored line goes to memory once this much else has come into L2 after it. Fitted to [add].
constexpr int64_t kUnsavedBytes = 128 << 20;

// A core's copies. One keeps its pipe for the longest of its start, its rows and its bytes.
constexpr double kCopyCycles = 20;           // [copies]
constexpr double kRowCycles = 8;             // For a piece or more [copies].
constexpr double kLoadBytesPerCycle = 58.6;  // [fits]
constexpr double kStoreBytesPerCycle = 109;  // [fits]
constexpr double kLoadLatencyCycles = 420;   // From memory; fitted to the single core of [add].
constexpr double kStoreLatencyCycles = 220;  // The same.

// A core's vector pipe, for each repeat.
constexpr double kUnaryCycles = 1;      // One tensor is read [fits].
constexpr double kBinaryCycles = 2;     // Two are, with the usual bank conflict [fits] [add].
constexpr double kDivisionCycles = 4;   // [fits]
constexpr double kRootCycles = 2;       // [rates]
constexpr double kReductionCycles = 7;  // WholeReduceSum [rates].
constexpr double kCompressCycles = 2;   // GatherMask [rates].
constexpr double kTransposeCycles =
    2;  // TransDataTo5HD's 16 blocks, in 16 groups of banks [rates].
constexpr double kGatheredPerCycle = 5;  // Elements, not repeats [rates].
constexpr double kSortedPerCycle = 2;    // Elements of Sort32 or MrgSort [rates].
constexpr double kDrainCycles = 24;      // What a barrier or flag waits after the last one [fits].
// A repeat that adds to the result of the one before. Not published; taken to be as for a
// reduction.
constexpr double kChainedCycles = kReductionCycles;

// The scalar unit, fitted to [add]. Only the sum of four instructions and eight flags is measured.
constexpr double kAccessCycles = 11.3;  // GetValue or SetValue, with the arithmetic around it.
constexpr double kIssueCycles = 4.5;    // For a copy or a vector instruction.
constexpr double kFlagIssueCycles = 1;  // For a flag or a barrier.

// A launch, and each of its cores. Fitted to [launches].
constexpr double kLaunchCycles = 2700;
constexpr double kCoreStartCycles = 63;

// Guesses: no measurement is published. The timeline can halve and double them.
constexpr double kFlagCycles = 10;             // From the setting of a flag to its effect.
constexpr double kShortRowCycles = 8;          // In place of kRowCycles, for less than a piece.
constexpr double kPartialStoreCycles = 8;      // More for a stored row that splits a block.
constexpr double kL2LatencyCycles = 200;       // Of a load that L2 serves.
constexpr double kMeetingWindowCycles = 1000;  // Requests for one line meet if they are this close.

}  // namespace cost
}  // namespace aclnn_ops::ascend
