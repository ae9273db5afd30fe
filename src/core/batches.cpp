// A stream's batches: handing out their reports, and reading those once the stream is verified.
#include "core/device.h"

namespace aclnn_ops::core {
namespace {

constexpr size_t kFirstReports = 4;
constexpr size_t kMaxUnraised = 256;

// The slot with the lowest position, which is -1 if the report is clean.
aclnnOpsIndexFault first_fault(const aclnnOpsIndexFault* report) {
  int64_t all = -1;
  for (int i = 0; i < ACLNN_OPS_INDEX_REPORT_SLOTS; ++i) all &= report[i].position;
  if (all < 0) return {-1, 0};
  return *std::min_element(report, report + ACLNN_OPS_INDEX_REPORT_SLOTS, [](auto a, auto b) {
    return static_cast<uint64_t>(a.position) < static_cast<uint64_t>(b.position);
  });
}

}  // namespace

const std::shared_ptr<Batch>& Stream::open_batch() {
  if (is_sealed_) {
    batches_.push_back(std::make_shared<Batch>(id));
    batches_.back()->stream = this;
    batches_.back()->open = device.is_host ? 0 : kKernel;
    is_sealed_ = false;
  }
  return batches_.back();
}

uint64_t Stream::seal() {
  is_sealed_ = true;
  return batches_.empty() ? 0 : batches_.back()->number;
}

Report Stream::claim_report(size_t wanted) {
  if (const Batch& last = *open_batch(); last.reports && last.checks.size() == last.capacity)
    seal();
  const std::shared_ptr<Batch>& batch = open_batch();
  if (!batch->reports) {
    // The room grows with the checks that nobody has asked about, so a short request stays small.
    size_t capacity = device.is_host ? 1 : kFirstReports;
    while (capacity < std::max(wanted, unread_checks_) && capacity < Batch::kMaxChecks)
      capacity *= 2;
    batch->reports = device.pool.take(capacity * kReportBytes, this, false);
    batch->first_report = batch->reports->address;
    batch->capacity = std::min(capacity, Batch::kMaxChecks);
    batch->checks.reserve(batch->capacity);
  }
  batch->checks.emplace_back();
  ++unread_checks_;
  return {batch, batch->checks.size() - 1};
}

void Stream::close_first_batch() {
  Batch& batch = *batches_.front();
  unread_checks_ -= batch.checks.size();
  batch.stream = nullptr;
  batch.checks = std::vector<Check>();
  batch.reports.reset();
  batches_.pop_front();
  is_sealed_ |= batches_.empty();
}

void Stream::read_reports(Lock& lock, uint64_t last_batch) {
  std::vector<aclnnOpsIndexFault> copy;
  while (!batches_.empty() && batches_.front()->number <= last_batch) {
    const std::shared_ptr<Batch> batch = batches_.front();
    const auto* reports = static_cast<const aclnnOpsIndexFault*>(to_pointer(batch->first_report));
    if (!device.is_host && (batch->open & ~kKernel) != 0) {
      const BufferPtr memory = batch->reports;
      const size_t bytes = batch->checks.size() * kReportBytes;
      copy.resize(bytes / sizeof(aclnnOpsIndexFault));
      // A reader takes a closed batch without a fault for a good one, so decide before any can run.
      device.verdicts.decide();
      unlocked(lock, [&] { device.copy(copy.data(), reports, bytes, ACL_MEMCPY_DEVICE_TO_HOST); });
      if (batch->stream == nullptr) continue;  // It has been blamed meanwhile.
      reports = copy.data();
    }
    batch->open &= ~kKernel;
    for (size_t i = 0; i < batch->checks.size(); ++i) {
      if ((batch->open & Batch::bit_of(i)) == 0) continue;  // Its call was never launched.
      const aclnnOpsIndexFault found = first_fault(reports + i * ACLNN_OPS_INDEX_REPORT_SLOTS);
      if (found.position < 0) {
        batch->open &= ~Batch::bit_of(i);
      } else {
        device.verdicts.add({batch, i}, shared_from_this(), batch->checks[i], found);
      }
    }
    close_first_batch();
  }
  device.verdicts.decide();
}

std::shared_ptr<Fault> Stream::fail(Failure failure) {
  auto fault = std::make_shared<Fault>(std::move(failure), id);
  remember(fault);
  while (!batches_.empty()) {
    batches_.front()->open = 0;  // Its reports may never have been written.
    batches_.front()->add_fault(kKernel, fault);
    close_first_batch();
  }
  device.verdicts.decide();
  return fault;
}

void Stream::find_foregone() {
  for (const auto& batch : batches_) {
    for (size_t i = 0; i < batch->checks.size(); ++i)
      batch->note_causes(Batch::bit_of(i), batch->checks[i].of_inputs);
  }
}

void Stream::remember(std::shared_ptr<Fault> fault) {
  if (unraised.size() >= kMaxUnraised) {
    const auto is_old = [](const std::shared_ptr<Fault>& known) { return !known->is_news(); };
    unraised.erase(std::remove_if(unraised.begin(), unraised.end(), is_old), unraised.end());
  }
  // The oldest and the latest stay.
  if (unraised.size() >= kMaxUnraised) unraised.erase(unraised.begin() + kMaxUnraised / 2);
  unraised.push_back(std::move(fault));
}

}  // namespace aclnn_ops::core
