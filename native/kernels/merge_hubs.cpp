// The second launch of a segment operator. All pieces of a hub fit the unified buffer at once, as
// the rows of a grid for each plane.
#include "kernels/index_report.h"
#include "kernels/launch.h"
#include "kernels/segments/results.h"

namespace aclnn_ops::ascend::segments {

class HubMerger {
 public:
  __aicore__ inline HubMerger(const Tiling& tiling, const Addresses& at)
      : tiling_(tiling),
        at_(at),
        pitch_(tiling.grids.pitch),
        results_(tiling, at),
        records_(allocate(tiling.spaces.records)),
        grids_(allocate(tiling.spaces.pieces)),
        counts_(allocate_floats(tiling.spaces.piece_rows)),
        blocks_(allocate_floats(tiling.spaces.piece_blocks)) {}

  // After a fault the records may name pieces that were never written, so nothing is merged.
  __aicore__ inline void run(const Strip& strip, const Range& cells, const Report& report) {
    load_records(cells);
    for (int64_t cell = cells.begin; cell < cells.end; ++cell) {
      if (field(cell, kHub) < 0) continue;
      if (!is_sound_ && report.forbids_writing()) return;
      is_sound_ = true;
      const int64_t last = field(cell, kLastCell);
      if (last >= cells.end) load_records({cells.end, last + 1});
      merge(strip, cell, last);
    }
  }

  __aicore__ inline void close() { results_.close(); }

 private:
  __aicore__ inline void load_records(const Range& cells) const {
    const auto first = static_cast<int32_t>(cells.begin) * kRecordBytes;
    wait_for<HardEvent::S_MTE2>();
    load(records_[first], global<uint8_t>(at_.records)[first],
         static_cast<int32_t>(cells.end - cells.begin) * kRecordBytes);
    wait_for<HardEvent::MTE2_S>();
  }

  __aicore__ inline int64_t field(int64_t cell, Field which) const {
    return as<int64_t>(records_).GetValue(static_cast<int32_t>(cell) * kRecordFields + which);
  }

  __aicore__ inline Floats plane(int32_t which) const {
    return as<float>(grids_[which * tiling_.spaces.pieces.bytes]);
  }
  __aicore__ inline Grid grid(Plane which) const { return {plane(which), pitch_}; }

  __aicore__ inline void fold(Plane which, int16_t pieces) const {
    const Folding planes[] = {{results_.plane(which), plane(which)}};
    fold_groups(tiling_.fold, planes, &pieces, 1, pitch_);
  }

  __aicore__ inline void merge(const Strip& strip, int64_t first, int64_t last) {
    int64_t rows = 0;
    const int16_t pieces = load_pieces(strip, first, last, rows);
    if (pieces == 0) {
      results_.fill(0, 1);
    } else {
      if (tiling_.fold == Fold::kMoments) merge_moments(pieces, rows);
      fold(kTotal, pieces);
      results_.set_first_count(rows);
      results_.finish(1);
    }
    results_.store(field(first, kHub), 1, strip);
  }

  // Loads the pieces that have rows, a run of neighbours at a time. Returns how many there are.
  __aicore__ inline int16_t load_pieces(const Strip& strip, int64_t first, int64_t last,
                                        int64_t& rows) const {
    const bool moments = tiling_.fold == Fold::kMoments;
    wait_for<HardEvent::V_MTE2>();
    if (moments) wait_for<HardEvent::V_S>();
    int32_t pieces = 0;
    for (int64_t cell = first, run = 0; cell <= last; ++cell) {
      const int64_t count = field(cell, cell == first ? kFirstRows : kLaterRows);
      if (count > 0) {
        if (moments) counts_.SetValue(pieces, static_cast<float>(count));
        rows += count;
        ++pieces;
        ++run;
      }
      if (run == 0 || (count > 0 && cell > first && cell < last)) continue;
      const int64_t end = count > 0 ? cell + 1 : cell;
      Box box = piece_box(tiling_, at_.pieces, cell == first, end - run, strip);
      box.rows = static_cast<int32_t>(run);
      load_box(grids_[(pieces - box.rows) * pitch_ * 4], box,
               {tiling_.spaces.pieces.bytes / 4, pitch_});
      run = 0;
    }
    wait_for<HardEvent::MTE2_V>();
    if (moments) wait_for<HardEvent::S_V>();
    return static_cast<int16_t>(pieces);
  }

  // Moves all deviations to the first piece's pivot. Each piece's squares then grow by its count
  // times the square of its mean's distance from the hub's.
  __aicore__ inline void merge_moments(int16_t pieces, int64_t rows) const {
    const Grid counts = spread_numbers(blocks_, counts_, pieces);
    const Grid distances = grid(kPivot);
    const Floats pivot = results_.plane(kPivot);
    const Floats mean = results_.plane(kTotal);
    ascend::copy(pivot, distances.data, pitch_);
    apply<Op::kSub>(distances, distances, {pivot, 0}, pieces, pitch_);
    apply<Op::kMul>(distances, distances, counts, pieces, pitch_);
    apply<Op::kAdd>(grid(kDeviations), grid(kDeviations), distances, pieces, pitch_);
    apply<Op::kDiv>(distances, grid(kDeviations), counts, pieces, pitch_);
    fold(kDeviations, pieces);
    AscendC::Muls(mean, results_.plane(kDeviations), 1.0f / static_cast<float>(rows), pitch_);
    vector_barrier();
    apply<Op::kSub>(distances, distances, {mean, 0}, pieces, pitch_);
    apply<Op::kMul>(distances, distances, distances, pieces, pitch_);
    apply<Op::kMul>(distances, distances, counts, pieces, pitch_);
    apply<Op::kAdd>(grid(kSquares), grid(kSquares), distances, pieces, pitch_);
    fold(kSquares, pieces);
  }

  const Tiling& tiling_;
  const Addresses& at_;
  int32_t pitch_;
  Results results_;
  Bytes records_;
  Bytes grids_;
  Floats counts_;  // Each piece's rows,
  Floats blocks_;  // and a block for each.
  bool is_sound_ = false;
};

__global__ __vector__ void merge_hubs(GM_ADDR out, GM_ADDR mean, GM_ADDR faults, GM_ADDR records,
                                      GM_ADDR pieces, int32_t checked, Tiling tiling) {
  AscendC::TPipe pipe;
  const Report report(faults, true);
  // If a check stopped the first launch, there are no records either.
  if (checked != 0 && report.forbids_writing()) return;
  const Addresses at{nullptr, nullptr, out, mean, records, pieces};
  HubMerger merger(tiling, at);
  finish_set_up();

  Strip strip{};
  Range cells{};
  for (Shares shares(tiling); shares.next(strip, cells);) merger.run(strip, cells, report);
  merger.close();
}

void launch_merge(const Tiling& tiling, const Call& call, int cores) {
  merge_hubs<<<cores, nullptr, call.stream>>>(call.out, call.mean, call.report, call.records,
                                              call.pieces, call.checked, tiling);
  end_launch("merge_hubs");
}

}  // namespace aclnn_ops::ascend::segments
