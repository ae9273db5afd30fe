#include "core/step.h"

#include "core/device.h"

namespace aclnn_ops::core {
namespace {

constexpr int kMaxGates = 64;

// What cannot be spoiled is told, once, of the bad indices that it would have got.
Faults as_notices(const Faults& faults) {
  Faults notices;
  for (const Doubt& doubt : faults)
    notices.add(doubt.batch, 0, (doubt.spoils & ~kKernel) | doubt.notices);
  return notices;
}

}  // namespace

Access::Access(const Tensor& tensor, aclnnCoreRole how)
    : buffer(tensor.buffer), faults(&buffer->faults), where(tensor), role(how) {
  const bool is_empty = where.extent().begin == where.extent().end;
  is_void = is_empty && tensor.buffer_bytes > 0;
  // A buffer without bytes counts as having one, so that it can hold faults.
  if (is_empty)
    where = Extent{buffer->address, buffer->address + std::max<uint64_t>(tensor.buffer_bytes, 1)};
}

Step::Step(Call& call, bool is_in_place) {
  const auto& roles = call.op->roles;
  const aclnnCoreForm form = call.op->form;
  has_target = is_in_place && std::count(roles.begin(), roles.end(), ACLNN_CORE_TARGET) > 0;
  // A scatter's target keeps its faults where they are, and they do not stop its update. A gather
  // would move them.
  const bool skips_data =
      has_target && form != ACLNN_CORE_GATHER && form != ACLNN_CORE_GATHER_SLICES;
  bool is_patch = false;
  call.for_each_tensor([&](const Tensor& tensor, aclnnCoreRole role) {
    if (tensor.is_numpy() ||
        (skips_data && role == ACLNN_CORE_IN && &tensor == &call.operands[0].tensor))
      return;
    is_patch |= role == ACLNN_CORE_PATCH;
    if (role == ACLNN_CORE_OUT_OR_SELF) role = is_in_place ? ACLNN_CORE_UPDATE : ACLNN_CORE_OUT;
    if (role == ACLNN_CORE_TARGET && !is_in_place) role = ACLNN_CORE_OUT;
    accesses.push_back({tensor, role});
  });
  has_target |= is_patch;
}

Inherited inherit(const Step& step, uint64_t stream_id) {
  Inherited inherited;
  for (const Access& access : step.accesses) {
    const bool is_index = access.role == ACLNN_CORE_INDEX;
    if (!is_index && access.role != ACLNN_CORE_IN && access.role != ACLNN_CORE_UPDATE) continue;
    access.faults->for_each(access.where, [&](const Faults& faults) {
      for (const Doubt& doubt : faults) {
        const Batch& batch = *doubt.batch;
        const Bits spoils = access.is_void ? 0 : doubt.spoils;
        const bool passes = doubt.notices != 0 && batch.stream_id == stream_id && !step.has_target;
        inherited.all.add(doubt.batch, spoils, passes ? doubt.notices & ~batch.known() : 0);
        if (is_index) inherited.of_index.add(doubt.batch, spoils, 0);
      }
    });
  }
  return inherited;
}

void Booking::pass_on(const Step& step, const Inherited& inherited,
                      const std::shared_ptr<Batch>& batch, const Report& report) {
  Faults outcome = step.has_target ? inherited.all.spoiling(kKernel) : inherited.all;
  if (batch) outcome.add(batch, kKernel, 0);
  if (report.batch) {
    reports_.push_back(report);
    report.batch->open |= report.bit();
    report.batch->checks[report.check] = {step.facts, inherited.of_index,
                                          step.has_target ? inherited.all : Faults()};
    if (step.has_target) report.batch->note_causes(report.bit(), inherited.all);
    // A bad index spares a target, but a failed kernel does not.
    outcome.add(report.batch, step.has_target ? 0 : report.bit(),
                step.has_target ? report.bit() : 0);
  }
  for (const Access& access : step.accesses) {
    if (!is_written(access.role)) continue;
    if (access.is_void) {
      access.faults->add(access.where, as_notices(outcome));
    } else if (access.role != ACLNN_CORE_OUT) {
      access.faults->add(access.where, outcome);
    } else if (Faults old = access.faults->replace(access.where, outcome); !old.empty()) {
      replaced_.push_back({access, std::move(old)});
    }
  }
}

void Booking::take_back() {
  for (const auto& [access, faults] : replaced_) access.faults->add(access.where, faults);
  for (const Report& report : reports_) report.batch->open &= ~report.bit();
}

void add_reports(const Batch& batch, Bits checks, Addresses& reports) {
  for (Bits left = checks >> 1; left != 0; left &= left - 1)
    reports.push_back(batch.first_report +
                      static_cast<size_t>(__builtin_ctzll(left)) * kReportBytes);
}

Addresses find_gates(const Faults& stopping, const StreamPtr& stream, uint64_t ticket) {
  Addresses gates;
  for (const auto& [batch, spoils, notices] : stopping) {
    if ((spoils & batch->suspects()) == 0) continue;
    if (batch->stream == nullptr) {  // Its reports have been read, so this one is bad.
      gates.clear();
      gates.push_back(stream->device.bad_report);
      break;
    }
    batch->reports->use(stream, ticket, false);
    add_reports(*batch, spoils & batch->open, gates);
  }
  return gates;
}

void limit_gates(const Faults& stopping) {
  int count = 0;
  for (const auto& [batch, spoils, notices] : stopping) {
    if (batch->stream != nullptr && (count += __builtin_popcountll(spoils)) > kMaxGates)
      throw MustWait{batch->stream->shared_from_this()};
  }
}

}  // namespace aclnn_ops::core
