// Runs a captured graph, with the order and the late errors that its calls would have had.
#include "core/device.h"
#include "core/graph.h"
#include "core/merging.h"

namespace aclnn_ops::core {
namespace {

const Report kNoReport;

}  // namespace

StreamPtr Graph::replaying_stream() const {
  for (const Use& use : replays_.uses) {
    if (use.ticket > use.stream->verified()) return use.stream;
  }
  return nullptr;
}

// The usual stand-in is clean already. Neighbours that have the same gates are refilled together.
void Graph::plan_refill(size_t gated, Addresses gates, std::vector<Refill>& refills) {
  if (gates.empty()) gates.push_back(device_.clean_report);
  const bool is_constant = gates[0] == device_.clean_report || gates[0] == device_.bad_report;
  const uintptr_t held = std::exchange(stand_ins_hold_[gated], is_constant ? gates[0] : 0);
  if (is_constant && held == gates[0]) return;
  if (!refills.empty() && refills.back().first + refills.back().count == gated &&
      refills.back().gates == gates) {
    ++refills.back().count;
  } else {
    refills.push_back({gated, 1, std::move(gates)});
  }
}

void Graph::refill(const Refill& refill, aclrtStream stream) const {
  const uintptr_t first = stand_in(refill.first);
  merge_reports(device_, refill.gates, first, workspace_ ? workspace_->address : 0, stream);
  for (size_t done = 1; done < refill.count; done *= 2) {
    device_.copy_on(stream, first + done * kReportBytes, first,
                    std::min(done, refill.count - done) * kReportBytes);
  }
}

// The next replay overwrites the graph's own reports, so they are copied to the stream's.
void Graph::save_reports(const std::vector<Report>& reports, aclrtStream stream) const {
  for (size_t first = 0, end = 0; first < reports.size(); first = end) {
    while (end < reports.size() && reports[end].batch == reports[first].batch) ++end;
    device_.copy_on(stream, reports[first].address(), report(first), (end - first) * kReportBytes);
  }
}

void Graph::replay(Lock& lock, const StreamPtr& stream) {
  // Whatever can refuse the replay or make it wait comes before anything is booked.
  stream->check_ready();
  limit_gates(outside_.spoiling(~kKernel));  // This replay's are not known until it is booked.
  Leaders leaders;
  stream->find_leaders(replays_, true, leaders);
  for (const auto& [key, held] : held_) stream->find_leaders(*key, held.is_written, leaders);
  std::vector<Report> reports;
  reports.reserve(checks_);
  while (reports.size() < checks_)
    reports.push_back(stream->claim_report(checks_ - reports.size()));
  const std::shared_ptr<Batch> batch = device_.is_host ? nullptr : stream->open_batch();

  Turn turn(lock, *stream, std::move(leaders));
  Booking booking;
  bool has_started = false;
  try {
    note_replay(stream, turn.ticket);
    for (const auto& [key, held] : held_) held.buffer->use(stream, turn.ticket, held.is_written);
    std::vector<Refill> refills;
    Faults own;
    outside_ = {};
    size_t checks = 0, gated = 0;
    for (const Step& step : steps_) {
      const Inherited inherited = inherit(step, stream->id);
      if (step.facts && step.has_target) {
        Faults stopping = inherited.stopping();
        if (!stopping.empty()) stopping.remove(own);
        outside_.add(stopping);
        plan_refill(gated++, find_gates(stopping, stream, turn.ticket), refills);
      }
      const Report& written = step.facts ? reports[checks++] : kNoReport;
      booking.pass_on(step, inherited, batch, written);
      if (!step.facts) continue;
      own.add(written.batch, written.bit(), 0);
      written.batch->reports->use(stream, turn.ticket, true);
    }
    turn.launch([&, handle = stream->handle()] {
      for (const Refill& each : refills) refill(each, handle);
      ACLNN_CORE_CALL(device_.runtime, aclmdlRIExecuteAsync, handle_, handle);
      has_started = true;
      save_reports(reports, handle);
    });
  } catch (const Failure& failure) {
    stand_ins_hold_.assign(gated_, 0);
    if (!has_started) booking.take_back();
    // The graph runs, but its reports are lost, and with them what its results are worth.
    if (has_started && !turn.is_launched) stream->fail(failure)->was_raised = true;
    throw;
  } catch (...) {
    stand_ins_hold_.assign(gated_, 0);
    if (!turn.is_launched) booking.take_back();
    throw;
  }
  ++device_.counters.launches;
}

// Unlike a buffer's uses, these stay until they are verified.
void Graph::note_replay(const StreamPtr& stream, uint64_t ticket) {
  replays_.uses.remove_if(
      [&](const Use& use) { return use.stream == stream || use.ticket <= use.stream->verified(); });
  replays_.uses.push_back({stream, ticket, ticket});
}

}  // namespace aclnn_ops::core
