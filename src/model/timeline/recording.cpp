#include "model/timeline/recording.h"

#include <atomic>
#include <mutex>
#include <optional>

#include "aclnn_ops/model.h"
#include "kernels/chip.h"
#include "model/timeline/replay.h"

namespace aclnn_ops::model {
namespace {

struct Recording {
  bool scales_guesses;
  Timeline timeline{1};
  Timeline halved{0.5};
  Timeline doubled{2};
  std::vector<aclnnOpsModelLaunch> launches{};
};

// The mutex is taken only during a recording, so that no other fork can find it locked. The state
// is never destroyed, since a device's thread may still be running when the process exits.
struct State {
  std::mutex mutex;
  std::optional<Recording> recording;
  std::vector<aclnnOpsModelLaunch> finished;
};
State& state = *new State;
std::atomic<bool> recording_now{false};

double microseconds(double cycles) { return cycles / ascend::cost::kCyclesPerMicrosecond; }

}  // namespace

bool is_recording() { return recording_now; }

void record_launch(const char* kernel, const char* variant, const std::deque<Trace>& traces) {
  const std::lock_guard lock(state.mutex);
  if (!state.recording) return;
  Recording& recording = *state.recording;
  const LaunchTime time = recording.timeline.replay(traces);
  const auto scaled = [&](Timeline& timeline) {
    return recording.scales_guesses ? microseconds(timeline.replay(traces).total) : 0;
  };
  recording.launches.push_back({kernel, variant, static_cast<int32_t>(traces.size()),
                                microseconds(time.total), scaled(recording.halved),
                                scaled(recording.doubled), microseconds(time.busy[kScalar]),
                                microseconds(time.busy[kVector]), microseconds(time.busy[kLoad]),
                                microseconds(time.busy[kStore]), microseconds(time.shared.memory),
                                microseconds(time.shared.l2), microseconds(time.shared.meetings)});
}

}  // namespace aclnn_ops::model

void aclnnOpsStartModelTimeline(bool scaleGuesses) {
  using namespace aclnn_ops::model;
  const std::lock_guard lock(state.mutex);
  state.recording.emplace(Recording{scaleGuesses});
  recording_now = true;
}

size_t aclnnOpsStopModelTimeline(const aclnnOpsModelLaunch** launches) {
  using namespace aclnn_ops::model;
  const std::lock_guard lock(state.mutex);
  recording_now = false;
  state.finished.clear();
  if (state.recording) state.finished.swap(state.recording->launches);
  state.recording.reset();
  if (launches != nullptr) *launches = state.finished.data();
  return state.finished.size();
}
