#include "model/timeline/memory_system.h"

#include <algorithm>
#include <cstdlib>

#include "kernels/chip.h"

namespace aclnn_ops::model {

using namespace ascend;
using namespace ascend::cost;

constexpr uint32_t kUnsavedLines = kUnsavedBytes / kLineBytes;

double Bandwidth::serve(double start, double cycles) {
  constexpr double kSlotCycles = 64;
  busy_cycles_ += cycles;
  if (cycles == 0) return start;
  for (auto slot = static_cast<size_t>(start / kSlotCycles);; ++slot) {
    if (slot >= used_.size()) used_.resize(2 * slot + 1);
    const double room = kSlotCycles - used_[slot];
    if (cycles <= room) {
      used_[slot] += static_cast<float>(cycles);
      return static_cast<double>(slot) * kSlotCycles + used_[slot];
    }
    used_[slot] = kSlotCycles;
    cycles -= room;
  }
}

std::vector<Line>& Cache::lines(uintptr_t allocation, uint64_t end) {
  std::vector<Line>& lines = lines_[allocation];
  if (lines.size() * kLineBytes < end) lines.resize(end / kLineBytes + 1);
  return lines;
}

void Cache::arrive(Line& line, Demand& demand) {
  line.arrival = ++arrivals_;
  for (; !debts_.empty() && arrivals_ - debts_.front().since >= kUnsavedLines; debts_.pop_front()) {
    demand.memory += debts_.front().cycles;
  }
}

void Cache::request(Line& line, const Request& request, Demand& demand) {
  // L2 drops its oldest line first: a published loop over 1.5 times its size had no hits [copies].
  const bool is_absent = line.arrival == 0 || arrivals_ - line.arrival >= kL2Bytes / kLineBytes;
  if (is_absent) line.held = line.dirty = 0;
  if (arrivals_ - line.dirtied >= kUnsavedLines) line.dirty = 0;
  // A stored piece has to reach memory once, however often it is stored meanwhile.
  const bool misses = request.pieces & ~(request.is_store ? line.dirty : line.held);
  const double cycles =
      (misses ? request.bytes / kMemoryBytesPerCycle : 0) + (is_absent ? kMemoryLineCycles : 0);
  if (request.uses_l2) {
    if (is_absent) arrive(line, demand);
    line.held |= request.pieces;
  }
  if (request.is_store && request.uses_l2) {
    if (line.dirty == 0) line.dirtied = arrivals_;
    line.dirty |= request.pieces;
    if (debts_.empty() || debts_.back().since != arrivals_) debts_.push_back({arrivals_, 0});
    debts_.back().cycles += cycles;
  } else {
    demand.memory += cycles;
    demand.missed |= misses;
  }

  const auto now = static_cast<uint32_t>(static_cast<uint64_t>(launch_start_ + request.time));
  const auto asker = static_cast<uint8_t>(request.core + 1);
  const int64_t apart = static_cast<int32_t>(now - line.asked_at);
  const bool meets = line.asked_by != 0 && line.asked_by != asker &&
                     static_cast<double>(std::abs(apart)) < kMeetingWindowCycles * guess_scale_;
  demand.l2 += meets ? kMeetingCycles : request.bytes / kL2BytesPerCycle;
  if (meets) demand.meetings += kMeetingCycles;
  line.asked_at = now;
  line.asked_by = asker;
}

}  // namespace aclnn_ops::model
