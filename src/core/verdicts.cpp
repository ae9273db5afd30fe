#include "core/verdicts.h"

namespace aclnn_ops::core {
namespace {

constexpr size_t kMaxRoots = 16;

void blame(Fault& fault, const FaultList& causes) {
  const bool was_stopped = fault.failure.spared_target;
  fault.failure = most_urgent(causes).failure;
  fault.failure.spared_target = was_stopped;
  FaultList& roots = fault.roots;
  for (const auto& cause : causes) {
    for (const auto& root : cause->roots.empty() ? FaultList{cause} : cause->roots) {
      if (roots.size() < kMaxRoots && std::count(roots.begin(), roots.end(), root) == 0)
        roots.push_back(root);
    }
  }
}

}  // namespace

void Verdicts::add(Report report, StreamPtr stream, const Check& check, aclnnOpsIndexFault found) {
  Failure failure{ACLNN_CORE_BAD_INDEX};
  const bool was_stopped = found.position == kStopped || check.facts->is_gate;
  if (was_stopped) {
    failure.kind = ACLNN_CORE_REFUSED;
    failure.text = "an update in place was not applied, because an earlier call failed";
    failure.spared_target = true;
  } else {
    failure.facts = check.facts;
    failure.position = found.position / check.facts->slice_size % check.facts->index_size;
    failure.value = found.value;
  }
  undecided_.push_back({std::move(report), std::move(stream), std::move(failure),
                        was_stopped ? check.of_inputs : check.of_index});
}

void Verdicts::decide() {
  for (size_t before = 0; before != undecided_.size();) {
    before = undecided_.size();
    undecided_.remove_if([](const Finding& finding) {
      if (!finding.causes.is_decided()) return false;
      const auto fault = std::make_shared<Fault>(finding.failure, finding.stream->id);
      if (const FaultList causes = finding.causes.found(); !causes.empty()) blame(*fault, causes);
      finding.report.batch->add_fault(finding.report.bit(), fault);
      finding.stream->remember(fault);
      return true;
    });
  }
}

void Verdicts::find_foregone() {
  for (const auto& [report, stream, failure, causes] : undecided_)
    report.batch->note_causes(report.bit(), causes);
}

Stream* Verdicts::first_unverified() const {
  for (const Finding& finding : undecided_) {
    if (Stream* stream = finding.causes.unverified_stream()) return stream;
  }
  return nullptr;
}

Stream* Verdicts::next_to_verify(const Faults& faults) const {
  if (Stream* stream = faults.unverified_stream()) return stream;
  return faults.is_decided() ? nullptr : first_unverified();
}

Stream* Verdicts::next_to_verify(const Stream& stream) const {
  for (const Finding& finding : undecided_) {
    if (finding.stream.get() != &stream) continue;
    if (Stream* next = next_to_verify(finding.causes)) return next;
  }
  return nullptr;
}

}  // namespace aclnn_ops::core
