// A tile of a scatter while it is updated, and the loops in which the scalar unit applies updates.
#pragma once

#include "kernels/combine.h"
#include "kernels/update_list.h"

namespace aclnn_ops::ascend {

// The ways to apply one update. Each has put(place, value).
template <class T, Combine kCombine>
struct PlainUpdater {
  AscendC::LocalTensor<T> totals;

  __aicore__ inline void put(uint32_t place, T value) const {
    if constexpr (kCombine != Combine::kOverwrite) {
      value = combined(kCombine, totals.GetValue(place), value);
    }
    totals.SetValue(place, value);
  }
};

// A slot's first update replaces its old value.
template <class T>
struct ReplacingUpdater {
  Combine combine;
  AscendC::LocalTensor<T> totals;
  Ints hits;

  __aicore__ inline void put(uint32_t place, T value) const {
    if (hits.GetValue(place) == 0) {
      hits.SetValue(place, 1);
    } else {
      value = combined(combine, totals.GetValue(place), value);
    }
    totals.SetValue(place, value);
  }
};

struct MeanUpdater {
  const Update& how;
  AscendC::LocalTensor<float> totals;
  Ints hits;
  AscendC::LocalTensor<float> errors;

  struct State {
    int32_t hits;
    float sum;
    float error;
  };

  // Only a slot that is hit gets scaled, so the others keep their bits.
  __aicore__ inline State get(uint32_t place) const {
    const int32_t count = hits.GetValue(place);
    if (count > 0) return {count, totals.GetValue(place), errors.GetValue(place)};
    return {0, how.include_self ? totals.GetValue(place) * how.scale : -0.0f, 0};
  }

  __aicore__ inline void add(State& state, float value) const {
    ++state.hits;
    add_with_compensation(state.sum, state.error, value * how.scale);
  }

  __aicore__ inline void set(uint32_t place, const State& state) const {
    hits.SetValue(place, state.hits);
    totals.SetValue(place, state.sum);
    errors.SetValue(place, state.error);
  }

  __aicore__ inline void put(uint32_t place, float value) const {
    State state = get(place);
    add(state, value);
    set(place, state);
  }
};

// These two take updates that all go to one slot, and keep it in registers meanwhile.
template <class T>
struct OneSlot {
  Combine combine;
  bool replaces;
  T total;

  __aicore__ inline void put(uint32_t, T value) {
    total = replaces ? value : combined(combine, total, value);
    replaces = combine == Combine::kOverwrite;
  }
};

struct OneMean {
  const MeanUpdater& updater;
  MeanUpdater::State state;

  __aicore__ inline void put(uint32_t, float value) { updater.add(state, value); }
};

class Totals {
 public:
  __aicore__ inline Totals(const Update& how, const TotalsSpaces& spaces)
      : how_(how),
        totals_(allocate(spaces.wide)),
        hits_(allocate_ints(spaces.hits)),
        errors_(allocate(spaces.errors)) {}

  // The tile itself, or its float32 copy.
  __aicore__ inline const Bytes& elements() const { return totals_; }

  // start() and finish() run on the vector unit.
  __aicore__ inline void start(const Bytes& tile, int32_t places) {
    if (how_.widened) {
      widen_halves(how_.type, totals_, tile, places);
    } else {
      totals_ = tile;
    }
    if (how_.counts_hits) clear(as<uint8_t>(hits_), places * 4);
  }

  __aicore__ inline void finish(const Bytes& tile, int32_t places) const {
    if (how_.mean) divide_by_hits(places);
    if (how_.widened) round_to_halves(how_.type, tile, totals_, places);
  }

  __aicore__ inline void apply(const UpdateList& list) const {
    run_as_scalar_type(how_.type, ToPlaces{*this, list});
  }

  // The same for a list whose places are all 0, and are not read.
  __aicore__ inline void apply_to_first(const UpdateList& list) const {
    if (!how_.mean) return run_as_scalar_type(how_.type, ToFirst{*this, list});
    const MeanUpdater updater = mean_updater();
    OneMean slot{updater, updater.get(0)};
    visit<float, false>(list, slot);
    updater.set(0, slot.state);
  }

 private:
  struct ToPlaces {
    const Totals& tile;
    const UpdateList& list;

    template <class T, Combine kCombine>
    __aicore__ inline void plainly() const {
      const PlainUpdater<T, kCombine> updater{as<T>(tile.totals_)};
      tile.visit<T, true>(list, updater);
    }

    template <class T>
    __aicore__ inline void run() const {
      const Update& how = tile.how_;
      if (how.mean) {
        const MeanUpdater updater = tile.mean_updater();
        return tile.visit<float, true>(list, updater);
      }
      if (!how.include_self) {
        const ReplacingUpdater<T> updater{how.combine, as<T>(tile.totals_), tile.hits_};
        return tile.visit<T, true>(list, updater);
      }
      if (how.combine == Combine::kOverwrite) return plainly<T, Combine::kOverwrite>();
      if (how.combine == Combine::kAdd) return plainly<T, Combine::kAdd>();
      if (how.combine == Combine::kMultiply) return plainly<T, Combine::kMultiply>();
      if (how.combine == Combine::kMax) return plainly<T, Combine::kMax>();
      plainly<T, Combine::kMin>();
    }
  };

  struct ToFirst {
    const Totals& tile;
    const UpdateList& list;

    template <class T>
    __aicore__ inline void run() const {
      const Update& how = tile.how_;
      OneSlot<T> slot{how.combine, how.combine == Combine::kOverwrite,
                      as<T>(tile.totals_).GetValue(0)};
      if (!how.include_self) {
        slot.replaces = tile.hits_.GetValue(0) == 0;
        tile.hits_.SetValue(0, 1);
      }
      tile.visit<T, false>(list, slot);
      as<T>(tile.totals_).SetValue(0, slot.total);
    }
  };

  __aicore__ inline MeanUpdater mean_updater() const {
    return {how_, as<float>(totals_), hits_, as<float>(errors_)};
  }

  template <class T, bool kReadsPlaces, class Updater>
  __aicore__ inline void visit(const UpdateList& list, Updater& updater) const {
    Four<uint16_t> places{};
    Four<T> values{};
    if (how_.constant) values.read(list.values, 0, 4);
    for (int32_t batch = 0; batch < list.batches; ++batch) {
      for (int32_t row = 0; row < list.rows; ++row) {
        const int32_t first = batch * list.pitches.batch + row * list.pitches.row;
        for (int32_t column = 0; column < list.columns; column += 4) {
          const int32_t count = list.columns - column;
          if (kReadsPlaces) places.read(list.places, first + column, count);
          if (!how_.constant) values.read(list.values, first + column, count);
          for (int32_t i = 0; i < 4 && i < count; ++i) {
            updater.put(static_cast<uint16_t>(places.elements[i] - list.bias), values.elements[i]);
          }
        }
      }
    }
  }

  // The sums are scaled, and so must the counts be. A slot without hits is divided by 1.
  __aicore__ inline void divide_by_hits(int32_t places) const {
    const auto divisors = as<float>(hits_);
    const auto missed = as<int32_t>(errors_);
    multiply(missed, hits_, -1, places);
    add(missed, 1, places);
    convert(as<float>(missed), missed, RoundMode::CAST_RINT, places);
    if (how_.include_self) add(hits_, 1, places);
    convert(divisors, hits_, RoundMode::CAST_RINT, places);
    scale_floats(as<uint8_t>(divisors), how_.scale, places);
    AscendC::Max(divisors, divisors, as<float>(missed), places);
    vector_barrier();
    AscendC::Div(as<float>(totals_), as<float>(totals_), divisors, places);
    vector_barrier();
  }

  const Update& how_;
  Bytes totals_;
  Ints hits_;
  Bytes errors_;
};

}  // namespace aclnn_ops::ascend
