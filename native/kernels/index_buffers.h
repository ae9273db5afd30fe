// Untyped buffers, and copies of three-dimensional boxes, for kernels that mostly move bits.
#pragma once

#include "kernels/common.h"
#include "kernels/index.h"

namespace aclnn_ops::ascend {

using AscendC::HardEvent;
using AscendC::RoundMode;
using Bytes = AscendC::LocalTensor<uint8_t>;
using Ints = AscendC::LocalTensor<int32_t>;

// Compare drops a partial repeat, so counts are rounded up to whole repeats of int32.
constexpr int32_t kRepeatInts = kRepeatBytes / 4;

template <class T, class From>
__aicore__ inline AscendC::LocalTensor<T> as(const AscendC::LocalTensor<From>& tensor) {
  return tensor.template ReinterpretCast<T>();
}

template <class To, class From>
__aicore__ inline void convert(const AscendC::LocalTensor<To>& to,
                               const AscendC::LocalTensor<From>& from, RoundMode mode,
                               int32_t count) {
  AscendC::Cast(to, from, mode, static_cast<uint32_t>(count));
  vector_barrier();
}

// Takes each element whose bit in `mask` is set from `chosen`, and sets the others to 0.
__aicore__ inline void keep_marked(const Bytes& to, const Bytes& chosen, const Bytes& mask,
                                   int32_t count) {
  AscendC::Select(as<float>(to), mask, as<float>(chosen), 0.0f,
                  AscendC::SELMODE::VSEL_TENSOR_SCALAR_MODE, static_cast<uint32_t>(count));
  vector_barrier();
}

__aicore__ inline void clear(const Bytes& buffer, int32_t bytes) {
  AscendC::Duplicate(as<uint16_t>(buffer), static_cast<uint16_t>(0), ceil_div(bytes, 2));
}

__aicore__ inline void bitwise_or(const Bytes& to, const Bytes& a, const Bytes& b, int32_t bytes) {
  AscendC::Or(as<uint16_t>(to), as<uint16_t>(a), as<uint16_t>(b), ceil_div(bytes, 2));
}

// Starts as zeros, because vector instructions run over the padding between rows, and zero is a
// valid index. The kernel calls finish_set_up() before it uses any.
__aicore__ inline Bytes allocate(int32_t bytes) {
  const int32_t size = round_up(bytes, kBlockBytes);
  AscendC::TBuf<AscendC::TPosition::VECCALC> buffer;
  GetTPipePtr()->InitBuffer(buffer, static_cast<uint32_t>(size));
  const Bytes tensor = buffer.Get<uint8_t>();
  clear(tensor, size);
  return tensor;
}

// All of a space's buffers, end to end. An unused space has none.
__aicore__ inline Bytes allocate(const Space& space) {
  return space.count == 0 ? Bytes() : allocate(space.bytes * space.count);
}

__aicore__ inline Ints allocate_ints(const Space& space) { return as<int32_t>(allocate(space)); }

__aicore__ inline AscendC::LocalTensor<float> allocate_floats(const Space& space) {
  return as<float>(allocate(space));
}

__aicore__ inline Ints allocate_ints(int32_t count) { return as<int32_t>(allocate(count * 4)); }

__aicore__ inline void finish_set_up() { AscendC::PipeBarrier<PIPE_ALL>(); }

// An element's bits, repeated to fill 64.
__aicore__ inline uint64_t repeated(uint64_t bits, int32_t size) {
  if (size < 8) bits &= (uint64_t{1} << (8 * size)) - 1;
  for (; size < 8; size *= 2) bits |= bits << (8 * size);
  return bits;
}

// Repeats 64 bits over at least `bytes` of a buffer that is whole blocks, on the vector unit.
__aicore__ inline void fill_pattern(const Bytes& to, uint64_t bits, int32_t bytes) {
  const int32_t size = round_up(bytes, kBlockBytes);
  if (bits >> 32 == (bits & 0xFFFFFFFF)) {
    AscendC::Duplicate(as<uint32_t>(to), static_cast<uint32_t>(bits), size / 4);
  } else {
    // Duplicate has no 64-bit form, so one block is written by hand and then doubled.
    wait_for<HardEvent::V_S>();
    for (int32_t i = 0; i < kBlockBytes / 8; ++i) as<uint64_t>(to).SetValue(i, bits);
    wait_for<HardEvent::S_V>();
    for (int32_t done = kBlockBytes; done < size; done *= 2) {
      vector_barrier();
      bitwise_or(to[done], to, to, lesser(done, size - done));
    }
  }
  vector_barrier();
}

// Fills `to` with a scatter's only update: the element at `address`, or `value` if that is null.
__aicore__ inline void fill_constant(const Bytes& to, GM_ADDR address, uint64_t value, int32_t size,
                                     int32_t bytes) {
  if (address != nullptr) {
    load(to, global<uint8_t>(address), size);
    wait_for<HardEvent::MTE2_S>();
    value = as<uint64_t>(to).GetValue(0);
    wait_for<HardEvent::S_V>();
  }
  fill_pattern(to, repeated(value, size), bytes);
}

// One or two buffers, used in turn. kFreed leads from the pipe that uses a buffer last to the one
// that fills it. Unlike a TQue's, these keep their padding, and any pipes may take part in between.
template <HardEvent kFreed>
class Buffers {
 public:
  __aicore__ inline void open(int32_t count, int32_t bytes) {
    count_ = count;
    for (int32_t i = 0; i < count; ++i) {
      buffers_[i] = allocate(bytes);
      events_[i] = GetTPipePtr()->AllocEventID<kFreed>();
      AscendC::SetFlag<kFreed>(events_[i]);
    }
  }

  __aicore__ inline void open(const Space& space) { open(space.count, space.bytes); }

  __aicore__ inline Bytes acquire() {
    const int32_t i = acquired_;
    acquired_ = count_ - 1 - i;
    AscendC::WaitFlag<kFreed>(events_[i]);
    return buffers_[i];
  }

  __aicore__ inline const Bytes& operator[](int32_t i) const { return buffers_[i]; }

  // Gives back the buffer that has been held longest.
  __aicore__ inline void release() {
    AscendC::SetFlag<kFreed>(events_[released_]);
    released_ = count_ - 1 - released_;
  }

  __aicore__ inline void close() {
    for (int32_t i = 0; i < count_; ++i) {
      AscendC::WaitFlag<kFreed>(events_[i]);
      GetTPipePtr()->ReleaseEventID<kFreed>(events_[i]);
    }
  }

 private:
  Bytes buffers_[2];
  AscendC::TEventID events_[2] = {};
  int32_t count_ = 0;
  int32_t acquired_ = 0;
  int32_t released_ = 0;
};

// Part of an operand in global memory. Its columns are consecutive, and its strides in elements.
struct Box {
  GM_ADDR address;
  int32_t element_bytes;
  int32_t batches;
  int32_t rows;
  int32_t columns;
  int64_t batch_stride;
  int64_t row_stride;
  bool staggers = false;  // Neighbouring cores copy the neighbouring columns meanwhile.
};

// Cores that meet on a line take turns. So of `count` steps through strips `bytes` wide, those
// that share lines each start at a different one.
__aicore__ inline int64_t staggered_start(int64_t count, int32_t bytes) {
  const int32_t sharers = bytes < kLineBytes ? ceil_div(kLineBytes, bytes) : 2;
  return AscendC::GetBlockIdx() % sharers * count / sharers;
}

// Merges whatever is consecutive on both sides, so that the copies are few and long. The host
// picks pitches that are off the block boundaries only where this merging removes them.
__aicore__ inline void merge_rows(Box& box, Pitches& pitches) {
  for (int32_t level = 0; level < 2; ++level) {
    if (box.rows > 1 && (box.row_stride != box.columns || pitches.row != box.columns)) break;
    box.columns *= box.rows;
    box.rows = box.batches;
    box.row_stride = box.batch_stride;
    box.batches = 1;
    pitches.row = pitches.batch;
  }
  if (pitches.batch == box.rows * pitches.row && box.batch_stride == box.rows * box.row_stride) {
    box.rows *= box.batches;
    box.batches = 1;
  }
}

template <bool kLoad>
__aicore__ inline void copy_box(const Bytes& local, Box box, Pitches pitches) {
  merge_rows(box, pitches);
  const int32_t size = box.element_bytes;
  const int32_t length = box.columns * size;
  const int32_t blocks = ceil_div(length, kBlockBytes);
  const int64_t gap = box.row_stride * size - length;
  // A copy can only skip forwards, by less than 4 GiB. Other rows go one by one.
  const bool strided = box.rows > 1 && gap >= 0 && gap <= 0xFFFFFFFF;
  const int32_t step = strided ? kMaxCopyRows : 1;
  const auto global_gap = static_cast<uint32_t>(strided ? gap : 0);
  const auto local_gap =
      static_cast<uint32_t>(strided ? pitches.row * size / kBlockBytes - blocks : 0);
  // Fewer rows than these are over before the cores could get out of each other's way.
  constexpr int32_t kStaggeredRows = 256;
  const auto start = static_cast<int32_t>(
      box.staggers && box.rows >= kStaggeredRows ? staggered_start(box.rows, length) : 0);
  for (int32_t batch = 0; batch < box.batches; ++batch) {
    for (int32_t done = 0, rows = 0; done < box.rows; done += rows) {
      const int32_t row = start + done < box.rows ? start + done : start + done - box.rows;
      rows = lesser(step, box.rows - (row > done ? row : done));
      const Bytes here = local[(batch * pitches.batch + row * pitches.row) * size];
      const auto there =
          global<uint8_t>(box.address + (batch * box.batch_stride + row * box.row_stride) * size);
      if constexpr (kLoad) {
        const auto padding = static_cast<uint8_t>(blocks * kBlockBytes - length);
        AscendC::DataCopyPad(
            here, there,
            AscendC::DataCopyExtParams{static_cast<uint16_t>(rows), static_cast<uint32_t>(length),
                                       global_gap, local_gap, 0},
            AscendC::DataCopyPadExtParams<uint8_t>{true, 0, padding, 0});
      } else {
        AscendC::DataCopyPad(
            there, here,
            AscendC::DataCopyExtParams{static_cast<uint16_t>(rows), static_cast<uint32_t>(length),
                                       local_gap, global_gap, 0});
      }
    }
  }
}

// Fills the rest of each row's last block with zeros.
__aicore__ inline void load_box(const Bytes& to, const Box& from, const Pitches& pitches) {
  copy_box<true>(to, from, pitches);
}

__aicore__ inline void store_box(const Box& to, const Bytes& from, const Pitches& pitches) {
  copy_box<false>(from, to, pitches);
}

__aicore__ inline int64_t integer_at(const Bytes& buffer, int32_t size, int32_t i) {
  return size == 8 ? as<int64_t>(buffer).GetValue(i) : as<int32_t>(buffer).GetValue(i);
}

// Hands the scalar unit a few integers from global memory, and waits for them. They come by a copy,
// because the scalar unit's own cache is not coherent with stores, and a neighbouring operand that
// this launch stores may share their line.
class Peeker {
 public:
  __aicore__ inline Peeker(const Bytes& buffer, int32_t size) : buffer_(buffer), size_(size) {}

  // They lie `stride` apart. The buffer needs a block for each, unless that is 1.
  __aicore__ inline void fetch(GM_ADDR first, int32_t count, int64_t stride) {
    pitch_ = stride == 1 ? 1 : kBlockBytes / size_;
    wait_for<HardEvent::S_MTE2>();
    load_box(buffer_, {first, size_, 1, count, 1, 0, stride}, {0, pitch_});
    wait_for<HardEvent::MTE2_S>();
  }

  __aicore__ inline int64_t operator[](int32_t i) const {
    return integer_at(buffer_, size_, i * pitch_);
  }

 private:
  Bytes buffer_;
  int32_t size_;
  int32_t pitch_ = 1;
};

}  // namespace aclnn_ops::ascend
