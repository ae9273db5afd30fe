// Entry points of the segment operators.
#include "aclnn_ops/segments.h"

#include "api/indexing.h"
#include "api/segments.h"

namespace aclnn_ops {
namespace {

// Collects the arguments, in stage one's order, into a problem and its bindings.
class SegmentCall {
 public:
  SegmentCall(const aclTensor* self, const aclTensor* offsets, const aclTensor* lengths,
              const aclTensor* index, int64_t dim, int64_t negative, double fill)
      : input_(read_numbers(self, "self")) {
    require(input_.rank() >= 1, "self has rank 0, so it has no rows");
    require(offsets || lengths || index, "give offsets, lengths, or an index of rank 2");
    require(!offsets || !lengths, "give offsets or lengths, not both");
    dim_ = normalize_dim(dim, input_.rank());
    problem_.is_contiguous = true;
    bindings_.reserve(kMostOperands);
    bind(input_, &Operands::input, Binding::kInput);
    problem_.input_type = input_.type;
    problem_.negative = read_negative(negative);
    problem_.fill = fill;
    problem_.table_rows = problem_.members = input_.shape[dim_];
    problem_.input_pitch = input_.strides[dim_];
    member_shape_.push_back(input_.shape[dim_]);
    if (offsets != nullptr) bind_offsets(read_integers(offsets, "offsets"));
    if (lengths != nullptr) bind_lengths(read_integers(lengths, "lengths"));
    if (index != nullptr) bind_index(read_integers(index, "index"));
    if (problem_.is_batch()) read_batch();
    require(!lengths || problem_.segments == member_shape_[0], "there are ", problem_.segments,
            " lengths for ", member_shape_[0], " segments");
  }

  std::unique_ptr<Executor> reduce(const aclTensor* weights, Reduction reduction,
                                   const aclTensor* out) {
    require(reduction != Reduction::kOverwrite && reduction != Reduction::kMultiply, "reduce is ",
            static_cast<int>(reduction), "; it must be 1, 3, 4 or 5");
    problem_.reduction = reduction;
    if (weights != nullptr) bind_weights(read_input(weights, "weights"));
    const View result = bind_output(out, "out", &Operands::out);
    return finish(result, result);
  }

  std::unique_ptr<Executor> measure(int64_t correction, const aclTensor* std_out,
                                    const aclTensor* mean_out) {
    require(correction >= 0, "correction is ", correction, "; it must be 0 or more");
    problem_.reduction = Reduction::kMean;
    problem_.with_spread = true;
    problem_.correction = correction;
    const View spread = bind_output(std_out, "stdOut", &Operands::out);
    const View mean = bind_output(mean_out, "meanOut", &Operands::mean);
    require(spread.type == mean.type, "stdOut is ", type_name(spread.type), ", but meanOut is ",
            type_name(mean.type));
    return finish(spread, mean);
  }

 private:
  static constexpr size_t kMostOperands = 5;

  static View read_integers(const aclTensor* tensor, const char* name) {
    const View view = read_input(tensor, name);
    require(view.type == ACL_INT32 || view.type == ACL_INT64, name, " is ", type_name(view.type),
            "; it must be int32 or int64");
    return view;
  }

  void bind(const View& view, void* Operands::* field, Binding::Role role) {
    bindings_.push_back({view, field, role});
    problem_.is_contiguous &= view.is_contiguous();
  }

  ListView bind_list(const View& view, void* Operands::* field) {
    bind(view, field, Binding::kInput);
    if (view.rank() == 1 || view.shape[1] == 1) return {true, view.type, view.strides[0]};
    if (view.shape[0] == 1 || view.strides[0] == view.shape[1] * view.strides[1]) {
      return {true, view.type, view.strides[1]};
    }
    return {true, view.type, view.strides[1], view.shape[1], view.strides[0]};
  }

  void bind_offsets(const View& offsets) {
    require(offsets.rank() == 1 && offsets.count > 0, "offsets has shape ", offsets.shape,
            "; it must be a list with one entry more than there are segments");
    problem_.segments = offsets.count - 1;
    problem_.offsets = bind_list(offsets, &Operands::offsets);
  }

  void bind_lengths(const View& lengths) {
    require(lengths.rank() == 1, "lengths has shape ", lengths.shape, "; it must be a list");
    problem_.segments = lengths.count;
    problem_.lengths = bind_list(lengths, &Operands::offsets);
  }

  void read_batch() {
    require(dim_ > 0, "with lengths, axis 0 holds the segments, so dim cannot be 0");
    member_shape_[0] = input_.shape[0];
    member_shape_.push_back(input_.shape[dim_]);
    problem_.members *= input_.shape[0];
    problem_.batch_pitch = input_.strides[0];
  }

  void bind_index(const View& index) {
    require(index.rank() == (problem_.offsets.present ? 1 : 2), "index has rank ", index.rank(),
            "; it must have rank 1 with offsets, and rank 2 without");
    if (!problem_.offsets.present && !problem_.lengths.present) problem_.segments = index.shape[0];
    member_shape_ = index.shape;
    problem_.members = index.count;
    problem_.index = bind_list(index, &Operands::index);
  }

  void bind_weights(const View& weights) {
    require(problem_.reduction == Reduction::kAdd, "weights apply only to a sum");
    require(weights.type == input_.type || weights.type == ACL_FLOAT, "weights is ",
            type_name(weights.type), " for an input of ", type_name(input_.type));
    require(weights.shape == member_shape_, "weights has shape ", weights.shape, "; expected ",
            member_shape_);
    problem_.weights = bind_list(weights, &Operands::weights);
  }

  View bind_output(const aclTensor* tensor, const char* name, void* Operands::* field) {
    const View view = read_output(tensor, name);
    require(is_result_type(view.type, input_.type), name, " is ", type_name(view.type),
            " for an input of ", type_name(input_.type));
    Shape expected;
    for (int i = 0; i < input_.rank(); ++i) {
      if (i != dim_) expected.push_back(input_.shape[i]);
      if (i == dim_ && !problem_.is_batch()) expected.push_back(problem_.segments);
    }
    require(view.shape == expected, name, " has shape ", view.shape, "; expected ", expected);
    bind(view, field, Binding::kOutput);
    return view;
  }

  // Even a call with no results has a plan, which checks the lists.
  std::unique_ptr<Executor> finish(const View& out, const View& mean) {
    const int segment_axis = problem_.is_batch() ? 0 : dim_;
    problem_.out_type = out.type;
    problem_.out_pitch = out.strides[segment_axis];
    problem_.mean_pitch = mean.strides[segment_axis];
    problem_.width = 1;
    for (int o = 0; o < out.rank(); ++o) {
      if (o == segment_axis) continue;
      const int i = o + (problem_.is_batch() && o >= dim_);
      problem_.width *= input_.shape[i];
      if (input_.shape[i] < 2 || out.count == 0) continue;
      // An input without rows has no strides, and any will do.
      const int64_t stride = input_.count > 0 ? input_.strides[i] : out.strides[o];
      problem_.axes.push_back({input_.shape[i], stride, out.strides[o], mean.strides[o]});
    }
    problem_.axes = merged(problem_.axes);
    require(static_cast<double>(problem_.members) * static_cast<double>(problem_.width) < 0x1p56,
            "the rows that index names are too large");
    return std::make_unique<Executor>(plan_segments(problem_), std::move(bindings_));
  }

  const View input_;
  int dim_;
  Shape member_shape_;
  SegmentProblem problem_{};
  std::vector<Binding> bindings_;
};

}  // namespace
}  // namespace aclnn_ops

using namespace aclnn_ops;

aclnnStatus aclnnOpsSegmentReduceV2GetWorkspaceSize(
    const aclTensor* self, const aclTensor* offsets, const aclTensor* lengths,
    const aclTensor* index, const aclTensor* weights, int64_t dim, int64_t reduce, int64_t negative,
    double fillValue, aclTensor* out, uint64_t* workspaceSize, aclOpExecutor** executor) {
  return stage_one(workspaceSize, executor, [&] {
    return SegmentCall(self, offsets, lengths, index, dim, negative, fillValue)
        .reduce(weights, read_reduction(reduce), out);
  });
}

aclnnStatus aclnnOpsSegmentReduceV2(void* workspace, uint64_t workspaceSize,
                                    aclOpExecutor* executor, aclrtStream stream) {
  return stage_two(workspace, workspaceSize, executor, stream);
}

aclnnStatus aclnnOpsSegmentStdMeanV2GetWorkspaceSize(
    const aclTensor* self, const aclTensor* offsets, const aclTensor* lengths,
    const aclTensor* index, int64_t dim, int64_t correction, int64_t negative, double fillValue,
    aclTensor* stdOut, aclTensor* meanOut, uint64_t* workspaceSize, aclOpExecutor** executor) {
  return stage_one(workspaceSize, executor, [&] {
    return SegmentCall(self, offsets, lengths, index, dim, negative, fillValue)
        .measure(correction, stdOut, meanOut);
  });
}

aclnnStatus aclnnOpsSegmentStdMeanV2(void* workspace, uint64_t workspaceSize,
                                     aclOpExecutor* executor, aclrtStream stream) {
  return stage_two(workspace, workspaceSize, executor, stream);
}

aclnnStatus aclnnOpsSegmentReduceGetWorkspaceSize(const aclTensor* self, const aclTensor* offsets,
                                                  const aclTensor* index, const aclTensor* weights,
                                                  int64_t reduce, int64_t negative,
                                                  double fillValue, aclTensor* out,
                                                  uint64_t* workspaceSize,
                                                  aclOpExecutor** executor) {
  return aclnnOpsSegmentReduceV2GetWorkspaceSize(self, offsets, nullptr, index, weights, 0, reduce,
                                                 negative, fillValue, out, workspaceSize, executor);
}

aclnnStatus aclnnOpsSegmentReduce(void* workspace, uint64_t workspaceSize, aclOpExecutor* executor,
                                  aclrtStream stream) {
  return stage_two(workspace, workspaceSize, executor, stream);
}

aclnnStatus aclnnOpsSegmentStdMeanGetWorkspaceSize(const aclTensor* self, const aclTensor* offsets,
                                                   const aclTensor* index, int64_t correction,
                                                   int64_t negative, double fillValue,
                                                   aclTensor* stdOut, aclTensor* meanOut,
                                                   uint64_t* workspaceSize,
                                                   aclOpExecutor** executor) {
  return aclnnOpsSegmentStdMeanV2GetWorkspaceSize(self, offsets, nullptr, index, 0, correction,
                                                  negative, fillValue, stdOut, meanOut,
                                                  workspaceSize, executor);
}

aclnnStatus aclnnOpsSegmentStdMean(void* workspace, uint64_t workspaceSize, aclOpExecutor* executor,
                                   aclrtStream stream) {
  return stage_two(workspace, workspaceSize, executor, stream);
}
