// Ascend C's sorting instructions. They make and merge lists of a float32 score and 32 other bits.
#pragma once

#include "model/ascendc/tensors.h"

namespace AscendC {

struct MrgSort4Info {
  uint16_t elementLengths[4] = {};
  bool ifExhaustedSuspension = false;
  uint16_t validBit = 0;
  uint8_t repeatTimes = 1;
};

template <class T>
struct MrgSortSrcList {
  LocalTensor<T> src1, src2, src3, src4;
};

}  // namespace AscendC

namespace aclnn_ops::model {

void sort_32(Type type, const Local& to, const Local& scores, const Local& payloads,
             int32_t repeats);
void merge_lists(Type type, const Local& to, const Local (&lists)[4],
                 const AscendC::MrgSort4Info& shape);

}  // namespace aclnn_ops::model

namespace AscendC {

template <class T>
void Sort32(const LocalTensor<T>& dst, const LocalTensor<T>& src0,
            const LocalTensor<uint32_t>& src1, int32_t repeatTime) {
  model::sort_32(model::type_of<T>(), dst.local(), src0.local(), src1.local(), repeatTime);
}

template <class T>
void MrgSort(const LocalTensor<T>& dst, const MrgSortSrcList<T>& src, const MrgSort4Info& params) {
  model::merge_lists(model::type_of<T>(), dst.local(),
                     {src.src1.local(), src.src2.local(), src.src3.local(), src.src4.local()},
                     params);
}

}  // namespace AscendC
