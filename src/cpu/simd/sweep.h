// The loop of every element-wise gather and scatter.
//
// Each index is read once, checked and used in scalar registers. On Zen 5 that takes two thirds of
// the time of computing offsets in vectors, and less still than gather and scatter instructions,
// which Intel's Downfall microcode slows further.
#pragma once

#include "cpu/kernels.h"
#include "cpu/reductions.h"
#include "cpu/scout.h"
#include "cpu/simd/floats.h"

namespace aclnn_ops::cpu::ACLNN_OPS_ISA {

// What a sweep does with a slot and a value. Each access has `one(slot, value)`, and
// `step(find, values)` for kSweepStep values, where `find(i, slot)` points `slot` at the slot of
// the ith, or returns false if its index is bad. A gather's step is a type, with two ways to store.
template <class S, class V>
struct Access {
  using Slot = S;
  using Value = V;
  static constexpr bool kGathers = false;
};

// A step that takes its values one by one, in a loop whose body has kUnrolled of them.
template <int kUnrolled, class Action, class Find, class Value>
ACLNN_OPS_INLINE bool step_by(const Find& find, const Value* values) {
#pragma GCC unroll 1
  for (int64_t first = 0; first < kSweepStep; first += kUnrolled) {
    ACLNN_OPS_UNROLL
    for (int i = 0; i < kUnrolled; ++i) {
      typename Action::Slot* slot;
      if (!find(first + i, slot)) return false;
      Action::one(*slot, values[first + i]);
    }
  }
  return true;
}

// A step of an access to float32, on values of a half type.
template <class Action, class Find, class Half>
ACLNN_OPS_INLINE bool step_widened(const Find& find, const Half* values) {
  float wide[kSweepStep];
  for (int i = 0; i < kSweepStep; i += kLanes) store(wide + i, load_as<float>(values + i));
  asm("" : "+m"(wide));  // Elements come cheaper from memory than out of a vector.
  return Action::step(find, wide);
}

template <class T, class Op>
struct Update : Access<T, T> {
  ACLNN_OPS_INLINE static void one(T& slot, T value) { slot = Op::apply(slot, value); }

  // Unrolling in full is worth its code only for the common and the quick operations.
  template <class Find>
  ACLNN_OPS_INLINE static bool step(const Find& find, const T* values) {
    constexpr bool kInFull =
        std::is_same_v<T, float> || std::is_same_v<Op, Overwrite> || std::is_same_v<Op, Add>;
    return step_by<kInFull ? kSweepStep : 4, Update>(find, values);
  }
};

template <class Index, class Action, Addressing kAddressing, Negative kNegative>
bool sweep(const Sweep& work) {
  using Slot = typename Action::Slot;
  using Value = typename Action::Value;
  const int64_t size = work.range.size;
  const int64_t scale = work.scale, columns = work.columns, upcoming_step = work.upcoming_step;
  const int64_t index_ahead = work.index.ahead, values_ahead = work.values.ahead;
  const bool streams = Action::kGathers && work.stores == Stores::kStreaming;
  const char *upcoming_data = work.upcoming[0], *upcoming_out = work.upcoming[1];
  int64_t requested = 0;

  // A skipped index is sent to a spare slot, which takes no branch. A gather finds the fill there.
  // There are several, so that one skipped update need not wait for the one before it.
  Slot spares[kSweepStep] = {};
  if constexpr (kNegative == Negative::kSkip) {
    if constexpr (Action::kGathers) {
      for (Slot& spare : spares) spare = static_cast<Slot>(work.fill);
    }
    asm volatile("" : : "r"(spares) : "memory");  // They are reached from `slots`.
  }

  const bool requests_more = work.scouts || upcoming_step > kLine;  // One test for two rare things.
  Scout scout{work, sizeof(Index), sizeof(Slot), 0, 0};
  if (work.scouts) scout.advance(Scout::kLead);

  for (int64_t r = 0; r < work.rows; ++r) {
    const auto* index = reinterpret_cast<const Index*>(work.index.data + r * work.index.pitch);
    auto* values = reinterpret_cast<Value*>(work.values.data + r * work.values.pitch);
    auto* slots = reinterpret_cast<Slot*>(work.slots + r * work.slots_pitch);
    const int64_t* pattern = work.pattern;
    const auto find = [&](int64_t i, Slot*& slot) __attribute__((always_inline)) {
      int64_t at = index[i];
      if (__builtin_expect(!resolve<kNegative>(at, size), false)) return false;
      int64_t offset = at;
      if constexpr (kAddressing != Addressing::kLane) {
        offset = static_cast<uint64_t>(at) * scale;  // One to skip may overflow.
      }
      if constexpr (kAddressing == Addressing::kPattern) offset += uint64_t(pattern[i]);
      if constexpr (kNegative == Negative::kSkip) {
        const bool takes_turns = !Action::kGathers && kAddressing != Addressing::kStrip;
        const intptr_t gap = reinterpret_cast<intptr_t>(spares) - reinterpret_cast<intptr_t>(slots);
        const int64_t spare = (gap >> __builtin_ctz(sizeof(Slot))) + (takes_turns ? i & 3 : 0);
        offset = unless_negative(at, offset, spare);
      }
      slot = kAddressing == Addressing::kStrip ? slots + offset + i : slots + offset;
      return true;
    };

    int64_t left = columns;
    for (; left >= kSweepStep; left -= kSweepStep, index += kSweepStep, values += kSweepStep) {
      for (size_t byte = 0; byte < kSweepStep * sizeof(Index); byte += kLine) {
        prefetch(index, index_ahead + byte);
      }
      const auto request_values = [&]() __attribute__((always_inline)) {
        for (size_t byte = 0; byte < kSweepStep * sizeof(Value); byte += kLine) {
          prefetch(values, values_ahead + byte);
        }
      };
      const auto request_upcoming = [&](int64_t byte) __attribute__((always_inline)) {
        if constexpr (kAddressing != Addressing::kStrip) {
          prefetch(upcoming_data, requested + byte);
          if (!Action::kGathers) prefetch(upcoming_out, requested + byte);
        }
      };
      request_upcoming(0);  // Asking for a line twice is cheaper than finding out.
      if (__builtin_expect(requests_more, false)) {
        for (int64_t byte = kLine; byte < upcoming_step; byte += kLine) request_upcoming(byte);
        if (work.scouts) scout.advance(kSweepStep);
      }
      requested += upcoming_step;
      if constexpr (Action::kGathers) {
        typename Action::Step step;
        if (!step.fetch(find)) return false;
        if (__builtin_expect(streams, false)) {
          step.stream_to(values);
        } else {
          request_values();
          step.store_to(values);
        }
      } else {
        request_values();
        if (!Action::step(find, values)) return false;
      }
      if constexpr (kAddressing == Addressing::kStrip) slots += kSweepStep;
      if constexpr (kAddressing == Addressing::kPattern) {
        slots = reinterpret_cast<Slot*>(reinterpret_cast<char*>(slots) + work.pattern_shift);
        pattern += work.pattern_shift ? 0 : kSweepStep;
      }
      // Keeps the compiler from giving each of the step's elements a pointer of its own.
      asm("" : "+r"(slots), "+r"(index), "+r"(values));
    }
    if (__builtin_expect(requests_more, false) && work.scouts) scout.advance(left);
    // A row that is not aligned ends in one more line.
    prefetch(index + left, index_ahead - 1);
    if (!streams) prefetch(values + left, values_ahead - 1);
#pragma GCC unroll 1
    for (int64_t i = 0; i < left; ++i) {
      Slot* slot;
      if (!find(i, slot)) return false;
      Action::one(*slot, values[i]);
    }
  }
  return true;
}

template <class Action>
Sweeper sweeper(const SweepKind& kind) {
  const auto with_index = [&](auto index) {
    return with_negative(kind.negative, [&](auto negative) -> Sweeper {
      using Index = decltype(index);
      constexpr Negative kNegative = decltype(negative)::value;
      constexpr Addressing kLane = Addressing::kLane, kStrip = Addressing::kStrip;
      if (kind.addressing == kLane) return sweep<Index, Action, kLane, kNegative>;
      if (kind.addressing == kStrip) return sweep<Index, Action, kStrip, kNegative>;
      return sweep<Index, Action, Addressing::kPattern, kNegative>;
    });
  };
  return kind.index_type == ACL_INT32 ? with_index(int32_t{}) : with_index(int64_t{});
}

}  // namespace aclnn_ops::cpu::ACLNN_OPS_ISA
