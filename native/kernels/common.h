// What every kernel needs: integer helpers, synchronisation and copies of any length.
#pragma once

#include "kernel_operator.h"
#include "kernels/chip.h"

namespace aclnn_ops::ascend {

template <class T>
__aicore__ inline T lesser(T a, T b) {
  return a < b ? a : b;
}

template <class T>
__aicore__ inline T ceil_div(T n, T step) {
  return (n + step - 1) / step;
}

template <class T>
__aicore__ inline T round_up(T n, T step) {
  return ceil_div(n, step) * step;
}

// The elements that a row of `count` takes up in the unified buffer.
template <class T>
__aicore__ inline int32_t padded(int32_t count) {
  return round_up<int32_t>(count, kBlockBytes / sizeof(T));
}

struct Range {
  int64_t begin;
  int64_t end;
};

// This core's part of `count` items. Parts differ by at most one item.
__aicore__ inline Range core_share(int64_t count) {
  const int64_t cores = AscendC::GetBlockNum();
  const int64_t core = AscendC::GetBlockIdx();
  const int64_t begin = count / cores * core + lesser(core, count % cores);
  return {begin, begin + count / cores + (core < count % cores ? 1 : 0)};
}

template <class T>
__aicore__ inline AscendC::GlobalTensor<T> global(GM_ADDR address) {
  AscendC::GlobalTensor<T> tensor;
  tensor.SetGlobalBuffer(reinterpret_cast<__gm__ T*>(address));
  return tensor;
}

// The event's second pipe waits for all that its first has been given so far.
template <AscendC::HardEvent kEvent>
__aicore__ inline void wait_for() {
  const auto id = static_cast<int32_t>(GetTPipePtr()->FetchEventID(kEvent));
  AscendC::SetFlag<kEvent>(id);
  AscendC::WaitFlag<kEvent>(id);
}

// Goes between two vector instructions if one writes what the other reads or writes.
__aicore__ inline void vector_barrier() { AscendC::PipeBarrier<PIPE_V>(); }

// Rows of `count` elements lie `stride` apart in global memory and `pitch` apart in the unified
// buffer, where each starts on a block. The gap between rows in global memory is under 4 GiB.
struct Rows {
  int32_t rows;
  int32_t count;
  int64_t stride;
  int32_t pitch;
};

// Also overwrites the rest of each row's last block, with the row's first element.
template <class T>
__aicore__ inline void load(const AscendC::LocalTensor<T>& to, const AscendC::GlobalTensor<T>& from,
                            const Rows& shape) {
  const AscendC::DataCopyExtParams params{
      static_cast<uint16_t>(shape.rows), static_cast<uint32_t>(shape.count * sizeof(T)),
      static_cast<uint32_t>(shape.rows == 1 ? 0 : (shape.stride - shape.count) * sizeof(T)),
      static_cast<uint32_t>((shape.pitch - padded<T>(shape.count)) * sizeof(T) / kBlockBytes), 0};
  AscendC::DataCopyPad(to, from, params, AscendC::DataCopyPadExtParams<T>{});
}

template <class T>
__aicore__ inline void store(const AscendC::GlobalTensor<T>& to,
                             const AscendC::LocalTensor<T>& from, const Rows& shape) {
  const AscendC::DataCopyExtParams params{
      static_cast<uint16_t>(shape.rows), static_cast<uint32_t>(shape.count * sizeof(T)),
      static_cast<uint32_t>((shape.pitch - padded<T>(shape.count)) * sizeof(T) / kBlockBytes),
      static_cast<uint32_t>(shape.rows == 1 ? 0 : (shape.stride - shape.count) * sizeof(T)), 0};
  AscendC::DataCopyPad(to, from, params);
}

template <class T>
__aicore__ inline void load(const AscendC::LocalTensor<T>& to, const AscendC::GlobalTensor<T>& from,
                            int32_t count) {
  load(to, from, Rows{1, count, count, padded<T>(count)});
}

template <class T>
__aicore__ inline void store(const AscendC::GlobalTensor<T>& to,
                             const AscendC::LocalTensor<T>& from, int32_t count) {
  store(to, from, Rows{1, count, count, padded<T>(count)});
}

}  // namespace aclnn_ops::ascend
