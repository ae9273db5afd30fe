// Shares the segments among threads. Each takes ranges of whole segments with about equal work.
// A hub, a segment that is too long for that, is put aside, and then measured in pieces that are
// merged in order. The pieces follow from the shapes alone, so the thread count changes no bit.
#include <atomic>
#include <vector>

#include "api/error.h"
#include "cpu/last_layout.h"
#include "cpu/pool.h"
#include "cpu/segments/reducer.h"
#include "cpu/segments/table_copy.h"

namespace aclnn_ops::cpu::segments {
namespace {

constexpr int64_t kMostPieces = 256;
constexpr int64_t kPartialBytes = 8 << 20;  // For the pieces of all hubs.
constexpr int64_t kRangeBytes = 256 << 10;  // Enough work to hide the search for its ends.
constexpr int64_t kSegmentCost = 256;       // Beside its rows, as Schedule counts it.

struct Hub {
  int64_t segment;
  Span span;
};

// Of one tile, as Schedule counts it.
int64_t cost_of_a_row(const Tiles& tiles) {
  if (tiles.lists_runs) return tiles.pitch == tiles.input_size ? 2 * sizeof(float) : 32;
  const int64_t bytes = tiles.widest() * sizeof(float), cost = max(bytes, kLine) + kLine;
  return tiles.packs() ? 3 * cost : max(cost / min(tiles.joined_rows, 8), 2 * min(bytes, kLine));
}

class SegmentPlan final : public Plan {
 public:
  explicit SegmentPlan(const SegmentProblem& problem)
      : problem_(problem),
        tiles_(problem),
        padded_(round_up(tiles_.widest(), kPadding)),
        row_cost_(cost_of_a_row(tiles_)) {
    // A hub's last piece may be short, so there are up to twice as many as fit the members.
    const int64_t piece_bytes = 2 * padded_ * sizeof(double) + sizeof(Partial);
    const int64_t pieces =
        clamp(kPartialBytes / 2 / piece_bytes / max(tiles_.count(), 1), 1, kMostPieces);
    piece_rows_ =
        round_up(max(ceil_div(problem.members, pieces), kRangeBytes / row_cost_), kBlockRows);
  }

  uint64_t workspace_size() const override { return 0; }

  void run(const Operands& operands, aclrtStream) const override {
    const Lists lists(problem_, operands, tiles_.kernels);
    const bool has_results = problem_.segments > 0 && problem_.width > 0;
    // A broadcast index is quick to check, and the work before its bad value might take hours.
    const bool checks_first =
        !has_results || operands.check_before_writing || lists.index_repeats();
    bool good = !checks_first || check(lists);
    if (good && has_results) good = reduce(lists, operands) && check_unused(lists);
    if (operands.report) {
      std::fill_n(operands.report, ACLNN_OPS_INDEX_REPORT_SLOTS, aclnnOpsIndexFault{-1, 0});
    }
    if (!good) report_fault(lists, operands.report);
  }

 private:
  Reducer reducer_for(int64_t tile, const Lists& lists, const Operands& operands,
                      char* memory) const {
    return {problem_, tiles_, lists, tiles_.at(tile, operands), memory};
  }

  // Cuts the places, as Lists::segment_at counts them. A few ranges for each thread even out the
  // load. If tiles are narrow, those of one range share cache lines, so the range must be short.
  Split cut_ranges(int64_t places, double cost) const {
    const int64_t shortest = kRangeBytes / row_cost_;
    if (tiles_.count() > 1 && tiles_.widest() * tiles_.input_size < kLine) {
      return split(places, shortest);
    }
    const int64_t threads = worth_sharing(cost) ? thread_count() : 1;
    if (threads == 1) return split(places, places);
    const auto each =
        static_cast<int64_t>(std::clamp(cost / threads / (8 * kRangeBytes), 4.0, 64.0));
    return split(places, max(shortest, places / (each * threads) + 1));
  }

  bool reduce(const Lists& lists, const Operands& operands) const {
    Hub hubs[kMostPieces];
    std::atomic<int64_t> hub_count{0};
    const int64_t places = problem_.members + problem_.segments;
    const double rows_cost = 1.0 * places * row_cost_ + 1.0 * problem_.segments * kSegmentCost;
    const double cost = rows_cost * tiles_.count() * tiles_.most_planes();
    const Split ranges = cut_ranges(places, cost);
    const Schedule schedule(ranges.count * tiles_.count(), cost, Reducer::scratch_bytes(tiles_));
    const bool good = all_of(schedule, [&](int64_t item, char* memory) {
      const int64_t tile = pop_digit(item, tiles_.count());
      const Reducer reducer = reducer_for(tile, lists, operands, memory);
      const int64_t end = lists.segment_at(ranges.start(item + 1));
      for (int64_t segment = lists.segment_at(ranges.start(item));; ++segment) {
        if (!reducer.reduce_short(segment, end)) return false;
        if (segment >= end) return true;
        Span span{};
        if (!lists.span_of(segment, span)) return false;
        if (span.length() <= piece_rows_) {
          if (!reducer.reduce_long(segment, span)) return false;
        } else if (tile == 0) {
          const int64_t place = hub_count++;
          if (place >= kMostPieces) return false;  // So many can only overlap.
          hubs[place] = {segment, span};
        }
      }
    });
    note_layout(hub_count > 0                        ? "segments with hubs"
                : tiles_.packs() || tiles_.unpacks() ? "packed segments"
                                                     : "segments");
    return good && (hub_count == 0 || reduce_hubs(hubs, hub_count, lists, operands));
  }

  bool reduce_hubs(const Hub* hubs, int64_t count, const Lists& lists,
                   const Operands& operands) const {
    std::vector<Span> pieces;
    std::vector<int64_t> first_pieces{0};
    double rows = 0;
    for (const Hub* hub = hubs; hub < hubs + count; ++hub) {
      for (int64_t first = hub->span.first; first < hub->span.end; first += piece_rows_) {
        pieces.push_back({first, min(first + piece_rows_, hub->span.end)});
      }
      first_pieces.push_back(pieces.size());
      rows += hub->span.length();
    }
    const int64_t tiles = tiles_.count(), items = pieces.size() * tiles;
    const std::unique_ptr<double[]> arrays(new double[items * 2 * padded_]);
    std::vector<Partial> partials(items);

    const Schedule measuring(items, rows * row_cost_ * tiles, Reducer::scratch_bytes(tiles_));
    const bool good = all_of(measuring, [&](int64_t item, char* memory) {
      double* totals = arrays.get() + item * 2 * padded_;
      Partial partial{totals, totals + padded_};
      const Reducer reducer = reducer_for(item % tiles, lists, operands, memory);
      const bool measured = reducer.measure(pieces[item / tiles], partial);
      partials[item] = partial;
      return measured;
    });
    const Schedule merging(count * tiles, 32.0 * items * padded_, Reducer::scratch_bytes(tiles_));
    return good && all_of(merging, [&](int64_t hub, char* memory) {
             const int64_t tile = pop_digit(hub, tiles);
             const Reducer reducer = reducer_for(tile, lists, operands, memory);
             Partial& whole = partials[first_pieces[hub] * tiles + tile];
             for (int64_t i = first_pieces[hub] + 1; i < first_pieces[hub + 1]; ++i) {
               reducer.merge(whole, partials[i * tiles + tile]);
             }
             return reducer.finish(hubs[hub].segment, hubs[hub].span, whole);
           });
  }

  bool check(const Lists& lists) const {
    const int64_t entries = problem_.segments + 1, members = problem_.members;
    const int64_t longest = max(entries, members),
                  step = lists.index_repeats() ? longest : 16 << 10;
    const Schedule schedule(ceil_div(longest, step), 16.0 * (entries + members));
    return all_of(schedule, [&](int64_t item, char*) {
      const int64_t first = item * step;
      return (first >= entries ||
              lists.check_bounds({first, min(first + step, entries)}).position < 0) &&
             lists.check_index({first, min(first + step, members)}).position < 0;
    });
  }

  // The index before the first segment and after the last.
  bool check_unused(const Lists& lists) const {
    const auto bound = [&](int64_t i) { return clamp(lists.offset(i), 0, problem_.members); };
    return lists.check_index({0, bound(0)}).position < 0 &&
           lists.check_index({bound(problem_.segments), problem_.members}).position < 0;
  }

  void report_fault(const Lists& lists, aclnnOpsIndexFault* report) const {
    const aclnnOpsIndexFault index = lists.check_index({0, problem_.members});
    const aclnnOpsIndexFault bound = lists.check_bounds({0, problem_.segments + 1});
    require(index.position >= 0 || bound.position >= 0, "a list was changed during the call");
    const bool is_padded = problem_.lengths.present;
    const bool is_index = is_padded ? bound.position < 0 : index.position >= 0;
    require(report || !is_index, "index ", index.value, " at position ", index.position,
            " is out of range for size ", problem_.table_rows);
    require(report || !is_padded, "length ", bound.value, " at position ", bound.position,
            " is negative, or beyond the padded size");
    require(report != nullptr, "offset ", bound.value, " at position ", bound.position,
            " is below the one before it, or outside [0, ", problem_.members, "]");
    // The positions run through the lengths, the index and the offsets, in that order.
    aclnnOpsIndexFault fault = is_index ? index : bound;
    if (is_padded && is_index) fault.position += problem_.segments;
    if (!is_padded && !is_index && problem_.index.present) fault.position += problem_.members;
    report[0] = fault;
  }

  const SegmentProblem problem_;
  const Tiles tiles_;
  const int64_t padded_;  // The columns of a Partial.
  const int64_t row_cost_;
  int64_t piece_rows_;  // A longer segment is a hub.
};

}  // namespace
}  // namespace aclnn_ops::cpu::segments

std::unique_ptr<aclnn_ops::Plan> aclnn_ops::plan_segments(const SegmentProblem& problem) {
  using namespace cpu::segments;
  if (gains_from_a_copy(problem)) return plan_after_a_copy(problem);
  return std::make_unique<SegmentPlan>(problem);
}
