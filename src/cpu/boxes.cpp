#include "cpu/boxes.h"

#include "cpu/panel_copy.h"

namespace aclnn_ops::cpu {
namespace {

// Where the input and the output run along different axes, a box takes this much of the input's,
// and so uses the whole of each line that it reads.
constexpr int64_t kCrosswiseExtent = 64;
// But so few channels are taken one after another, from cache, and each box's output has no gaps.
constexpr int64_t kFewChannels = 4;

}  // namespace

Boxes::Boxes(const Axes<ElementAxis>& axes, int64_t most, int first_axis, int64_t multiple)
    : axes_(axes) {
  const int last = axes.size() - 1;
  int crosswise = last;
  for (int i = first_axis; i < last; ++i) {
    const int64_t step = magnitude(axes[i].strides[kSelf]);
    if (step > 0 && step < magnitude(axes[crosswise].strides[kSelf])) crosswise = i;
  }
  last_axis_last_ = crosswise == last - 1 && magnitude(axes[last].strides[kSelf]) <= kFewChannels;
  if (last_axis_last_) crosswise = last;
  const int64_t reserved = crosswise < last ? min(axes[crosswise].size, kCrosswiseExtent) : 1;
  int64_t room = most / reserved;
  for (int i = last; i >= 0; --i) {
    if (i == crosswise) room *= reserved;
    // Ending on a line of the output lets all of it be streamed.
    cuts_[i] = split(axes[i].size, i < first_axis ? 1 : room,
                     i == first_axis && multiple > 1 ? multiple : kLine / 2);
    room = cuts_[i].count > 1 ? 1 : room / cuts_[i].step;
    count_ *= cuts_[i].count;
  }
}

Box Boxes::operator[](int64_t number) const {
  Box box{{}, {}, 1};
  const auto place = [&](int axis) {
    const int64_t piece = pop_digit(number, cuts_[axis].count);
    box.count *= box.extents[axis] = cuts_[axis].length(piece);
    for (int i = 0; i < kOperands; ++i) {
      box.offsets[i] += cuts_[axis].start(piece) * axes_[axis].strides[i];
    }
  };
  const int last = axes_.size() - 1;
  if (!last_axis_last_) place(last);
  for (int axis = last - 1; axis >= 0; --axis) place(axis);
  if (last_axis_last_) place(last);
  return box;
}

bool Boxes::is_compact(const Extents& extents, Operand operand) const {
  int64_t expected = 1;
  for (int i = axes_.size() - 1; i >= 0; --i) {
    if (extents[i] > 1 && axes_[i].strides[operand] != expected) return false;
    expected *= extents[i];
  }
  return true;
}

void Boxes::copy(Place to, Place from, const Extents& extents, int size, Stores stores) const {
  int64_t compact = 1;
  for (int i = 0; i < axes_.size(); ++i) compact *= extents[i];
  Axes<CopyAxis> planes;
  for (int i = 0; i < axes_.size(); ++i) {
    if (extents[i] == 1) continue;
    compact /= extents[i];
    const auto stride = [&](Place place) {
      return size * (place.strides == kCompact ? compact : axes_[i].strides[place.strides]);
    };
    planes.push_back({extents[i], stride(to), stride(from)});
  }
  planes = merged(planes);
  const auto take_or_one = [&](int i) { return i < 0 ? CopyAxis{1, size, size} : take(planes, i); };
  const CopyAxis columns = take_or_one(planes.size() - 1);
  // Rows follow the source where it runs another way, and otherwise the longest axis.
  const auto merit = [&](const CopyAxis& axis) {
    const bool crosswise = axis.from != 0 && magnitude(axis.from) < magnitude(columns.from);
    return crosswise ? INT64_MAX - magnitude(axis.from) : axis.size;
  };
  int best = planes.size() - 1;
  for (int i = best - 1; i >= 0; --i) best = merit(planes[i]) > merit(planes[best]) ? i : best;
  const CopyAxis rows = take_or_one(best);

  const PanelCopy copy_panel(rows, columns, size, stores);
  for (int64_t plane = 0, count = positions(planes); plane < count; ++plane) {
    char *target = to.data, *source = from.data;
    for_coordinates(planes, plane, [&](const CopyAxis& axis, int64_t i) {
      target += i * axis.to;
      source += i * axis.from;
    });
    copy_panel(target, source);
  }
}

}  // namespace aclnn_ops::cpu
