// Threads share groups of rows. float32 is read and written where it lies, and any other type
// passes through a buffer.
#include "cpu/standardize_rows.h"

#include "cpu/box_plan.h"
#include "cpu/isa.h"
#include "cpu/last_layout.h"
#include "cpu/lookahead.h"
#include "cpu/machine.h"
#include "cpu/standardize_kernels.h"

namespace aclnn_ops::cpu {

ACLNN_OPS_CHOOSE_KERNELS(StandardizeKernels, standardize_kernels, kStandardizeKernels)

namespace {

constexpr int64_t kGroupElements = 4 << 10;  // As floats, half of a first-level cache.
constexpr int64_t kLongestRow = 64 << 10;    // And half of a second-level one.
constexpr double kCostPerElement = 10;

RowFormula formula_of(const StandardizeProblem& problem) {
  if (problem.mode == Standardization::kL2) return {1, 0, problem.eps, false};
  return {1.0 / problem.axes.back().size, problem.eps, 0,
          problem.mode == Standardization::kStandard};
}

class RowsPlan final : public Plan {
 public:
  explicit RowsPlan(const StandardizeProblem& problem)
      : outer_(problem.axes),
        row_(take(outer_, outer_.size() - 1)),
        across_(outer_.empty() ? ElementAxis{1, {}} : take(outer_, outer_.size() - 1)),
        formula_(formula_of(problem)),
        kernel_(standardize_kernels().rows(row_.strides[kWeight] != 0, row_.strides[kBias] != 0)),
        // In place, each line has just been read, so streaming would save nothing.
        stores_(problem.in_place ? Stores::kCached : stores_for(bytes_of(problem))) {
    sizes_[kSelf] = element_size(problem.input_type);
    sizes_[kOut] = element_size(problem.out_type);
    if (problem.input_type != ACL_FLOAT) {
      read_ = elementwise_kernels().convert(ACL_FLOAT, problem.input_type);
    }
    if (problem.out_type != ACL_FLOAT || stores_ == Stores::kStreaming) {
      write_ = elementwise_kernels().convert(problem.out_type, ACL_FLOAT);
    }
    for (const Operand p : {kWeight, kBias}) {
      const auto [kind, type] = problem.parameters[p];
      kinds_[p] = kind;
      sizes_[p] = element_size(type);
      if (type != ACL_FLOAT || (row_.strides[p] != 0 && row_.strides[p] != 1)) {
        copies_[p] = index_kernels().move(ACL_FLOAT, type);
      }
    }

    // Two rows share the loads of a weight. The loops take the sums of up to 16 together.
    const int64_t least = row_.size <= kLongestRow / 4 ? 2 : 1;
    const int64_t most = clamp(kGroupElements / row_.size, least, kMostGroupRows);
    groups_ = split(across_.size, most, most >= 16 ? 16 : most >= 8 ? 8 : 2);
    buffer_floats_ = round_up(groups_.step * row_.size, kTablePadding);
    const int buffers = copies_[kWeight] || copies_[kBias] ? 3 : read_ || write_;
    const int64_t items = groups_.count * positions(outer_);
    schedule_ = Schedule(items, kCostPerElement * problem.count,
                         buffers * buffer_floats_ * sizeof(float), bytes_of(problem));
    // Copies of the parameters last for as long as a thread's claim does.
    schedule_.grain = max(schedule_.grain, min(16, items / 16));
    // On data that is in cache, prefetches only take the place of loads.
    prefetches_ =
        bytes_of(problem) > caches().last_level / 2 && across_.strides[kSelf] == row_.size;
  }

  uint64_t workspace_size() const override { return 0; }

  void run(const Operands& operands, aclrtStream) const override {
    note_layout("measured rows");
    struct Call {
      const RowsPlan& plan;
      const Operands& operands;
    } call{*this, operands};
    const Task task = [](const void* context, int64_t first, int64_t last, char* scratch) noexcept {
      const auto& [plan, arguments] = *static_cast<const Call*>(context);
      Copy copies[kParameters] = {};
      for (int64_t item = first; item < last; ++item) {
        plan.standardize(arguments, item, copies, reinterpret_cast<float*>(scratch));
      }
    };
    run_tasks(schedule_, task, &call);
  }

 private:
  // The part of a parameter that its buffer holds, which often serves the next group too.
  struct Copy {
    int64_t offset, rows;
  };

  void standardize(const Operands& operands, int64_t item, Copy* copies, float* buffer) const {
    const int64_t piece = pop_digit(item, groups_.count);
    const int64_t rows = groups_.length(piece), length = row_.size;
    int64_t offsets[kOperands] = {};
    const auto advance = [&](const ElementAxis& axis, int64_t steps) {
      for (int i = kWeight; i < kOperands; ++i) offsets[i] += steps * axis.strides[i];
    };
    advance(across_, groups_.start(piece));
    for_coordinates(outer_, item, advance);
    const auto address = [&](Operand p) {
      return static_cast<char*>(operands.*kOperandFields[p]) + offsets[p] * sizes_[p];
    };
    const auto where_it_lies = [&](Operand p) {
      return RowGroup::Rows{reinterpret_cast<float*>(address(p)), across_.strides[p]};
    };
    const auto parameter = [&](Operand p) -> RowGroup::Rows {
      if (kinds_[p] != Parameter::kTensor) {
        return {static_cast<float*>(number_of(operands, p, kinds_[p], ACL_FLOAT)), 0};
      }
      if (!copies_[p]) return where_it_lies(p);
      float* const to = buffer + (1 + p - kWeight) * buffer_floats_;
      const int64_t height = across_.strides[p] ? rows : 1, width = row_.strides[p] ? length : 1;
      if (copies[p].offset != offsets[p] || copies[p].rows != height) {
        copies_[p]({reinterpret_cast<char*>(to), width * int64_t{sizeof(float)}, sizeof(float)},
                   {address(p), across_.strides[p] * sizes_[p], row_.strides[p] * sizes_[p]},
                   height, width, Stores::kCached);
        copies[p] = {offsets[p], height};
      }
      return {to, across_.strides[p] ? width : 0};
    };
    // Calls visit(the operand's elements, the buffer's, their count) for each run without a gap.
    const auto for_runs = [&](Operand p, const auto& visit) {
      if (across_.strides[p] == length) return visit(address(p), buffer, rows * length);
      for (int64_t r = 0; r < rows; ++r) {
        visit(address(p) + r * across_.strides[p] * sizes_[p], buffer + r * length, length);
      }
    };

    if (read_) {
      for_runs(kSelf, [&](const char* from, float* to, int64_t count) {
        read_(to, from, count, Stores::kCached);
      });
    }
    // Memory is kept busy: if the results are streamed, half of the next group is read meanwhile.
    const int64_t upcoming_bytes = prefetches_ ? rows * length * sizes_[kSelf] : 0;
    const int64_t postponed = stores_ == Stores::kStreaming ? upcoming_bytes / 2 : 0;
    const char* const upcoming = address(kSelf) + upcoming_bytes;
    const RowGroup::Rows buffered{buffer, length};
    kernel_({rows, length, read_ ? buffered : where_it_lies(kSelf),
             write_ ? buffered : where_it_lies(kOut), parameter(kWeight), parameter(kBias),
             upcoming, upcoming_bytes - postponed},
            formula_);
    if (!write_) return;
    for_runs(kOut, [&](char* to, const float* from, int64_t count) {
      if (postponed == 0) return write_(to, from, count, stores_);
      stream(to, from, count, upcoming + postponed + (from - buffer) * sizes_[kSelf] / 2);
    });
  }

  // Writes in pieces that end on lines, and prefetches half as many elements of the input.
  void stream(char* to, const float* from, int64_t count, const char* upcoming) const {
    constexpr int64_t kPiece = 256;
    const int64_t past_line = reinterpret_cast<uintptr_t>(to) % kLine / sizes_[kOut];
    for (int64_t first = 0, last = kPiece - past_line; first < count;
         first = last, last += kPiece) {
      last = min(last, count);
      prefetch_row(upcoming, first * sizes_[kSelf] / 2, (last - first) * sizes_[kSelf] / 2);
      write_(to + first * sizes_[kOut], from + first, last - first, Stores::kStreaming);
    }
  }

  Axes<ElementAxis> outer_;
  const ElementAxis row_, across_;  // A group is a piece of `across_` at one position of `outer_`.
  const RowFormula formula_;
  const StandardizeRows kernel_;
  const Stores stores_;
  int64_t sizes_[kOperands] = {};
  Parameter::Kind kinds_[kParameters] = {};
  Move copies_[kParameters] = {};  // Null for a parameter that the loops can read where it lies.
  Convert read_ = nullptr, write_ = nullptr;  // Likewise for the input and the output.
  Split groups_;
  int64_t buffer_floats_;
  Schedule schedule_;
  bool prefetches_;
};

}  // namespace

std::unique_ptr<Plan> plan_standardize_rows(const StandardizeProblem& problem) {
  const auto is_reduced = [](const ElementAxis& axis) { return axis.strides[kScale] == 0; };
  const ElementAxis& row = problem.axes.back();
  const bool has_rows = is_reduced(row) && row.strides[kSelf] == 1 && row.strides[kOut] == 1 &&
                        std::none_of(problem.axes.begin(), &row, is_reduced) &&
                        row.size >= standardize_kernels().shortest_row && row.size <= kLongestRow;
  const bool has_types = problem.input_type != ACL_DOUBLE &&
                         is_float(problem.parameters[kWeight].type) &&
                         is_float(problem.parameters[kBias].type);
  return has_rows && has_types ? std::make_unique<RowsPlan>(problem) : nullptr;
}

}  // namespace aclnn_ops::cpu
