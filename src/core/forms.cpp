#include "core/forms.h"

#include <optional>

#include "core/device.h"

namespace aclnn_ops::core {
namespace {

constexpr double kMaxVisits = int64_t{1} << ACLNN_CORE_VISIT_BITS;

std::optional<size_t> read_dim(const Call& call) {
  const auto rank = static_cast<int64_t>(call.operands[0].tensor.rank());
  const int64_t dim = call.options[0];
  if (dim < -rank || dim >= rank) return std::nullopt;
  return static_cast<size_t>(dim < 0 ? dim + rank : dim);
}

// Makes one axis of `count` of them, from `first` on. Without even steps, that would take a copy.
bool merge_axes(Tensor& tensor, size_t first, size_t count) {
  if (count == 1) return true;
  int64_t size = 1, step = 0;
  for (size_t i = first + count; i-- > first; size *= tensor.shape[i]) {
    if (size == 1) step = tensor.strides[i];
    if (tensor.shape[i] > 1 && tensor.strides[i] != step * size) return false;
  }
  const Tensor old = tensor;
  tensor.shape.clear();
  tensor.strides.clear();
  for (size_t i = 0; i + count <= old.rank(); ++i) {
    const size_t from = i < first ? i : i + count - 1;
    tensor.shape.push_back(i == first ? size : old.shape[from]);
    tensor.strides.push_back(i == first ? step : old.strides[from]);
  }
  return true;
}

// Repeats the axes of size 1, or a tensor without axes, to the sizes of `shape`.
bool repeat(Tensor& tensor, const Dims& shape) {
  if (tensor.rank() == 0) {
    tensor.shape = tensor.strides = shape;
    std::fill(tensor.strides.begin(), tensor.strides.end(), 0);
  }
  if (tensor.rank() != shape.size()) return false;
  for (size_t i = 0; i < shape.size(); ++i) {
    if (tensor.shape[i] != 1) continue;
    tensor.shape[i] = shape[i];
    tensor.strides[i] = 0;
  }
  return true;
}

// Lays a tensor of one axis, or of none, along `dim` of so many axes.
void lay_along(Tensor& tensor, size_t dim, size_t rank) {
  const int64_t size = tensor.rank() > 0 ? tensor.shape[0] : 1;
  const int64_t step = tensor.rank() > 0 ? tensor.strides[0] : 0;
  tensor.shape.clear();
  tensor.strides.clear();
  for (size_t i = 0; i < rank; ++i) {
    tensor.shape.push_back(i == dim ? size : 1);
    tensor.strides.push_back(i == dim ? step : 0);
  }
}

// `slices`, if any, has the shape that np.take gives. The kernel gets one axis in place of the
// index's, and an index that is repeated over each slice.
bool arrange_slices(const Tensor& data, size_t dim, Tensor& index, Tensor* slices, Facts* facts) {
  const size_t index_rank = index.rank();
  double visits = index.count();
  Dims taken;
  for (size_t i = 0; i < data.rank(); ++i) {
    if (i == dim) {
      for (const int64_t size : index.shape) taken.push_back(size);
    } else {
      taken.push_back(data.shape[i]);
      visits *= static_cast<double>(data.shape[i]);
    }
  }
  if (visits == 0 || visits >= kMaxVisits) return false;
  if (slices != nullptr &&
      !(repeat(*slices, taken) && slices->shape == taken && merge_axes(*slices, dim, index_rank))) {
    return false;
  }
  if (!merge_axes(index, 0, index_rank)) return false;
  lay_along(index, dim, data.rank());
  for (size_t i = 0; i < data.rank(); ++i) {
    if (i != dim) index.shape[i] = data.shape[i];
    if (facts != nullptr && i > dim) facts->slice_size *= data.shape[i];
  }
  if (facts != nullptr) facts->index_size = index.shape[dim];
  return true;
}

// Operands: data, index, a scatter's updates or a gather's fill, out. Options: dim, then a
// scatter's reduction.
bool arrange_indexing(Call& call, Facts* facts) {
  const aclnnCoreForm form = call.op->form;
  const bool is_scatter = form == ACLNN_CORE_SCATTER || form == ACLNN_CORE_SCATTER_SLICES;
  const Tensor& data = call.operands[0].tensor;
  Tensor& index = call.operands[1].tensor;
  Operand& updates = call.operands[2];
  const std::optional<size_t> dim = read_dim(call);
  // A kernel that visits nothing checks nothing, so the host must.
  if (!dim || data.shape[*dim] == 0 || index.count() == 0) return false;
  if (is_scatter && updates.tensor.type != data.type) return false;
  if (is_scatter && call.options[1] != ACLNN_OPS_REDUCE_OVERWRITE && is_only_moved(data.type))
    return false;
  Tensor* values = updates.is_tensor() ? &updates.tensor : nullptr;
  if (form == ACLNN_CORE_GATHER || form == ACLNN_CORE_SCATTER)
    return index.rank() == data.rank() && (values == nullptr || repeat(*values, index.shape));
  return arrange_slices(data, *dim, index, is_scatter ? values : &call.operands[3].tensor, facts);
}

// Operands: x, four parameters, out. Options: dim, then whether one was given.
bool arrange_normalize(Call& call) {
  const std::optional<size_t> dim = read_dim(call);
  if (!dim) return false;
  for (size_t i = 1; i <= 4; ++i) {
    Tensor& parameter = call.operands[i].tensor;
    if (call.operands[i].is_tensor() && parameter.rank() <= static_cast<size_t>(call.options[1]))
      lay_along(parameter, *dim, call.operands[0].tensor.rank());
  }
  return true;
}

// Operands: x, weight, bias, out. Options: a bit for each reduced axis. A parameter with the shape
// of those axes, or with no axes, gets the rank of x.
bool arrange_standardize(Call& call) {
  const size_t rank = call.operands[0].tensor.rank();
  const auto reduced = static_cast<uint64_t>(call.options[0]);
  for (size_t i = 1; i <= 2; ++i) {
    Tensor& parameter = call.operands[i].tensor;
    if (!call.operands[i].is_tensor()) continue;
    if (parameter.rank() == 0) lay_along(parameter, 0, rank);
    if (parameter.rank() != static_cast<size_t>(__builtin_popcountll(reduced))) continue;
    const Tensor given = parameter;
    parameter.shape.clear();
    parameter.strides.clear();
    for (size_t axis = 0, next = 0; axis < rank; ++axis) {
      const bool is_reduced = reduced >> axis & 1;
      parameter.shape.push_back(is_reduced ? given.shape[next] : 1);
      parameter.strides.push_back(is_reduced ? given.strides[next++] : 0);
    }
  }
  return true;
}

// Operands: x, index, and outs at the end. Options: dim.
bool arrange_segments(const Call& call) {
  const Tensor& x = call.operands[0].tensor;
  const Operand& index = call.operands[1];
  const std::optional<size_t> dim = read_dim(call);
  if (!dim) return false;
  double visits = index.is_tensor() ? index.tensor.count() : static_cast<double>(x.shape[*dim]);
  for (size_t i = 0; i < x.rank(); ++i) visits *= i == *dim ? 1 : static_cast<double>(x.shape[i]);
  return visits < kMaxVisits && call.operands[call.operands.size() - 1].tensor.count() > 0;
}

// Only cpu gathers in place. Its threads share each row's bytes, but not the rows, so that beats a
// copy only if the rows are long.
bool works_in_place(const Call& call) {
  if (call.op->form == ACLNN_CORE_GATHER) return false;
  if (call.op->form != ACLNN_CORE_GATHER_SLICES) return true;
  const Tensor& x = call.operands[0].tensor;
  const size_t dim = *read_dim(call);
  int64_t run = 1;
  for (size_t i = x.rank() - 1; i > dim && (x.shape[i] == 1 || x.strides[i] == run); --i)
    run *= x.shape[i];
  return call.op->device.is_host && run * size_of(x.type) >= std::max<int64_t>(256, x.shape[dim]);
}

}  // namespace

bool arrange(Call& call, Facts* facts) {
  const aclnnCoreForm form = call.op->form;
  if (form == ACLNN_CORE_GATE) facts->is_gate = true;
  if (form == ACLNN_CORE_AS_IS || form == ACLNN_CORE_COPY || form == ACLNN_CORE_REPORT ||
      form == ACLNN_CORE_GATE)
    return true;
  if (call.operands[0].tensor.rank() == 0) return false;
  const bool is_plain = form == ACLNN_CORE_PLAIN || form == ACLNN_CORE_STATISTICS;
  const bool reads_all = is_plain || form == ACLNN_CORE_NORMALIZE || form == ACLNN_CORE_STANDARDIZE;
  const bool computes = form == ACLNN_CORE_SEGMENTS || (reads_all && form != ACLNN_CORE_PLAIN);
  bool fits = true;
  call.for_each_tensor([&](Tensor& tensor, aclnnCoreRole role) {
    if (reads_all || role != ACLNN_CORE_IN) fits &= tensor.count() < kMaxVisits;
    if (is_written(role)) fits &= tensor.is_writable;
    if (computes) fits &= !is_only_moved(tensor.type);  // Stage one would take float8 for uint8.
    // An NPU's plans refuse float64, but an empty call makes no plan.
    if (reads_all && !call.op->device.is_host) fits &= code_of(tensor.type) != ACL_DOUBLE;
    if (role != ACLNN_CORE_INDEX) return;
    // The values of a uint64 that turn negative were out of range anyway.
    if (code_of(tensor.type) == ACL_UINT64) tensor.type = type_of(ACL_INT64, 8);
    fits &= code_of(tensor.type) == ACL_INT32 || code_of(tensor.type) == ACL_INT64;
  });
  if (!fits || is_plain) return fits;
  if (form == ACLNN_CORE_STANDARDIZE) return arrange_standardize(call);
  if (form == ACLNN_CORE_NORMALIZE) return arrange_normalize(call);
  return form == ACLNN_CORE_SEGMENTS ? arrange_segments(call) : arrange_indexing(call, facts);
}

Sharing find_sharing(const Call& call) {
  Sharing sharing = Sharing::kApart;
  if (call.op->form == ACLNN_CORE_AS_IS || call.op->form == ACLNN_CORE_REPORT) return sharing;
  if (call.op->form == ACLNN_CORE_GATE) return Sharing::kInPlace;
  for (size_t out = 0; out < call.operands.size(); ++out) {
    const aclnnCoreRole role = call.op->roles[out];
    if (!is_written(role)) continue;
    for (size_t other = 0; other < out; ++other) {
      if (!call.operands[other].is_tensor()) continue;
      const int how = overlap(call.operands[out].tensor, call.operands[other].tensor);
      if (how == ACLNN_CORE_APART) continue;
      if (how != ACLNN_CORE_SAME || other != 0 || role == ACLNN_CORE_OUT || !works_in_place(call))
        return Sharing::kUnfit;
      sharing = Sharing::kInPlace;
    }
  }
  return sharing;
}

}  // namespace aclnn_ops::core
