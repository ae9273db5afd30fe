#include "cpu/strips.h"

#include "cpu/machine.h"

namespace aclnn_ops::cpu {
namespace {

constexpr int64_t kSmallTile = 16 << 10;  // Stays in the first-level cache.
constexpr int64_t kLargestTile = 4 << 20;
constexpr int64_t kGoodRowBytes = 512;  // Shorter pieces of rows come from memory more slowly.

// The axis on which neighbouring lanes are closest in memory, unless its strips would be tiny.
IndexAxis take_across(Axes<IndexAxis>& lanes, const IndexAxis& along) {
  if (lanes.empty()) return kSingleLane;
  lanes = in_memory_order(in_memory_order(lanes, &IndexAxis::index), &IndexAxis::data);
  int chosen = lanes.size() - 1;
  for (int i = chosen - 1; i >= 0; --i) {
    const bool tiny = lanes[chosen].size * max(along.size, along.data_size) < 64;
    if (tiny && lanes[i].size > lanes[chosen].size) chosen = i;
  }
  return take(lanes, chosen);
}

bool lanes_interleave(const IndexAxis& across, const IndexAxis& along) {
  return across.size > 1 && magnitude(across.data) < magnitude(along.data);
}

}  // namespace

const char* name_of(Placement placement) {
  if (placement == Placement::kMemory) return "memory";
  return placement == Placement::kCache ? "cache" : "tile";
}

Placement choose_placement(const IndexProblem& problem, Stride slots, bool copies_anyway) {
  const IndexAxis& along = problem.along;
  Axes<IndexAxis> lanes = lane_axes(problem);
  const int64_t size = element_size(problem.type);
  const double bytes = 1.0 * positions(lanes) * along.data_size * size;
  const IndexAxis across = take_across(lanes, along);
  const bool interleaved = lanes_interleave(across, along);
  const int64_t least_width = interleaved ? min(across.size, kLine / size) : 1;
  const bool fits = along.data_size <= kLargestTile / (least_width * size);
  const int64_t lines = along.data_size * size / kLine;
  const bool dense = along.size >= lines;
  if (across.size == 1 || !fits || !dense) return Placement::kMemory;

  if (!interleaved) {
    // Only from a tile can a large output be streamed.
    const bool streams = copies_anyway && stores_for(2 * bytes) == Stores::kStreaming;
    return along.data == 1 && along.*slots == 1 && !streams ? Placement::kCache : Placement::kTile;
  }
  // Beyond these sizes, measured on Zen 5, the misses of the TLB cost more than a tile's copies.
  // Selection, which serves a handful of slots, wants the aligned rows of a tile.
  const bool spreads_over_sets = along.*slots * size % (4 * kLine) != 0;
  // With less cache for each core, as on Zen 3, a gather that reads much of its data gains sooner.
  const bool reads_much = slots == &IndexAxis::data && 4 * along.size >= along.data_size &&
                          bytes / along.data_size * along.size > 9 * caches().level2;
  const bool stays = across.data == 1 && across.*slots == 1 && spreads_over_sets && !reads_much &&
                     bytes <= (copies_anyway ? 5 << 20 : 16 << 20) && along.data_size > kLine;
  return stays ? Placement::kCache : Placement::kTile;
}

int64_t cost_per_index(const IndexProblem& problem, Placement placement) {
  if (placement != Placement::kMemory) return 32;
  // In a large array, even a few scattered accesses miss the TLB and the caches.
  const double slots = 1.0 * count_lanes(problem) * problem.along.data_size;
  return slots * element_size(problem.type) > 2 * caches().level2 ? 256 : 64;
}

bool are_distant(const IndexProblem& problem, Placement placement) {
  const double lanes = count_lanes(problem);
  const double bytes = lanes * problem.along.data_size * element_size(problem.type);
  const double hit = lanes * problem.along.size * kLine;
  // The processor looks far enough ahead by itself for what a core's share of the caches holds.
  return placement == Placement::kMemory && bytes >= (8 << 20) && hit > 2 * caches().level2;
}

Strips::Strips(const IndexProblem& problem, Stride slots, Placement placement, int64_t slot_bytes)
    : others(lane_axes(problem)) {
  const IndexAxis& along = problem.along;
  across = take_across(others, along);
  const int64_t size = element_size(problem.type), lane = along.data_size;
  const bool interleaved = lanes_interleave(across, along);
  // Neighbours in a line of the data, or of the output, belong in one strip.
  const bool shares_lines = interleaved || (across.size > 1 && magnitude(across.out) == 1);
  const int64_t line = shares_lines ? kLine / size : 1;

  int64_t most = max(interleaved ? 4096 / size : line, (32 << 10) / along.size);
  if (placement != Placement::kMemory) {
    const auto fitting = [&](int64_t bytes) { return bytes / slot_bytes / lane; };
    const int64_t cached = fitting(caches().level2 * 3 / 4);
    most = fitting(kSmallTile);
    if (shares_lines && lane * size > kLine) {
      // Whole rows are one stream, and very narrow ones are worse than a tile that spills.
      const int64_t good = kGoodRowBytes / size;
      most = max(most, across.size <= min(cached, 2 * good) ? across.size : min(good, cached));
      most = max(most, min(max(64, 2 * line), fitting(kLargestTile)));
    }
  }

  const int64_t planes = positions(others);
  const bool shared =
      worth_sharing(1.0 * cost_per_index(problem, placement) * along.size * across.size);
  // At least two, because a plan outlives a change in the number of threads.
  const int64_t sharers = shared ? ceil_div(max(2, thread_count()), planes) : 1;
  granule = most >= line ? line : 1;
  const int64_t total = max(1, across.size / granule);
  per_plane = min(total, round_up(ceil_div(total, max(1, most / granule)), sharers));
  granules = total / per_plane;
  longer = total % per_plane;
  widest = max(width(0), width(per_plane - 1));
  count = per_plane * planes;
  are_runs = placement != Placement::kMemory && along.data == 1 && across.data == lane &&
             per_plane > 1 && widest * lane * size <= caches().level2 / 4;

  if (placement != Placement::kTile) {
    slot_step = along.*slots;
    lane_step = across.*slots;
  } else if (interleaved) {
    slot_step = widest > granule ? round_up(widest, granule) : widest;
    lane_step = 1;
    tile_slots = slot_step * lane;
  } else {
    // An extra line between lanes spreads a transposing copy over the cache's sets.
    slot_step = 1;
    lane_step = shares_lines && lane % 256 == 0 ? lane + line : lane;
    tile_slots = lane_step * widest;
  }
}

}  // namespace aclnn_ops::cpu
