// A benchmark, not a test: the host time of choosing a tiling, which every call pays. It plans
// seeded random shapes, with each axis as likely to be short as long.
//
// usage: model_planning_times [KIND]; a kind, such as "gather", also lists its slowest shapes.
#include <chrono>
#include <cmath>
#include <cstring>
#include <numeric>
#include <random>
#include <utility>

#include "api/elementwise.h"
#include "api/segments.h"
#include "bench.h"

using namespace aclnn_ops;

namespace {

constexpr int kShapes = 1000;

using Shape = std::vector<int64_t>;

struct Call {
  std::string name;
  std::function<std::unique_ptr<Plan>()> plan;
};

class Draw {
 public:
  int below(size_t count) { return static_cast<int>(random_() % count); }
  aclDataType float_type() { return below(2) == 0 ? ACL_FLOAT : ACL_FLOAT16; }
  aclDataType input_type() { return below(4) == 0 ? ACL_UINT8 : float_type(); }

  // Half of the sizes are powers of two.
  int64_t size(double most_bits) {
    const double bits = 1 + below(1000) / 1000.0 * (most_bits - 1);
    return static_cast<int64_t>(std::exp2(below(2) == 0 ? std::floor(bits) : bits));
  }

  // Of up to four axes and 2^27 elements.
  Shape shape() {
    Shape sizes(static_cast<size_t>(1 + below(4)));
    double room = 27;
    for (size_t i = 0; i < sizes.size(); ++i) {
      sizes[i] = size(room - static_cast<double>(sizes.size() - 1 - i));
      room -= std::log2(static_cast<double>(sizes[i]));
    }
    for (size_t i = 1; i < sizes.size(); ++i) std::swap(sizes[i], sizes[below(i + 1)]);
    return sizes;
  }

 private:
  std::mt19937_64 random_{0};
};

bool has(int set, size_t axis) { return (set >> axis & 1) != 0; }

// Those of a contiguous operand that varies along a set of axes, and its size.
Shape strides_of(const Shape& shape, int axes = ~0, int64_t* count = nullptr) {
  Shape strides(shape.size());
  int64_t step = 1;
  for (size_t i = shape.size(); i-- > 0;) {
    if (has(axes, i)) strides[i] = std::exchange(step, step * shape[i]);
  }
  if (count != nullptr) *count = step;
  return strides;
}

// A star marks the axes in the set.
std::string spell(aclDataType type, const Shape& shape, int axes) {
  std::string text = type_name(type);
  for (size_t i = 0; i < shape.size(); ++i) {
    text += " " + std::to_string(shape[i]) + (has(axes, i) ? "*" : "");
  }
  return text;
}

Call draw_statistics(Draw& draw) {
  const Shape shape = draw.shape();
  const int reduced = 1 + draw.below((1u << shape.size()) - 1);
  const aclDataType type = draw.input_type();
  StatisticsProblem problem{type, ACL_FLOAT, ACL_FLOAT, draw.below(4) == 0, false, 0, 1, 1, 1, {}};
  const Shape input = strides_of(shape), out = strides_of(shape, ~reduced, &problem.outputs);
  strides_of(shape, reduced, &problem.count);
  for (size_t i = 0; i < shape.size(); ++i) {
    problem.axes.push_back({shape[i], has(reduced, i), input[i], out[i], out[i]});
  }
  problem.axes = merged(problem.axes);
  return {spell(type, shape, reduced), [=] { return plan_statistics(problem); }};
}

// A standardize chooses the tiling of its statistics too.
Call draw_normalize(Draw& draw, bool standardizes) {
  const Shape shape = draw.shape();
  const int measured = draw.below(1u << shape.size()), affine = 1 << draw.below(shape.size());
  StandardizeProblem problem{};
  problem.mode = Standardization::kStandard;
  problem.input_type = draw.input_type();
  problem.out_type = draw.float_type();
  for (Parameter& parameter : problem.parameters) parameter = {Parameter::kTensor, ACL_FLOAT};
  const Shape x = strides_of(shape, ~0, &problem.count), mean = strides_of(shape, measured),
              weight = strides_of(shape, affine);
  for (size_t i = 0; i < shape.size(); ++i) {
    problem.axes.push_back({shape[i], {mean[i], mean[i], weight[i], weight[i], x[i], x[i]}});
  }
  problem.axes = merged(problem.axes);
  return {spell(problem.input_type, shape, measured) + ", weights " + std::to_string(affine),
          [=] { return standardizes ? plan_standardize(problem) : plan_normalize(problem); }};
}

// Of a source whose axes lie in any order, and may be sliced or repeated.
Call draw_copy(Draw& draw) {
  Shape shape = draw.shape();
  for (int more = draw.below(2) * draw.below(5); more > 0; --more) shape.push_back(draw.size(2));
  const aclDataType type = draw.below(2) == 0 ? ACL_UINT8 : draw.float_type();
  CastProblem problem{type, type, 0, {}};
  const Shape out = strides_of(shape, ~0, &problem.count);
  std::vector<size_t> order(shape.size());
  std::iota(order.begin(), order.end(), 0);
  for (size_t i = 1; i < order.size(); ++i) std::swap(order[i], order[draw.below(i + 1)]);
  Shape source(shape.size());
  int64_t step = 1;
  for (const size_t i : order) {
    step *= 1 + draw.below(4) / 3;
    if (draw.below(8) > 0) source[i] = std::exchange(step, step * shape[i]);
  }
  std::string name = spell(type, shape, 0) + ", strides";
  for (size_t i = 0; i < shape.size(); ++i) {
    problem.axes.push_back({shape[i], {0, 0, 0, 0, source[i], out[i]}});
    name += " " + std::to_string(source[i]);
  }
  problem.axes = merged(problem.axes);
  return {name, [=] { return plan_cast(problem); }};
}

Call draw_indexing(Draw& draw, bool scatters, bool slices) {
  const Shape shape = draw.shape();
  const auto dim = static_cast<size_t>(draw.below(shape.size()));
  Shape visited = shape;
  visited[dim] = draw.size(std::log2(static_cast<double>(shape[dim])) + 3);
  ScatterProblem problem{};
  problem.type = draw.float_type();
  problem.index_type = draw.below(2) == 0 ? ACL_INT32 : ACL_INT64;
  problem.reduction = draw.below(2) == 0 ? Reduction::kOverwrite : Reduction::kAdd;
  problem.include_self = true;
  problem.in_place = draw.below(2) == 0;
  const Shape data = strides_of(shape), dense = strides_of(visited),
              index = strides_of(visited, slices ? 1 << dim : ~0);
  for (size_t i = 0; i < shape.size(); ++i) {
    const IndexAxis axis{visited[i],
                         shape[i],
                         data[i],
                         index[i],
                         scatters ? dense[i] : 0,
                         scatters ? data[i] : dense[i],
                         dense[i]};
    if (i == dim) problem.along = axis;
    if (i != dim) (i < dim ? problem.outer : problem.inner).push_back(axis);
  }
  problem.outer = merged(problem.outer);
  problem.inner = merged(problem.inner);
  return {spell(problem.type, shape, 1 << dim) + ", " + std::to_string(visited[dim]) + " indices",
          [=] { return scatters ? plan_scatter(problem) : plan_gather(problem); }};
}

// Bags along the first of two axes, or along the last.
Call draw_segments(Draw& draw) {
  SegmentProblem problem{};
  problem.input_type = problem.out_type = draw.float_type();
  problem.reduction = Reduction::kMean;
  problem.with_spread = draw.below(2) == 0;
  problem.table_rows = draw.size(20);
  problem.members = draw.size(20);
  problem.segments = draw.size(16);
  problem.width = draw.size(12);
  problem.offsets = problem.index = {true, ACL_INT64, 1};
  problem.is_contiguous = true;
  const int dim = draw.below(2);
  problem.input_pitch = problem.out_pitch = problem.mean_pitch = dim == 0 ? problem.width : 1;
  const int64_t out = dim == 0 ? 1 : problem.segments;
  problem.axes.push_back({problem.width, dim == 0 ? 1 : problem.table_rows, out, out});
  const Shape sizes{problem.table_rows, problem.members, problem.segments, problem.width};
  return {spell(problem.input_type, sizes, 0) + ", dim " + std::to_string(dim),
          [=] { return plan_segments(problem); }};
}

// A call's best time counts, but the others come in between, as a service's shapes do not repeat.
void measure(const char* kind, const std::function<Call(Draw&)>& make, const char* only) {
  using Clock = std::chrono::steady_clock;
  constexpr int kRounds = 40;
  if (only != nullptr && std::strcmp(kind, only) != 0) return;
  Draw draw;
  std::vector<std::pair<double, Call>> calls;
  for (int i = 0; i < kShapes; ++i) calls.emplace_back(HUGE_VAL, make(draw));
  for (int round = 0; round < kRounds; ++round) {
    for (auto& [best, call] : calls) {
      const auto start = Clock::now();
      call.plan();
      best =
          std::min(best, std::chrono::duration<double, std::micro>(Clock::now() - start).count());
    }
  }
  std::sort(calls.begin(), calls.end(), [](auto& a, auto& b) { return a.first > b.first; });
  std::printf("| %s | %.1f | %.1f | %.1f |\n", kind, calls[kShapes / 2].first,
              calls[kShapes / 100].first, calls[0].first);
  for (size_t i = 0; only != nullptr && i < 10; ++i) {
    std::printf("%.1f %s\n", calls[i].first, calls[i].second.name.c_str());
  }
}

}  // namespace

int main(int count, char** arguments) {
  const model_test::Bench device;
  const char* only = count > 1 ? arguments[1] : nullptr;
  std::puts("| Operator | Median, us | 99th percentile | Slowest |\n| --- | ---: | ---: | ---: |");
  measure("statistics", draw_statistics, only);
  measure("normalize", [](Draw& draw) { return draw_normalize(draw, false); }, only);
  measure("standardize", [](Draw& draw) { return draw_normalize(draw, true); }, only);
  measure("copy", draw_copy, only);
  measure("gather", [](Draw& draw) { return draw_indexing(draw, false, false); }, only);
  measure("gather_slices", [](Draw& draw) { return draw_indexing(draw, false, true); }, only);
  measure("scatter", [](Draw& draw) { return draw_indexing(draw, true, false); }, only);
  measure("scatter_slices", [](Draw& draw) { return draw_indexing(draw, true, true); }, only);
  measure("segments", draw_segments, only);
}
