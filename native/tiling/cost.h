// What a tiling expects its choices to take, from the costs in chip.h. All tilings reckon in Work.
#pragma once

#include <algorithm>
#include <cmath>

#include "acl/acl.h"
#include "kernels/chip.h"
#include "tiling/cores.h"

namespace aclnn_ops::ascend {

// In cycles: of one core's four pipes, and of the bandwidth that all cores share.
struct Work {
  double scalar = 0;
  double vector = 0;
  double load = 0;
  double store = 0;
  double memory = 0;
  double l2 = 0;

  Work operator+(const Work& other) const {
    return {scalar + other.scalar, vector + other.vector, load + other.load,
            store + other.store,   memory + other.memory, l2 + other.l2};
  }
  Work operator*(double times) const {
    return {scalar * times, vector * times, load * times,
            store * times,  memory * times, l2 * times};
  }
  Work& operator+=(const Work& other) { return *this = *this + other; }

  // While `cores` do the same, with all pipes at once or with one after another.
  double overlapped(double cores) const {
    return std::max({scalar, vector, load, store, memory * cores, l2 * cores});
  }
  double in_turn(double cores) const {
    return scalar + vector + std::max({load + store, memory * cores, l2 * cores});
  }

  // The same in `steps` equal steps, with two buffers. One step overlaps nothing, and a buffer is
  // loaded again only when its step is done.
  double pipelined(double steps, double cores) const {
    const double computing = std::max(scalar, vector);
    const double moving = std::max({load, store, memory * cores, l2 * cores});
    const double in_pairs = (computing + load + (steps - 1) * cost::kLoadLatencyCycles) / 2;
    return std::max({computing, moving, in_pairs}) + std::min(computing, moving) / steps;
  }
};

constexpr double real(int64_t n) { return static_cast<double>(n); }

inline Work scalar_work(double accesses) { return {accesses * cost::kAccessCycles}; }

// A chain of instructions over `elements`, which take `cycles` in all for each 64 of them.
inline Work vector_work(double instructions, double cycles, double elements) {
  return {instructions * (cost::kIssueCycles + cost::kFlagIssueCycles),
          instructions * cost::kDrainCycles + cycles * elements / 64};
}

// Of widen_to_floats() in kernels/floats.h; nothing for float32.
inline Work widening_work(aclDataType type, double elements) {
  const double passes = type == ACL_FLOAT                       ? 0
                        : type == ACL_UINT16                    ? 5
                        : type == ACL_INT8 || type == ACL_UINT8 ? 1.5
                                                                : 1;
  return vector_work(std::ceil(passes), passes * cost::kUnaryCycles, elements);
}

// The rows of some copies.
struct Traffic {
  double copies;
  double rows;
  int64_t row_bytes;
  int64_t grain_bytes;  // Rows start on multiples of this power of two.
  double meetings = 0;  // The share of requests that meet another core's on their line.
  double misses = 1;    // The share that L2 cannot serve.
};

// The grain of rows whose starts differ by multiples of `bytes`.
constexpr int64_t grain_of(int64_t bytes) { return bytes == 0 ? kLineBytes : bytes & -bytes; }

inline Work copy_work(const Traffic& traffic, bool stores) {
  const int64_t bytes = traffic.row_bytes;
  const int64_t piece = piece_bytes(bytes);
  // A row that starts inside a piece may touch one piece more.
  const int64_t grain = std::min(traffic.grain_bytes, piece);
  const double moved = real(((bytes - 1) | (grain - 1)) + 1 + piece - grain);
  const bool splits_block = stores && (grain | bytes) % kBlockBytes != 0;
  const double row =
      std::max(bytes < kPieceBytes ? cost::kShortRowCycles : cost::kRowCycles,
               moved / (stores ? cost::kStoreBytesPerCycle : cost::kLoadBytesPerCycle));
  Work work{traffic.copies * cost::kIssueCycles};
  (stores ? work.store : work.load) =
      std::max(traffic.copies * cost::kCopyCycles,
               traffic.rows * (row + (splits_block ? cost::kPartialStoreCycles : 0)));
  // Neighbours find in L2 the smallest pieces that they share, but pay again for larger ones.
  work.memory = traffic.misses * traffic.rows *
                ((piece > kPieceBytes ? moved : real(bytes)) / cost::kMemoryBytesPerCycle +
                 real(bytes) / kLineBytes * cost::kMemoryLineCycles);
  work.l2 =
      traffic.rows * (moved / cost::kL2BytesPerCycle +
                      traffic.meetings * std::min(2.0, moved / real(piece)) * cost::kMeetingCycles);
  return work;
}

inline Work load_work(const Traffic& traffic) { return copy_work(traffic, false); }
inline Work store_work(const Traffic& traffic) { return copy_work(traffic, true); }

// The shares of a kernel's loads, and of its stores, that go beyond L2.
struct Misses {
  double loads;
  double stores;
};

// The share of a call's stores that reach memory before it ends, if it moves this many bytes.
constexpr double store_misses(double bytes) {
  return std::max(0.0, 1 - real(cost::kUnsavedBytes) / bytes);
}

// What one core alone takes to move consecutive bytes.
constexpr double travel_cycles(int64_t bytes) { return real(bytes) / cost::kLoadBytesPerCycle; }

// The launch, the first load and the last store.
constexpr double launch_cycles(int cores) {
  return cost::kLaunchCycles + cores * cost::kCoreStartCycles + cost::kLoadLatencyCycles +
         cost::kStoreLatencyCycles;
}

// Starting a core has a price too. This many finish what takes one core `cycles` soonest.
inline int cores_for(double cycles, int available) {
  return static_cast<int>(
      std::clamp<double>(std::sqrt(cycles / cost::kCoreStartCycles), 1, available));
}

}  // namespace aclnn_ops::ascend
