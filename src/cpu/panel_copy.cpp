#include "cpu/panel_copy.h"

#include <cstring>

#include "cpu/arithmetic.h"
#include "cpu/isa.h"

namespace aclnn_ops::cpu {

ACLNN_OPS_CHOOSE_KERNELS(ShuffleKernels, shuffle_kernels, kShuffleKernels)

PanelCopy::PanelCopy(const CopyAxis& rows, const CopyAxis& columns, int size, Stores stores)
    : rows_(rows), columns_(columns), stores_(stores), move_(index_kernels().copy(size)) {
  constexpr int64_t kFewElements = 256;       // Too few to pay for planning a shuffle.
  constexpr int64_t kShortestStreamed = 256;  // A shorter row has too few whole lines.
  if (columns.to != size || rows.size * columns.size < kFewElements) return;
  const int64_t bytes = columns.size * size;
  if (bytes < Shuffle::kWidth) {
    if (rows.to == bytes && plan_shuffle(rows, columns, size)) method_ = kShuffleRows;
  } else if (columns.from == size) {
    if (stores == Stores::kCached || bytes < kShortestStreamed) method_ = kWholeRows;
  } else if (rows.from != size || rows.size * size < Shuffle::kWidth) {  // No square to transpose.
    if (plan_shuffle(columns, {1, size, size}, size)) method_ = kShuffleColumns;
  }
}

// The target is a sequence of units, of which a step takes as many as fit a vector.
bool PanelCopy::plan_shuffle(const CopyAxis& along, const CopyAxis& unit, int size) {
  constexpr int kWidth = Shuffle::kWidth;
  if (!shuffle_kernels().shuffle || along.from == 0) return false;
  const int units = kWidth / along.to, elements = units * unit.size;
  int64_t sources[kWidth];
  for (int u = 0, e = 0; u < units; ++u) {
    for (int i = 0; i < unit.size; ++i) sources[e++] = u * along.from + i * unit.from;
  }
  // Each load starts at the lowest element that none has covered yet.
  const int most_loads = min(Shuffle::kMostLoads, unit.size > 1 ? elements : elements * 3 / 4);
  shuffle_.loads = 0;
  for (int left = elements; left > 0; ++shuffle_.loads) {
    if (shuffle_.loads == most_loads) return false;
    const int64_t start = *std::min_element(sources, sources + elements);
    uint8_t* const picks = shuffle_.picks[shuffle_.loads];
    shuffle_.offsets[shuffle_.loads] = start;
    std::memset(picks, Shuffle::kNothing, kWidth);
    for (int e = 0; e < elements; ++e) {
      if (sources[e] > start + kWidth - size) continue;
      for (int byte = 0; byte < size; ++byte) picks[e * size + byte] = sources[e] - start + byte;
      sources[e] = INT64_MAX;
      --left;
    }
  }
  // The units at the ends are left out, so that no load or store runs past the panel.
  const int64_t read_past = ceil_div(kWidth, magnitude(along.from));
  first_ = along.from < 0 ? read_past : 0;
  shuffle_.steps = (along.size - first_ - (along.from < 0 ? 1 : read_past)) / units;
  shuffle_.to_step = units * along.to;
  shuffle_.from_step = units * along.from;
  last_ = first_ + shuffle_.steps * units;
  return shuffle_.steps > 0;
}

void PanelCopy::move(char* to, const char* from, int64_t rows, int64_t columns) const {
  if (rows == 0 || columns == 0) return;
  move_({to, rows_.to, columns_.to}, {const_cast<char*>(from), rows_.from, columns_.from}, rows,
        columns, stores_);
}

void PanelCopy::operator()(char* to, const char* from) const {
  if (method_ == kMove) return move(to, from, rows_.size, columns_.size);
  const ShuffleKernels& kernels = shuffle_kernels();
  if (method_ == kWholeRows) {
    return kernels.copy_rows(to, rows_.to, from, rows_.from, rows_.size,
                             columns_.size * columns_.to);
  }
  if (method_ == kShuffleRows) {
    move(to, from, first_, columns_.size);
    kernels.shuffle(to + first_ * rows_.to, from + first_ * rows_.from, shuffle_);
    return move(to + last_ * rows_.to, from + last_ * rows_.from, rows_.size - last_,
                columns_.size);
  }
  move(to, from, rows_.size, first_);
  for (int64_t r = 0; r < rows_.size; ++r) {
    kernels.shuffle(to + r * rows_.to + first_ * columns_.to,
                    from + r * rows_.from + first_ * columns_.from, shuffle_);
  }
  move(to + last_ * columns_.to, from + last_ * columns_.from, rows_.size, columns_.size - last_);
}

}  // namespace aclnn_ops::cpu
