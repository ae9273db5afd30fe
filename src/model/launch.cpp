#include "launch.h"

#include <atomic>
#include <cstring>

#include "aclnn_ops/extensions.h"
#include "api/error.h"
#include "model/core.h"
#include "model/timeline/recording.h"
#include "tiling/cores.h"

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

void run(const char* name, int cores, const std::function<void()>& body) {
  // Kept between launches: clearing it would cost more than a small kernel does.
  thread_local const auto memory = std::make_unique<UnifiedBuffer>();
  Launch launch{cores, {}, {}, is_recording(), {}};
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
  if (launch.is_timed) record_launch(name, launch.traces);
}

}  // namespace

void launch(const char* name, int cores, aclrtStream stream, std::function<void()> body) {
  check_range(name, "number of blocks", cores, 1, sim::vector_core_count());
  const aclError status =
      sim::enqueue_kernel(stream, [=, body = std::move(body)] { run(name, cores, body); });
  if (status != ACL_SUCCESS) fail(status, "the launch of ", name, " failed with status ", status);
}

}  // namespace aclnn_ops::model

int aclnn_ops::ascend::core_count() {
  return std::min<int>(sim::vector_core_count(), ACLNN_OPS_INDEX_REPORT_SLOTS);
}

void aclnnOpsTakeModelCounters(aclnnOpsModelCounters* counters) {
  using namespace aclnn_ops::model;
  Counts counts;
  for (size_t i = 0; i < counts.size(); ++i) counts[i] = totals[i].exchange(0);
  if (counters != nullptr) std::memcpy(counters, counts.data(), sizeof *counters);
}
