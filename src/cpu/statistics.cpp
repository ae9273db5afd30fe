// The plan of all three statistics operators: measure blocks, merge their moments in order, finish.
#include <cmath>
#include <cstring>

#include "api/backend.h"
#include "cpu/elementwise_kernels.h"
#include "cpu/index_plan.h"
#include "cpu/isa.h"
#include "cpu/kernels.h"
#include "cpu/last_layout.h"
#include "cpu/pool.h"
#include "cpu/rescale.h"
#include "cpu/statistics_tiling.h"

namespace aclnn_ops::cpu {

ACLNN_OPS_CHOOSE_KERNELS(StatisticsKernels, statistics_kernels, kStatisticsKernels)

namespace {

struct BatchScratch {
  static constexpr int64_t kLength = MomentScratch::kLength;
  MomentScratch kernel;
  double total_mean[kLength], total_m2[kLength], piece_mean[kLength], piece_m2[kLength];
  float spread[kLength], mean[kLength], residual[kLength];
  int64_t row_offsets[kMaxRows], mean_offsets[kMaxRows];
  double staged[kStagedElements];
};

struct Batch {
  StatisticsOffsets at;
  int64_t outputs;
};

class StatisticsPlan final : public Plan {
 public:
  explicit StatisticsPlan(const StatisticsProblem& problem)
      : problem_(problem),
        tiling_(problem),
        kernels_(statistics_kernels()),
        measure_(kernels_.measure(tiling_.mean_varies ? ACL_DOUBLE : problem.input_type,
                                  tiling_.summation)),
        elementwise_(elementwise_kernels()),
        widen_(!measure_ && is_small_integer(problem.input_type)
                   ? elementwise_.convert(ACL_FLOAT, problem.input_type)
                   : nullptr),
        few_(measure_ ? nullptr : kernels_.few(widen_ ? ACL_FLOAT : problem.input_type)),
        copy_(index_kernels().move(problem.input_type, problem.input_type)),
        input_size_(element_size(problem.input_type)),
        spread_size_(element_size(problem.spread_type)),
        mean_size_(element_size(problem.mean_type)),
        padded_(round_up(tiling_.outputs.step, kPadding)) {
    const double outputs = problem.outputs, bytes = outputs * problem.count * input_size_;
    const int64_t items = tiling_.batches * tiling_.parts.count;
    const int cost_per_byte = tiling_.staged ? 4 : input_size_ == 1 ? 2 : 1;
    measuring_ = Schedule(items, bytes * cost_per_byte + outputs * 64, sizeof(BatchScratch), bytes);
    stores_ = stores_for(bytes + outputs * (spread_size_ + mean_size_));
    merging_ = Schedule(tiling_.batches, 2.0 * workspace_size(), sizeof(BatchScratch), bytes);
  }

  uint64_t workspace_size() const override {
    if (tiling_.parts.count == 1) return 0;
    return tiling_.batches * tiling_.parts.count * (2 * padded_ + kPadding) * sizeof(double);
  }

  void run(const Operands& operands, aclrtStream) const override {
    note_layout(tiling_.name());
    const int64_t parts = tiling_.parts.count;
    parallel_for(measuring_, [&](int64_t item, char* memory) {
      auto& scratch = *reinterpret_cast<BatchScratch*>(memory);
      // Parts go outermost, so that a thread's items follow each other in memory.
      int64_t part = item;
      const int64_t index = pop_digit(part, tiling_.batches);
      const Batch batch = locate_batch(index);
      if (few_ && problem_.count > 0) return compute_few(operands, batch, scratch);
      const int64_t count = measure_part(operands, batch, part, scratch);
      if (parts == 1) return finish(operands, batch, scratch);
      double* saved = saved_part(operands, index, part);
      std::memcpy(saved, scratch.total_mean, padded_ * sizeof(double));
      std::memcpy(saved + padded_, scratch.total_m2, padded_ * sizeof(double));
      saved[2 * padded_] = count;
    });
    if (parts == 1) return;
    parallel_for(merging_, [&](int64_t index, char* memory) {
      auto& scratch = *reinterpret_cast<BatchScratch*>(memory);
      const Batch batch = locate_batch(index);
      double* saved = saved_part(operands, index, 0);
      std::memcpy(scratch.total_mean, saved, padded_ * sizeof(double));
      std::memcpy(scratch.total_m2, saved + padded_, padded_ * sizeof(double));
      for (int64_t part = 1, total = 0; part < parts; ++part) {
        total += saved[2 * padded_];
        saved = saved_part(operands, index, part);
        kernels_.merge({scratch.total_mean, scratch.total_m2}, total, {saved, saved + padded_},
                       saved[2 * padded_], batch.outputs, problem_.mean_is_given);
      }
      finish(operands, batch, scratch);
    });
  }

 private:
  // Means, then m2s, then the count.
  double* saved_part(const Operands& operands, int64_t batch, int64_t part) const {
    return static_cast<double*>(operands.workspace) +
           (batch * tiling_.parts.count + part) * (2 * padded_ + kPadding);
  }

  Batch locate_batch(int64_t index) const {
    const int64_t piece = pop_digit(index, tiling_.outputs.count);
    Batch batch{tiling_.origin, tiling_.outputs.length(piece)};
    batch.at.advance(tiling_.across, tiling_.outputs.start(piece));
    for_coordinates(tiling_.others, index,
                    [&](const StatisticsAxis& axis, int64_t i) { batch.at.advance(axis, i); });
    return batch;
  }

  char* input_at(const Operands& operands, int64_t offset) const {
    return static_cast<char*>(operands.input) + offset * input_size_;
  }
  char* mean_at(const Operands& operands, int64_t offset) const {
    return static_cast<char*>(operands.mean) + offset * mean_size_;
  }

  void compute_few(const Operands& operands, const Batch& batch, BatchScratch& scratch) const {
    Block block = locate_block(operands, batch, 0, scratch);
    if (widen_) {
      // Staged integers fill at most a quarter of the buffer, and their floats half.
      float* floats = reinterpret_cast<float*>(scratch.staged + kStagedElements / 2);
      const int64_t count = block.rows * block.outputs * block.run;
      widen_(floats, block.x, count, Stores::kCached);
      block.x = floats;
      block.end = floats + count;
    }
    few_(block, problem_, {scratch.spread, scratch.mean, scratch.residual},
         {scratch.total_mean, scratch.total_m2}, scratch.kernel);
    const auto write = [&](void* base, int64_t offset, aclDataType type, int64_t stride,
                           const float* from) {
      char* to = static_cast<char*>(base) + offset * element_size(type);
      if (stride == 1)
        return elementwise_.convert(type, ACL_FLOAT)(to, from, batch.outputs, stores_);
      kernels_.read(scratch.total_mean, from, ACL_FLOAT, 1, batch.outputs);
      kernels_.write(to, type, stride, scratch.total_mean, batch.outputs);
    };
    const StatisticsAxis& across = tiling_.across;
    write(operands.out, batch.at.spread, problem_.spread_type, across.spread, scratch.spread);
    if (problem_.around_zero) return;
    write(operands.mean, batch.at.mean, problem_.mean_type, across.mean, scratch.mean);
    if (operands.residual)
      write(operands.residual, batch.at.mean, ACL_FLOAT, across.mean, scratch.residual);
  }

  // Leaves the part's moments in the scratch totals, and returns their count.
  int64_t measure_part(const Operands& operands, const Batch& batch, int64_t part,
                       BatchScratch& scratch) const {
    const bool given = problem_.mean_is_given;
    const Moments total{scratch.total_mean, scratch.total_m2};
    const Moments piece{given ? total.mean : scratch.piece_mean, scratch.piece_m2};
    if (problem_.count == 0) {
      std::fill_n(total.m2, padded_, NAN);
      std::fill_n(total.mean, padded_, NAN);
      return 0;
    }
    if (given) std::fill_n(total.mean, padded_, 0.0);
    if (given && !tiling_.mean_varies && !problem_.around_zero) {
      kernels_.read(total.mean, mean_at(operands, batch.at.mean), problem_.mean_type,
                    tiling_.across.mean, batch.outputs);
    }
    int64_t total_count = 0;
    for (int64_t i = 0; i < tiling_.parts.length(part); ++i) {
      const Block block = locate_block(operands, batch, tiling_.parts.start(part) + i, scratch);
      const int64_t count = block.rows * block.repeats * block.run;
      measure_(block, given, i == 0 ? total : piece, scratch.kernel);
      if (i > 0) kernels_.merge(total, total_count, piece, count, batch.outputs, given);
      total_count += count;
    }
    return total_count;
  }

  Block locate_block(const Operands& operands, const Batch& batch, int64_t index,
                     BatchScratch& scratch) const {
    const int64_t slice = pop_digit(index, tiling_.slices.count);
    const bool slices_run = tiling_.summation == Summation::kRuns;
    StatisticsOffsets at = batch.at;
    at.advance(slices_run ? tiling_.run : tiling_.repeat, tiling_.slices.start(slice));
    Block block{input_at(operands, at.input),
                input_at(operands, tiling_.origin.input + tiling_.extent),
                scratch.row_offsets,
                tiling_.row_pieces.length(index),
                slices_run ? 1 : tiling_.slices.length(slice),
                batch.outputs,
                tiling_.across.input,
                slices_run ? tiling_.slices.length(slice) : tiling_.run.size};
    list_rows(tiling_.row_pieces.start(index), block.rows, scratch);
    if (tiling_.staged) stage(block, mean_at(operands, at.mean), scratch);
    return block;
  }

  void list_rows(int64_t first, int64_t count, BatchScratch& scratch) const {
    const StatisticsAxis inner = tiling_.rows.empty() ? tiling_.repeat : tiling_.rows.back();
    for (int64_t r = 0; r < count;) {
      StatisticsOffsets at;
      for_coordinates(tiling_.rows, first + r,
                      [&](const StatisticsAxis& axis, int64_t i) { at.advance(axis, i); });
      int64_t position = first + r;
      const int64_t last = min(count, r + inner.size - pop_digit(position, inner.size));
      for (; r < last; ++r, at.advance(inner, 1)) {
        scratch.row_offsets[r] = at.input;
        scratch.mean_offsets[r] = at.mean;
      }
    }
  }

  // Points `block` at a compact copy of itself, or of its deviations from a mean that varies.
  void stage(Block& block, const char* mean, BatchScratch& scratch) const {
    const StatisticsAxis &across = tiling_.across, &run = tiling_.run;
    const int64_t width = block.outputs * block.run;
    const int64_t size = tiling_.mean_varies ? sizeof(double) : input_size_;
    char* staged = reinterpret_cast<char*>(scratch.staged);
    for (int64_t r = 0; r < block.rows; ++r) {
      char* x = const_cast<char*>(static_cast<const char*>(block.x)) +
                scratch.row_offsets[r] * input_size_;
      const char* centre = mean + scratch.mean_offsets[r] * mean_size_;
      double* to = scratch.staged + r * width;
      if (!tiling_.mean_varies) {
        copy_({staged + r * width * size, block.run * size, size},
              {x, across.input * size, run.input * size}, block.outputs, block.run,
              Stores::kCached);
      } else if (block.run == 1) {
        subtract(to, x, centre, across, block.outputs);
      } else {
        for (int64_t o = 0; o < block.outputs; ++o) {
          subtract(to + o * block.run, x + o * across.input * input_size_,
                   centre + o * across.mean * mean_size_, run, block.run);
        }
      }
      scratch.row_offsets[r] = r * width;
    }
    block.x = staged;
    block.end = staged + block.rows * width * size;
    block.output_stride = block.run;
  }

  void subtract(double* to, const char* x, const char* mean, const StatisticsAxis& axis,
                int64_t count) const {
    constexpr int64_t kStep = 256;
    double centres[kStep];
    kernels_.read(to, x, problem_.input_type, axis.input, count);
    for (int64_t first = 0; first < count; first += kStep) {
      const int64_t length = min(kStep, count - first);
      kernels_.read(centres, mean + first * axis.mean * mean_size_, problem_.mean_type, axis.mean,
                    length);
      for (int64_t i = 0; i < length; ++i) to[first + i] -= centres[i];
    }
  }

  void finish(const Operands& operands, const Batch& batch, BatchScratch& scratch) const {
    double *mean = scratch.total_mean, *spread = scratch.total_m2, *m2 = scratch.piece_m2;
    const bool may_rescale = problem_.input_type == ACL_DOUBLE && problem_.count > 0;
    if (may_rescale) std::copy_n(spread, batch.outputs, m2);
    kernels_.finish(spread, batch.outputs, problem_);
    for (int64_t o = 0; may_rescale && o < batch.outputs; ++o) {
      if (!out_of_range(mean[o], m2[o])) continue;
      // In the problem's own axes, a reversed one starts at its far end.
      StatisticsOffsets at = batch.at;
      at.advance(tiling_.across, o);
      for (const StatisticsAxis& axis : problem_.axes) {
        if (axis.reduced && axis.input < 0) at.advance(axis, 1 - axis.size);
      }
      measure_rescaled(problem_, reinterpret_cast<double*>(input_at(operands, at.input)),
                       mean_at(operands, at.mean), mean[o], spread[o]);
    }
    kernels_.write(static_cast<char*>(operands.out) + batch.at.spread * spread_size_,
                   problem_.spread_type, tiling_.across.spread, spread, batch.outputs);
    if (problem_.mean_is_given) return;
    kernels_.write(mean_at(operands, batch.at.mean), problem_.mean_type, tiling_.across.mean, mean,
                   batch.outputs);
    if (operands.residual == nullptr) return;
    for (int64_t o = 0; o < batch.outputs; ++o) mean[o] -= static_cast<float>(mean[o]);
    kernels_.write(static_cast<float*>(operands.residual) + batch.at.mean, ACL_FLOAT,
                   tiling_.across.mean, mean, batch.outputs);
  }

  const StatisticsProblem problem_;
  const StatisticsTiling tiling_;
  const StatisticsKernels& kernels_;
  const Measure measure_;
  const ElementwiseKernels& elementwise_;
  const Convert widen_;  // Summation::kFew has no loops for integers, and reads them as float32.
  const ComputeFew few_;
  const Move copy_;
  const int64_t input_size_, spread_size_, mean_size_;
  const int64_t padded_;  // Outputs in a batch.
  Stores stores_;
  Schedule measuring_, merging_;
};

}  // namespace
}  // namespace aclnn_ops::cpu

std::unique_ptr<aclnn_ops::Plan> aclnn_ops::plan_statistics(const StatisticsProblem& problem) {
  return std::make_unique<cpu::StatisticsPlan>(problem);
}
