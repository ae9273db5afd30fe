// Chooses among the three kernels that can copy between views.
#include "tiling/copy.h"

#include "tiling/copy_tiles.h"
#include "tiling/device.h"
#include "tiling/transposes.h"

namespace aclnn_ops::ascend {
namespace {

class CopyPlan final : public Plan {
 public:
  explicit CopyPlan(Method method) : method_(std::move(method)) {}

  uint64_t workspace_size() const override { return 0; }

  void run(const Operands& operands, aclrtStream stream) const override {
    allow_unwritten(operands.input);
    method_.launch(copy_call(operands.input, operands.out, stream), {});
  }

 private:
  const Method method_;
};

// The variant of a kernel that moves words of this size.
const char* name_of_size(int64_t bytes) {
  return bytes == 1 ? "8 bits" : bytes == 2 ? "16 bits" : bytes == 4 ? "32 bits" : "64 bits";
}

Method by_rows(const TiledCopy& copy) {
  return {copy.cycles, [=](const IndexCall& call, const EarlierReports&) {
            name_variant("strided");
            launch_copy_rows(copy.tiling, call, copy.cores);
          }};
}

Method by_gathering(const TiledCopy& copy) {
  return {copy.cycles, [=](const IndexCall& call, const EarlierReports&) {
            name_variant(copy.tiling.repeats ? "repeated" : name_of_size(copy.tiling.word));
            launch_copy_gathered(copy.tiling, call, copy.cores);
          }};
}

// Takes a matrix, or one axis of them, whose rows are consecutive in the source and whose columns
// are in the output.
Method by_transposing(const CopyTiles& axes, bool tall, Misses misses, int available) {
  const int64_t size = axes.sizes[0];
  const int64_t *from = axes.from.strides, *to = axes.to.strides;
  if (axes.rank < 3 || axes.rank > 4 || size > 8 || size != grain_of(size)) return {};
  constexpr int kDown = 1;
  const int across = from[2] == size ? 2 : 3;
  const int batch = across == 2 ? 3 : 2;  // Its strides are 0 if it is absent.
  if (to[kDown] != size || from[across] != size || from[kDown] < axes.sizes[across] * size ||
      (from[kDown] | from[batch] | to[across] | to[batch]) % size != 0) {
    return {};
  }
  const auto bytes = static_cast<int32_t>(size);
  Transposes tiling{};
  tiling.operands[0] = with_tile({axes.rank == 4 ? axes.sizes[batch] : 1, axes.sizes[kDown],
                                  axes.sizes[across], from[batch] / size, from[kDown] / size,
                                  to[batch] / size, to[across] / size, bytes, bytes, 0, 0, 0, 0, 0},
                                 tall);
  set_spaces(tiling);
  const int64_t tiles = tiling.operands[0].tiles;
  const auto cores = static_cast<int>(divide_up(tiles, divide_up(tiles, available)));
  return {transpose_cycles(tiling, cores, misses),
          [=](const IndexCall& call, const EarlierReports&) {
            name_variant(name_of_size(size));
            launch_transpose(tiling, {call.data}, {call.out}, call, cores);
          }};
}

}  // namespace

Method copy_views(const CastProblem& problem, int available) {
  const CopyTiles axes = describe_copy(problem);
  if (axes.rank == 1) return copy_consecutive(axes.sizes[0], available);
  const Misses misses{1, store_misses(2 * real(problem.count) * element_size(problem.input_type))};
  // Rows of a whole line travel at full speed as they are, and those under a block never do.
  const int64_t row = axes.sizes[0];
  Method best;
  if (row < kLineBytes) {
    keep_faster(best, by_gathering(choose_copy_tile(axes, true, misses, available)));
    keep_faster(best, by_transposing(axes, false, misses, available));
    if (row == 1) keep_faster(best, by_transposing(axes, true, misses, available));
  }
  if (row >= kBlockBytes || !best.launch) {
    keep_faster(best, by_rows(choose_copy_tile(axes, false, misses, available)));
  }
  return best;
}

std::unique_ptr<Plan> plan_copy(const CastProblem& problem) {
  return std::make_unique<CopyPlan>(copy_views(problem, core_count()));
}

Method copy_consecutive(int64_t bytes, int available) {
  constexpr int64_t kLongestTile = 32 * 1024;
  const int cores = cores_for(travel_cycles(2 * bytes), available);
  Traffic share{1, 1, divide_up(bytes, cores), kLineBytes};
  const Work loading = load_work(share);
  share.misses = store_misses(2 * real(bytes));
  return {launch_cycles(cores) + (loading + store_work(share)).overlapped(cores),
          [bytes, cores](const IndexCall& call, const EarlierReports&) {
            const int64_t tiles = cores * divide_up(bytes, cores * kLongestTile);
            const auto extent = static_cast<int32_t>(align_up(divide_up(bytes, tiles), kLineBytes));
            const CopySide side{{1}, {}, 1, 0, extent};
            name_variant("contiguous");
            launch_copy_rows(
                {1, {bytes}, {extent}, divide_up(bytes, extent), side, side, 0, false, {}}, call,
                cores);
          }};
}

IndexCall copy_call(void* from, void* to, void* stream) {
  IndexCall call{};
  call.data = as_bytes(from);
  call.out = as_bytes(to);
  call.stream = stream;
  return call;
}

}  // namespace aclnn_ops::ascend
