// Vector arithmetic. An A2 also computes in half, which no kernel needs and the model refuses.
#include <cmath>
#include <limits>

#include "model/operands.h"

namespace aclnn_ops::model {
namespace {

template <Operation kOperation>
float apply(float a, float b) {
  if constexpr (kOperation == Operation::kAdd) return a + b;
  if constexpr (kOperation == Operation::kSub) return a - b;
  if constexpr (kOperation == Operation::kMul) return a * b;
  if constexpr (kOperation == Operation::kDiv) return a / b;
  // NaN wins, and +0 ranks above -0.
  if (std::isnan(a) || std::isnan(b)) return a + b;
  const bool a_is_less = a < b || (a == b && std::signbit(a));
  return a_is_less == (kOperation == Operation::kMin) ? a : b;
}

// Integers wrap, in the default mode.
template <Operation kOperation, class T>
T apply(T a, T b) {
  const auto x = static_cast<uint32_t>(a);
  const auto y = static_cast<uint32_t>(b);
  if constexpr (kOperation == Operation::kAdd) return static_cast<T>(x + y);
  if constexpr (kOperation == Operation::kSub) return static_cast<T>(x - y);
  if constexpr (kOperation == Operation::kMul) return static_cast<T>(x * y);
  if constexpr (kOperation == Operation::kAnd) return static_cast<T>(x & y);
  if constexpr (kOperation == Operation::kOr) return static_cast<T>(x | y);
  if constexpr (kOperation == Operation::kShiftRight) return static_cast<T>(int64_t{a} >> b);
  if constexpr (kOperation == Operation::kShiftLeft) {
    // A signed shift keeps the sign bit and drops the bits below it.
    constexpr uint32_t kSign = std::is_signed_v<T> ? 1u << (8 * sizeof(T) - 1) : 0;
    return static_cast<T>((static_cast<uint32_t>(uint64_t{x} << y) & ~kSign) | (x & kSign));
  }
  return kOperation == Operation::kMax ? std::max(a, b) : std::min(a, b);
}

using Loop = void (*)(void* to, const void* a, const void* b, size_t count);

template <Operation kOperation, class T, bool kScalarOperand>
void loop(void* to, const void* a, const void* b, size_t count) {
  const T scalar = element<T>(b);
  for (size_t i = 0; i < count; ++i) {
    set_element(to, i,
                apply<kOperation>(element<T>(a, i), kScalarOperand ? scalar : element<T>(b, i)));
  }
}

// In saturation mode, integers stop at their limits [edge].
template <class T, bool kScalarOperand, Operation kOperation>
void saturating_loop(void* to, const void* a, const void* b, size_t count) {
  using Limits = std::numeric_limits<T>;
  for (size_t i = 0; i < count; ++i) {
    const int64_t x = element<T>(a, i), y = element<T>(b, kScalarOperand ? 0 : i);
    const int64_t exact = kOperation == Operation::kAdd   ? x + y
                          : kOperation == Operation::kSub ? x - y
                                                          : x * y;
    set_element(to, i, static_cast<T>(std::clamp<int64_t>(exact, Limits::min(), Limits::max())));
  }
}

template <Operation kOperation, bool kScalarOperand, class... Types>
Loop loop_for(const char* name, Type type) {
  check_type(name, type, {type_of<Types>()...});
  if constexpr (kOperation <= Operation::kMul) {
    if (type != Type::kF32 && Core::current().launch.saturates) {
      return type == Type::kI16 ? saturating_loop<int16_t, kScalarOperand, kOperation>
                                : saturating_loop<int32_t, kScalarOperand, kOperation>;
    }
  }
  Loop found = nullptr;
  ((found = type == type_of<Types>() ? loop<kOperation, Types, kScalarOperand> : found), ...);
  return found;
}

template <bool kScalarOperand>
Loop find_loop(const char* name, Operation operation, Type type) {
  using O = Operation;
  switch (operation) {
    case O::kAdd:
      return loop_for<O::kAdd, kScalarOperand, float, int16_t, int32_t>(name, type);
    case O::kSub:
      return loop_for<O::kSub, false, float, int16_t, int32_t>(name, type);
    case O::kMul:
      return loop_for<O::kMul, kScalarOperand, float, int16_t, int32_t>(name, type);
    case O::kDiv:
      return loop_for<O::kDiv, false, float>(name, type);
    case O::kMax:
      return loop_for<O::kMax, kScalarOperand, float, int16_t, int32_t>(name, type);
    case O::kMin:
      return loop_for<O::kMin, kScalarOperand, float, int16_t, int32_t>(name, type);
    case O::kAnd:
      return loop_for<O::kAnd, false, int16_t, uint16_t>(name, type);
    case O::kOr:
      return loop_for<O::kOr, false, int16_t, uint16_t>(name, type);
    case O::kShiftLeft:
      return loop_for<O::kShiftLeft, true, int16_t, uint16_t, int32_t, uint32_t>(name, type);
    default:
      return loop_for<O::kShiftRight, true, int16_t, uint16_t, int32_t, uint32_t>(name, type);
  }
}

void run_binary(const char* name, Operation operation, Type type, const Footprint& to,
                const Footprint& a, const Footprint& b) {
  const Loop compute = find_loop<false>(name, operation, type);
  // Repeats may build on one another only if the second source and the result stay in place [api].
  const bool is_chain = to.rows > 1 && to.pitch == 0 && b.pitch == 0 &&
                        to.start.address == b.start.address && size_of(type) == 4 &&
                        operation != Operation::kDiv;
  const auto once = [is_chain](Footprint operand) {
    if (is_chain) operand.rows = 1;
    return operand;
  };
  if (is_chain) UnifiedBuffer::check_overlap(name, once(to), a, false);
  UnifiedBuffer& memory = issue(name, once(to), {a, once(b)}, InPlace::kAllowed,
                                is_chain                       ? to.rows * cost::kChainedCycles
                                : operation == Operation::kDiv ? cost::kDivisionCycles
                                                               : cost::kBinaryCycles);
  if (is_chain) Core::current().launch.counters.vectorRepeats += to.rows - 1;
  const bool consecutive = to.block_stride == 1 && a.block_stride == 1 && b.block_stride == 1;
  const uint64_t step = consecutive ? to.bytes : kBlock;
  const int size_log2 = size_of(type) == 2 ? 1 : 2;
  for (uint32_t row = 0; row < to.rows; ++row) {
    for (uint64_t byte = 0; byte < to.bytes; byte += step) {
      compute(memory.data(locate(to, row, byte)), memory.data(locate(a, row, byte)),
              memory.data(locate(b, row, byte)), std::min(step, to.bytes - byte) >> size_log2);
    }
  }
}

// Every comparison with NaN is false, NE included.
template <class T, Comparison kComparison>
void compare_all(std::byte* to, const void* a, const void* b, size_t b_step, int64_t count) {
  for (size_t i = 0; i < static_cast<size_t>(count); i += 8) {
    unsigned byte = 0;
    for (size_t bit = 0; bit < 8; ++bit) {
      const T x = element<T>(a, i + bit);
      const T y = element<T>(b, (i + bit) * b_step);
      const bool outcomes[] = {(x < y), (x > y), x == y, x <= y, x >= y, (x < y) || (x > y)};
      byte |= unsigned{outcomes[static_cast<int>(kComparison)]} << bit;
    }
    to[i / 8] = static_cast<std::byte>(byte);
  }
}

auto find_comparison(const char* name, Comparison comparison, Type type) {
  using C = Comparison;
  if (type == Type::kI32 && comparison == C::kEqual) return compare_all<int32_t, C::kEqual>;
  check_type(name, type, {Type::kF32});
  constexpr std::array kLoops{
      compare_all<float, C::kLess>,           compare_all<float, C::kGreater>,
      compare_all<float, C::kEqual>,          compare_all<float, C::kLessOrEqual>,
      compare_all<float, C::kGreaterOrEqual>, compare_all<float, C::kUnequal>};
  return kLoops[static_cast<size_t>(comparison)];
}

// Neighbours are added, level by level. `terms` has room for one more.
float sum_pairwise(float* terms, size_t count) {
  for (; count > 1; count = (count + 1) / 2) {
    terms[count] = 0;
    for (size_t i = 0; 2 * i < count; ++i) terms[i] = terms[2 * i] + terms[2 * i + 1];
  }
  return terms[0];
}

void run_with_scalar(const char* name, Operation operation, Type type, const Footprint& to,
                     const Footprint& from, const void* scalar) {
  const Loop compute = find_loop<true>(name, operation, type);
  if (operation == Operation::kShiftLeft || operation == Operation::kShiftRight) {
    const int32_t shift = size_of(type) == 2 ? element<int16_t>(scalar) : element<int32_t>(scalar);
    check_range(name, "shift", shift, 0, 8 * size_of(type));
  }
  UnifiedBuffer& memory = issue(name, to, {from}, InPlace::kAllowed);
  const uint64_t step = to.block_stride == 1 && from.block_stride == 1 ? to.bytes : kBlock;
  for (uint32_t row = 0; row < to.rows; ++row) {
    for (uint64_t byte = 0; byte < to.bytes; byte += step) {
      compute(memory.data(locate(to, row, byte)), memory.data(locate(from, row, byte)), scalar,
              std::min(step, to.bytes - byte) / size_of(type));
    }
  }
}

}  // namespace

void binary(const char* name, Operation operation, Type type, const Local& to, const Local& a,
            const Local& b, int64_t count) {
  run_binary(name, operation, type, elements(name, to, type, count), elements(name, a, type, count),
             elements(name, b, type, count));
}

void binary(const char* name, Operation operation, Type type, const Strided& to, const Strided& a,
            const Strided& b, uint64_t mask, uint32_t repeats) {
  const auto footprint = [&](const Strided& operand) {
    return masked(name, operand, type, static_cast<int64_t>(mask), repeats);
  };
  run_binary(name, operation, type, footprint(to), footprint(a), footprint(b));
}

void with_scalar(const char* name, Operation operation, Type type, const Local& to,
                 const Local& from, const void* scalar, int64_t count) {
  run_with_scalar(name, operation, type, elements(name, to, type, count),
                  elements(name, from, type, count), scalar);
}

void with_scalar(const char* name, Operation operation, Type type, const Strided& to,
                 const Strided& from, const void* scalar, uint64_t mask, uint32_t repeats) {
  const auto lanes = static_cast<int64_t>(mask);
  run_with_scalar(name, operation, type, masked(name, to, type, lanes, repeats),
                  masked(name, from, type, lanes, repeats), scalar);
}

void absolute(Type type, const Local& to, const Local& from, int64_t count) {
  check_type("Abs", type, {Type::kF32});
  UnifiedBuffer& memory = issue("Abs", elements("Abs", to, type, count),
                                {elements("Abs", from, type, count)}, InPlace::kAllowed);
  for (size_t i = 0; i < static_cast<size_t>(count); ++i) {
    set_element(memory.data(to), i, std::fabs(element<float>(memory.data(from), i)));
  }
}

void axpy(Type type, const Local& to, const Local& from, const void* scalar, int64_t count) {
  check_type("Axpy", type, {Type::kF32});
  const Footprint target = elements("Axpy", to, type, count);
  UnifiedBuffer& memory = issue("Axpy", target, {target, elements("Axpy", from, type, count)},
                                InPlace::kAllowed, cost::kBinaryCycles);
  std::byte* y = memory.data(to);
  const std::byte* x = memory.data(from);
  const auto factor = element<float>(scalar);
  for (size_t i = 0; i < static_cast<size_t>(count); ++i) {
    set_element(y, i, element<float>(x, i) * factor + element<float>(y, i));
  }
}

void square_root(Type type, const Local& to, const Local& from, int64_t count) {
  check_type("Sqrt", type, {Type::kF32});
  UnifiedBuffer& memory =
      issue("Sqrt", elements("Sqrt", to, type, count), {elements("Sqrt", from, type, count)},
            InPlace::kAllowed, cost::kRootCycles);
  for (size_t i = 0; i < static_cast<size_t>(count); ++i) {
    set_element(memory.data(to), i, std::sqrt(element<float>(memory.data(from), i)));
  }
}

// The vendor builds this from scalar stores to the first block, an S_V flag and a chain of Adds.
void count_up(Type type, const Local& to, const void* first, int64_t count) {
  constexpr const char* kName = "CreateVecIndex";
  check_type(kName, type, {Type::kF32, Type::kI32});
  const Footprint all = elements(kName, to, type, count);
  const bool is_float = type == Type::kF32;
  // The stores compute in float, whatever the type.
  if (!is_float) check_range(kName, "first value", element<int32_t>(first), -(1 << 23), 1 << 23);
  Core& core = Core::current();
  UnifiedBuffer& memory = core.memory;
  memory.write(kName, kScalar, {to, std::min<uint64_t>(all.bytes, kBlock)});
  memory.scalar_accesses += std::min<uint64_t>(all.bytes, kBlock) / size_of(type);
  const Event stored{kScalar, kVector};
  const int id = core.flags.first_free_id(stored);
  core.flags.set(stored, id, memory.clocks);
  core.flags.wait(stored, id, memory.clocks);
  issue(kName, all, {}, InPlace::kRefused);
  for (int32_t i = 0; i < count; ++i) {
    const auto at = static_cast<size_t>(i);
    if (is_float) {
      set_element(memory.data(to), at, element<float>(first) + static_cast<float>(i));
    } else {
      set_element(memory.data(to), at, element<int32_t>(first) + i);
    }
  }
}

void compare(const char* name, Comparison comparison, Type type, const Local& to, const Local& a,
             const TensorOrScalar& b, int64_t count) {
  const auto compute = find_comparison(name, comparison, type);
  const Footprint first = elements(name, a, type, count);
  if (first.bytes % kRepeat != 0) {
    violate(rule::kRange, name, "'s count of ", count, " leaves a tail, which would be dropped");
  }
  UnifiedBuffer& memory = issue(
      name, bits(to, count), {first, b.scalar ? first : elements(name, b.tensor, type, count)},
      InPlace::kRefused, b.scalar ? cost::kUnaryCycles : cost::kBinaryCycles);
  compute(memory.data(to), memory.data(a), b.scalar ? b.scalar : memory.data(b.tensor),
          b.scalar ? 0 : 1, count);
}

void sum_repeats(Type type, const Local& to, int32_t to_stride, const Strided& from, int32_t mask,
                 int32_t repeats) {
  constexpr const char* kName = "WholeReduceSum";
  constexpr uint32_t kSize = sizeof(float);
  check_type(kName, type, {Type::kF32});
  check_range(kName, "dstRepStride", to_stride, 1, kRepeatLimit);
  const Footprint source = masked(kName, from, type, mask, repeats);
  const Footprint target{to, kSize, source.rows, static_cast<uint64_t>(to_stride) * kSize,
                         1,  kSize};
  UnifiedBuffer& memory = issue(kName, target, {source}, InPlace::kRefused, cost::kReductionCycles);
  for (uint32_t row = 0; row < source.rows; ++row) {
    float terms[kRepeat / kSize + 1];
    const auto count = static_cast<size_t>(mask);
    for (size_t i = 0; i < count; ++i) {
      terms[i] = element<float>(memory.data(locate(source, row, i * kSize)));
    }
    set_element(memory.data(locate(target, row, 0)), 0, sum_pairwise(terms, count));
  }
}

void sum_blocks(Type type, const Local& to, int32_t to_stride, const Strided& from, int32_t mask,
                int32_t repeats) {
  constexpr const char* kName = "BlockReduceSum";
  constexpr uint32_t kSize = sizeof(float);
  constexpr uint32_t kLanes = kBlock / kSize;
  check_type(kName, type, {Type::kF32});
  check_range(kName, "dstRepStride", to_stride, 1, kRepeatLimit);
  const Footprint source = masked(kName, from, type, mask, repeats);
  const auto lanes = static_cast<uint32_t>(mask);
  const uint32_t sums = (lanes + kLanes - 1) / kLanes;
  const Footprint target{to, sums * kSize, source.rows, static_cast<uint64_t>(to_stride) * kBlock};
  UnifiedBuffer& memory = issue(kName, target, {source}, InPlace::kRefused);
  for (uint32_t row = 0; row < source.rows; ++row) {
    for (uint32_t block = 0; block < sums; ++block) {
      float terms[kLanes + 1];
      std::memcpy(terms, memory.data(locate(source, row, block * kBlock)), kBlock);
      set_element(memory.data(locate(target, row, 0)), block,
                  sum_pairwise(terms, std::min(kLanes, lanes - block * kLanes)));
    }
  }
}

}  // namespace aclnn_ops::model
