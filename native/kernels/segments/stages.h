// Loads the rows of many segments into a stage, and reduces one stage while the next one loads.
//
// A stage holds whole segments. One that is too long for that is cut into groups from its start,
// and each group begins a stage. So a segment's bits do not depend on what shares its stage.
#pragma once

#include "kernels/floats.h"
#include "kernels/segments/carry.h"
#include "kernels/segments/lists.h"

namespace aclnn_ops::ascend::segments {

// What a range of members is.
struct Target {
  enum Kind { kSegment, kFirstPiece, kLaterPiece } kind;
  int64_t number;  // Of the segment, or of the piece's cell.
};

class Stages {
 public:
  __aicore__ inline Stages(const Tiling& tiling, const Addresses& at, CheckedLists& lists)
      : tiling_(tiling),
        at_(at),
        pitch_(tiling.grids.pitch),
        lists_(lists),
        results_(tiling, at),
        carry_(tiling),
        widened_(allocate_floats(tiling.spaces.widened)),
        deviations_(allocate_floats(tiling.spaces.deviations)),
        weights_(allocate_floats(tiling.spaces.weights)),
        weight_blocks_(allocate_floats(tiling.spaces.weight_blocks)) {
    inputs_.open(tiling.spaces.inputs);
    picks_.open(tiling.spaces.picks);
  }

  // No stage may be waiting.
  __aicore__ inline void set_strip(const Strip& strip) {
    strip_ = strip;
    if (tiling_.lists.range.slots == 0) return;
    table_ =
        at_.input + (strip.slab * tiling_.input_slab_pitch + strip.first) * tiling_.input_bytes;
  }

  // The segment of the next members. From position `padding` on, its members are skipped.
  __aicore__ inline void set_segment(int64_t segment, int64_t padding) {
    segment_ = segment;
    padding_ = padding;
  }

  // Takes the members that follow the last ones, and returns how many were not skipped.
  // All is inlined, so each call of advance() in the source is another copy of most of the kernel.
  __aicore__ inline int64_t add(const Range& members, const Target& target) {
    const int64_t room = tiling_.grids.rows;
    int64_t rows = 0;
    int64_t position = members.begin;
    do {
      const int64_t left = members.end - position;
      if (!may_join(filling(), left, target)) advance();
      if (filling().groups == 0) {
        const Stage::Start last = position > members.begin ? Stage::kLastOfMany : Stage::kWhole;
        begin_stage(position, target, left > room ? Stage::kCarried : last);
      }
      rows += add_group(position, static_cast<int32_t>(lesser(left, room)));
      position += room;
    } while (position < members.end);
    return rows;
  }

  __aicore__ inline void flush() {
    while (filling().groups + waiting().groups > 0) advance();
  }

  __aicore__ inline void close() {
    inputs_.close();
    picks_.close();
    results_.close();
  }

 private:
  struct Stage {
    enum Start { kWhole, kCarried, kLastOfMany } start;  // What its first group is.
    Target target;                                       // Of that group.
    int64_t position;                                    // Of its first member.
    int32_t members = 0;
    int32_t rows = 0;
    int32_t groups = 0;
    Bytes input;
    AscendC::LocalTensor<uint32_t> picks;  // Where each row's weight lies, if some are skipped.
    int16_t counts[kMaxStageRows];         // Each group's rows.
  };

  __aicore__ inline bool is_weighted() const { return tiling_.weight_bytes > 0; }
  __aicore__ inline bool picks_weights() const { return tiling_.spaces.picks.count > 0; }
  __aicore__ inline Stage& filling() { return stages_[filling_]; }
  __aicore__ inline Stage& waiting() { return stages_[1 - filling_]; }

  // A hub's piece has a stage to itself.
  __aicore__ inline bool may_join(const Stage& stage, int64_t members, const Target& target) const {
    return stage.groups > 0 && stage.groups < tiling_.grids.results &&
           members <= tiling_.grids.rows - stage.members && stage.target.kind == Target::kSegment &&
           target.kind == Target::kSegment;
  }

  __aicore__ inline void begin_stage(int64_t position, const Target& target, Stage::Start start) {
    Stage& stage = filling();
    stage.start = start;
    stage.target = target;
    stage.position = position;
    stage.input = inputs_.acquire();
    if (picks_weights()) stage.picks = as<uint32_t>(picks_.begin());
  }

  // Gives a row the weight of a member of the group that is being added.
  __aicore__ inline static void pick(const Stage& stage, int32_t row, int32_t member) {
    stage.picks.SetValue(row, static_cast<uint32_t>(stage.members + member) * 4);
  }

  __aicore__ inline void load_rows(const Bytes& to, int64_t offset, int32_t rows) const {
    const int32_t size = tiling_.input_bytes;
    load_box(to, {table_ + offset * size, size, 1, rows, strip_.columns, 0, tiling_.width},
             {0, pitch_});
  }

  // Without an index or padding, advance() loads all of a stage's rows at once.
  __aicore__ inline int32_t add_group(int64_t position, int32_t members) {
    Stage& stage = filling();
    const Lists& lists = tiling_.lists;
    const int32_t size = tiling_.input_bytes;
    const auto used = static_cast<int32_t>(within(padding_ - position, 0, members));
    int32_t row = stage.rows;
    if (lists.index_bytes > 0) {
      for (int32_t i = 0; i < used; ++i) {
        const int64_t source = lists_.next_row();
        if (source < 0) continue;
        load(stage.input[row * pitch_ * size],
             global<uint8_t>(table_ + source * tiling_.width * size), strip_.columns * size);
        if (picks_weights()) pick(stage, row, i);
        ++row;
      }
      lists_.skip_padding(members - used);
    } else {
      if (lists.length_bytes > 0 && used > 0) {
        const int64_t first = position - segment_ * lists.length;
        load_rows(stage.input[row * pitch_ * size],
                  segment_ * tiling_.batch_pitch + first * tiling_.width, used);
        for (int32_t i = 0; i < used && picks_weights(); ++i) pick(stage, row + i, i);
      }
      row += used;
    }
    const int32_t added = row - stage.rows;
    stage.counts[stage.groups++] = static_cast<int16_t>(added);
    stage.members += members;
    stage.rows = row;
    return added;
  }

  // Ends the stage that is filling, and reduces the one before it.
  __aicore__ inline void advance() {
    const Stage& stage = filling();
    reduce(waiting());
    if (stage.groups == 0) return;
    if (stage.rows > 0 && tiling_.lists.index_bytes + tiling_.lists.length_bytes == 0) {
      load_rows(stage.input, stage.position * tiling_.width, stage.rows);
    }
    if (stage.rows > 0 && is_weighted()) {
      load(stage.input[tiling_.weights_at],
           global<uint8_t>(at_.weights)[stage.position * tiling_.weight_bytes],
           stage.members * tiling_.weight_bytes);
    }
    wait_for<HardEvent::MTE2_V>();
    filling_ = 1 - filling_;
  }

  __aicore__ inline void reduce(Stage& stage) {
    if (stage.groups == 0) return;
    results_.set_counts(stage.counts, stage.groups);
    if (stage.rows > 0) fold(stage);
    inputs_.release();
    if (picks_weights()) picks_.end();

    int64_t first_rows = stage.counts[0];
    if (stage.start != Stage::kWhole) carry_.add(results_, stage.counts[0]);
    if (stage.start == Stage::kLastOfMany) first_rows = carry_.give_back(results_);
    if (stage.start != Stage::kCarried) store(stage, first_rows);
    stage.members = stage.rows = stage.groups = 0;
  }

  __aicore__ inline void fold(const Stage& stage) const {
    Floats rows = as<float>(stage.input);
    if (tiling_.input_bytes < 4) {
      rows = widened_;
      widen_to_floats(tiling_.input_type, rows, stage.input, stage.rows * pitch_);
    }
    if (is_weighted()) {
      apply<Op::kMul>({rows, pitch_}, {rows, pitch_}, weights_of(stage), stage.rows, pitch_);
    }
    if (tiling_.fold == Fold::kMoments) return measure(stage, rows);
    const Folding planes[] = {{results_.plane(kTotal), rows}};
    fold_groups(tiling_.fold, planes, stage.counts, stage.groups, pitch_);
  }

  __aicore__ inline Grid weights_of(const Stage& stage) const {
    const int32_t room = tiling_.spaces.weights.bytes / 4;
    Floats weights = as<float>(stage.input[tiling_.weights_at]);
    if (tiling_.weight_bytes < 4) {
      widen_to_floats(tiling_.weights_type, weights_, as<uint8_t>(weights), stage.members);
      weights = weights_;
    }
    if (picks_weights()) {
      Handover::publish();
      AscendC::Gather(weights_[room], weights, stage.picks, 0, static_cast<uint32_t>(stage.rows));
      vector_barrier();
      weights = weights_[room];
    }
    return spread_numbers(weight_blocks_, weights, stage.rows);
  }

  // Deviations from a group's first row make a constant exact, and a large mean harmless.
  __aicore__ inline void measure(const Stage& stage, const Floats& rows) const {
    const Floats squares = deviations_[tiling_.spaces.deviations.bytes / 4];
    for (int32_t i = 0, first = 0; i < stage.groups; first += stage.counts[i++]) {
      if (stage.counts[i] == 0) continue;
      const Floats top = rows[first * pitch_];
      move(results_.plane(kPivot)[i * pitch_], top, pitch_);
      ascend::apply_down<Op::kSub>({deviations_[first * pitch_], pitch_}, {top, pitch_}, {top, 0},
                                   stage.counts[i], pitch_);
    }
    vector_barrier();
    apply<Op::kMul>(squares, deviations_, deviations_, stage.rows * pitch_);
    const Folding planes[] = {{results_.plane(kTotal), rows},
                              {results_.plane(kDeviations), deviations_},
                              {results_.plane(kSquares), squares}};
    fold_groups(Fold::kSum, planes, stage.counts, stage.groups, pitch_);
    results_.centre(squares, stage.groups);
  }

  __aicore__ inline void store(const Stage& stage, int64_t first_rows) {
    if (stage.target.kind != Target::kSegment) {
      const bool is_first = stage.target.kind == Target::kFirstPiece;
      if (first_rows > 0) results_.store_piece(is_first, stage.target.number, strip_);
      return;
    }
    results_.finish(stage.groups);
    for (int32_t i = 0, empty = 0; i <= stage.groups; ++i) {
      if (i < stage.groups && (i == 0 ? first_rows : stage.counts[i]) == 0) {
        ++empty;
      } else if (empty > 0) {
        results_.fill(i - empty, empty);
        empty = 0;
      }
    }
    results_.store(stage.target.number, stage.groups, strip_);
  }

  const Tiling& tiling_;
  const Addresses& at_;
  int32_t pitch_;
  CheckedLists& lists_;
  Results results_;
  Carry carry_;
  Buffers<HardEvent::V_MTE2> inputs_;
  Handover picks_;
  Floats widened_;
  Floats deviations_;  // And their squares.
  Floats weights_;     // Widened, and then picked.
  Floats weight_blocks_;
  Strip strip_{};
  GM_ADDR table_ = nullptr;  // The strip in the first row.
  int64_t segment_ = 0;
  int64_t padding_ = 0;
  Stage stages_[2];
  int32_t filling_ = 0;
};

}  // namespace aclnn_ops::ascend::segments
