// Along a long axis that is not the last, a tile has room only for strips so narrow that copying
// their rows takes most of the time. So a panel of lanes is transposed into the workspace, tiled
// there, and transposed back.
#include "tiling/index_tiles.h"
#include "tiling/transposes.h"

namespace aclnn_ops::ascend {
namespace {

// A panel stays in L2 beside the operands that stream through, and is still worth three launches.
constexpr int64_t kPanelBytes = kL2Bytes / 4;

// Long lanes start on the pieces in which they are written.
int64_t lane_pitch(int64_t length, int64_t size) {
  return align_up(length, (length * size >= 8 * kLineBytes ? 2 * kPieceBytes : kBlockBytes) / size);
}

class Panels {
 public:
  Panels(const Walk& walk, std::shared_ptr<const TileKernel> kernel, int cores)
      : walk_(walk),
        kernel_(std::move(kernel)),
        cores_(cores),
        size_(walk.element_bytes),
        slot_pitch_(lane_pitch(walk.range.slots, size_)),
        row_pitch_(lane_pitch(walk.along.size, std::min<int64_t>(size_, 4))),
        has_third_((kernel_->chunk_operands & ~kIndexBit) != 0) {
    const int64_t lane_bytes = slot_pitch_ * size_ + row_pitch_ * (has_third_ ? 4 + size_ : 4);
    const int64_t grain = kLineBytes / size_;
    const int64_t lanes = std::max(kPanelBytes / lane_bytes, grain);
    columns_ = std::min(align_up(even_step(walk.column.size, lanes), grain), walk.column.size);
    batches_ = even_step(walk.batch.size, lanes / columns_);
    index_at_ = align_up(batches_ * columns_ * slot_pitch_ * size_, kLineBytes);
    third_at_ = index_at_ + align_up(batches_ * columns_ * row_pitch_ * 4, kLineBytes);
  }

  Method plan() {
    const double panels = real(walk_.batch.size * walk_.column.size) / real(batches_ * columns_);
    const std::optional<TileShape> shape =
        best_tile_shape(lanes(batches_, columns_), *kernel_, cores_, {0, 0});
    if (!shape) return {};
    shape_ = *shape;
    const double cycles =
        transpose_cycles(inward(batches_, columns_), cores_, {1, 0}) + shape->cycles +
        transpose_cycles(outward(batches_, columns_), cores_,
                         {0, store_misses(moved_bytes(walk_, kernel_->scatters))});
    return Method{panels * cycles,
                  [*this](const IndexCall& call, const EarlierReports&) { launch(call); },
                  third_at_ + (has_third_ ? batches_ * columns_ * row_pitch_ * size_ : 0)};
  }

 private:
  // A panel in the workspace. Its columns have become batches.
  Walk lanes(int64_t batches, int64_t columns) const {
    const auto axis = [&](const WalkAxis& from, int64_t size, int64_t slots, int64_t rows) {
      return WalkAxis{
          size,
          1,
          {slots, rows, kernel_->scatters && has_third_ ? rows : 0,
           kernel_->scatters ? slots : rows, from.strides.position, from.strides.given}};
    };
    Walk lanes = walk_;
    lanes.index_bytes = 4;
    lanes.along = axis(walk_.along, walk_.along.size, 1, 1);
    lanes.column = {1, 1, {}};
    lanes.batch = axis(walk_.column, columns, slot_pitch_, row_pitch_);
    lanes.loops[0] = axis(walk_.batch, batches, columns_ * slot_pitch_, columns_ * row_pitch_);
    lanes.loop_count = 1;
    return lanes;
  }

  Transposes inward(int64_t batches, int64_t columns) const {
    const auto operand = [&](int64_t Strides::* stride, int64_t rows, int64_t pitch,
                             int32_t from_bytes, int32_t to_bytes) {
      return with_tile({batches, rows, columns, walk_.batch.strides.*stride,
                        walk_.along.strides.*stride, columns_ * pitch, pitch, from_bytes, to_bytes,
                        0, 0, 0, 0, 0});
    };
    const int64_t rows = walk_.along.size;
    const int32_t size = walk_.element_bytes;
    Transposes tiling{};
    tiling.operands[0] = operand(&Strides::data, walk_.range.slots, slot_pitch_, size, size);
    tiling.operands[1] = operand(&Strides::index, rows, row_pitch_, walk_.index_bytes, 4);
    if (kernel_->scatters && has_third_) {
      tiling.operands[2] = operand(&Strides::updates, rows, row_pitch_, size, size);
    }
    set_spaces(tiling);
    return tiling;
  }

  Transposes outward(int64_t batches, int64_t columns) const {
    const int64_t length = kernel_->scatters ? walk_.range.slots : walk_.along.size;
    const int64_t pitch = kernel_->scatters ? slot_pitch_ : row_pitch_;
    Transposes tiling{};
    tiling.operands[0] = with_tile({batches, columns, length, columns_ * pitch, pitch,
                                    walk_.batch.strides.out, walk_.along.strides.out,
                                    walk_.element_bytes, walk_.element_bytes, 0, 0, 0, 0, 0});
    set_spaces(tiling);
    return tiling;
  }

  void launch(const IndexCall& call) const {
    for (int64_t batch = 0; batch < walk_.batch.size; batch += batches_) {
      for (int64_t column = 0; column < walk_.column.size; column += columns_) {
        launch_panel(call, batch, column);
      }
    }
  }

  void launch_panel(const IndexCall& call, int64_t batch, int64_t column) const {
    const int64_t batches = std::min(batches_, walk_.batch.size - batch);
    const int64_t columns = std::min(columns_, walk_.column.size - column);
    const auto first = [&](int64_t Strides::* stride) {
      return batch * (walk_.batch.strides.*stride) + column * (walk_.column.strides.*stride);
    };
    IndexCall inner = call;
    inner.data = call.workspace;
    inner.index = call.workspace + index_at_;
    uint8_t* third = call.workspace + third_at_;
    inner.out = kernel_->scatters ? inner.data : third;
    if (kernel_->scatters && has_third_) inner.updates = third;

    TileShape shape = shape_;
    Walk& walk = shape.walk;
    walk.batch.size = columns;
    walk.loops[0].size = batches;
    walk.tasks = count_tasks(walk);
    walk.origin.position = first(&Strides::position);
    walk.origin.given = first(&Strides::given);
    walk.continues = batch > 0 || column > 0;

    launch_transpose(inward(batches, columns),
                     {call.data + first(&Strides::data) * size_,
                      call.index + first(&Strides::index) * walk_.index_bytes,
                      call.updates + first(&Strides::updates) * size_},
                     {inner.data, inner.index, third}, call, cores_);
    kernel_->launch(shape, inner, cores_of(walk, cores_));
    launch_transpose(outward(batches, columns), {inner.out, nullptr, nullptr},
                     {call.out + first(&Strides::out) * size_, nullptr, nullptr}, call, cores_);
  }

  Walk walk_;
  std::shared_ptr<const TileKernel> kernel_;
  int cores_;
  int64_t size_;
  int64_t slot_pitch_;  // Between lanes in the workspace, in elements: of the data,
  int64_t row_pitch_;   // and of the others.
  bool has_third_;      // Beside the data and the index: a gather's output, or updates that vary.
  int64_t columns_;     // These two make a panel.
  int64_t batches_;
  int64_t index_at_;  // In the workspace.
  int64_t third_at_;
  TileShape shape_{};
};

}  // namespace

Method tile_transposed(const Walk& walk, std::shared_ptr<const TileKernel> kernel, int cores) {
  if (walk.loop_count > 0) return {};
  return Panels(walk, std::move(kernel), cores).plan();
}

}  // namespace aclnn_ops::ascend
