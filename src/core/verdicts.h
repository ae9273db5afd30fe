// Decides who is to blame for a report that is not clean.
//
// A call whose index was garbage, or that a gate has stopped, tells of the fault that it follows
// from, and not of its own garbage. That fault may lie on a stream that is not verified yet.
#pragma once

#include <list>

#include "core/stream.h"

namespace aclnn_ops::core {

class Verdicts {
 public:
  void add(Report report, StreamPtr stream, const Check& check, aclnnOpsIndexFault found);
  // Turns each report whose causes are known by now into a fault.
  void decide();
  // As Stream::find_foregone, for the reports that wait here.
  void find_foregone();

  // A stream to synchronise before these faults, or this stream's, are all decided; or null.
  Stream* next_to_verify(const Faults& faults) const;
  Stream* next_to_verify(const Stream& stream) const;

 private:
  struct Finding {
    Report report;
    StreamPtr stream;
    Failure failure;
    Faults causes;
  };

  Stream* first_unverified() const;

  std::list<Finding> undecided_;
};

}  // namespace aclnn_ops::core
