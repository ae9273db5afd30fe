// Seeded random shapes, strides and types against plain loops, on every instruction set. It needs
// no Python, so it also runs under the sanitizers and on an emulated aarch64.
#include <functional>
#include <sstream>

#include "aclnn_ops/cpu.h"
#include "aclnn_ops/extensions.h"
#include "aclnn_ops/operators.h"
#include "array.h"
#include "check.h"

namespace {

using aclnn_ops::is_float;
using StageOne = std::function<aclnnStatus(uint64_t*, aclOpExecutor**)>;
using StageTwo = aclnnStatus (*)(void*, uint64_t, aclOpExecutor*, aclrtStream);

void call(const StageOne& stage_one, StageTwo stage_two, aclnnOpsIndexFault* report = nullptr) {
  uint64_t size = 0;
  aclOpExecutor* executor = nullptr;
  CHECK(stage_one(&size, &executor) == 0);
  if (report) CHECK(aclnnOpsSetIndexCheck(executor, report, false) == 0);
  void* workspace = nullptr;
  CHECK(posix_memalign(&workspace, 64, size) == 0);
  CHECK(stage_two(workspace, size, executor, nullptr) == 0);
  std::free(workspace);
}

// Sizes gather around the powers of two, where the loops and the layouts change.
int64_t random_size(int64_t most) {
  const int64_t size = below(3) ? (int64_t{1} << below(12)) + below(3) - 1 : below(most) + 1;
  return size >= 1 && size <= most ? size : random_size(most);
}

Shape random_shape() {
  Shape shape(1 + below(4));
  int64_t room = one_of({300, 5000, 5000, 40000, 300000});
  for (int64_t& size : shape) room /= size = random_size(room);
  std::shuffle(shape.begin(), shape.end(), generator);
  return shape;
}

double uniform() { return std::uniform_real_distribution<>(-1, 1)(generator); }
bool same(double a, double b) { return a == b || (std::isnan(a) && std::isnan(b)); }

void check_statistics() {
  const aclDataType type = one_of({ACL_FLOAT, ACL_FLOAT, ACL_FLOAT16, ACL_BF16, ACL_DOUBLE});
  const aclDataType result_type = type == ACL_DOUBLE || below(2) ? type : ACL_FLOAT;
  const Shape shape = random_shape();
  const int rank = shape.size();
  const unsigned reduced = 1 + below((1 << rank) - 1);
  const bool plain = below(2), given = below(4) == 0;
  Shape dims, kept = shape;
  for (int i = 0; i < rank; ++i) {
    if (reduced >> i & 1) dims.push_back(i), kept[i] = 1;
  }

  Array x(type, shape, plain, plain || below(4) ? 0 : below(1 << rank));
  const int range = type == ACL_FLOAT16 ? 0 : type == ACL_DOUBLE ? 600 : 100;
  const double scale = std::ldexp(1, one_of({0, 0, 0, range, -range}));
  const double centre = one_of({0.0, 0.5, 2.2, 1000.1}), noise = one_of({1, 1, 1, 0});
  x.fill([&] { return (centre + noise * uniform()) * scale; });
  for (int64_t left = below(4) ? 0 : 2; left > 0; --left) {
    Shape at = shape;
    for (int64_t& i : at) i = below(i);
    x.set(at, one_of<double>({INFINITY, -INFINITY, NAN}));
  }

  Array spread(result_type, kept, plain);
  Array mean(result_type, given ? shape : kept, plain, !given ? 0 : below(2) ? reduced : below(16));
  if (given) mean.fill([&] { return (centre + uniform()) * scale; });
  const int64_t correction = below(3);
  aclIntArray* axes = aclCreateIntArray(dims.data(), dims.size());
  const auto run = [&](int threads) {
    aclnnOpsSetThreadCount(threads);
    const auto stage_one = [&](uint64_t* size, aclOpExecutor** executor) {
      if (given) {
        return aclnnReduceStdWithMeanGetWorkspaceSize(x.tensor(), mean.tensor(), axes, correction,
                                                      true, false, 0, spread.tensor(), size,
                                                      executor);
      }
      return aclnnStdMeanCorrectionGetWorkspaceSize(x.tensor(), axes, correction, true,
                                                    spread.tensor(), mean.tensor(), size, executor);
    };
    call(stage_one, given ? aclnnReduceStdWithMean : aclnnStdMeanCorrection);
    return std::pair(spread.bytes, mean.bytes);
  };
  CHECK(run(1) == run(3));
  aclDestroyIntArray(axes);

  Shape slice = shape;
  for (int i = 0; i < rank; ++i) slice[i] /= kept[i];
  const int64_t count = count_of(slice);
  const double rounding = std::ldexp(1, -fraction_bits(result_type));
  const double step = result_type == ACL_FLOAT16 ? 0x1p-24 : 0;
  const bool wide = type == ACL_DOUBLE;
  for_each(kept, [&](const Shape& output) {
    std::vector<double> terms;
    for_each(slice, [&](Shape at) {
      for (int i = 0; i < rank; ++i) at[i] += output[i];
      terms.push_back((x.get(at) - (given ? mean.get(at) : 0)) / scale);
    });
    const double pivot = std::isfinite(terms[0]) && !given ? terms[0] : 0;
    double shift = 0, magnitude = 0, squares = 0;
    for (const double term : terms) shift += given ? 0 : term - pivot, magnitude += std::abs(term);
    shift /= count;
    for (const double term : terms) squares += (term - pivot - shift) * (term - pivot - shift);
    const double variance = count > correction ? squares / (count - correction) : 0;
    const auto near = [&](double got, double exact, double slack) {
      if (!std::isfinite(exact)) return same(got, exact);
      return std::abs(got / scale - exact) <= rounding * std::abs(exact) + slack + step;
    };
    const double deviation = std::isfinite(squares) ? std::sqrt(variance) : NAN;
    CHECK(near(spread.get(output), deviation, deviation * (wide ? 1e-11 : 1e-5)));
    const double slack = squares == 0 ? 0 : magnitude / count * (wide ? 1e-13 : 0x1p-20);
    CHECK(given || near(mean.get(output), pivot + shift, slack));
  });
}

struct Indexed {
  const bool is_square;  // The index has the data's shape.
  const aclDataType type = one_of({ACL_FLOAT, ACL_FLOAT, ACL_FLOAT16, ACL_BF16, ACL_DOUBLE,
                                   ACL_INT8, ACL_UINT8, ACL_INT16, ACL_INT32, ACL_INT64});
  const bool plain = below(2);
  const Shape shape = random_shape();
  const int rank = shape.size(), dim = below(rank);
  const unsigned slices = below(3) ? 0 : below(2) ? ~(1u << dim) : below(16);
  const int64_t negative = below(3);
  Array data{type, shape, plain};
  Array index{one_of({ACL_INT32, ACL_INT64}), index_shape(), plain, slices};
  aclnnOpsIndexFault report[ACLNN_OPS_INDEX_REPORT_SLOTS];

  explicit Indexed(bool square = false) : is_square(square) {
    data.fill([&] { return value(); });
    index.fill([&] {
      const int64_t slot = below(shape[dim]);
      if (negative == ACLNN_OPS_NEGATIVE_RAISE || below(3)) return slot;
      if (negative == ACLNN_OPS_NEGATIVE_WRAP) return slot - shape[dim];
      return one_of<int64_t>({-1, -256, index.type == ACL_INT64 ? INT64_MIN : INT32_MIN});
    });
    for (int64_t left = below(8) ? 0 : 2; left > 0; --left) {
      Shape at = index.shape;
      for (int64_t& i : at) i = below(i);
      const double huge = index.type == ACL_INT64 ? 0x1p32 : -0x1p31;
      index.set(at, one_of<double>({-1, -1.0 - shape[dim], 1.0 * shape[dim], huge}));
    }
  }

  Shape index_shape() const {
    if (is_square) return shape;
    Shape sizes = shape;
    for (int64_t& size : sizes) size = below(5) ? size : 1 + below(size);
    sizes[dim] = 1;
    sizes[dim] = random_size(std::max(4 * shape[dim], 20000 / count_of(sizes)));
    return sizes;
  }

  double value() const { return !is_float(type) ? below(200) - 100 : below(500) ? uniform() : NAN; }

  Shape slot_of(Shape at) const {
    at[dim] = index.get(at);
    if (at[dim] < 0) at[dim] += shape[dim];
    return at;
  }

  bool skips(const Shape& at) const {
    return negative == ACLNN_OPS_NEGATIVE_SKIP && index.get(at) < 0;
  }

  // Checks the report, and returns whether it should be empty.
  bool index_is_good() const {
    aclnnOpsIndexFault first{-1, 0};
    int64_t position = 0;
    for_each(index.shape, [&](const Shape& at) {
      const int64_t slot = index.get(at);
      const int64_t lowest = negative == ACLNN_OPS_NEGATIVE_WRAP ? -shape[dim] : 0;
      const bool is_bad = !skips(at) && (slot < lowest || slot >= shape[dim]);
      if (first.position < 0 && is_bad) first = {position, slot};
      ++position;
    });
    CHECK(report[0].position == first.position && report[0].value == first.value);
    return first.position < 0;
  }
};

void check_gather() {
  Indexed c;
  Array out(c.type, c.index.shape, c.plain || below(2));
  Array fill(c.type, {1}, true);
  fill.set({0}, 77);
  aclScalar* scalar = aclCreateScalar(fill.bytes.data(), c.type);
  const auto stage_one = [&](uint64_t* size, aclOpExecutor** executor) {
    return aclnnOpsGatherGetWorkspaceSize(c.data.tensor(), c.dim, c.index.tensor(), c.negative,
                                          scalar, out.tensor(), size, executor);
  };
  call(stage_one, aclnnOpsGather, c.report);
  aclDestroyScalar(scalar);
  if (!c.index_is_good()) return;
  const std::vector<char> got = out.bytes;
  std::fill(out.bytes.begin(), out.bytes.end(), '\x55');
  for_each(out.shape,
           [&](const Shape& at) { out.set(at, c.skips(at) ? 77 : c.data.get(c.slot_of(at))); });
  CHECK(got == out.bytes);
}

void check_gather_in_place() {
  Indexed c(true);
  Array expected(c.type, c.shape, true);
  const std::vector<char> before = c.data.bytes;
  const auto stage_one = [&](uint64_t* size, aclOpExecutor** executor) {
    return aclnnOpsGatherGetWorkspaceSize(c.data.tensor(), c.dim, c.index.tensor(), c.negative,
                                          nullptr, c.data.tensor(), size, executor);
  };
  call(stage_one, aclnnOpsGather, c.report);
  const std::vector<char> got = c.data.bytes;
  if (!c.index_is_good()) return CHECK(got == before);
  std::copy(before.begin(), before.end(), c.data.bytes.begin());
  for_each(c.shape,
           [&](const Shape& at) { expected.set(at, c.skips(at) ? 0 : c.data.get(c.slot_of(at))); });
  for_each(c.shape, [&](const Shape& at) { c.data.set(at, expected.get(at)); });
  CHECK(got == c.data.bytes);
}

void check_scatter() {
  enum { kOverwrite, kAdd, kMultiply, kMax, kMin, kMean };
  Indexed c;
  const int reduction = below(is_float(c.type) ? 6 : 5);
  const bool include_self = below(2), in_place = below(3) == 0;
  Array updates(c.type, c.index.shape, c.plain, below(4) ? 0 : below(2) ? 15 : below(16));
  updates.fill([&] {
    if (reduction != kMultiply) return c.value();
    return is_float(c.type) ? 1 + uniform() / 8 : below(2) * 2 - 1;
  });
  Array fresh(c.type, c.shape, c.plain || below(2)), sums(ACL_DOUBLE, c.shape, true);
  Array hits(ACL_INT32, c.shape, true), slot_value(c.type, {1}, true);
  Array& out = in_place ? c.data : fresh;
  hits.fill([] { return 0; });
  for_each(c.shape, [&](const Shape& at) { sums.set(at, c.data.get(at)); });
  const std::vector<char> before = c.data.bytes;

  const auto stage_one = [&](uint64_t* size, aclOpExecutor** executor) {
    return aclnnOpsScatterGetWorkspaceSize(c.data.tensor(), c.dim, c.index.tensor(),
                                           updates.tensor(), nullptr, reduction, include_self,
                                           c.negative, out.tensor(), size, executor);
  };
  call(stage_one, aclnnOpsScatter, c.report);
  const bool good = c.index_is_good();
  if (!good || !in_place) CHECK(c.data.bytes == before);
  if (!good) return;

  const Shape only{0};
  Array accumulator(aclnn_ops::is_half(c.type) ? ACL_FLOAT : c.type, {1}, true);
  const auto rounded = [&](double value) {
    accumulator.set(only, value);
    return accumulator.get(only);
  };
  for_each(c.index.shape, [&](const Shape& at) {
    if (c.skips(at)) return;
    const Shape slot = c.slot_of(at);
    const double old = sums.get(slot), update = updates.get(at);
    const double results[] = {
        update,      old + update, old * update, std::max(old, update), std::min(old, update),
        old + update};
    const bool replaces = std::isnan(update) || (!include_self && hits.get(slot) == 0);
    const double result = reduction == kMean ? results[kMean] : rounded(results[reduction]);
    sums.set(slot, replaces ? update : result);
    hits.set(slot, hits.get(slot) + 1);
  });
  for_each(c.shape, [&](const Shape& at) {
    const double terms = reduction == kMean && hits.get(at) ? hits.get(at) + include_self : 1;
    slot_value.set(only, rounded(sums.get(at) / terms));
    const double got = out.get(at), expected = slot_value.get(only);
    // The order in which a mean's terms are added is free, and all are at most 1.
    const double ulp = std::ldexp(std::abs(expected), -fraction_bits(c.type));
    CHECK(same(got, expected) || (terms > 1 && std::abs(got - expected) <= ulp + 1e-13));
  });
}

}  // namespace

// Takes the number of seeds, and the first.
int main(int argc, char** argv) {
  const int seeds = argc > 1 ? std::atoi(argv[1]) : 150;
  int seed = argc > 2 ? std::atoi(argv[2]) : 0;
  std::istringstream isas(aclnnOpsListIsas());
  for (std::string isa; getline(isas, isa, ',');) {
    CHECK(aclnnOpsSetIsa(isa.c_str()) == 0 && isa == aclnnOpsGetIsa());
    for (const int last = seed + seeds; seed < last; ++seed) {
      current_case = "on " + isa + " with seed " + std::to_string(seed);
      for (const auto check :
           {check_statistics, check_gather, check_gather_in_place, check_scatter}) {
        generator.seed(seed);
        check();
      }
    }
    std::printf("%s: %d seeds passed\n", isa.c_str(), seeds);
  }
  CHECK(aclnnOpsSetIsa("mmx") != 0);
}
