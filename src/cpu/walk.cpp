#include "cpu/walk.h"

#include "cpu/lookahead.h"

namespace aclnn_ops::cpu {
namespace {

constexpr int64_t kShortRow = 32;
// A chunk whose operands run in different directions has at least this many rows, and fills at most
// this buffer. Its rows are as long as that allows, which keeps the index streaming.
constexpr int64_t kCrosswiseRows = 16, kValueBufferBytes = 16 << 10;

Panel at(const Panel& strides, char* base, int64_t row, int64_t column) {
  return {base + row * strides.row + column * strides.column, strides.row, strides.column};
}

}  // namespace

Walk::Walk(const IndexProblem& problem, const Strips& strips, Stride values)
    : kernels_(index_kernels()),
      size_(element_size(problem.type)),
      index_size_(element_size(problem.index_type)),
      gathers_(values == &IndexAxis::out),
      kind_{problem.index_type, problem.negative, Addressing::kPattern},
      range_{problem.along.data_size, problem.negative},
      fill_(problem.fill),
      scale_(strips.slot_step) {
  const IndexAxis &along = problem.along, &across = strips.across;
  const int64_t width = strips.widest;
  // Rows go the way that is contiguous: for the index if possible, otherwise for the values.
  const auto merit = [values](const IndexAxis& axis, int64_t length) {
    if (length == 1) return -1;
    return (axis.index == 1 ? 3 : axis.index == 0) +
           (axis.*values == 1 || axis.*values == 0 ? 2 : 0);
  };
  const int along_merit = merit(along, along.size), across_merit = merit(across, width);
  by_lane_ = along_merit != across_merit ? along_merit > across_merit : along.size > width;

  const IndexAxis &row = by_lane_ ? across : along, &column = by_lane_ ? along : across;
  const int64_t rows = by_lane_ ? width : along.size, columns = by_lane_ ? along.size : width;
  index_ = {nullptr, row.index * index_size_, column.index * index_size_};
  values_ = {nullptr, row.*values * size_, column.*values * size_};
  row_step_ = by_lane_ ? strips.lane_step : 0;
  column_step_ = by_lane_ ? 0 : strips.lane_step;

  crosswise_ = rows > 1 && row.*values == 1 && magnitude(column.*values) > 1;
  // The pattern of short rows, and a buffered index, hold only kChunk entries.
  const bool roomy = crosswise_ && column.index == 1 && columns >= kSweepStep;
  const int64_t room = roomy ? kValueBufferBytes / size_ : kChunk;
  const int64_t longest = crosswise_ ? min(kChunk, room / kCrosswiseRows) : kChunk;
  chunk_columns_ = split(columns, longest, kSweepStep).step;
  chunk_rows_ = chunk_columns_ == columns || crosswise_ ? room / chunk_columns_ : 1;
  if (chunk_rows_ > kSweepStep) chunk_rows_ -= chunk_rows_ % kSweepStep;
  flat_ = !roomy && rows > 1 && columns < kShortRow && columns % kSweepStep != 0 &&
          chunk_columns_ == columns;

  if (!flat_ && column_step_ == 1) kind_.addressing = Addressing::kStrip;
  if (!flat_ && column_step_ == 0 && scale_ == 1) kind_.addressing = Addressing::kLane;
  int64_t length = flat_ ? min(rows, chunk_rows_) * columns : min(columns, kChunk);
  if (kind_.addressing != Addressing::kPattern) length = 1;  // For the Scout.
  const int64_t first_row = min(length, columns), row_step = row_step_;
  for (int64_t i = 0; i < first_row; ++i) pattern_[i] = i * column_step_;
  for (int64_t i = first_row; i < length; ++i) pattern_[i] = pattern_[i - columns] + row_step;
}

bool Walk::run(const Pass& pass) const {
  // The pattern cannot be shifted along a row whose every index addresses the same lane.
  const bool overruns_pattern = kind_.addressing == Addressing::kPattern && column_step_ == 0 &&
                                (by_lane_ ? pass.count : pass.width) > kChunk;
  return contiguous() && !overruns_pattern ? in_rows(pass) : in_chunks(pass, nullptr);
}

bool Walk::run_with_constant(const Pass& pass) const {
  alignas(kLine) char constants[kChunk * sizeof(int64_t)];
  kernels_.copy(pass.slot_size)({constants, 0, pass.slot_size}, {pass.values, 0, 0}, 1,
                                min(kChunk, pass.count * pass.width), Stores::kCached);
  return in_chunks(pass, constants);
}

Sweep Walk::describe(const Pass& pass) const {
  return {{pass.index, index_.row, kBytesAhead},
          {pass.values, values_.row, kBytesAhead / index_size_ * size_},
          pass.slots,
          row_step_ * pass.slot_size,
          by_lane_ ? pass.width : pass.count,
          by_lane_ ? pass.count : pass.width,
          range_,
          scale_,
          pattern_,
          flat_ ? 0 : kSweepStep * column_step_ * pass.slot_size,
          flat_,
          {pass.slots, pass.slots},  // Requested even if nothing is upcoming, so best cached.
          0,
          fill_,
          Stores::kCached,
          pass.scouts};
}

// Sweeps short rows that follow each other a chunk at a time, and what is left over as one more.
bool Walk::sweep_flat(Sweeper sweeper, Sweep sweep) const {
  Sweep rest = sweep;
  rest.rows = 1;
  rest.columns *= sweep.rows % chunk_rows_;
  sweep.rows /= chunk_rows_;
  sweep.columns *= chunk_rows_;
  sweep.index.pitch *= chunk_rows_;
  sweep.values.pitch *= chunk_rows_;
  sweep.slots_pitch *= chunk_rows_;
  rest.index.data += sweep.rows * sweep.index.pitch;
  rest.values.data += sweep.rows * sweep.values.pitch;
  rest.slots += sweep.rows * sweep.slots_pitch;
  rest.upcoming_step = 0;
  return sweeper(sweep) && sweeper(rest);
}

bool Walk::in_rows(const Pass& pass) const {
  Sweep sweep = describe(pass);
  const int64_t rows = sweep.rows, index_bytes = sweep.columns * index_size_,
                value_bytes = sweep.columns * size_;
  if (pass.upcoming.bytes) {
    sweep.upcoming[0] = pass.upcoming.data;
    sweep.upcoming[1] = pass.upcoming.out;
    sweep.upcoming_step = ceil_div(pass.upcoming.bytes * kSweepStep, rows * sweep.columns);
  }
  const bool sequential = index_.row == index_bytes && values_.row == value_bytes;
  const bool flat = flat_ && sequential && sweep.columns == chunk_columns_;
  const int64_t pitch = rows == 1 ? 0 : values_.row * (flat ? chunk_rows_ : 1);
  const bool aligned = (reinterpret_cast<uintptr_t>(pass.values) | pitch) % kLine == 0;
  if (aligned) sweep.stores = pass.stores;
  const Sweeper sweeper = pass.sweeper;
  if (flat) return sweep_flat(sweeper, sweep);
  if (rows == 1 || sequential || index_bytes > 2 * kBytesAhead) return sweeper(sweep);
  if (by_lane_) {  // The next strip's rows carry on from this one's.
    sweep.index.ahead = rows_ahead(index_bytes) * index_.row;
    sweep.values.ahead = rows_ahead(index_bytes) * values_.row;
    return sweeper(sweep);
  }
  const Lookahead ahead(rows, index_bytes);
  const auto sweep_rows = [&](int64_t first, int64_t last) {
    sweep.index = {pass.index + first * index_.row, index_.row,
                   ahead.offset(first, index_.row, index_bytes)};
    sweep.values = {pass.values + first * values_.row, values_.row,
                    ahead.offset(first, values_.row, value_bytes)};
    sweep.rows = last - first;
    return sweeper(sweep);
  };
  return sweep_rows(0, ahead.turn()) && sweep_rows(ahead.turn(), rows);
}

// Operands whose rows are not contiguous pass through a buffer.
bool Walk::in_chunks(const Pass& pass, char* constants) const {
  alignas(kLine) char index_buffer[kChunk * sizeof(int64_t)], value_buffer[kValueBufferBytes];
  const Sweep whole = describe(pass);
  const Move copy_index = kernels_.copy(index_size_), copy_values = kernels_.copy(size_);
  const bool buffers_index = index_.column != index_size_;
  const bool buffers_values = !constants && values_.column != size_;
  for (int64_t r = 0; r < whole.rows; r += chunk_rows_) {
    for (int64_t c = 0; c < whole.columns; c += chunk_columns_) {
      Sweep sweep = whole;
      const int64_t rows = sweep.rows = min(chunk_rows_, whole.rows - r);
      const int64_t columns = sweep.columns = min(chunk_columns_, whole.columns - c);
      const int64_t value_size = constants ? pass.slot_size : size_;
      const Panel index = at(index_, pass.index, r, c);
      const Panel values = constants ? Panel{} : at(values_, pass.values, r, c);
      const Panel buffered{constants ? constants : value_buffer,
                           constants && !flat_ ? 0 : columns * value_size, value_size};
      const int64_t index_run = (crosswise_ ? columns : whole.columns) * index_size_;
      sweep.slots += (r * row_step_ + c * column_step_) * pass.slot_size;
      sweep.index.data = index.data;
      sweep.values.data = values.data;
      if (buffers_index) {
        sweep.index = {index_buffer, columns * index_size_, 0};
        copy_index({index_buffer, sweep.index.pitch, index_size_}, index, rows, columns,
                   Stores::kCached);
      } else if (index_run < index_.row && index_run <= 2 * kBytesAhead) {
        sweep.index.ahead = rows_ahead(index_run) * index_.row;
      }
      for (int64_t i = 0; crosswise_ && !constants && i < columns; ++i) {
        // A gather stores this chunk after its sweep. A scatter loads it now, so it looks below.
        prefetch_row(values.data, i * values.column + (gathers_ ? 0 : rows * size_), rows * size_);
      }
      if (constants || buffers_values) sweep.values = {buffered.data, buffered.row, 0};
      if (buffers_values && !gathers_)
        copy_values(buffered, values, rows, columns, Stores::kCached);
      const bool flat = flat_ && columns == chunk_columns_ &&
                        sweep.index.pitch == columns * index_size_ &&
                        sweep.values.pitch == buffered.row;
      if (flat) sweep.rows = 1, sweep.columns *= rows;
      if (!pass.sweeper(sweep)) return false;
      if (buffers_values && gathers_) copy_values(values, buffered, rows, columns, Stores::kCached);
    }
  }
  return true;
}

}  // namespace aclnn_ops::cpu
