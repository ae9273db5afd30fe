#include "tiling/normalize_cut.h"

#include <numeric>

#include "tiling/budget.h"

namespace aclnn_ops::ascend::normalize {
namespace {

static_assert(kTables == kParameters && kData == kSelf && kMaxAxes == kMaxRank);

// Spans in this range are spread faster than they are gathered.
constexpr int32_t kShortestSpan = 12, kLongestSpan = 1024;
constexpr int32_t kLeastFold = 256;
constexpr double kTooManyRows = 0.5;  // What to shrink a tile by if no copy can move it.

int32_t aligned(int64_t count, int64_t step) { return static_cast<int32_t>(align_up(count, step)); }

int32_t extents(const Tiling& tiling, int first, int last) {
  int32_t product = 1;
  for (int i = first; i < last; ++i) product *= tiling.axes[i].extent;
  return product;
}

// Leaves the pitch to the caller.
Part part_of(const Tiling& tiling, int operand) {
  Part part{1, distinct(tiling, operand, tiling.row_axis + 1, tiling.column_axis),
            distinct(tiling, operand, tiling.column_axis + 1, tiling.rank), 0};
  for (int i = 0; i < tiling.column_axis; ++i) {
    const Axis& axis = tiling.axes[i];
    if (axis.extent > 1 && axis.strides[operand] != 0) part.stride = axis.strides[operand];
  }
  return part;
}

bool can_copy(const Part& part, int32_t rows, int32_t columns) {
  return rows == 1 || (part.stride == columns && part.pitch == columns) ||
         (rows <= kMaxCopyRows && part.stride * sizeof(int64_t) <= UINT32_MAX);
}

// A tile of one row whose parameters all repeat along it needs tables for only a few periods.
int32_t folded_width(const Tiling& tiling) {
  const int64_t* strides = tiling.axes[tiling.column_axis].strides;
  const bool repeats = std::all_of(strides, strides + kTables, [](int64_t s) { return s == 0; });
  if (!repeats || rows_in(tiling, kData) > 1) return tiling.data.pitch;
  const int32_t period = extents(tiling, tiling.column_axis + 1, tiling.rank);
  const int32_t whole_repeats = std::lcm(period, kRepeatLanes);
  const int32_t width = whole_repeats <= kMaxRepeats * kBlockLanes
                            ? aligned(kLeastFold, whole_repeats)
                            : std::lcm(period, kBlockLanes);
  return period > 1 && 2 * width <= tiling.data.pitch ? width : tiling.data.pitch;
}

// Chooses the form of a parameter's table. Returns false if no copy can move its part.
bool shape_table(Tiling& tiling, int index) {
  Table& table = tiling.tables[index];
  if (is_like_previous(tiling, index)) {
    table = tiling.tables[index - 1];
    return true;
  }
  const int32_t rows = rows_in(tiling, index), columns = columns_in(tiling, index);
  const int32_t all_rows = rows_in(tiling, kData), all_columns = columns_in(tiling, kData);
  Part& part = table.part = part_of(tiling, index);
  const bool like_data = rows > 1 && rows == all_rows && columns == all_columns &&
                         tiling.data.pitch * table.element_bytes % kBlockBytes == 0;
  part.pitch = like_data                ? tiling.data.pitch
               : part.stride == columns ? columns
                                        : aligned(columns, kBlockBytes / table.element_bytes);
  table.staged = rows == 1 ? columns : rows * part.pitch;
  table.span = 1;

  bool in_order = false;
  if (columns == 1) {
    table.form = Form::kByRow;
    table.entries = rows == 1 ? 1 : all_rows;
    in_order = rows == 1 || (rows == all_rows && part.pitch == 1);
  } else if (rows == 1 && tiling.width < tiling.floats && tiling.width >= kRepeatLanes) {
    table.form = Form::kByColumn;
    table.entries = std::min(all_columns, tiling.width);
    in_order = columns == table.entries;
  } else {
    table.form = Form::kByElement;
    if (all_rows == 1) {
      int32_t span = 1;
      for (int i = tiling.rank - 1; tiling.axes[i].strides[index] == 0; --i) {
        span *= tiling.axes[i].extent;
      }
      if (span >= kShortestSpan && span <= kLongestSpan) table.span = span;
    }
    table.entries = all_rows == 1 ? all_columns / table.span : tiling.floats;
    in_order = like_data || (all_rows == 1 && columns == table.entries);
  }

  table.offsets_of = in_order ? -1 : index;
  for (int other = index - 1; other >= 0 && !in_order; --other) {
    const auto same_stride = [&](const Axis& axis) {
      return axis.strides[other] == axis.strides[index];
    };
    const Table& earlier = tiling.tables[other];
    if (earlier.form == table.form && earlier.offsets_of == other &&
        earlier.part.pitch == part.pitch &&
        std::all_of(tiling.axes, tiling.axes + tiling.rank, same_stride)) {
      table.offsets_of = other;
    }
  }
  return can_copy(part, rows, columns);
}

// Sets the spaces, and returns the bytes that they leave free.
int64_t lay_out(Tiling& tiling) {
  Budget budget;
  int32_t input = aligned(loaded_bytes(tiling.floats, tiling.input_bytes), kBlockBytes);
  int32_t work = tiling.out_type == ACL_FLOAT ? kBlockLanes : tiling.floats;
  int32_t ones = kBlockLanes;
  for (int i = 0; i < kTables; ++i) {
    Table& table = tiling.tables[i];
    if (table.form <= Form::kNumber) continue;
    table.staged_at = input;
    input += aligned(loaded_bytes(table.staged, table.element_bytes), kBlockBytes);
    const int32_t entries = aligned(table.entries, kBlockLanes);
    const int32_t floats = table.form == Form::kByRow      ? entries * kBlockLanes
                           : table.form == Form::kByColumn ? tiling.width
                                                           : tiling.floats;
    table.floats = budget.take(std::max(floats, table.staged) * 4);
    table.offsets = budget.take(table.offsets_of == i ? entries * 4 : 0);
    // The widened part, then the entries in order, and then a block for each.
    const int32_t beside = table.span > 1               ? entries * (1 + kBlockLanes)
                           : table.form == Form::kByRow ? entries
                                                        : kBlockLanes;
    work = std::max(
        {work, table.offsets_of == i ? entries : 0, aligned(table.staged, kBlockLanes) + beside});
    ones = std::max(ones, table.span + kBlockLanes);
  }
  tiling.spaces = {budget.take(input, 2),
                   budget.take(tiling.floats * element_size(tiling.out_type), 2),
                   budget.take(work * 4), budget.take(ones * 4)};
  return budget.spare();
}

// Axes along which a large table changes go slowest, so that it is rarely made again.
void order_axes(Tiling& tiling) {
  int32_t changes[kMaxAxes] = {};
  for (int i = 0; i < tiling.rank; ++i) {
    const int axis = tiling.rank - 1 - i;
    for (int table = 0; table < kTables; ++table) {
      if (tiling.axes[axis].strides[table] != 0) changes[axis] += tiling.tables[table].entries;
    }
    int at = i;
    for (; at > 0 && changes[tiling.order[at - 1]] > changes[axis]; --at) {
      tiling.order[at] = tiling.order[at - 1];
    }
    tiling.order[at] = axis;
  }
}

}  // namespace

double evaluate(const NormalizeProblem& problem, const Cut& cut, int cores, Candidate& candidate) {
  Tiling& tiling = candidate.tiling;
  tiling.rank = problem.axes.size();
  tiling.row_axis = cut.row_axis;
  tiling.column_axis = cut.column_axis;
  tiling.tiles = 1;
  for (int i = 0; i < tiling.rank; ++i) {
    const ElementAxis& from = problem.axes[i];
    const bool whole = i > cut.column_axis || (cut.all_rows && i > cut.row_axis);
    const int64_t extent = i == cut.row_axis      ? cut.row_extent
                           : i == cut.column_axis ? cut.column_extent
                           : whole                ? from.size
                                                  : 1;
    Axis& axis = tiling.axes[i];
    axis = {from.size, whole ? 1 : divide_up(from.size, extent), {}, static_cast<int32_t>(extent)};
    std::copy_n(from.strides, kData + 1, axis.strides);
    tiling.tiles *= axis.tiles;
  }
  tiling.input_type = problem.input_type;
  tiling.input_bytes = element_size(problem.input_type);
  tiling.out_type = problem.out_type;
  tiling.scale_is_std = problem.scale_is_std;
  tiling.root_eps = static_cast<float>(problem.root_eps);

  const int32_t rows = rows_in(tiling, kData), columns = columns_in(tiling, kData);
  const int narrowest = std::min(element_size(problem.input_type), element_size(problem.out_type));
  tiling.data = part_of(tiling, kData);
  const bool gapless = tiling.data.stride == columns && columns % kBlockLanes == 0;
  tiling.data.pitch = gapless ? columns : aligned(columns, kBlockBytes / narrowest);
  tiling.width = folded_width(tiling);
  tiling.floats = aligned(int64_t{rows} * tiling.data.pitch, tiling.width);
  if (tiling.floats > kMaxTileElements) return real(kMaxTileElements) / tiling.floats;
  if (!can_copy(tiling.data, rows, columns)) return kTooManyRows;

  bool computes = false;
  for (int i = 0; i < kTables; ++i) {
    const Parameter& parameter = problem.parameters[i];
    Table& table = tiling.tables[i] = {};
    table.type = parameter.type;
    table.element_bytes = element_size(parameter.type);
    table.form = parameter.kind == Parameter::kAbsent ? Form::kAbsent : Form::kNumber;
    table.number = 1;  // Until a call brings its own.
    if (parameter.kind == Parameter::kTensor && !shape_table(tiling, i)) return kTooManyRows;
    computes |= table.form != Form::kAbsent;
  }
  // Some instruction has to take the values from the input's buffer to the output's.
  if (!computes && problem.input_type == ACL_FLOAT && problem.out_type == ACL_FLOAT)
    tiling.tables[kScale].form = Form::kNumber;
  const double growth = kBufferBytes / real(kBufferBytes - lay_out(tiling));
  if (growth < 1) return growth;

  order_axes(tiling);
  candidate.cores = static_cast<int>(divide_up(tiling.tiles, divide_up(tiling.tiles, cores)));
  estimate(problem, candidate);
  return growth;
}

}  // namespace aclnn_ops::ascend::normalize
