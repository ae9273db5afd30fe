// aclnnStdMeanCorrection and aclnnBatchNormStats, of the stock math library or of custom_math.
#include <algorithm>

#include "aclnn_ops/operators.h"
#include "double.h"

using namespace doubles;

namespace l0op {

// Quirk: custom_math calls this without linking the stock library that has it.
double ReduceMean(double sum, int64_t count);

// Quirk: both libraries export this, and only their own suits their kernel.
[[gnu::weak]] const char* ReduceStdWithMean() { return PACKAGE; }  // Weak: never inlined.

}  // namespace l0op

namespace {

void reduce(const Tensor& x, const std::vector<bool>& is_reduced, const Tensor& spread,
            const Tensor& mean, const std::function<double(double, int64_t)>& finish,
            double empty_mean) {
  if (std::strcmp(l0op::ReduceStdWithMean(), PACKAGE) != 0)
    throw std::runtime_error("bound to the twin");
  const auto slot = [&](const Index& at) {
    int64_t flat = 0;
    for (int i = 0; i < x.rank(); ++i) flat = is_reduced[i] ? flat : flat * x.shape[i] + at[i];
    return flat;
  };
  const int64_t count = x.count() / std::max<int64_t>(mean.count(), 1);
  std::vector<double> sums(mean.count()), squares(mean.count());
  x.for_each([&](const Index& at) { sums[slot(at)] += x.get(at); });
  size_t next = 0;
  mean.for_each([&](const Index& at) {
    const double exact = count > 0 ? l0op::ReduceMean(sums[next], count) : empty_mean;
    mean.set(at, exact);
    // Quirk: the second pass uses a half mean as stored.
    sums[next++] = mean.type == ACL_FLOAT ? exact : mean.get(at);
  });
  x.for_each(
      [&](const Index& at) { squares[slot(at)] += std::pow(x.get(at) - sums[slot(at)], 2); });
  next = 0;
  spread.for_each([&](const Index& at) { spread.set(at, finish(squares[next++], count)); });
}

}  // namespace

aclnnStatus aclnnStdMeanCorrectionGetWorkspaceSize(const aclTensor* self, const aclIntArray* dim,
                                                   int64_t correction, bool, aclTensor* stdOut,
                                                   aclTensor* meanOut, uint64_t* size,
                                                   aclOpExecutor** executor) {
  const Tensor x(self), spread(stdOut), mean(meanOut);
  std::vector<bool> is_reduced(x.rank(), dim->Size() == 0);
  for (int64_t axis : dim->values) is_reduced.at((axis + x.rank()) % x.rank()) = true;
  const bool is_valid =
      x.is_float() && x.type != ACL_DOUBLE && spread.type == x.type && mean.type == x.type;
  return prepare(is_valid, size, executor, [=] {
    reduce(
        x, is_reduced, spread, mean,
        [=](double squares, int64_t count) -> double {
          if (correction >= count) return count > 1 ? INFINITY : NAN;  // Quirk.
          return std::sqrt(squares / static_cast<double>(count - correction));
        },
        NAN);
  });
}
STAGE_TWO(aclnnStdMeanCorrection)

aclnnStatus aclnnBatchNormStatsGetWorkspaceSize(const aclTensor* input, double eps,
                                                aclTensor* meanOut, aclTensor* invstdOut,
                                                uint64_t* size, aclOpExecutor** executor) {
  const Tensor x(input), mean(meanOut), invstd(invstdOut);
  std::vector<bool> is_reduced(x.rank(), true);
  is_reduced.at(1) = false;
  // Quirks: no bfloat16, float32 outputs, at least one channel, and a mean of 0 for no data.
  const bool is_valid = (x.type == ACL_FLOAT || x.type == ACL_FLOAT16) && mean.type == ACL_FLOAT &&
                        invstd.type == ACL_FLOAT && x.shape[1] > 0;
  return prepare(is_valid, size, executor, [=] {
    reduce(
        x, is_reduced, invstd, mean,
        [=](double squares, int64_t count) {
          return 1 / std::sqrt(squares / static_cast<double>(count) + static_cast<float>(eps));
        },
        0);
  });
}
STAGE_TWO(aclnnBatchNormStats)
