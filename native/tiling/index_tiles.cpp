#include "tiling/index_tiles.h"

#include <algorithm>
#include <cmath>

namespace aclnn_ops::ascend {
namespace {

// Smaller chunks would spend their time starting instructions.
constexpr int64_t kLeastChunk = 512;
// The rest is for the report, masks, and rounding buffers up to blocks and chunks up to repeats.
constexpr int64_t kBudget = kBufferBytes - 9 * 1024;

// Works out a tiling from the width of its strips of columns.
class Shaper {
 public:
  Shaper(const Walk& walk, const TileNeeds& needs, int cores, int64_t width)
      : needs_(needs), cores_(cores), walk_(walk), window_(walk.range.slots) {
    walk_.column.step = width;
    chunk_row_ = place_chunk(std::min<int64_t>(2, walk_.along.size)).pitches.row;
    least_chunk_ = std::clamp(kLeastChunk, chunk_row_, walk_.along.size * chunk_row_);
  }

  // With `split`, the work of one strip goes to several cores if they would otherwise idle.
  std::optional<TileShape> shape(bool split) {
    if (!fits(1) && !cut_windows()) return std::nullopt;
    if (split) split_strips();
    buffers_ = fits(2) ? 2 : 1;
    if (!windowed() && walk_.row_parts == 1 && !needs_.whole_repeats) add_batches();

    const int64_t room =
        align_down(std::min<int64_t>((kBudget - tile_bytes(buffers_)) / chunk_bytes(), kMaxChunk),
                   kRepeatPlaces);
    walk_.along.step =
        walk_.batch.step > 1 ? walk_.along.size : even_step(walk_.rows_per_part, room / chunk_row_);
    const Placement tile = place_tile(window_);
    const Placement chunk = place_chunk(walk_.along.step);
    set_chunk(walk_, chunk.pitches);
    return TileShape{
        walk_, {tile.pitches, static_cast<int32_t>(window_), buffers_}, tile, chunk, 0};
  }

 private:
  bool windowed() const { return window_ < walk_.range.slots; }

  Placement place_in(int64_t rows, int64_t all_rows, unsigned operands, int smallest) const {
    return needs_.whole_repeats ? place(walk_, rows, all_rows, 0, kRepeatPlaces)
                                : place(walk_, rows, all_rows, operands, kBlockBytes / smallest);
  }
  Placement place_tile(int64_t slots) const {
    return place_in(slots, walk_.range.slots, needs_.tile_operands, walk_.element_bytes);
  }
  Placement place_chunk(int64_t rows) const {
    return place_in(rows, walk_.along.size, needs_.chunk_operands,
                    std::min(walk_.element_bytes, walk_.index_bytes));
  }

  int64_t chunk_bytes() const {
    return needs_.chunk_bytes + (windowed() ? needs_.window_chunk_bytes : 0);
  }
  int64_t place_bytes(int64_t buffers) const {
    return buffers * walk_.element_bytes + needs_.tile_extra_bytes;
  }
  // A gather keeps a row of zeros on each side of a window.
  int64_t margin_rows() const { return windowed() && !needs_.windows_are_tasks ? 2 : 0; }

  int64_t tile_bytes(int64_t buffers) const {
    const Pitches pitches = place_tile(window_).pitches;
    return (walk_.batch.step * pitches.batch + margin_rows() * pitches.row) * place_bytes(buffers);
  }
  // A second tile is not worth the smallest chunks, as saving a window is.
  bool fits(int64_t buffers) const {
    return tile_bytes(buffers) + buffers * least_chunk_ * chunk_bytes() <= kBudget;
  }

  bool cut_windows() {
    if (needs_.whole_repeats || walk_.range.slots == 1) return false;
    window_ = 1;
    const int64_t places = (kBudget - least_chunk_ * chunk_bytes()) / place_bytes(1) - kBlockBytes;
    const int64_t limit = places / place_tile(2).pitches.row - margin_rows();
    if (limit < 1) return false;
    set_window(even_step(walk_.range.slots, limit));
    return true;
  }

  void set_window(int64_t window) {
    window_ = window;
    if (needs_.windows_are_tasks) walk_.slot_parts = divide_up(walk_.range.slots, window);
  }

  void split_strips() {
    const int64_t strips = count_tasks(walk_) / walk_.slot_parts;
    if (!needs_.windows_are_tasks) {
      const int64_t rows = walk_.along.size;
      walk_.rows_per_part = divide_up(rows, pieces_to_fill(1, rows, strips, cores_));
      walk_.row_parts = divide_up(rows, walk_.rows_per_part);
    } else if (!needs_.whole_repeats) {
      const int64_t windows = pieces_to_fill(walk_.slot_parts, walk_.range.slots, strips, cores_);
      set_window(divide_up(walk_.range.slots, windows));
    }
  }

  // Short lanes go many at a time, with all their rows in one chunk.
  void add_batches() {
    const int64_t places = place_chunk(walk_.along.size).pitches.batch;
    const int64_t size = walk_.batch.size;
    const int64_t limit =
        std::min(kMaxChunk / places, kBudget / (tile_bytes(buffers_) + places * chunk_bytes()));
    if (limit < 2) return;
    const int64_t others = count_tasks(walk_) / size;
    walk_.batch.step =
        divide_up(size, pieces_to_fill(divide_up(size, limit), size, others, cores_));
  }

  const TileNeeds& needs_;
  int cores_;
  Walk walk_;
  int64_t window_;
  int64_t chunk_row_;
  int64_t least_chunk_;
  int32_t buffers_ = 1;
};

// The estimates are rough, so a shape that reads an operand several times, or leaves cores idle,
// has to win clearly.
double handicap(const TileShape& shape, int cores) {
  const Walk& walk = shape.walk;
  const double passes = static_cast<double>(shape.windows() * walk.row_parts);
  const double idling = busiest_core_cycles(walk, cores, cores) / static_cast<double>(walk.tasks);
  return (1 + 0.2 * std::log2(passes)) * (idling > 4 / 3.0 ? idling : 1);
}

}  // namespace

std::optional<TileShape> best_tile_shape(
    const Walk& walk, const TileNeeds& needs, int cores,
    const std::function<double(const TileShape&)>& task_cycles) {
  // The kernels count slots and hits in int32.
  if (walk.range.slots > kMaxInt32 || walk.along.size >= kMaxInt32) return std::nullopt;
  std::optional<TileShape> best;
  // Returns whether a wider strip could still do better.
  const auto consider = [&](int64_t width, bool split) {
    std::optional<TileShape> shape = Shaper(walk, needs, cores, width).shape(split);
    if (!shape) return false;
    shape->cycles =
        busiest_core_cycles(shape->walk, cores, task_cycles(*shape)) * handicap(*shape, cores);
    if (!best || shape->cycles < best->cycles) best = shape;
    return shape->windows() == 1 || width * walk.element_bytes < kPieceBytes;
  };

  const int64_t columns = walk.column.size;
  const int64_t others = lane_count(walk) / columns;
  const int64_t narrowest = needs.whole_repeats ? kRepeatPlaces : kBlockBytes / walk.element_bytes;
  for (int64_t width = narrowest; width < kMaxChunk; width *= 2) {
    // Strips of whole blocks; narrower ones that fill the cores; and strips shared between cores.
    const int64_t strips = divide_up(columns, width);
    const int64_t whole = std::min(align_up(divide_up(columns, strips), narrowest), columns);
    const int64_t filling = pieces_to_fill(strips, columns, others, cores);
    const bool promising = consider(whole, false);
    if (filling > strips) consider(divide_up(columns, filling), false);
    if (strips * others < 4 * cores) consider(whole, true);
    if (strips == 1 || !promising) break;
  }
  return best;
}

}  // namespace aclnn_ops::ascend
