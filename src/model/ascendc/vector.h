// Ascend C's vector instructions. Each hands its operands, untyped, to instructions.h.
#pragma once

#include "model/ascendc/tensors.h"
#include "model/instructions.h"

namespace AscendC {

enum class RoundMode : uint8_t { CAST_NONE, CAST_RINT, CAST_FLOOR };
enum class CMPMODE : uint8_t { LT, GT, EQ, LE, GE, NE };
enum class SELMODE : uint8_t { VSEL_TENSOR_SCALAR_MODE = 1, VSEL_TENSOR_TENSOR_MODE };

// All strides count blocks.
struct BinaryRepeatParams {
  uint8_t dstBlkStride, src0BlkStride, src1BlkStride, dstRepStride, src0RepStride, src1RepStride;
};

struct UnaryRepeatParams {
  uint16_t dstBlkStride, srcBlkStride;
  uint8_t dstRepStride, srcRepStride;
};

struct TransDataTo5HDParams {
  bool dstHighHalf = false;
  bool srcHighHalf = false;
  uint8_t repeatTimes = 0;
  uint16_t dstRepStride = 0;
  uint16_t srcRepStride = 0;
};

struct BrcbRepeatParams {
  uint16_t dstBlkStride, dstRepStride;
};

struct GatherMaskParams {
  uint8_t src0BlockStride;
  uint16_t repeatTimes;
  uint16_t src0RepeatStride;
  uint8_t src1RepeatStride;
};

#define ACLNN_OPS_BINARY(Name)                                                                   \
  template <class T>                                                                             \
  void Name(const LocalTensor<T>& dst, const LocalTensor<T>& src0, const LocalTensor<T>& src1,   \
            const int32_t& count) {                                                              \
    model::binary(#Name, model::Operation::k##Name, model::type_of<T>(), dst.local(),            \
                  src0.local(), src1.local(), count);                                            \
  }                                                                                              \
  template <class T>                                                                             \
  void Name(const LocalTensor<T>& dst, const LocalTensor<T>& src0, const LocalTensor<T>& src1,   \
            uint64_t mask, uint8_t repeatTime, const BinaryRepeatParams& params) {               \
    model::binary(#Name, model::Operation::k##Name, model::type_of<T>(),                         \
                  {dst.local(), params.dstBlkStride, params.dstRepStride},                       \
                  {src0.local(), params.src0BlkStride, params.src0RepStride},                    \
                  {src1.local(), params.src1BlkStride, params.src1RepStride}, mask, repeatTime); \
  }
ACLNN_OPS_BINARY(Add)
ACLNN_OPS_BINARY(Sub)
ACLNN_OPS_BINARY(Mul)
ACLNN_OPS_BINARY(Div)
ACLNN_OPS_BINARY(Max)
ACLNN_OPS_BINARY(Min)
ACLNN_OPS_BINARY(And)
ACLNN_OPS_BINARY(Or)
#undef ACLNN_OPS_BINARY

#define ACLNN_OPS_WITH_SCALAR(Name, operation)                                                \
  template <class T>                                                                          \
  void Name(const LocalTensor<T>& dst, const LocalTensor<T>& src, const T& scalarValue,       \
            const int32_t& count) {                                                           \
    model::with_scalar(#Name, model::Operation::operation, model::type_of<T>(), dst.local(),  \
                       src.local(), &scalarValue, count);                                     \
  }                                                                                           \
  template <class T>                                                                          \
  void Name(const LocalTensor<T>& dst, const LocalTensor<T>& src, const T& scalarValue,       \
            uint64_t mask, uint8_t repeatTime, const UnaryRepeatParams& params) {             \
    model::with_scalar(#Name, model::Operation::operation, model::type_of<T>(),               \
                       {dst.local(), params.dstBlkStride, params.dstRepStride},               \
                       {src.local(), params.srcBlkStride, params.srcRepStride}, &scalarValue, \
                       mask, repeatTime);                                                     \
  }
ACLNN_OPS_WITH_SCALAR(Adds, kAdd)
ACLNN_OPS_WITH_SCALAR(Muls, kMul)
ACLNN_OPS_WITH_SCALAR(Maxs, kMax)
ACLNN_OPS_WITH_SCALAR(Mins, kMin)
ACLNN_OPS_WITH_SCALAR(ShiftLeft, kShiftLeft)
ACLNN_OPS_WITH_SCALAR(ShiftRight, kShiftRight)
#undef ACLNN_OPS_WITH_SCALAR

template <class T>
void Axpy(const LocalTensor<T>& dst, const LocalTensor<T>& src, const T& scalarValue,
          const int32_t& count) {
  model::axpy(model::type_of<T>(), dst.local(), src.local(), &scalarValue, count);
}

template <class T>
void Abs(const LocalTensor<T>& dst, const LocalTensor<T>& src, const int32_t& count) {
  model::absolute(model::type_of<T>(), dst.local(), src.local(), count);
}

template <class T>
void Sqrt(const LocalTensor<T>& dst, const LocalTensor<T>& src, const int32_t& count) {
  model::square_root(model::type_of<T>(), dst.local(), src.local(), count);
}

template <class T>
void Duplicate(const LocalTensor<T>& dst, const T& scalarValue, const int32_t& count) {
  model::duplicate(model::type_of<T>(), dst.local(), &scalarValue, count);
}

template <class T>
void CreateVecIndex(LocalTensor<T> dst, const T& firstValue, uint32_t count) {
  model::count_up(model::type_of<T>(), dst.local(), &firstValue, count);
}

template <class T, class U>
void Cast(const LocalTensor<T>& dst, const LocalTensor<U>& src, const RoundMode& roundMode,
          uint32_t count) {
  model::cast(model::type_of<T>(), dst.local(), model::type_of<U>(), src.local(),
              static_cast<model::Rounding>(roundMode), count);
}

template <class T>
void Compare(const LocalTensor<uint8_t>& dst, const LocalTensor<T>& src0,
             const LocalTensor<T>& src1, CMPMODE cmpMode, uint32_t count) {
  model::compare("Compare", static_cast<model::Comparison>(cmpMode), model::type_of<T>(),
                 dst.local(), src0.local(), {src1.local(), nullptr}, count);
}

template <class T>
void CompareScalar(const LocalTensor<uint8_t>& dst, const LocalTensor<T>& src0, T src1Scalar,
                   CMPMODE cmpMode, uint32_t count) {
  model::compare("CompareScalar", static_cast<model::Comparison>(cmpMode), model::type_of<T>(),
                 dst.local(), src0.local(), {{}, &src1Scalar}, count);
}

template <class T>
void Select(const LocalTensor<T>& dst, const LocalTensor<uint8_t>& selMask,
            const LocalTensor<T>& src0, const LocalTensor<T>& src1, SELMODE selMode,
            uint32_t count) {
  model::check_range("Select", "mode with two tensors", static_cast<int>(selMode), 2, 2);
  model::select(model::type_of<T>(), dst.local(), selMask.local(), src0.local(),
                {src1.local(), nullptr}, count);
}

template <class T>
void Select(const LocalTensor<T>& dst, const LocalTensor<uint8_t>& selMask,
            const LocalTensor<T>& src0, T src1, SELMODE selMode, uint32_t count) {
  model::check_range("Select", "mode with a scalar", static_cast<int>(selMode), 1, 1);
  model::select(model::type_of<T>(), dst.local(), selMask.local(), src0.local(), {{}, &src1},
                count);
}

template <class T>
void Gather(const LocalTensor<T>& dst, const LocalTensor<T>& src,
            const LocalTensor<uint32_t>& srcOffset, uint32_t srcBaseAddr, uint32_t count) {
  model::gather(model::type_of<T>(), dst.local(), src.local(), srcOffset.local(), srcBaseAddr,
                count);
}

// Only the counter mode, with one repeat over consecutive elements, is modelled.
inline void check_counter_mode(bool reduceMode, const GatherMaskParams& params) {
  model::check_range("GatherMask", "reduceMode", reduceMode, 1, 1);
  model::check_range("GatherMask", "src0BlockStride", params.src0BlockStride, 1, 1);
  model::check_range("GatherMask", "repeatTimes", params.repeatTimes, 1, 1);
}

template <class T>
void GatherMask(const LocalTensor<T>& dst, const LocalTensor<T>& src0, uint8_t src1Pattern,
                bool reduceMode, uint32_t mask, const GatherMaskParams& params, uint64_t& rsvdCnt) {
  check_counter_mode(reduceMode, params);
  rsvdCnt = model::take_every(model::type_of<T>(), dst.local(), src0.local(), src1Pattern, mask);
}

template <class T, class U>
void GatherMask(const LocalTensor<T>& dst, const LocalTensor<T>& src0,
                const LocalTensor<U>& src1Pattern, bool reduceMode, uint32_t mask,
                const GatherMaskParams& params, uint64_t& rsvdCnt) {
  static_assert(std::is_unsigned_v<U> && sizeof(U) == sizeof(T));
  check_counter_mode(reduceMode, params);
  rsvdCnt =
      model::compress(model::type_of<T>(), dst.local(), src0.local(), src1Pattern.local(), mask);
}

template <class T>
void Brcb(const LocalTensor<T>& dst, const LocalTensor<T>& src0, uint8_t repeatTime,
          const BrcbRepeatParams& params) {
  model::spread_to_blocks(model::type_of<T>(),
                          {dst.local(), params.dstBlkStride, params.dstRepStride}, src0.local(),
                          repeatTime);
}

template <class T>
void WholeReduceSum(const LocalTensor<T>& dst, const LocalTensor<T>& src, int32_t mask,
                    int32_t repeatTime, int32_t dstRepStride, int32_t srcBlkStride,
                    int32_t srcRepStride) {
  model::sum_repeats(model::type_of<T>(), dst.local(), dstRepStride,
                     {src.local(), srcBlkStride, srcRepStride}, mask, repeatTime);
}

template <class T>
void BlockReduceSum(const LocalTensor<T>& dst, const LocalTensor<T>& src, int32_t repeatTime,
                    int32_t mask, int32_t dstRepStride, int32_t srcBlkStride,
                    int32_t srcRepStride) {
  model::sum_blocks(model::type_of<T>(), dst.local(), dstRepStride,
                    {src.local(), srcBlkStride, srcRepStride}, mask, repeatTime);
}

template <class T>
void TransDataTo5HD(uint64_t dstList[16], uint64_t srcList[16],
                    const TransDataTo5HDParams& params) {
  model::transpose(model::type_of<T>(), dstList, srcList,
                   {params.dstHighHalf, params.srcHighHalf, params.repeatTimes, params.dstRepStride,
                    params.srcRepStride});
}

}  // namespace AscendC
