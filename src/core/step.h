// What a call does to the faults of its arrays. Calls and replays, on every device, go through
// here.
#pragma once

#include "core/stream.h"

namespace aclnn_ops::core {

// How a call touches one array.
struct Access {
  Access() = default;
  Access(const Tensor& tensor, aclnnCoreRole how);

  Buffer* buffer;
  FaultMap* faults;  // The buffer's, except in a dry run.
  Footprint where;
  aclnnCoreRole role;  // IN, INDEX, OUT, TARGET, PATCH or UPDATE.
  bool is_void;        // It is an empty view. `where` is then all of the buffer.
};

struct Step {
  Step() = default;
  // The call's device arrays must have their buffers.
  Step(Call& call, bool is_in_place);

  SmallVector<Access, 5> accesses;
  std::shared_ptr<const Facts> facts;  // Set if the call writes a report.
  bool has_target = false;  // Of its inputs' faults, only failed kernels reach its output.
};

// The faults that a step's inputs bring.
struct Inherited {
  Faults all;
  Faults of_index;

  // The bad indices that keep an update in place from being applied.
  Faults stopping() const { return all.spoiling(~kKernel); }
};

// A stream inherits only its own notices, and only those that have not been raised.
Inherited inherit(const Step& step, uint64_t stream_id);

// What is booked ahead of a launch, so that it can be taken back if there is none.
class Booking {
 public:
  // Gives a step's outputs what they inherit, the failure of any of the kernels of `batch`, and the
  // check in `report`. Either may be empty.
  void pass_on(const Step& step, const Inherited& inherited, const std::shared_ptr<Batch>& batch,
               const Report& report);
  void take_back();

 private:
  SmallVector<std::pair<Access, Faults>, 2> replaced_;
  SmallVector<Report, 1> reports_;
};

// The reports that an update in place must look at, given the faults that can stop it.
Addresses find_gates(const Faults& stopping, const StreamPtr& stream, uint64_t ticket);
// Appends the reports of some of a batch's checks.
void add_reports(const Batch& batch, Bits checks, Addresses& reports);
// Throws MustWait if those are too many.
void limit_gates(const Faults& stopping);

}  // namespace aclnn_ops::core
