// Scatters whole rows. The data is copied first, and then the output's rows are updated. Each
// thread owns a window of them and picks its updates out of the whole index, which keeps duplicates
// in order.
#include <cstring>

#include "cpu/accumulators.h"
#include "cpu/copy.h"
#include "cpu/reductions.h"
#include "cpu/slice_plan.h"
#include "cpu/slices.h"
#include "cpu/slot_table.h"
#include "cpu/windows.h"

namespace aclnn_ops::cpu {
namespace {

bool is_row(const IndexAxis& axis) {
  return axis.index == 0 && axis.out == 1 && (axis.updates == 1 || axis.updates == 0);
}

// Where each part of a thread's scratch begins, in bytes. The first is a row of the identity.
struct Parts {
  int64_t repeated, table, hits, sums, end;
  int64_t most_hit;  // The rows that the last three have room for.
};

class SliceScatter final : public SlicePlan {
 public:
  explicit SliceScatter(const ScatterProblem& problem)
      : SlicePlan(problem, problem.in_place, is_row),
        accumulates_(needs_accumulators(problem)),
        averages_(problem.reduction == Reduction::kMean),
        resets_(!problem.include_self && !averages_),
        include_self_(problem.include_self),
        repeats_(rows_.row.size > 1 && rows_.row.updates == 0),
        sum_type_(accumulator_type(problem.type, problem.reduction)),
        sum_size_(averages_ ? mean_sum_bytes(problem.type) : element_size(sum_type_)),
        identity_(identity_bits(sum_type_, problem.reduction)),
        batch_(repeats_ && problem.along.updates != 0
                   ? clamp(Rows::kStripBytes / (rows_.strips.step * size_), 1, kChunk)
                   : 1),
        copies_windows_(copies_by_window(problem)),
        data_(problem, problem.in_place  ? DataCopy::Part::kNothing
                       : copies_windows_ ? DataCopy::Part::kUnindexedLanes
                                         : DataCopy::Part::kEverything),
        update_(averages_ ? kernels_.mean(problem.type).add_rows
                          : kernels_.update_rows(sum_type_, problem.type, problem.reduction)),
        reset_(kernels_.update_rows(sum_type_, sum_type_, Reduction::kOverwrite)),
        load_(kernels_.update_rows(sum_type_, problem.type, Reduction::kOverwrite)),
        save_(kernels_.update_rows(problem.type, sum_type_, Reduction::kOverwrite)),
        bytes_(lanes_ * problem.along.size * size_),
        cost_(2 * bytes_ + 256.0 * strip_count() * (problem.along.size + 16) +
              (copies_windows_ ? 2 * lanes_ * problem.along.data_size * size_ : 0)) {}

 private:
  // One window of one strip.
  struct Item {
    Cursor at;  // Its data and output are the window's first row.
    int64_t width, first_slot, slots;
    char* scratch;
    const Parts& parts;
  };

  const char* layout_name() const override {
    if (rows_.row.size == 1) return accumulates_ ? "slot table" : "windows";
    return accumulates_ ? "slices with a slot table" : "slices";
  }

  Parts parts_for(const Windows& windows) const {
    const int64_t width = rows_.strips.step, longest = windows.longest();
    Parts parts{};
    parts.most_hit = accumulates_ ? min(longest, problem_.along.size) : 0;
    parts.repeated = resets_ ? round_up(width * sum_size_, kLine) : 0;
    parts.table = parts.repeated + (repeats_ ? round_up(batch_ * width * size_, kLine) : 0);
    parts.hits = parts.table + (accumulates_ ? SlotTable::bytes(longest, parts.most_hit) : 0);
    parts.sums = parts.hits + (averages_ ? round_up(parts.most_hit * sizeof(uint32_t), kLine) : 0);
    parts.end = parts.sums + parts.most_hit * width * sum_size_;
    return parts;
  }

  // They follow the number of threads and the index, so each run cuts them afresh.
  Windows cut_windows(const Cursor& origin) const {
    // Every window reads the whole index, which short rows repay only a few times.
    const bool is_short = !accumulates_ && rows_.strips.step * size_ < kLine;
    const int64_t threads =
        worth_sharing(cost_) ? min(thread_count(), is_short ? 4 : Windows::kMostShared) : 1;
    // Any window may get all the updates, so each needs room for them.
    const double budget = (8 << 20) + 4 * max(sum_size_, 4) * lanes_ * problem_.along.size;
    for (int64_t count = ceil_div(threads, strip_count());; count /= 2) {
      Windows windows(range_.size, count);
      if (count > 1 && !copies_windows_ && worth_sharing(cost_ / 16)) balance(windows, origin);
      if (count == 1 || count * parts_for(windows).end <= budget) return windows;
    }
  }

  void balance(Windows& windows, const Cursor& origin) const {
    const Split samples = split(problem_.along.size, ceil_div(problem_.along.size, kChunk));
    int64_t sample[kChunk], size = 0;
    for (int64_t i = 0; i < samples.count; ++i) {
      int64_t slot = index_at(advanced(origin, problem_.along, samples.start(i)));
      if (range_.resolve(slot) && slot >= 0) sample[size++] = slot;
    }
    windows.balance(sample, size);
  }

  bool execute(const Cursor& origin) const override {
    data_.run(origin.out, origin.data);
    const Windows windows = cut_windows(origin);
    const Parts parts = parts_for(windows);
    const Schedule schedule(strip_count() * windows.count(), cost_, parts.end, bytes_);
    return all_of(schedule, [&](int64_t number, char* scratch) {
      const int64_t window = pop_digit(number, windows.count());
      Cursor at = origin;
      const int64_t width = enter_strip(at, number);
      at.data += windows.start(window) * problem_.along.data * size_;
      at.out += windows.start(window) * problem_.along.out * size_;
      const Item item{at, width, windows.start(window), windows.length(window), scratch, parts};
      if (copies_windows_) copy_window(item);
      if (resets_) repeat(scratch, &identity_, sum_size_, width);
      if (repeats_) repeat(scratch + parts.repeated, at.updates, size_, width);
      return accumulates_ ? accumulate(item) : update_output(item);
    });
  }

  void copy_window(const Item& item) const {
    const IndexAxis &along = problem_.along, &row = rows_.row;
    kernels_.copy(size_)({item.at.out, along.out * size_, size_},
                         {item.at.data, along.data * size_, row.data * size_}, item.slots,
                         item.width, Stores::kCached);
  }

  void repeat(char* row, const void* value, int64_t size, int64_t width) const {
    const Panel from{static_cast<char*>(const_cast<void*>(value)), 0, 0};
    kernels_.copy(size)({row, 0, size}, from, 1, width, Stores::kCached);
  }

  // Lists the updates of the chunk at `first` that fall in the window: each one's slot, counted
  // from the window's start, times `scale`, and its own offset. Returns how many, or -1.
  // It branches only if `expects_few`, as between a sorted index's windows.
  [[gnu::noinline]] int64_t pick(const Item& item, int64_t first, bool expects_few, uint64_t scale,
                                 int64_t* slots, int64_t* updates) const {
    const uint64_t start = item.first_slot, length = item.slots;
    const int64_t pitch = problem_.along.updates * size_;
    int64_t kept = 0;
    // A slot to skip is negative, which puts it outside every window.
    const auto list = [=, &kept](int64_t i, int64_t slot, auto) {
      slots[kept] = (slot - start) * scale;
      updates[kept] = (first + i) * pitch;
      kept += slot - start < length;
    };
    const auto search = [=](int64_t i, int64_t slot, auto mode) {
      if (__builtin_expect(slot - start < length, false)) list(i, slot, mode);
    };
    const int64_t count = min(kChunk, problem_.along.size - first);
    const bool good = expects_few ? for_each_slot(item.at, first, count, search)
                                  : for_each_slot(item.at, first, count, list);
    return good ? kept : -1;
  }

  // Calls visit(slots, updates, count) with what `pick` lists. Returns false at a bad index.
  template <class Visit>
  bool for_each_chunk(const Item& item, int64_t scale, const Visit& visit) const {
    int64_t slots[kChunk], updates[kChunk], count = kChunk;
    for (int64_t first = 0; first < problem_.along.size; first += kChunk) {
      count = pick(item, first, count < kChunk / 16, scale, slots, updates);
      if (count < 0) return false;
      if (count > 0) visit(slots, updates, count);
    }
    return true;
  }

  // Updates that are one number for a whole row are first spread into rows, a batch at a time.
  void update(const Item& item, RowList rows, int64_t* updates, int64_t count) const {
    const int64_t width = item.width;
    char* repeated = item.scratch + item.parts.repeated;
    if (!repeats_) return update_(rows, {item.at.updates, updates}, count, width, Stores::kCached);
    if (problem_.along.updates == 0) {
      return update_(rows, {repeated, kSameRow}, count, width, Stores::kCached);
    }
    uint64_t numbers[kChunk];
    const Move copy = kernels_.copy(size_);
    for (int64_t first = 0; first < count; first += batch_) {
      const int64_t some = min(batch_, count - first);
      for (int64_t i = 0; i < some; ++i) {
        with_bits(size_, [&](auto bits) {
          numbers[i] = *reinterpret_cast<decltype(bits)*>(item.at.updates + updates[first + i]);
        });
        updates[first + i] = i * width * size_;
      }
      copy({repeated, width * size_, size_}, {reinterpret_cast<char*>(numbers), sizeof *numbers, 0},
           some, width, Stores::kCached);
      update_({rows.data, rows.offsets + first}, {repeated, updates + first}, some, width,
              Stores::kCached);
    }
  }

  bool update_output(const Item& item) const {
    const int64_t pitch = problem_.along.out * size_;
    const auto forget = [&](int64_t* rows, int64_t*, int64_t count) {
      reset_({item.at.out, rows}, {item.scratch, kSameRow}, count, item.width, Stores::kCached);
    };
    const auto apply = [&](int64_t* rows, int64_t* updates, int64_t count) {
      update(item, {item.at.out, rows}, updates, count);
    };
    return (!resets_ || for_each_chunk(item, pitch, forget)) && for_each_chunk(item, pitch, apply);
  }

  // A row gets an accumulator when it is first hit, and is written back once, at the end.
  bool accumulate(const Item& item) const {
    if (item.slots == 0) return true;  // Other windows check the index.
    SlotTable table(item.scratch + item.parts.table, item.slots,
                    min(item.slots, item.parts.most_hit));
    auto* hits = reinterpret_cast<uint32_t*>(item.scratch + item.parts.hits);
    char* sums = item.scratch + item.parts.sums;
    const int64_t width = item.width, pitch = width * sum_size_;
    int64_t sum_offsets[kChunk], out_offsets[kChunk];
    const RowList sum_rows{sums, sum_offsets}, out_rows{item.at.out, out_offsets};
    const auto list_rows = [&](int64_t first, int64_t count) {
      for (int64_t i = 0; i < count; ++i) {
        sum_offsets[i] = (first + i) * pitch;
        out_offsets[i] = table.slot(first + i) * problem_.along.out * size_;
      }
    };
    const auto start_rows = [&](int64_t first, int64_t count) {
      if (averages_) {
        std::fill_n(hits + first, count, 0);
        std::memset(sums + first * pitch, 0, count * pitch);
        return;
      }
      list_rows(first, count);
      if (resets_) return reset_(sum_rows, {item.scratch, kSameRow}, count, width, Stores::kCached);
      load_(sum_rows, out_rows, count, width, Stores::kCached);
    };

    const bool good = for_each_chunk(item, 1, [&](int64_t* slots, int64_t* updates, int64_t count) {
      const int64_t known = table.size();
      table.renumber(slots, count);
      start_rows(known, table.size() - known);
      for (int64_t i = 0; i < count; ++i) {
        if (averages_) ++hits[slots[i]];
        slots[i] *= pitch;
      }
      update(item, {sums, slots}, updates, count);
    });
    for (int64_t first = 0; good && first < table.size(); first += kChunk) {
      const int64_t count = min(kChunk, table.size() - first);
      list_rows(first, count);
      if (averages_) {
        kernels_.mean(problem_.type)
            .average_rows(out_rows, sums + first * pitch, hits + first, count, width,
                          include_self_);
      } else {
        save_(out_rows, sum_rows, count, width, Stores::kCached);
      }
    }
    return good;
  }

  const bool accumulates_, averages_;
  const bool resets_;  // A row that is hit first becomes the identity.
  const bool include_self_;
  const bool repeats_;  // The updates have stride 0 along a row.
  const aclDataType sum_type_;
  const int64_t sum_size_;
  const uint64_t identity_;
  const int64_t batch_;  // Rows of repeated updates that the scratch holds.
  const bool copies_windows_;
  const DataCopy data_;
  const UpdateRows update_, reset_, load_, save_;
  const double bytes_, cost_;  // Entering a strip costs as much as 16 updates.
};

}  // namespace

bool copies_by_window(const ScatterProblem& problem) {
  const IndexAxis& along = problem.along;
  const double bytes = 2.0 * count_lanes(problem) * along.data_size * element_size(problem.type);
  const bool is_sparse = along.size <= along.data_size / 4 && along.size * 2048.0 <= bytes;
  return !problem.in_place && is_sparse && worth_sharing(bytes) &&
         stores_for(bytes) == Stores::kCached && along.data == along.out &&
         along.out == Rows(problem, is_row).row.size;
}

bool scatters_slices(const ScatterProblem& problem) { return has_rows(problem, is_row); }

std::unique_ptr<Plan> plan_slice_scatter(const ScatterProblem& problem) {
  return std::make_unique<SliceScatter>(problem);
}

}  // namespace aclnn_ops::cpu
