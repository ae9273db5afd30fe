// Tiles the two launches of a sorted scatter.
#include "tiling/device.h"
#include "tiling/scatter.h"

namespace aclnn_ops::ascend {
namespace {

bool has_rows(const Walk& walk) { return walk.run.size > 1; }

bool suits(const Walk& walk, const Update& how) {
  const Strides& along = walk.along.strides;
  if (lane_count(walk) > 1 || along.index != 1 || walk.along.size < kSortedChunk ||
      walk.along.size >= kMaxInt32 || walk.range.slots >= kMaxSortedSlots) {
    return false;
  }
  if (!has_rows(walk))
    return along.data == 1 && along.out == 1 && (how.constant || along.updates == 1);
  // An overwrite is better off loading only the rows that win.
  return how.combine != Combine::kOverwrite && walk.run.strides.updates == 1 &&
         (walk.element_bytes == 2 || walk.element_bytes == 4);
}

int64_t sorted_value_bytes(const SortedScatter& tiling) {
  return has_rows(tiling.walk) || tiling.update.constant ? 0 : tiling.walk.element_bytes;
}

int64_t entry_bytes(const Walk& walk) { return has_rows(walk) ? 4 : 2; }

// These three return the bytes that they leave free.
int64_t lay_out_sort(SortedScatter& tiling) {
  Budget budget(kCheckingBytes);
  auto& spaces = tiling.sort_spaces;
  spaces.pairs = budget.take(kSortedChunk * 8);
  spaces.spare = budget.take(kSortedChunk * 8);
  spaces.keys = budget.take(kSortedChunk * 4);
  spaces.payload = budget.take(kSortedChunk * 4);
  spaces.places = budget.take(kSortedChunk * 4);
  spaces.index = budget.take(kSortedChunk * tiling.walk.index_bytes);
  spaces.updates = budget.take(kSortedChunk * sorted_value_bytes(tiling));
  spaces.cuts = budget.take(tiling.cuts * 4);
  spaces.bounds = budget.take(tiling.cuts * 2);
  spaces.firsts = budget.take((tiling.cores + 1) * 4);
  spaces.mask = budget.take(kSortedChunk / 8);
  return budget.spare();
}

int64_t lay_out_elements(SortedScatter& tiling, Budget& budget) {
  const Update& how = tiling.update;
  const int64_t size = tiling.walk.element_bytes;
  const bool inverts = tiling.stretch > 0;
  const int64_t values = !how.constant ? kSortedChunk : inverts ? kMaxInverted : 4;
  const int64_t places = align_up(tiling.window, kRepeatPlaces);
  auto& spaces = tiling.spaces;
  spaces.tile = budget.take(places * size);
  spaces.totals = take_totals(budget, how, places);
  spaces.values = budget.take(values * size);
  spaces.wide_values = budget.take(how.widened ? 2 * spaces.values.bytes : 0);
  if (!inverts) return budget.spare();
  const int64_t merged = merged_places(kMaxInverted, tiling.stretch);
  spaces.places = budget.take(kMaxInverted * 4);
  spaces.scratch = budget.take(merged * 4);
  spaces.mask = budget.take(merged / 8);
  spaces.inverter = take_inverter(budget, how, size, kMaxInverted, tiling.stretch);
  return budget.spare();
}

int64_t lay_out_rows(SortedScatter& tiling, Budget& budget) {
  constexpr int64_t kStageBytes = 16 * 1024;
  const Update& how = tiling.update;
  const int64_t size = tiling.walk.element_bytes;
  const int64_t pitch = align_up(tiling.strip, kBlockBytes / size);
  const int64_t staged = std::min<int64_t>(kMaxStagedRows, kStageBytes / (pitch * size)) * pitch;
  const int64_t places = tiling.window * pitch;
  auto& spaces = tiling.spaces;
  spaces.tile = budget.take(places * size);
  spaces.totals = {budget.take(how.widened ? places * 4 : 0),
                   budget.take(how.counts_hits ? tiling.window * 4 : 0),
                   budget.take(how.mean ? places * 4 : 0)};
  spaces.sums = budget.take(how.mean ? places * 4 : 0);
  spaces.values = budget.take(staged * size, 2);
  spaces.wide_values = budget.take(how.widened ? staged * 4 : 0);
  spaces.scratch = budget.take(how.mean ? align_up(pitch, kRepeatPlaces) * 4 : 0);
  spaces.mask = budget.take(how.mean ? align_up(pitch, kRepeatPlaces) / 8 : 0);
  return budget.spare();
}

int64_t lay_out_window(SortedScatter& tiling, int64_t window) {
  tiling.window = static_cast<int32_t>(window);
  Budget budget(kCheckingBytes);
  tiling.spaces.bounds = budget.take(kSortedPage * kBlockBytes);
  tiling.spaces.entries = budget.take(kSortedChunk * entry_bytes(tiling.walk));
  return has_rows(tiling.walk) ? lay_out_rows(tiling, budget) : lay_out_elements(tiling, budget);
}

void widen_window(SortedScatter& tiling) {
  // A whole number of these takes whole blocks, so the bytes needed grow in proportion.
  const int64_t grain = has_rows(tiling.walk) ? 8 : kRepeatPlaces;
  const int64_t spare = lay_out_window(tiling, grain);
  const int64_t each = spare - lay_out_window(tiling, 2 * grain);
  const int64_t most = tiling.stretch > 0 ? INT16_MAX : kMaxTilePlaces;
  lay_out_window(tiling, std::min({(1 + spare / each) * grain, most, tiling.walk.range.slots}));
}

int64_t count_windows(const SortedScatter& tiling, int cores) {
  return cores + tiling.walk.range.slots / tiling.window;
}

// For each update. The Inverter goes through a whole window for every chunk of the window's
// updates.
Work inverting_work(const SortedScatter& tiling, int cores) {
  const Walk& walk = tiling.walk;
  const int64_t slots = even_step(divide_up(walk.range.slots, cores), tiling.window);
  const double updates = real(walk.along.size) * real(slots) / real(walk.range.slots);
  const double chunk = updates / std::ceil(updates / kMaxInverted);
  // Each part of a chunk is padded by half a block of entries, on average.
  const double padding = std::min(15.0, 8 * real(walk.tasks) / updates);
  return inverting_work(tiling.update, walk.element_bytes, chunk * (1 + padding), real(slots),
                        chunk / real(slots)) *
         (1 / chunk);
}

// Lets the vector unit apply the elements, if that is faster than the scalar `work` for each.
void try_inverting(SortedScatter& tiling, Work& work, int available) {
  const Walk& walk = tiling.walk;
  // A part of single bytes is padded to 32 entries, and a load can fill only one block of 16.
  if (has_rows(walk) || walk.element_bytes == 1 || !can_invert(tiling.update, walk.element_bytes)) {
    return;
  }
  SortedScatter inverted = tiling;
  constexpr int64_t kLongestStretch = 1280;  // This leaves room for a tile in every type.
  const int64_t repeats = divide_up(walk.range.slots, available * kRepeatPlaces);
  inverted.stretch =
      static_cast<int32_t>(even_step(repeats, kLongestStretch / kRepeatPlaces) * kRepeatPlaces);
  widen_window(inverted);
  const Work inverting = inverting_work(inverted, available);
  if (inverting.vector >= work.scalar || count_windows(inverted, available) >= kMaxCuts) return;
  tiling = inverted;
  work = inverting;
}

Work update_work(const SortedScatter& tiling) {
  const Walk& walk = tiling.walk;
  const Update& how = tiling.update;
  if (!has_rows(walk)) return scalar_work(accesses_to_apply(how, walk.element_bytes));
  Traffic row = lone_row(tiling.strip * walk.element_bytes);
  row.copies = 0.5;
  Work work = scalar_work(how.counts_hits ? 2.5 : 0.5) + load_work(row) +
              vector_work(0, how.mean ? 5 : 3, tiling.strip);
  work.scalar += cost::kIssueCycles;
  return work;
}

}  // namespace

Method scatter_by_sorting(const Walk& given, const Update& how, int available) {
  if (!suits(given, how)) return {};
  SortedScatter tiling{};
  tiling.update = how;
  Walk& walk = tiling.walk = given;
  const int64_t size = walk.element_bytes;
  walk.along.step = kSortedChunk;
  walk.chunk = {kSortedChunk, 1};
  walk.capacity = kSortedChunk;
  // Wider strips leave room for fewer slots, and narrower ones take more copies.
  constexpr int64_t kStripBytes = 2 * kLineBytes;
  const int64_t strips = divide_up(walk.run.size * size, kStripBytes);
  walk.run.step = walk.run.size;
  split_rows_by_chunk(walk);
  tiling.strip = static_cast<int32_t>(
      std::min(align_up(divide_up(walk.run.size, strips), kPieceBytes / size), walk.run.size));

  const int64_t slots = walk.range.slots;
  widen_window(tiling);
  Work update = update_work(tiling);
  try_inverting(tiling, update, available);
  const Work updating = update * real(walk.along.size * strips);
  const int64_t bytes = slots * walk.run.size * size;
  const Work moving = load_work({1, 1, bytes, kLineBytes}) + store_work({1, 1, bytes, kLineBytes});
  const int cores = tiling.cores = cores_for((updating + moving).overlapped(1), available);
  const double share = moving.in_turn(cores) / (moving.in_turn(cores) + updating.overlapped(cores));
  tiling.stand_ins = static_cast<int32_t>(
      std::clamp<int64_t>(align_up(static_cast<int64_t>(share * kSortedChunk), kRepeatPlaces),
                          kRepeatPlaces, kSortedChunk / 2));
  const int64_t windows = count_windows(tiling, cores);
  if (windows >= kMaxCuts) return {};
  tiling.cuts = static_cast<int32_t>(align_up(windows + 1, kRepeatPlaces));
  if (lay_out_sort(tiling) < 0) return {};

  int64_t workspace = 0;
  const auto reserve = [&](int64_t count) {
    return std::exchange(workspace, workspace + align_up(count, kLineBytes));
  };
  tiling.at = {reserve((cores + 1) * 4), reserve(tiling.cuts * 4),
               reserve(walk.tasks * tiling.cuts * 2), reserve(walk.along.size * entry_bytes(walk)),
               reserve(walk.along.size * sorted_value_bytes(tiling))};

  // Five passes sort a chunk. The sample takes as long, and cutting it up about as long again.
  const double sorting = 5 * kSortedChunk / cost::kSortedPerCycle +
                         vector_work(15, 30, kSortedChunk).vector +
                         vector_work(13 * 5, 13 * 20, tiling.cuts).vector;
  const int sort_cores = cores_of(walk, available);
  const double parts = real(windows * strips * walk.tasks);
  Work finding =
      scalar_work(parts) + load_work({0, parts, 4, 4, 0.5, 0}) +
      load_work(
          {std::min(parts, real(walk.along.size * strips)) * (has_rows(walk) ? 1 : 2), 0, 4, 4});
  // The sample is only so large, so the busiest core may get a little more than its share.
  const double cycles =
      launch_cycles(sort_cores) + sorting * real(divide_up(walk.tasks, sort_cores) + 2) +
      launch_cycles(cores) +
      1.1 * ((updating + finding).overlapped(cores) + moving.in_turn(cores)) / cores;
  return Method{cycles,
                [=](const IndexCall& call, const EarlierReports& earlier) {
                  launch_sort_updates(tiling, earlier, call, sort_cores);
                  if (tiling.stretch > 0) name_variant("inverted");
                  (has_rows(tiling.walk) ? launch_scatter_sorted_rows : launch_scatter_sorted)(
                      tiling, call);
                },
                workspace, true};
}

}  // namespace aclnn_ops::ascend
