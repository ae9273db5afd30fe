// The segment operators on seeded random shapes, strides and types, against plain loops. It needs
// no Python, so it also runs under the sanitizers and on an emulated aarch64.
#include "aclnn_ops/segments.h"

#include <sstream>

#include "aclnn_ops/cpu.h"
#include "aclnn_ops/extensions.h"
#include "array.h"
#include "check.h"

namespace {

enum Work { kSum = 1, kMax = 3, kMin = 4, kMean = 5, kStdMean };
constexpr double kFill = -3;

struct Expected {
  long double value = kFill, spread = kFill, magnitude = 0;
};

Expected reduce(const std::vector<long double>& terms, Work work) {
  if (terms.empty()) return {};
  if (work == kMax) return {*std::max_element(terms.begin(), terms.end())};
  if (work == kMin) return {*std::min_element(terms.begin(), terms.end())};
  const long double count = work == kSum ? 1 : terms.size();
  Expected expected{0, 0, 0};
  for (const long double term : terms) {
    expected.value += term / count;
    expected.magnitude += std::abs(term) / count;
  }
  for (const long double term : terms) {
    expected.spread += (term - expected.value) * (term - expected.value) / count;
  }
  expected.spread = std::sqrt(expected.spread);
  return expected;
}

void check_segments() {
  const auto type = one_of({ACL_FLOAT, ACL_FLOAT, ACL_FLOAT16, ACL_BF16, ACL_DOUBLE});
  const Work work = one_of({kSum, kSum, kMax, kMin, kMean, kStdMean, kStdMean});
  const int64_t width = 1 + below(one_of({1, 12, 130, 130, 1100})), segments = 1 + below(9);
  const int64_t members = 1 + below(one_of({10, 300, 5000}) / (1 + width / 16) + 1);
  const bool has_index = below(3), has_weights = work == kSum && below(2), plain = below(3);
  const int64_t rows = has_index ? 1 + below(20) : members;

  // The squares of the largest and the smallest scale leave the type's range.
  const int power =
      type == ACL_FLOAT16 ? 0 : one_of({0, 0, 1, -1}) * (type == ACL_DOUBLE ? 900 : 90);
  Array x(type, {rows, width}, plain), weights(ACL_FLOAT, {members}, plain);
  x.fill([&] { return std::ldexp(below(200) - 70, power - 6); });
  weights.fill([] { return below(16) / 8.0; });
  Array index(one_of({ACL_INT32, ACL_INT64}), {members}, plain);
  const int64_t padding = below(2) ? 2 : 0;
  index.fill([&] { return below(rows + padding) - padding; });
  Shape bounds(segments + 1);
  for (int64_t& bound : bounds) bound = below(members + 1);
  std::sort(bounds.begin(), bounds.end());
  Array offsets(one_of({ACL_INT32, ACL_INT64}), {segments + 1}, plain);
  for (int64_t i = 0; i <= segments; ++i) offsets.set({i}, bounds[i]);

  const Array out(type, {segments, width}, plain), spread(type, {segments, width}, plain);
  const aclTensor* chosen = has_index ? index.tensor() : nullptr;
  uint64_t size = 0;
  aclOpExecutor* executor = nullptr;
  if (work == kStdMean) {
    CHECK(aclnnOpsSegmentStdMeanGetWorkspaceSize(x.tensor(), offsets.tensor(), chosen, 0,
                                                 ACLNN_OPS_NEGATIVE_SKIP, kFill, spread.tensor(),
                                                 out.tensor(), &size, &executor) == 0);
    CHECK(aclnnOpsSegmentStdMean(nullptr, 0, executor, nullptr) == 0);
  } else {
    CHECK(aclnnOpsSegmentReduceGetWorkspaceSize(
              x.tensor(), offsets.tensor(), chosen, has_weights ? weights.tensor() : nullptr, work,
              ACLNN_OPS_NEGATIVE_SKIP, kFill, out.tensor(), &size, &executor) == 0);
    CHECK(aclnnOpsSegmentReduce(nullptr, 0, executor, nullptr) == 0);
  }

  const long double tolerance = std::ldexp(1.0, -std::min(fraction_bits(type), 13));
  const long double step = type == ACL_FLOAT16 ? 0x1p-24 : 0;
  for_each(out.shape, [&](const Shape& at) {
    std::vector<long double> terms;
    for (int64_t i = bounds[at[0]]; i < bounds[at[0] + 1]; ++i) {
      const auto row = has_index ? static_cast<int64_t>(index.get({i})) : i;
      if (row >= 0) terms.push_back(x.get({row, at[1]}) * (has_weights ? weights.get({i}) : 1));
    }
    const Expected expected = reduce(terms, work);
    const auto is_near = [&](double got, long double exact, long double slack) {
      return std::abs(got - exact) <= tolerance * std::abs(exact) + slack + step;
    };
    CHECK(is_near(out.get(at), expected.value, expected.magnitude * 0x1p-20));
    CHECK(work != kStdMean ||
          is_near(spread.get(at), expected.spread, expected.magnitude * 0x1p-50));
  });
}

}  // namespace

// Takes the number of seeds for each instruction set.
int main(int argc, char** argv) {
  const int seeds = argc > 1 ? std::atoi(argv[1]) : 400;
  std::istringstream isas(aclnnOpsListIsas());
  for (std::string isa; getline(isas, isa, ',');) {
    CHECK(aclnnOpsSetIsa(isa.c_str()) == 0);
    for (int seed = 0; seed < seeds; ++seed) {
      current_case = "on " + isa + " with seed " + std::to_string(seed);
      generator.seed(seed);
      check_segments();
    }
    std::printf("%s: %d seeds passed\n", isa.c_str(), seeds);
  }
}
