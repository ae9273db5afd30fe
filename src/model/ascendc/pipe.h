// Ascend C's buffers, queues, flags and barriers.
#pragma once

#include "model/ascendc/tensors.h"
#include "model/queue.h"

enum pipe_t { PIPE_V, PIPE_MTE2, PIPE_MTE3, PIPE_ALL };  // A barrier on PIPE_S faults.

namespace AscendC {

using TEventID = int8_t;

enum class TPosition { GM, VECIN, VECOUT, VECCALC };

// The hexadecimal digits are the two model::Pipe values.
enum class HardEvent : uint8_t {
  S_V = 0x01,
  S_MTE2 = 0x02,
  S_MTE3 = 0x03,
  V_S = 0x10,
  V_MTE2 = 0x12,
  V_MTE3 = 0x13,
  MTE2_S = 0x20,
  MTE2_V = 0x21,
  MTE2_MTE3 = 0x23,
  MTE3_S = 0x30,
  MTE3_V = 0x31,
  MTE3_MTE2 = 0x32,
};

int64_t GetBlockIdx();
int64_t GetBlockNum();

}  // namespace AscendC

namespace aclnn_ops::model {

void set_flag(AscendC::HardEvent event, int32_t id);
void wait_flag(AscendC::HardEvent event, int32_t id);
void barrier(pipe_t pipe);

}  // namespace aclnn_ops::model

namespace AscendC {

template <HardEvent kEvent>
void SetFlag(int32_t eventID) {
  model::set_flag(kEvent, eventID);
}

template <HardEvent kEvent>
void WaitFlag(int32_t eventID) {
  model::wait_flag(kEvent, eventID);
}

template <pipe_t kPipe>
void PipeBarrier() {
  model::barrier(kPipe);
}

template <TPosition kPosition>
class TBuf {
 public:
  template <class T>
  LocalTensor<T> Get() {
    return LocalTensor<T>(start_);
  }

 private:
  friend class TPipe;
  model::Local start_;
};

// From VECIN to VECOUT, a buffer goes straight from the load to the store.
template <TPosition kFrom, TPosition kTo, int32_t kDepth>
class TQueBind {
  static constexpr bool kLoads = kFrom == TPosition::GM && kTo == TPosition::VECIN;
  static constexpr bool kStores = kFrom == TPosition::VECOUT && kTo == TPosition::GM;
  static_assert(kLoads || kStores || (kFrom == TPosition::VECIN && kTo == TPosition::VECOUT));
  static_assert(kDepth > 0);
  static constexpr HardEvent kForward = kLoads    ? HardEvent::MTE2_V
                                        : kStores ? HardEvent::V_MTE3
                                                  : HardEvent::MTE2_MTE3;

 public:
  template <class T>
  LocalTensor<T> AllocTensor() {
    return LocalTensor<T>(queue().allocate());
  }

  template <class T>
  bool EnQue(const LocalTensor<T>& tensor) {
    queue().enqueue(tensor.local());
    return true;
  }

  template <class T>
  LocalTensor<T> DeQue() {
    return LocalTensor<T>(queue().dequeue());
  }

  template <class T>
  void FreeTensor(LocalTensor<T>& tensor) {
    queue().free(tensor.local());
  }

 private:
  friend class TPipe;

  model::Queue& queue() {
    if (queue_ == nullptr) model::violate(model::rule::kOwnership, "a queue has no buffers");
    return *queue_;
  }

  model::Queue* queue_ = nullptr;
};

template <TPosition kPosition, int32_t kDepth>
class TQue : public TQueBind<kPosition == TPosition::VECIN ? TPosition::GM : kPosition,
                             kPosition == TPosition::VECIN ? kPosition : TPosition::GM, kDepth> {};

class TPipe {
 public:
  TPipe();
  TPipe(const TPipe&) = delete;
  TPipe& operator=(const TPipe&) = delete;

  template <TPosition kPosition>
  bool InitBuffer(TBuf<kPosition>& buf, uint32_t len) {
    buf.start_ = make_buffer(len);
    return true;
  }

  template <TPosition kFrom, TPosition kTo, int32_t kDepth>
  bool InitBuffer(TQueBind<kFrom, kTo, kDepth>& que, uint8_t num, uint32_t len) {
    que.queue_ = make_queue(que.kForward, kDepth, num, len);
    return true;
  }

  TEventID FetchEventID(HardEvent evt);

  template <HardEvent kEvent>
  TEventID AllocEventID() {
    return reserve_id(kEvent);
  }

  template <HardEvent kEvent>
  void ReleaseEventID(TEventID id) {
    release_id(kEvent, id);
  }

 private:
  static model::Local make_buffer(uint32_t bytes);
  static model::Queue* make_queue(HardEvent forward, int depth, int buffers, uint32_t bytes);
  static TEventID reserve_id(HardEvent event);
  static void release_id(HardEvent event, TEventID id);
};

}  // namespace AscendC

AscendC::TPipe* GetTPipePtr();
