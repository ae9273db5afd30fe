// Errors that are found after their call has returned: bad indices and failed kernels.
//
// Each thing that may go wrong in a batch of calls has a bit. Bit 0 stands for a failure of any of
// its kernels, because CANN does not say which one failed, and each later bit for one check of an
// index. An array's Faults are the bits that its contents depend on, so a long chain stays small.
#pragma once

#include <vector>

#include "core/runtime.h"

namespace aclnn_ops::core {

struct Batch;
struct Buffer;
class Stream;

using Bits = uint64_t;
inline constexpr Bits kKernel = 1;
inline constexpr size_t kReportBytes = ACLNN_OPS_INDEX_REPORT_SLOTS * sizeof(aclnnOpsIndexFault);
// The position that an update in place reports if a gate has stopped it.
inline constexpr int64_t kStopped = INT64_MAX;

// One error that has been found.
struct Fault {
  Fault(Failure found, uint64_t stream);

  // Whether it has yet to be raised. One that follows from others is old news once they are.
  bool is_news() const;
  // Whether a stream has heard of it, or of any that it follows from.
  bool is_known_to(uint64_t stream) const;

  Failure failure;
  const uint64_t stream_id;
  const uint64_t number;                      // In the order in which faults are found.
  std::vector<std::shared_ptr<Fault>> roots;  // What it follows from, if anything.
  bool was_raised = false;
  bool was_read = false;  // Raised by a read, which speaks for every stream.
};
using FaultList = std::vector<std::shared_ptr<Fault>>;

// A failed kernel goes first, since it may be behind the rest.
const Fault& most_urgent(const FaultList& faults);

struct Doubt {
  std::shared_ptr<Batch> batch;
  Bits spoils;   // Each of these, if it is bad, makes the contents garbage: every read raises.
  Bits notices;  // Updates in place that may not have been applied: one read raises.

  bool operator==(const Doubt& other) const {
    return batch == other.batch && spoils == other.spoils && notices == other.notices;
  }
};

class Faults {
 public:
  bool empty() const { return doubts_.empty(); }
  const Doubt* begin() const { return doubts_.begin(); }
  const Doubt* end() const { return doubts_.end(); }
  bool operator==(const Faults& other) const { return doubts_ == other.doubts_; }

  // These leave out the bits that are known to be good.
  void add(const std::shared_ptr<Batch>& batch, Bits spoils, Bits notices);
  void add(const Faults& other);
  void remove(const Faults& other);
  // Forgets what has turned out good, and the bad beyond the few that anybody will see.
  void prune();

  // Only the spoiling bits among `mask`.
  Faults spoiling(Bits mask) const;
  FaultList found() const;
  bool is_decided() const;
  // A stream that must be synchronised before these are decided, or null.
  Stream* unverified_stream() const;

 private:
  SmallVector<Doubt, 2> doubts_;  // Oldest batch first.
};

// A call that checks an index.
struct Check {
  std::shared_ptr<const Facts> facts;
  Faults of_index;   // If these are bad, the index is garbage, and they are to blame.
  Faults of_inputs;  // For an update in place: what can stop it.
};

// Some consecutive calls on one stream, with no synchronisation between them.
struct Batch {
  static constexpr size_t kMaxChecks = 63;
  static constexpr Bits bit_of(size_t check) { return Bits{2} << check; }

  explicit Batch(uint64_t stream);

  Bits suspects() const { return open | bad; }
  Bits old_news() const;
  // The notices that no result inherits any more: they, or one of their causes, have been raised.
  Bits known() const;
  // Tells of the faults that can stop an update in place, whose own check is not decided yet.
  void note_causes(Bits bit, const Faults& causes);
  void add_fault(Bits bit, std::shared_ptr<Fault> fault);

  const uint64_t number;  // In the order in which batches begin.
  const uint64_t stream_id;
  Stream* stream = nullptr;  // Until that has been synchronised.
  Bits open = 0;             // Not decided yet.
  Bits bad = 0;
  Bits foregone = 0;  // Updates in place that an error which has been raised will stop.
  std::vector<std::pair<Bits, std::shared_ptr<Fault>>> found;
  // Until then too: one report for each check, in device memory.
  std::vector<Check> checks;
  size_t capacity = 0;
  std::shared_ptr<Buffer> reports;
  uintptr_t first_report = 0;
};

// A fault that the host has found, in the form of those that the device finds.
Faults known_fault(Failure failure);

}  // namespace aclnn_ops::core
