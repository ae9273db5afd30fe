#include "tiling/index_tiles.h"

#include <tuple>

namespace aclnn_ops::ascend {
namespace {

// Smaller chunks would spend their time starting instructions.
constexpr int64_t kLeastChunk = 512;

// Works out a tiling from the width of its strips of columns.
class Shaper {
 public:
  Shaper(const Walk& walk, const TileKernel& kernel, int cores, int64_t width)
      : kernel_(kernel), cores_(cores), shape_{walk, walk.range.slots, 1, {}, {}, 0} {
    walk_.column.step = width;
    chunk_row_ = place_chunk(std::min<int64_t>(2, walk_.along.size)).pitches.row;
    walk_.along.step = rows_of(kLeastChunk);
  }

  // With `split`, the work of one strip goes to several cores if they would otherwise idle.
  // Returns whether the shape fits.
  bool finish(bool split) {
    if (walk_.along.step * chunk_row_ >
            (kernel_.fixed_chunk > 0 ? kernel_.fixed_chunk : kMaxChunk) ||
        (spare() < 0 && !cut_windows()))
      return false;
    if (split) split_strips();
    const int64_t most = chunk_limit();
    const bool has_more_tiles = count_tasks(walk_) > cores_ || (!kernel_.scatters && windowed());
    if (has_more_tiles) add_second_tile(most);
    const int64_t rows = std::min(rows_of(most), walk_.rows_per_part);
    walk_.along.step = std::min(walk_.along.step, rows);
    grow(walk_.along.step, rows);
    walk_.along.step = even_step(walk_.rows_per_part, walk_.along.step);
    if (walk_.along.step == walk_.along.size && !windowed() && !kernel_.whole_repeats) {
      add_batches(most);
    }
    return spare() >= 0;
  }

  TileShape& shape() { return shape_; }

 private:
  using Steps = std::tuple<int64_t, int32_t, int64_t, int64_t, int64_t>;

  bool windowed() const { return shape_.is_windowed(); }

  int64_t rows_of(int64_t places) const {
    return std::clamp<int64_t>(places / chunk_row_, 1, walk_.along.size);
  }

  Placement place_in(int64_t rows, int64_t all_rows, unsigned operands, int smallest) const {
    return kernel_.whole_repeats ? place(walk_, rows, all_rows, 0, kRepeatPlaces)
                                 : place(walk_, rows, all_rows, operands, kBlockBytes / smallest);
  }
  Placement place_chunk(int64_t rows) const {
    return place_in(rows, walk_.along.size, kernel_.chunk_operands,
                    std::min(walk_.element_bytes, walk_.index_bytes));
  }

  // Brings the shape up to date with its steps, and returns the bytes that it leaves free.
  int64_t spare() {
    const Steps steps{shape_.window, shape_.buffers, walk_.along.step, walk_.batch.step,
                      walk_.row_parts};
    if (std::exchange(placed_, steps) == steps) return spare_;
    if (kernel_.scatters) walk_.slot_parts = divide_up(walk_.range.slots, shape_.window);
    shape_.tile =
        place_in(shape_.window, walk_.range.slots, kernel_.tile_operands, walk_.element_bytes);
    shape_.chunk = place_chunk(walk_.along.step);
    set_chunk(walk_, shape_.chunk.pitches);
    return spare_ = kernel_.spare_bytes(shape_);
  }

  // Raises a step that fits towards `most`. The bytes needed grow about in proportion.
  void grow(int64_t& step, int64_t most) {
    const int64_t least = step;
    if (most <= least) return;
    const int64_t at_least = std::max<int64_t>(spare(), 0);
    step = most;
    const int64_t at_most = spare();
    if (at_most >= 0) return;
    step = least +
           static_cast<int64_t>(real(most - least) * real(at_least) / real(at_least - at_most));
    while (step > least && spare() < 0) step = std::max(least, step - step / 32 - 1);
  }

  bool cut_windows() {
    if (!kernel_.has_windows || walk_.range.slots == 1) return false;
    shape_.window = 1;
    if (spare() < 0) return false;
    grow(shape_.window, std::min<int64_t>(walk_.range.slots - 1, kBufferBytes));
    shape_.window = even_step(walk_.range.slots, shape_.window);
    return spare() >= 0;
  }

  void split_strips() {
    const int64_t strips = count_tasks(walk_) / walk_.slot_parts;
    if (!kernel_.scatters) {
      const int64_t rows = walk_.along.size;
      walk_.rows_per_part = divide_up(rows, pieces_to_fill(1, rows, strips, cores_));
      walk_.row_parts = divide_up(rows, walk_.rows_per_part);
    } else {
      const int64_t slots = walk_.range.slots;
      shape_.window = divide_up(slots, pieces_to_fill(walk_.slot_parts, slots, strips, cores_));
      spare();
    }
  }

  // A core's first chunk and its last overlap nothing, while each one has to be started. The sum of
  // the two is least at about this size.
  int64_t chunk_limit() const {
    constexpr double kPlacesWorthAStart = 400;
    const double strips = real(lane_count(walk_) * walk_.slot_parts) / real(walk_.column.step);
    const double places = strips * place_chunk(walk_.along.size).pitches.batch / cores_;
    const int64_t most = std::clamp<int64_t>(
        static_cast<int64_t>(std::sqrt(kPlacesWorthAStart * places)), kLeastChunk, kMaxChunk);
    return kernel_.fixed_chunk > 0 ? kernel_.fixed_chunk : most;
  }

  // Chunks shrink to kLeastChunk to save a window, but only to twice that for a second tile.
  void add_second_tile(int64_t most) {
    const int64_t step =
        std::exchange(walk_.along.step,
                      rows_of(kernel_.fixed_chunk > 0 ? most : std::min(most, 2 * kLeastChunk)));
    shape_.buffers = 2;
    if (spare() < 0) shape_.buffers = 1;
    walk_.along.step = step;
  }

  // Short lanes go many at a time, with all their rows in one chunk.
  void add_batches(int64_t most) {
    const int64_t size = walk_.batch.size;
    if (size == 1) return;
    spare();
    grow(walk_.batch.step, std::min(size, most / walk_.chunk.batch));
    const int64_t limit = std::exchange(walk_.batch.step, size);
    const int64_t others = count_tasks(walk_);
    // A smaller step may even out the last round. Each task costs as much as a few places more.
    const auto busiest = [&](int64_t step) {
      return divide_up(divide_up(size, step) * others, cores_) * (step * walk_.chunk.batch + 64);
    };
    int64_t best = limit;
    const int64_t rounds = divide_up(divide_up(size, limit) * others, cores_);
    for (const int64_t more : {rounds, rounds + 1}) {
      const int64_t step = divide_up(size, more * cores_ / others);
      if (busiest(step) < busiest(best)) best = step;
    }
    walk_.batch.step = even_step(size, best);
  }

  const TileKernel& kernel_;
  int cores_;
  TileShape shape_;
  Walk& walk_ = shape_.walk;
  int64_t chunk_row_;
  Steps placed_{};     // What spare() saw last,
  int64_t spare_ = 0;  // and returned.
};

double estimate(const TileShape& shape, const TileKernel& kernel, int cores, Misses misses) {
  const Walk& walk = shape.walk;
  cores = cores_of(walk, cores);
  const double windows = real(divide_up(walk.range.slots, shape.window));
  Traffic loading = shape.tile.traffic(walk.element_bytes, misses.loads / real(walk.row_parts));
  if (walk.row_parts > 1) loading.meetings = 1;  // Several cores load the same tile at once.
  Work tile = load_work(loading);
  if (kernel.scatters) {
    loading.misses = misses.stores;
    tile += store_work(loading);
  }
  const Work chunk = kernel.chunk_work(shape, {misses.loads / windows, misses.stores / windows});
  const double tiles = real(divide_up(walk.tasks, cores)) * (kernel.scatters ? 1 : windows);
  const double chunks = tiles * real(walk.rows_per_part) / real(walk.along.step);

  // The first and last chunk overlap nothing, and neither does a tile without a second buffer.
  const double ends = chunk.in_turn(cores) - chunk.overlapped(cores);
  const double exposed =
      (shape.buffers == 2 ? 1 : tiles) * (tile.in_turn(cores) + cost::kLoadLatencyCycles);
  // Only two chunks are under way at a time, so small ones wait for the latency of their copies.
  const double trip = (chunk + tile * (tiles / chunks)).in_turn(1) + cost::kLoadLatencyCycles +
                      cost::kStoreLatencyCycles;
  const double period = std::max(chunk.overlapped(cores), shape.buffers == 2 ? trip / 2 : 0);
  const double busy = real(walk.tasks) / real(align_up(walk.tasks, cores));
  Work all = tile * tiles + chunk * chunks;
  all.memory *= busy;
  all.l2 *= busy;
  return launch_cycles(cores) + ends + std::max(all.overlapped(cores), exposed + chunks * period);
}

// The most columns that a tile can hold and has a use for, from `narrowest` up.
int64_t widest_strip(const Walk& walk, const TileKernel& kernel, int64_t narrowest) {
  const int64_t lane_bytes = walk.range.slots * kernel.place_bytes(walk);
  const int64_t fitting = kBufferBytes * 3 / 4 / lane_bytes;
  // Rows longer than a line travel no faster, and help only if the tile would be small.
  int64_t most = std::max<int64_t>(kLineBytes / walk.element_bytes, fitting / 6);
  most = std::min({most, fitting, kernel.whole_repeats ? kMaxChunk / 4 : 2 * kLeastChunk});
  if (kernel.fixed_chunk > 0) most = std::min(most, 2 * kernel.fixed_chunk / walk.along.size);
  int64_t width = narrowest;
  while (2 * width <= most && width < walk.column.size) width *= 2;
  // Whole rows travel together.
  return walk.column.size <= std::min(3 * most / 2, fitting) ? std::max(width, walk.column.size)
                                                             : width;
}

}  // namespace

std::optional<TileShape> best_tile_shape(const Walk& walk, const TileKernel& kernel, int cores,
                                         Misses misses) {
  // The kernels count slots and hits in int32.
  if (walk.range.slots > kMaxInt32 || walk.along.size >= kMaxInt32) return std::nullopt;
  std::optional<TileShape> best;
  // Returns whether it fits.
  const auto consider = [&](int64_t width, bool split) {
    Shaper shaper(walk, kernel, cores, width);
    if (!shaper.finish(split)) return false;
    TileShape& shape = shaper.shape();
    shape.cycles = estimate(shape, kernel, cores, misses);
    if (!best || shape.cycles < best->cycles) best = shape;
    return true;
  };

  // Every call pays for this choice, so only a few widths are tried: those near the widest strips
  // that are of use. They are whole blocks, or narrower to fill the cores, or shared between cores.
  const int64_t columns = walk.column.size;
  const int64_t others = lane_count(walk) / columns;
  const int64_t narrowest = kernel.whole_repeats ? kRepeatPlaces : kBlockBytes / walk.element_bytes;
  const auto whole = [&](int64_t width) {
    return std::min(align_up(even_step(columns, width), narrowest), columns);
  };
  int64_t width = widest_strip(walk, kernel, narrowest);
  while (!consider(whole(width), false) && width > narrowest) {
    width = std::max(width / 2, narrowest);
  }
  if (!best || (best->is_windowed() && best->walk.tasks >= 2 * cores)) return best;
  const int64_t strips = divide_up(columns, width);
  const bool fills = 5 * strips * others >= 4 * align_up(strips * others, cores);
  if (!fills && strips < columns && !best->is_windowed()) {
    consider(divide_up(columns, pieces_to_fill(strips, columns, others, cores)), false);
  }
  if (!fills && kernel.has_windows && strips * others < cores) {
    consider(whole(width), true);
    // A gather has no other kernels to try, and so has time for one more width.
    if (kernel.scatters) return best;
  }
  if (width > narrowest && (best->buffers == 1 || !fills ||
                            (kernel.fixed_chunk > 0 && best->walk.along.step < walk.along.size))) {
    consider(whole(width / 2), false);
  }
  return best;
}

void keep_faster_tiles(Method& best, const Walk& walk,
                       const std::shared_ptr<const TileKernel>& kernel, int cores, double least,
                       bool may_transpose) {
  const double bytes = moved_bytes(walk, kernel->scatters);
  const double launch = launch_cycles(cores);
  // The output may stay in L2, and constant updates are not loaded.
  const double spared =
      real(lane_count(walk) * ((kernel->scatters ? walk.range.slots : 0) + walk.along.size) *
           walk.element_bytes);
  const double loading =
      load_work({0, (bytes - spared) / kLineBytes, kLineBytes, kLineBytes}).memory;
  if (launch + std::max(least, loading) >= best.cycles) return;
  const auto shape = best_tile_shape(walk, *kernel, cores, {1, store_misses(bytes)});
  if (shape && shape->cycles < best.cycles) {
    best = {shape->cycles, [=](const IndexCall& call, const EarlierReports&) {
              kernel->launch(*shape, call, cores_of(shape->walk, cores));
            }};
  }
  // Everything passes through L2 twice more. Rows of a few columns would travel too slowly.
  may_transpose = may_transpose && walk.column.size * walk.element_bytes >= kBlockBytes;
  if (may_transpose &&
      3 * launch + least + loading + bytes / cost::kL2BytesPerCycle < best.cycles) {
    keep_faster(best, tile_transposed(walk, kernel, cores));
  }
}

}  // namespace aclnn_ops::ascend
