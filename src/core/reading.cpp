#include "core/reading.h"

#include "core/device.h"
#include "core/step.h"

namespace aclnn_ops::core {
namespace {

Faults faults_of(const Tensor& array) {
  const Access access(array, ACLNN_CORE_IN);
  Faults all;
  access.faults->for_each(access.where, [&](const Faults& faults) {
    for (const Doubt& doubt : faults)
      all.add(doubt.batch, access.is_void ? 0 : doubt.spoils, doubt.notices);
  });
  return all;
}

}  // namespace

aclnnCoreResult await_contents(Lock& lock, Device& device, const Tensor& array,
                               aclnnCoreReading reading) {
  // Copies, so that a thread which goes on writing cannot keep this one waiting.
  const Faults faults = faults_of(array);
  // Off the host, each write is among the faults, as a kernel that may fail.
  if (device.is_host || reading == ACLNN_CORE_EXPORT) {
    for (const Use& use : Leaders(array.buffer->uses)) {
      const uint64_t ticket = reading == ACLNN_CORE_EXPORT ? use.ticket : use.written;
      if (ticket > use.stream->finished() && !use.stream->synchronize(lock))
        return ACLNN_CORE_AGAIN;
    }
  }
  while (Stream* stream = device.verdicts.next_to_verify(faults)) {
    if (!stream->synchronize(lock)) return ACLNN_CORE_AGAIN;
  }
  if (reading == ACLNN_CORE_PEEK) return !faults.spoiling(~Bits{0}).empty();
  const FaultList found = faults.found();
  if (found.empty()) return 0;

  Faults notices;
  for (const Doubt& doubt : faults) notices.add(doubt.batch, 0, doubt.notices);
  if (!notices.empty()) array.buffer->faults.remove(notices);
  for (const auto& fault : found) {
    fault->was_raised = fault->was_read = true;
    for (const auto& root : fault->roots) root->was_raised = root->was_read = true;
  }
  for (const auto& [id, stream] : device.streams) stream->find_foregone();
  device.verdicts.find_foregone();
  throw most_urgent(found).failure;
}

bool is_suspect(const Tensor& array) { return !faults_of(array).spoiling(~kKernel).empty(); }

bool await_verdicts(Lock& lock, Stream& stream) {
  for (Stream* next = &stream; next != nullptr;
       next = stream.device.verdicts.next_to_verify(stream)) {
    if (!next->synchronize(lock)) return false;
  }
  return true;
}

void raise_news(const std::vector<StreamPtr>& streams) {
  FaultList news;
  for (const StreamPtr& stream : streams) {
    for (auto& fault : std::exchange(stream->unraised, {})) {
      if (fault->is_news()) news.push_back(std::move(fault));
    }
  }
  for (const auto& fault : news) fault->was_raised = true;
  if (!news.empty()) throw most_urgent(news).failure;
}

}  // namespace aclnn_ops::core
