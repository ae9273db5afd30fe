// Ascend C's copies between global memory and the unified buffer.
#pragma once

#include "model/ascendc/tensors.h"
#include "model/instructions.h"

namespace AscendC {

// The strides are gaps between rows: bytes in global memory, blocks in the unified buffer.
struct DataCopyExtParams {
  uint16_t blockCount;
  uint32_t blockLen;
  uint32_t srcStride;
  uint32_t dstStride;
  uint32_t rsv;
};

template <class T>
struct DataCopyPadExtParams {
  bool isPad = false;
  uint8_t leftPadding = 0;
  uint8_t rightPadding = 0;
  T paddingValue{};
};

}  // namespace AscendC

namespace aclnn_ops::model {

struct Padding {
  uint32_t left;  // In elements.
  uint32_t right;
  const void* value;  // Null leaves the padding undefined.
};

void load(const Local& to, const Global& from, uint32_t element_size,
          const AscendC::DataCopyExtParams& params, const Padding& padding);
void store(const Global& to, const Local& from, uint32_t element_size,
           const AscendC::DataCopyExtParams& params);

}  // namespace aclnn_ops::model

namespace AscendC {

template <class T>
void DataCopyPad(const LocalTensor<T>& dst, const GlobalTensor<T>& src,
                 const DataCopyExtParams& params, const DataCopyPadExtParams<T>& pad) {
  model::load(dst.local(), src.global(), sizeof(T), params,
              {pad.leftPadding, pad.rightPadding, pad.isPad ? &pad.paddingValue : nullptr});
}

template <class T>
void DataCopyPad(const GlobalTensor<T>& dst, const LocalTensor<T>& src,
                 const DataCopyExtParams& params) {
  model::store(dst.global(), src.local(), sizeof(T), params);
}

template <class T>
void DataCopy(const LocalTensor<T>& dst, const GlobalTensor<T>& src, uint32_t count) {
  DataCopyPad(dst, src, {1, model::check_whole_blocks(count * sizeof(T)), 0, 0, 0}, {});
}

template <class T>
void DataCopy(const GlobalTensor<T>& dst, const LocalTensor<T>& src, uint32_t count) {
  DataCopyPad(dst, src, {1, model::check_whole_blocks(count * sizeof(T)), 0, 0, 0});
}

// Within the unified buffer, a copy runs on the vector pipe.
template <class T>
void DataCopy(const LocalTensor<T>& dst, const LocalTensor<T>& src, uint32_t count) {
  model::copy_blocks(model::type_of<T>(), dst.local(), src.local(), count);
}

}  // namespace AscendC
