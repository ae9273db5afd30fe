#include "core/submit.h"

#include "core/device.h"
#include "core/forms.h"
#include "core/graph.h"
#include "core/two_stage.h"

namespace aclnn_ops::core {
namespace {

// The buffers that a call has made. They go again unless it succeeds.
class NewBuffers {
 public:
  explicit NewBuffers(Device& device) : device_(device) {}
  NewBuffers(const NewBuffers&) = delete;
  ~NewBuffers() {
    for (const uint64_t handle : handles_) device_.release(handle);
  }

  void locate_all(Call& call, const Stream* stream, Graph* graph) {
    call.for_each_tensor([&](Tensor& tensor, aclnnCoreRole role) {
      if (tensor.is_numpy()) return;
      // Only what the graph writes whole can share memory with its other arrays.
      const bool is_result = graph != nullptr && is_written(role) && role < ACLNN_CORE_PATCH &&
                             tensor.borrowed == 0 && device_.objects.count(tensor.handle) == 0 &&
                             tensor.count() * size_of(tensor.type) == tensor.buffer_bytes;
      if (is_result) device_.objects.emplace(tensor.handle, graph->take(tensor.buffer_bytes));
      if (!locate(device_, tensor, stream) && !is_result) return;
      handles_.push_back(tensor.handle);
      if (is_written(role) && tensor.buffer->size > 0) blocks.push_back(tensor.buffer->address);
    });
  }
  void keep() { handles_.clear(); }

  Addresses blocks;  // Of the pool's, those that the call writes.

 private:
  Device& device_;
  SmallVector<uint64_t, 4> handles_;
};

struct Survey {
  explicit Survey(Call& call) {
    call.for_each_tensor([&](const Tensor& tensor, aclnnCoreRole role) {
      has_index |= role == ACLNN_CORE_INDEX;
      (tensor.is_numpy() ? has_numpy : has_device_array) = true;
      has_owner |= tensor.has_owner;
      raises_at_once |= tensor.is_numpy() && role != ACLNN_CORE_IN;
      is_elsewhere |= !tensor.is_numpy() && &Device::of(tensor.handle) != &call.op->device;
    });
  }

  bool has_index = false;
  bool has_numpy = false, has_device_array = false, has_owner = false;
  bool raises_at_once = false;  // A NumPy index or output cannot wait for a late error.
  bool is_elsewhere = false;
};

void count_launch(const Operator& op) {
  if (op.stage_two != nullptr || op.form != ACLNN_CORE_AS_IS)
    op.device.counters.launches.fetch_add(1, std::memory_order_relaxed);
}

Leaders find_leaders(const Stream& stream, const Step& step) {
  Leaders leaders;
  for (const Access& access : step.accesses)
    stream.find_leaders(*access.buffer, is_written(access.role), leaders);
  return leaders;
}

// Returns false if the call must raise at once but its inputs have faults.
bool enqueue(Lock& lock, const StreamPtr& stream, const Call& call, const Step& step,
             bool raises_at_once, NewBuffers& results) {
  Device& device = stream->device;
  TwoStage stages(device.runtime, call);
  const uint64_t workspace_size = unlocked(lock, [&] { return stages.plan(); });

  // Whatever can refuse the call or make it wait comes before anything is booked.
  stream->check_ready();
  const Inherited inherited = inherit(step, stream->id);
  if (raises_at_once && !inherited.all.empty()) return false;
  const Faults stopping = step.has_target && step.facts ? inherited.stopping() : Faults();
  limit_gates(stopping);
  Leaders leaders = find_leaders(*stream, step);
  BufferPtr workspace;
  if (workspace_size > 0)
    workspace = device.pool.take(workspace_size, stream.get(), !device.is_host);
  const Report report = step.facts ? stream->claim_report() : Report();
  const std::shared_ptr<Batch> batch = device.is_host ? nullptr : stream->open_batch();

  Turn turn(lock, *stream, std::move(leaders));
  for (const Access& access : step.accesses)
    access.buffer->use(stream, turn.ticket, is_written(access.role));
  if (report.batch) report.batch->reports->use(stream, turn.ticket, true);
  if (workspace) workspace->use(stream, turn.ticket, true);
  const uintptr_t scratch = workspace ? std::exchange(workspace, nullptr)->address : 0;
  const uintptr_t report_address = report.batch ? report.address() : 0;
  const Addresses gates = find_gates(stopping, stream, turn.ticket);
  Booking booking;
  try {
    booking.pass_on(step, inherited, batch, report);
    if (scratch != 0) results.blocks.push_back(scratch);
    turn.launch([&, handle = stream->handle()] {
      const Addresses& blocks = results.blocks;
      if (device.runtime.aclnnOpsSimRenew != nullptr && !blocks.empty())
        ACLNN_CORE_CALL(device.runtime, aclnnOpsSimRenew, blocks.begin(), blocks.size(), handle);
      stages.launch(scratch, report_address, gates, handle);
    });
  } catch (...) {
    if (!turn.is_launched) booking.take_back();
    throw;
  }
  results.keep();
  count_launch(*call.op);
  stages.finish();
  return true;
}

}  // namespace

bool locate(Device& device, Tensor& tensor, const Stream* stream) {
  auto found = device.objects.find(tensor.handle);
  const bool is_new = found == device.objects.end();
  if (is_new) {
    BufferPtr buffer = device.pool.take(tensor.borrowed != 0 ? 0 : tensor.buffer_bytes, stream);
    if (tensor.borrowed != 0) buffer->address = tensor.borrowed;
    found = device.objects.emplace(tensor.handle, std::move(buffer)).first;
  }
  tensor.buffer = static_cast<Buffer*>(found->second.get());
  tensor.address += tensor.buffer->address;
  return is_new;
}

aclnnCoreResult run_on_numpy(Call& call) {
  Device& device = call.op->device;
  const Survey survey(call);
  if (!device.is_host || survey.has_device_array || !arrange(call, nullptr) ||
      find_sharing(call) == Sharing::kUnfit)
    return ACLNN_CORE_UNFIT;
  call.checks_first &= survey.has_index;
  TwoStage stages(device.runtime, call);
  constexpr std::align_val_t kAlignment{64};
  const uint64_t size = stages.plan();
  void* workspace = size > 0 ? operator new(size, kAlignment) : nullptr;
  const AtExit free_workspace([&] { operator delete(workspace, kAlignment); });
  stages.launch(to_address(workspace), 0, {}, nullptr);
  count_launch(*call.op);
  stages.finish();
  return 0;
}

aclnnCoreResult run(Lock& lock, Call& call) {
  Device& device = call.op->device;
  const auto place = device.find<Object>(call.place);
  if (!place) return ACLNN_CORE_UNFIT;
  Graph* const graph = place->as_graph();
  const StreamPtr stream = graph != nullptr ? nullptr : std::static_pointer_cast<Stream>(place);
  const Survey survey(call);
  if (survey.is_elsewhere || (survey.has_numpy && (graph != nullptr || !device.is_host)))
    return ACLNN_CORE_UNFIT;
  if (stream) stream->check_open();

  // Without a report, cpu's stage two fails at a bad index.
  const bool has_report = survey.has_index && !survey.raises_at_once;
  call.checks_first &= survey.has_index && !has_report;
  const std::shared_ptr<Facts> facts = has_report ? call.facts() : nullptr;
  if (!arrange(call, facts.get())) return ACLNN_CORE_UNFIT;
  NewBuffers results(device);
  results.locate_all(call, stream.get(), graph);
  const Sharing sharing = find_sharing(call);
  if (sharing == Sharing::kUnfit) return ACLNN_CORE_UNFIT;
  Step step(call, sharing == Sharing::kInPlace);
  step.facts = facts;

  if (graph != nullptr) {
    graph->record(lock, call, step);
    results.keep();
    return survey.has_owner;
  }
  bool has_run = false;
  device.runtime.in_context(stream->context(), [&] {
    has_run = enqueue(lock, stream, call, step, survey.raises_at_once, results);
  });
  if (!has_run) return ACLNN_CORE_UNFIT;
  return survey.has_owner;
}

void blame(Call& call, aclnnOpsIndexFault found) {
  Device& device = call.op->device;
  const StreamPtr stream = device.find<Stream>(call.place);
  stream->check_open();
  NewBuffers results(device);
  results.locate_all(call, stream.get(), nullptr);
  const Tensor& out = call.operands.back().tensor;
  const Tensor& first = call.operands[0].tensor;
  Step step(call, out.handle == first.handle && out.address == first.address &&
                      out.shape == first.shape && out.strides == first.strides);
  step.facts = call.facts();
  const Report report{std::make_shared<Batch>(stream->id), 0};
  report.batch->checks.resize(1);
  Booking().pass_on(step, inherit(step, stream->id), nullptr, report);
  device.verdicts.add(report, stream, report.batch->checks[0], found);
  report.batch->checks.clear();
  device.verdicts.decide();
  results.keep();
}

}  // namespace aclnn_ops::core
