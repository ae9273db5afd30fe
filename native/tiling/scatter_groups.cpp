// Tiles scatter_groups and scatter_last_wins.
#include "tiling/scatter.h"

namespace aclnn_ops::ascend {
namespace {

// The factor is 2^17 over 3 plus the golden ratio. That spreads any stretch of slots evenly over
// the hashes, so the parts share the work even if the indices crowd together. A few slots are
// better dealt out.
Hashes deal_hashes(int64_t slots, int64_t parts) {
  constexpr int32_t kFactor = 28383, kEnd = 1 << (kHashBits - 1);
  const bool deals = slots <= std::min<int64_t>(8 * parts, kEnd);
  // A skipped index has the least hash, which no part has unless a slot needs it.
  const int32_t first = deals ? 0 : slots > kMaxInt32 ? -kEnd : 1 - kEnd;
  const int32_t end = deals ? static_cast<int32_t>(slots) : kEnd;
  return {deals ? 1 : kFactor, first, end - 1, static_cast<int32_t>(divide_up(end - first, parts))};
}

// For each update. Most slots of a sparse index are hit once, and so are loaded and stored for it.
Work update_work(const Update& how, RowMethod method, int64_t width, int size) {
  const Traffic row = lone_row(width * size);
  const Work work = load_work(row) + store_work(row);
  if (method == RowMethod::kLastWins) return work + scalar_work(4);
  if (how.combine == Combine::kOverwrite) return work + scalar_work(6);
  const Work combining =
      size == 1 || size == 8 ? scalar_work(3 * real(width)) : vector_work(1, 2, real(width));
  return work + scalar_work(6) + load_work(row) + combining;
}

// A stage holds three rows at least. The limits in shape_groups() leave room for the rest.
int64_t stage_bytes(RowMethod method) { return (method == RowMethod::kLastWins ? 36 : 12) * 1024; }

void lay_out(ScatterGroups& tiling) {
  const Walk& walk = tiling.walk;
  const Update& how = tiling.update;
  const int64_t places = walk.capacity;
  const int64_t updates = walk.batch.step * walk.along.size * walk.column.step;
  const auto table = [](int64_t entries) {
    int64_t buckets = 4;
    while (buckets < 2 * entries) buckets *= 2;
    return buckets;
  };
  Budget budget(kCheckingBytes);
  auto& spaces = tiling.spaces;
  spaces.index = budget.take(places * walk.index_bytes, 2);
  if (tiling.method == RowMethod::kLastWins) {
    spaces.targets = budget.take(table(places) * 8);
  } else {
    const int64_t listed = std::min<int64_t>(updates, kMaxListed);
    spaces.targets = budget.take(listed * 8);
    spaces.sources = budget.take(listed * 8);
    spaces.heads = budget.take(table(listed) * 2);
  }
  if (tiling.filtered) {
    spaces.places = budget.take(places * 4);
    spaces.keys = budget.take(places * 4);
    spaces.scratch = budget.take(places * 4);
    spaces.kept = budget.take(places * 4);
    spaces.mask = budget.take(places / 8);
  }

  const int64_t pitch = align_up(walk.run.step * walk.element_bytes, kBlockBytes);
  const int64_t total = how.widened ? 2 * pitch : pitch;
  const int64_t rows =
      std::min({stage_bytes(tiling.method) / pitch, 2 * updates, int64_t{kMaxStagedRows}});
  spaces.rows.stage = budget.take(rows * pitch, 2);
  spaces.rows.wide = budget.take(how.widened ? rows * total : 0);
  spaces.rows.carried = budget.take(how.combine != Combine::kOverwrite ? total : 0);
  spaces.rows.constant = budget.take(how.constant ? pitch : 0);
  if (!how.mean) return;
  spaces.rows.sum = budget.take(total);
  spaces.rows.error = budget.take(total);
  spaces.rows.scratch = budget.take(align_up(total, kRepeatBytes));
  spaces.rows.mask = budget.take(align_up(total, kRepeatBytes) / 32);
}

ScatterGroups shape_groups(Walk walk, const Update& how, RowMethod method, int cores) {
  const bool rounds = how.widened && how.combine != Combine::kMax && how.combine != Combine::kMin;
  const bool whole_groups = rounds || how.counts_hits;
  const int64_t rows = walk.along.size;
  const int64_t size = walk.element_bytes;
  const int64_t lines = divide_up(walk.run.size * size, kLineBytes);
  const auto cut_run = [&](int64_t strips) {
    walk.run.step = std::min(divide_up(lines, strips) * kLineBytes / size, walk.run.size);
  };
  const int64_t widest = stage_bytes(method) / (how.mean ? 8 : 3);
  const int64_t strips = divide_up(lines, widest / kLineBytes);
  cut_run(strips);

  // Lanes share a task only if all their updates fit in one list.
  const int64_t spread = lane_count(walk) * strips / (cores == 1 ? 1 : 4 * cores);
  const int64_t lanes = method == RowMethod::kLastWins
                            ? 1
                            : std::max<int64_t>(1, std::min(kMaxListed / rows, spread));
  const int64_t chunk = method == RowMethod::kLastWins ? 2048 : 1024;
  shape_index_chunk(walk, lanes, chunk, chunk);
  Hashes hashes = deal_hashes(walk.range.slots, 1);
  if (lanes == 1) {
    // Parts of the slots come first: each strip of the run would repeat the scalar work.
    const int64_t most = std::min(walk.range.slots, rows);
    const int64_t least = whole_groups ? std::min(divide_up(rows, kMaxListed * 3 / 4), most) : 1;
    hashes = deal_hashes(walk.range.slots, pieces_to_fill(least, most, walk.tasks, cores));
    walk.slot_parts = divide_up(hashes.last - hashes.first + 1, hashes.per_part);
    cut_run(pieces_to_fill(strips, lines, lane_count(walk) * walk.slot_parts, cores));
    walk.tasks = count_tasks(walk);
  }
  const bool filtered = walk.slot_parts > 1 && walk.range.slots <= kMaxInt32 && walk.chunk.row == 1;
  ScatterGroups tiling{walk, how, hashes, whole_groups, filtered, false, method, {}};
  lay_out(tiling);
  return tiling;
}

Method by_groups(const Walk& given, const Update& how, RowMethod method, bool in_place,
                 int available) {
  const double count = real(lane_count(given) * given.along.size);
  const int size = given.element_bytes;
  const int most =
      cores_for(update_work(how, method, given.run.size, size).overlapped(1) * count, available);
  ScatterGroups tiling = shape_groups(given, how, method, most);
  // Every core reads the index of one lane anyway. If it is short, that is cheaper than a launch.
  tiling.checks_first = in_place && lane_count(given) == 1 &&
                        tiling.walk.along.step == given.along.size &&
                        scalar_work(count).scalar < cost::kLaunchCycles / 2;
  const Walk& walk = tiling.walk;
  const int cores = cores_of(walk, most);
  const double updates = real(walk.batch.step * walk.along.size * walk.column.step);
  const double chunks = real(divide_up(walk.along.size, walk.along.step));
  // A hash deals out evenly only on average.
  const double share = updates / real(walk.slot_parts);
  const double own = walk.slot_parts > 1 ? share + 2 * std::sqrt(share) : share;
  Work task = update_work(how, method, walk.run.step, size) * own;
  // No copy overlaps the listing of the updates, or the wait for the count of a chunk's.
  const double listing = method == RowMethod::kGroups ? scalar_work(7 * own).scalar : 0;
  task.scalar +=
      tiling.filtered ? vector_work(4 * chunks, 2, updates).vector : scalar_work(updates).scalar;
  if (tiling.filtered) task += vector_work(8 * chunks, 10, updates);
  // The parts all read the index at once, and their rows share lines if they are short.
  if (walk.slot_parts > 1) {
    const double lines = updates * walk.index_bytes / kLineBytes;
    task.l2 += (lines + (walk.run.size * size < kLineBytes ? own : 0)) * cost::kMeetingCycles;
  }
  return {launch_cycles(cores) + cost::kLoadLatencyCycles +
              real(divide_up(walk.tasks, cores)) *
                  (cost::kLoadLatencyCycles + listing + task.overlapped(cores)),
          [=](const IndexCall& call, const EarlierReports& earlier) {
            launch_scatter_groups(tiling, earlier, call, cores);
          },
          0, tiling.checks_first};
}

}  // namespace

double least_cycles_by_groups(const Walk& walk, const Update& how, int available) {
  const RowMethod method =
      how.combine == Combine::kOverwrite ? RowMethod::kLastWins : RowMethod::kGroups;
  const double cycles = update_work(how, method, walk.run.size, walk.element_bytes).scalar *
                        real(lane_count(walk) * walk.along.size);
  const int cores = cores_for(cycles, available);
  return launch_cycles(cores) + 2 * cost::kLoadLatencyCycles + cycles / cores;
}

Method scatter_by_groups(const Walk& walk, const Update& how, bool in_place, int available) {
  Method best = by_groups(walk, how, RowMethod::kGroups, in_place, available);
  if (how.combine == Combine::kOverwrite) {
    keep_faster(best, by_groups(walk, how, RowMethod::kLastWins, in_place, available));
  }
  return best;
}

}  // namespace aclnn_ops::ascend
