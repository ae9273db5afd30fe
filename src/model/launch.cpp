#include "model/launch.h"

#include <atomic>
#include <cstring>
#include <utility>

#include "aclnn_ops/extensions.h"
#include "api/error.h"
#include "kernels/launch.h"
#include "model/core.h"
#include "model/timeline/recording.h"
#include "tiling/cores.h"
#include "tiling/device.h"

namespace aclnn_ops::model {
namespace {

// Atomics, because a mutex could be left locked in a forked child.
using Counts = std::array<uint64_t, sizeof(aclnnOpsModelCounters) / sizeof(uint64_t)>;
std::array<std::atomic<uint64_t>, std::tuple_size_v<Counts>> totals;

void add_to_totals(const aclnnOpsModelCounters& counters) {
  Counts counts;
  std::memcpy(counts.data(), &counters, sizeof counters);
  for (size_t i = 0; i < counts.size(); ++i) totals[i] += counts[i];
}

// What the plan has said on this thread, for its next launch.
struct Notes {
  const char* variant = "";
  uintptr_t moved_input = 0;
  uintptr_t new_workspace = 0;
  uint64_t new_workspace_size = 0;
};
thread_local Notes next_notes;

// A pool hands out the same blocks again, but a plan must expect nothing of its workspace.
void forget_workspace(const Notes& notes) {
  if (notes.new_workspace_size == 0) return;
  const auto allocation = sim::find_allocation(notes.new_workspace);
  if (!allocation) return;
  const size_t begin = notes.new_workspace - allocation->address;
  allocation->written->set(begin, std::min(allocation->size, begin + notes.new_workspace_size),
                           false);
}

void run(const char* name, const Notes& notes, int cores, const std::function<void()>& body) {
  // Kept between launches: clearing it would cost more than a small kernel does.
  thread_local const auto memory = std::make_unique<UnifiedBuffer>();
  forget_workspace(notes);
  Launch launch{cores, sim::is_saturating(), notes.moved_input, {}, {}, is_recording(), {}};
  aclnnOpsModelCounters& counters = launch.counters;
  counters.launches = 1;
  for (int index = 0; index < cores; ++index) {
    try {
      Core core(launch, index, *memory);
      body();
      const uint64_t work = core.finish();
      counters.work += work;
      counters.busiestCoreWork = std::max(counters.busiestCoreWork, work);
    } catch (const Violation& violation) {
      throw Violation(name + (" on core " + std::to_string(index)) + " " + violation.what());
    }
  }
  add_to_totals(counters);
  if (launch.is_timed) record_launch(name, notes.variant, launch.traces);
}

}  // namespace

void launch(const char* name, int cores, aclrtStream stream, std::function<void()> body) {
  check_range(name, "number of blocks", cores, 1, ACLNN_OPS_INDEX_REPORT_SLOTS);
  const Notes notes = std::exchange(next_notes, {"", next_notes.moved_input});
  const aclError status =
      sim::enqueue_kernel(stream, [=, body = std::move(body)] { run(name, notes, cores, body); });
  if (status != ACL_SUCCESS) fail(status, "the launch of ", name, " failed with status ", status);
}

}  // namespace aclnn_ops::model

int aclnn_ops::ascend::core_count() {
  return std::min<int>(sim::vector_core_count(), ACLNN_OPS_INDEX_REPORT_SLOTS);
}

bool aclnn_ops::ascend::is_saturating() { return sim::is_saturating(); }

void aclnn_ops::ascend::begin_run(const Operands& operands, uint64_t workspace_size) {
  model::next_notes = {"", 0, reinterpret_cast<uintptr_t>(operands.workspace), workspace_size};
}

void aclnn_ops::ascend::allow_unwritten(const void* input) {
  model::next_notes.moved_input = reinterpret_cast<uintptr_t>(input);
}

void aclnn_ops::ascend::end_launch(const char*) {}  // A launch that failed has thrown already.

void aclnn_ops::ascend::name_variant(const char* variant) { model::next_notes.variant = variant; }

void aclnnOpsTakeModelCounters(aclnnOpsModelCounters* counters) {
  using namespace aclnn_ops::model;
  Counts counts;
  for (size_t i = 0; i < counts.size(); ++i) counts[i] = totals[i].exchange(0);
  if (counters != nullptr) std::memcpy(counters, counts.data(), sizeof *counters);
}
