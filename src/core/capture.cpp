// A graph until its first replay: recording its calls, and handing them to CANN.
#include "core/device.h"
#include "core/graph.h"
#include "core/merging.h"

namespace aclnn_ops::core {

Graph::~Graph() { discard_capture(); }

void Graph::discard_capture() noexcept {
  if (handle_ != nullptr)
    device_.dropped_graphs.push_back({std::exchange(handle_, nullptr), std::move(replays_.uses)});
}

BufferPtr Graph::take(size_t size) {
  BufferPtr buffer;
  const auto fitting = spare_.lower_bound(size);
  if (size > 0 && fitting != spare_.end() && fitting->first <= 2 * size + 4096) {
    buffer = std::move(spare_.extract(fitting).mapped());
  } else {
    buffer = device_.pool.take(size, nullptr);
    buffer->birthplace = weak_from_this();
  }
  buffer->faults.replace(
      Extent{buffer->address, buffer->address + std::max<size_t>(buffer->size, 1)},
      known_fault({ACLNN_CORE_NOT_REPLAYED}));
  return buffer;
}

void Graph::offer(BufferPtr dropped) {
  if (is_open_ && dropped->size > 0) spare_.emplace(dropped->size, std::move(dropped));
}

void Graph::hold(const BufferPtr& buffer, bool is_written) {
  Held& held = held_[buffer.get()];
  held.buffer = buffer;
  held.is_written |= is_written;
}

void Graph::record(Lock& lock, const Call& call, const Step& step) {
  // Ours are planned now as well, so that a bad argument is refused at its own call. CANN does not
  // promise that an executor of its own can be freed without being run.
  if (call.op->is_ours) {
    const uint64_t size = unlocked(lock, [&] {
      uint64_t planned = 0;
      device_.in_context([&] {
        TwoStage stages(device_.runtime, call);
        planned = stages.plan();
        stages.finish();
      });
      return planned;
    });
    workspace_size_ = std::max<size_t>(workspace_size_, size);
  }
  if (!is_open_) throw Failure{ACLNN_CORE_REFUSED, 0, "", "the Graph's block has ended"};
  Call kept = call;
  kept.for_each_tensor([&](const Tensor& tensor, aclnnCoreRole role) {
    hold(device_.find<Buffer>(tensor.handle), is_written(role));
  });
  calls_.resize(steps_.size());  // In case the host's memory ran out between the two.
  calls_.push_back(std::move(kept));
  steps_.push_back(step);
  checks_ += step.facts != nullptr;
  gated_ += step.facts != nullptr && step.has_target;
}

// A dry run of the booking, on arrays without faults, shows which of the graph's own checks reach
// each update in place.
std::vector<Addresses> Graph::find_own_gates() const {
  std::unordered_map<const Buffer*, FaultMap> maps;
  std::vector<std::shared_ptr<Batch>> batches;
  const AtExit break_cycles([&] {
    for (const auto& batch : batches) batch->checks.clear();
  });
  std::vector<Addresses> gates;
  size_t checks = 0, gated = 0;
  for (Step step : steps_) {
    for (Access& access : step.accesses) access.faults = &maps[access.buffer];
    const Inherited inherited = inherit(step, 0);
    Addresses& own = gates.emplace_back();
    Report written;
    if (step.facts) {
      if (checks % Batch::kMaxChecks == 0) {
        batches.push_back(std::make_shared<Batch>(UINT64_MAX));
        batches.back()->checks.resize(Batch::kMaxChecks);
        batches.back()->first_report = report(checks);
      }
      written = {batches.back(), checks++ % Batch::kMaxChecks};
    }
    if (step.facts && step.has_target) {
      own.push_back(stand_in(gated++));
      for (const Doubt& doubt : inherited.all) add_reports(*doubt.batch, doubt.spoils, own);
    }
    Booking().pass_on(step, inherited, nullptr, written);
  }
  return gates;
}

// An earlier call keeps the smaller workspace that it was captured with.
uintptr_t Graph::workspace(size_t size) {
  if (size > 0 && (!workspace_ || workspace_->size < size)) {
    workspace_ = device_.pool.take(size, nullptr);
    hold(workspace_, true);
  }
  return workspace_ ? workspace_->address : 0;
}

void Graph::launch_all(Lock& lock, aclrtStream stream) {
  const std::vector<Addresses> gates = find_own_gates();
  size_t checks = 0;
  for (size_t i = 0; i < steps_.size(); ++i) {
    TwoStage stages(device_.runtime, calls_[i]);
    const uintptr_t scratch = workspace(unlocked(lock, [&] { return stages.plan(); }));
    const uintptr_t written = steps_[i].facts ? report(checks++) : 0;
    unlocked(lock, [&] { stages.launch(scratch, written, gates[i], stream); });
    stages.finish();
  }
}

// It may be repeated after a failure or a wait.
void Graph::capture(Lock& lock) {
  const Runtime& runtime = device_.runtime;
  is_open_ = false;
  spare_.clear();
  discard_capture();
  device_.tidy(lock);
  if (!reports_) {
    reports_ = device_.pool.take((checks_ + gated_) * kReportBytes, nullptr, false);
    hold(reports_, true);
    stand_ins_hold_.assign(gated_, 0);
  }
  device_.in_context([&] {
    if (gated_ > 0) workspace_size_ = std::max<size_t>(workspace_size_, merging_workspace(device_));
    workspace(workspace_size_);
    const aclrtStream stream = create_stream(device_);
    const AtExit destroy_stream([&] {
      device_.clean_up({}, [&] { ACLNN_CORE_CALL(runtime, aclrtDestroyStream, stream); });
    });
    // In the relaxed mode, a model on another thread may go on copying and allocating.
    device_.check_streams(runtime.aclmdlRICaptureBegin(stream, ACL_MODEL_RI_CAPTURE_MODE_RELAXED),
                          "aclmdlRICaptureBegin");
    is_capturing = true;
    const AtExit end_capturing([] { is_capturing = false; });
    try {
      launch_all(lock, stream);
    } catch (...) {
      runtime.aclmdlRICaptureEnd(stream, &handle_);
      throw;
    }
    ACLNN_CORE_CALL(runtime, aclmdlRICaptureEnd, stream, &handle_);
  });
  calls_ = std::vector<Call>();
}

}  // namespace aclnn_ops::core
