#include "model/ascendc/pipe.h"

#include "model/core.h"

namespace aclnn_ops::model {
namespace {

Event decode(AscendC::HardEvent event) {
  const int code = static_cast<int>(event);
  return {static_cast<Pipe>(code / 16), static_cast<Pipe>(code % 16)};
}

}  // namespace

void set_flag(AscendC::HardEvent event, int32_t id) {
  check_range("SetFlag", "id", id, 0, Flags::kKernelIds - 1);
  Core& core = Core::current();
  core.flags.set(decode(event), id, core.memory.clocks);
}

void wait_flag(AscendC::HardEvent event, int32_t id) {
  check_range("WaitFlag", "id", id, 0, Flags::kKernelIds - 1);
  Core& core = Core::current();
  core.flags.wait(decode(event), id, core.memory.clocks);
}

void barrier(pipe_t pipe) {
  Core& core = Core::current();
  if (pipe == PIPE_ALL) {
    core.memory.clocks.barrier_all();
    if (core.trace != nullptr) core.trace->barrier_all();
    return;
  }
  const Pipe which = pipe == PIPE_V ? kVector : pipe == PIPE_MTE2 ? kLoad : kStore;
  core.memory.clocks.barrier(which);
  if (core.trace != nullptr) core.trace->barrier(which);
}

}  // namespace aclnn_ops::model

namespace AscendC {

using namespace model;

int64_t GetBlockIdx() { return Core::current().index; }
int64_t GetBlockNum() { return Core::current().launch.cores; }

TPipe::TPipe() {
  Core& core = Core::current();
  if (core.pipe != nullptr) violate(rule::kOwnership, "a kernel has only one TPipe");
  core.pipe = this;
}

Local TPipe::make_buffer(uint32_t bytes) {
  Buffer& buffer = Core::current().make_buffer(bytes);
  return {&buffer, buffer.begin, buffer.lease};
}

Queue* TPipe::make_queue(HardEvent forward, int depth, int buffers, uint32_t bytes) {
  return &Core::current().make_queue(decode(forward), depth, buffers, bytes);
}

TEventID TPipe::FetchEventID(HardEvent evt) {
  return static_cast<TEventID>(Core::current().flags.first_free_id(decode(evt)));
}

TEventID TPipe::reserve_id(HardEvent event) {
  return static_cast<TEventID>(Core::current().flags.reserve_id(decode(event)));
}

void TPipe::release_id(HardEvent event, TEventID id) {
  Core::current().flags.release_id(decode(event), id);
}

}  // namespace AscendC

AscendC::TPipe* GetTPipePtr() {
  using namespace aclnn_ops::model;
  void* pipe = Core::current().pipe;
  if (pipe == nullptr) violate(rule::kOwnership, "GetTPipePtr is called before any TPipe exists");
  return static_cast<AscendC::TPipe*>(pipe);
}
