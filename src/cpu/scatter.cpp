// Scatters element by element. Threads take whole lanes, so duplicates meet in index order.
#include <cstring>

#include "cpu/accumulators.h"
#include "cpu/copy.h"
#include "cpu/last_layout.h"
#include "cpu/machine.h"
#include "cpu/slices.h"
#include "cpu/walk.h"

namespace aclnn_ops::cpu {
namespace {

// The bytes of a slot in a tile: its accumulator, and for a mean its tally.
int64_t tile_bytes(const ScatterProblem& problem) {
  return element_size(accumulator_type(problem.type, problem.reduction)) +
         (problem.reduction == Reduction::kMean ? tally_bytes(problem.type) : 0);
}

class ElementScatter final : public IndexPlan {
 public:
  ElementScatter(const ScatterProblem& problem, Placement placement)
      : IndexPlan(problem, problem.in_place),
        averages_(problem.reduction == Reduction::kMean),
        copies_strips_(placement == Placement::kTile ||
                       (placement == Placement::kCache && !problem.in_place)),
        include_self_(problem.include_self),
        sum_type_(accumulator_type(problem.type, problem.reduction)),
        sum_size_(element_size(sum_type_)),
        identity_(identity_bits(sum_type_, problem.reduction)),
        strips_(problem, &IndexAxis::out, placement, tile_bytes(problem)),
        walk_(problem, strips_, &IndexAxis::updates),
        rest_(problem, problem.in_place ? DataCopy::Part::kNothing
                       : copies_strips_ ? DataCopy::Part::kUnindexedLanes
                                        : DataCopy::Part::kEverything),
        update_(choose_update(problem.reduction)),
        overwrite_(choose_sweeper(Reduction::kOverwrite)),
        scouts_(are_distant(problem, placement)),
        load_(kernels_.move(sum_type_, problem.type)),
        save_(kernels_.move(problem.type, sum_type_)) {
    const bool selects = !needs_accumulators(problem) && choose_selector(problem.reduction);
    name_ = selects ? "selection" : name_of(placement);
    const double updates = lanes_ * problem.along.size;
    const double copied = copies_strips_ ? 2 * lanes_ * problem.along.data_size * size_ : 0;
    const double footprint = copied + updates * (size_ + index_size_);
    const bool may_stream = placement == Placement::kTile && !problem.in_place;
    stores_ = may_stream ? stores_for(footprint) : Stores::kCached;
    const double cost = copied + updates * cost_per_index(problem, placement);
    const int64_t scratch = strips_.tile_slots * tile_bytes(problem) + (averages_ ? kLine : 0);
    schedule_ = Schedule(strips_.count, cost, scratch, footprint);
  }

 private:
  const char* layout_name() const override { return name_; }

  Sweeper choose_selector(Reduction reduction) const {
    if (!strips_.tile_slots || walk_.kind().addressing != Addressing::kStrip) return nullptr;
    return kernels_.update_by_selection(problem_.index_type, sum_type_, sum_size_, reduction,
                                        problem_.along.data_size);
  }

  // For values of the slots' own type.
  Sweeper choose_sweeper(Reduction reduction) const {
    const Sweeper selector = choose_selector(reduction);
    return selector ? selector : scalar_update(walk_.kind(), sum_type_, reduction);
  }

  Sweeper choose_update(Reduction reduction) const {
    if (averages_) return kernels_.mean(problem_.type).tally(walk_.kind());
    if (sum_type_ == problem_.type) return choose_sweeper(reduction);
    return kernels_.accumulate(walk_.kind(), problem_.type, reduction);
  }

  bool execute(const Cursor& origin) const override {
    rest_.run(origin.out, origin.data);
    return all_of(schedule_, [&](int64_t item, char* tile) {
      const int64_t strip = pop_digit(item, strips_.per_plane);
      const Cursor at =
          advanced(advanced(origin, strips_.others, item), strips_.across, strips_.start(strip));
      return run_strip(at, strips_.width(strip), tile);
    });
  }

  bool run_strip(const Cursor& at, int64_t width, char* tile) const {
    const IndexAxis &along = problem_.along, &across = strips_.across;
    const Panel slots = strips_.panel(tile ? tile : at.out, sum_size_);
    if (copies_strips_) {
      load_(slots, {at.data, along.data * size_, across.data * size_}, along.data_size, width,
            Stores::kCached);
    }
    if (!(averages_ ? average(at, width, tile) : reduce(at, width, slots.data))) return false;
    if (tile) {
      save_({at.out, along.out * size_, across.out * size_}, slots, along.data_size, width,
            stores_);
    }
    return true;
  }

  bool reduce(const Cursor& at, int64_t width, char* slots) const {
    if (!include_self_) {
      uint64_t identity = identity_;
      char* constant = reinterpret_cast<char*>(&identity);
      const Pass reset{overwrite_,          slots, sum_size_, at.index, constant,
                       problem_.along.size, width};
      if (!walk_.run_with_constant(reset)) return false;
    }
    return apply_updates(at, width, slots, sum_size_);
  }

  bool average(const Cursor& at, int64_t width, char* tile) const {
    const int64_t count = strips_.tile_slots, tally_size = tally_bytes(problem_.type);
    char* tallies = tile + round_up(count * sum_size_, kLine);
    std::memset(tallies, 0, count * tally_size);
    if (!apply_updates(at, width, tallies, tally_size)) return false;
    kernels_.mean(problem_.type).average_tallies(tile, tallies, count, include_self_);
    return true;
  }

  bool apply_updates(const Cursor& at, int64_t width, char* slots, int64_t slot_size) const {
    const IndexAxis& along = problem_.along;
    const int64_t bytes = strips_.are_runs ? width * along.data_size * size_ : 0;
    const char* next = at.data + bytes;
    const char* next_out = stores_ == Stores::kCached ? at.out + bytes : next;
    const Upcoming upcoming{next, next_out, bytes};
    return walk_.run({update_, slots, slot_size, at.index, at.updates, along.size, width, upcoming,
                      Stores::kCached, scouts_});
  }

  const bool averages_, copies_strips_, include_self_;
  const aclDataType sum_type_;
  const int64_t sum_size_;
  const uint64_t identity_;
  const Strips strips_;
  const Walk walk_;
  const DataCopy rest_;
  const Sweeper update_, overwrite_;
  const bool scouts_;
  const Move load_, save_;
  const char* name_;
  Stores stores_;
  Schedule schedule_;
};

class EmptyScatter final : public Plan {
 public:
  explicit EmptyScatter(const ScatterProblem& problem)
      : copy_(problem, problem.in_place ? DataCopy::Part::kNothing : DataCopy::Part::kEverything) {}
  uint64_t workspace_size() const override { return 0; }
  void run(const Operands& operands, aclrtStream) const override {
    note_layout("copy");
    copy_.run(static_cast<char*>(operands.out), static_cast<char*>(operands.input));
  }

 private:
  const DataCopy copy_;
};

// Whether accumulators for every slot of a lane are affordable, in time and in memory.
bool accumulators_fit(const ScatterProblem& problem) {
  const double bytes = 1.0 * problem.along.data_size * tile_bytes(problem);
  const double updates = problem.along.size;
  // A scatter into a copy has to move every slot anyway.
  const bool small =
      bytes <= caches().level2 * 2 && bytes <= (problem.in_place ? 256 : 1024) * updates;
  return small || bytes <= 16 * updates;
}

// Whether threads should divide a single lane, although each must then read the whole index: its
// slots are beyond the caches, or copying it is most of the work.
bool windows_pay(const ScatterProblem& problem) {
  const double bytes = 1.0 * problem.along.data_size * element_size(problem.type);
  const bool is_distant =
      stores_for(bytes) == Stores::kStreaming && worth_sharing(256.0 * problem.along.size);
  return count_lanes(problem) == 1 && (is_distant || copies_by_window(problem));
}

}  // namespace
}  // namespace aclnn_ops::cpu

std::unique_ptr<aclnn_ops::Plan> aclnn_ops::plan_scatter(const ScatterProblem& problem) {
  using namespace cpu;
  if (problem.along.size == 0) return std::make_unique<EmptyScatter>(problem);
  const bool has_rows = scatters_slices(problem);
  if (problem.reduction == Reduction::kOverwrite &&
      moves_panels(problem, &IndexAxis::updates, has_rows)) {
    return plan_panel_scatter(problem);
  }
  const bool accumulates = needs_accumulators(problem);
  if (has_rows || (accumulates ? !accumulators_fit(problem) : windows_pay(problem))) {
    return plan_slice_scatter(problem);
  }
  const Placement placement = accumulates
                                  ? Placement::kTile
                                  : choose_placement(problem, &IndexAxis::out, !problem.in_place);
  return std::make_unique<ElementScatter>(problem, placement);
}
