// The first launch of a segment operator: whole segments, and the pieces of hubs.
#include "kernels/launch.h"
#include "kernels/segments/stages.h"

namespace aclnn_ops::ascend::segments {

// Takes this core's cells to the stages, and keeps their records.
class CellWalker {
 public:
  __aicore__ inline CellWalker(const Tiling& tiling, const Addresses& at, GM_ADDR offsets,
                               CheckedLists& lists)
      : tiling_(tiling),
        at_(at),
        lists_(lists),
        search_(tiling.lists, offsets),
        stages_(tiling, at, lists),
        records_(as<int64_t>(allocate(tiling.spaces.records))) {}

  __aicore__ inline void run(const Strip& strip, const Range& cells) {
    cells_ = cells;
    places_ = {cells.begin * tiling_.cell_places, cells.end * tiling_.cell_places};
    keeps_records_ = tiling_.may_have_hubs && strip.slab == 0 && strip.first == 0;
    for (int64_t cell = cells.begin; keeps_records_ && cell < cells.end; ++cell) {
      record(cell, kHub, -1);
    }
    stages_.set_strip(strip);
    walk(search_.find(places_));
    stages_.flush();
    if (!keeps_records_) return;
    wait_for<HardEvent::S_MTE3>();
    store(global<uint8_t>(at_.records)[cells.begin * kRecordBytes], as<uint8_t>(records_),
          static_cast<int32_t>(cells.end - cells.begin) * kRecordBytes);
  }

  __aicore__ inline void close() { stages_.close(); }

 private:
  __aicore__ inline bool is_hub(const Range& members) const {
    return members.end - members.begin > tiling_.longest_whole;
  }

  // The first member that belongs to `place` or later, given the first segment that does.
  __aicore__ inline int64_t member_at(int64_t place, int64_t segment) const {
    const Range before = lists_.peek_offsets(segment > 0 ? segment - 1 : 0, segment);
    return is_hub(before) ? within(place - (segment - 1), before.begin, before.end) : before.end;
  }

  // The segment before the first is visited too, as it may be a hub that reaches into these cells.
  // Each of the others gets a result here, so that no fault leaves one unwritten: a hub, or a
  // segment that is out of place, gets that of no rows.
  __aicore__ inline void walk(const Range& segments) {
    const int64_t first = segments.begin > 0 ? segments.begin - 1 : 0;
    lists_.start_segments({first, segments.end});
    Range left{member_at(places_.begin, segments.begin), member_at(places_.end, segments.end)};
    lists_.start_index(left);
    bool in_order = true;
    Range members{0, lists_.next_offset()};
    for (int64_t segment = first; segment < segments.end; ++segment) {
      members = {members.end, lists_.next_offset()};
      stages_.set_segment(segment, lists_.without_padding(segment, members));
      in_order = in_order && members.begin >= 0 && members.end >= 0;
      const bool is_shared = is_hub(members);
      if (segment < segments.begin && !is_shared) continue;
      Range own = members;
      if (is_shared) {
        own = {within(places_.begin - segment, members.begin, members.end),
               within(places_.end - segment, members.begin, members.end)};
      }
      // If a segment is out of place, a bad offset is still to come.
      in_order = in_order && own.begin == left.begin && own.end <= left.end;
      if (segment >= segments.begin) {
        stages_.add({left.begin, in_order && !is_shared ? own.end : left.begin},
                    {Target::kSegment, segment});
      }
      if (!in_order) continue;
      if (is_shared) add_pieces(segment, members, own);
      left.begin = own.end;
    }
  }

  __aicore__ inline void add_pieces(int64_t segment, const Range& members, const Range& own) {
    for (int64_t position = own.begin; position < own.end;) {
      const int64_t cell = (position + segment) / tiling_.cell_places;
      const Range piece{position, lesser(own.end, (cell + 1) * tiling_.cell_places - segment)};
      const bool is_first = position == members.begin;
      const int64_t rows =
          stages_.add(piece, {is_first ? Target::kFirstPiece : Target::kLaterPiece, cell});
      position = piece.end;
      if (!keeps_records_) continue;
      record(cell, is_first ? kFirstRows : kLaterRows, rows);
      if (!is_first) continue;
      record(cell, kHub, segment);
      record(cell, kLastCell, (members.end - 1 + segment) / tiling_.cell_places);
    }
  }

  __aicore__ inline void record(int64_t cell, Field field, int64_t value) const {
    records_.SetValue(static_cast<int32_t>(cell - cells_.begin) * kRecordFields + field, value);
  }

  const Tiling& tiling_;
  const Addresses& at_;
  CheckedLists& lists_;
  SegmentSearch search_;
  Stages stages_;
  AscendC::LocalTensor<int64_t> records_;
  Range cells_{};
  Range places_{};
  bool keeps_records_ = false;  // They are the same for every strip.
};

__global__ __vector__ void reduce_segments(GM_ADDR input, GM_ADDR offsets, GM_ADDR index,
                                           GM_ADDR weights, GM_ADDR out, GM_ADDR mean,
                                           GM_ADDR faults, GM_ADDR records, GM_ADDR pieces,
                                           int32_t checked, Tiling tiling) {
  AscendC::TPipe pipe;
  Report report(faults, checked != 0);
  if (report.forbids_writing()) return;
  const Addresses at{input, weights, out, mean, records, pieces};
  CheckedLists lists(tiling.lists, offsets, index, report);
  CellWalker walker(tiling, at, offsets, lists);
  finish_set_up();

  Strip strip{};
  Range cells{};
  for (Shares shares(tiling); shares.next(strip, cells);) walker.run(strip, cells);
  if (!report.checked() && tiling.lists.index_bytes > 0) {  // The index outside all segments.
    const Range used = lists.peek_offsets(0, tiling.lists.segments);
    lists.check_index(0, used.begin);
    lists.check_index(used.end, tiling.lists.members);
  }
  walker.close();
  lists.close();
  report.write();
}

// Reads the lists alone, for a call that must write nothing if either is bad.
__global__ __vector__ void check_segments(GM_ADDR offsets, GM_ADDR index, GM_ADDR faults,
                                          Lists shape) {
  AscendC::TPipe pipe;
  Report report(faults, false);
  CheckedLists lists(shape, offsets, index, report);
  finish_set_up();
  if (shape.length_bytes > 0) {
    lists.check_padded();
  } else {
    lists.check_offsets();
    lists.check_index(0, shape.members);
  }
  lists.close();
  report.write();
}

void launch_reduce(const Tiling& tiling, const Call& call, int cores) {
  reduce_segments<<<cores, nullptr, call.stream>>>(call.input, call.offsets, call.index,
                                                   call.weights, call.out, call.mean, call.report,
                                                   call.records, call.pieces, call.checked, tiling);
  end_launch("reduce_segments");
}

void launch_check(const Lists& lists, const Call& call, int cores) {
  check_segments<<<cores, nullptr, call.stream>>>(call.offsets, call.index, call.report, lists);
  end_launch("check_segments");
}

}  // namespace aclnn_ops::ascend::segments
