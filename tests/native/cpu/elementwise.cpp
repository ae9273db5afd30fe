// normalize and cast on seeded random shapes, strides and types, against plain loops. It needs no
// Python, so it also runs under the sanitizers and on an emulated aarch64.
#include "aclnn_ops/elementwise.h"

#include <optional>
#include <sstream>

#include "aclnn_ops/cpu.h"
#include "array.h"
#include "check.h"

namespace {

Shape random_shape() {
  Shape shape(1 + below(4));
  int64_t room = one_of({100, 3000, 3000, 40000});
  for (int64_t& size : shape)
    room /= size = std::min(room, 1 + below(one_of<int64_t>({4, 70, room})));
  std::shuffle(shape.begin(), shape.end(), generator);
  return shape;
}

aclDataType random_float() { return one_of({ACL_FLOAT, ACL_FLOAT16, ACL_BF16, ACL_DOUBLE}); }
double random_value() { return std::uniform_real_distribution<>(0.5, 2)(generator); }

void check_cast() {
  const Shape shape = random_shape();
  Array x(random_float(), shape, below(2), below(4) ? 0 : below(16));
  Array out(random_float(), shape, below(2)), expected(out.type, shape, true);
  x.fill(random_value);
  uint64_t size = 0;
  aclOpExecutor* executor = nullptr;
  CHECK(aclnnOpsCastGetWorkspaceSize(x.tensor(), out.tensor(), &size, &executor) == 0);
  CHECK(aclnnOpsCast(nullptr, size, executor, nullptr) == 0);
  for_each(shape, [&](const Shape& at) {
    expected.set(at, x.get(at));
    CHECK(out.get(at) == expected.get(at));
  });
}

void check_normalize() {
  const Shape shape = random_shape();
  const bool plain = below(2), in_place = below(4) == 0, is_std = below(2);
  Array x(random_float(), shape, plain), before(x.type, shape, true);
  Array other(one_of({x.type, x.type, ACL_FLOAT, ACL_FLOAT16, ACL_BF16}), shape, plain || below(2));
  Array& out = in_place ? x : other;
  x.fill(random_value);
  for_each(shape, [&](const Shape& at) { before.set(at, x.get(at)); });
  std::optional<Array> parameters[4];
  aclTensor* tensors[4] = {};
  for (int i = 0, repeated = 0; i < 4; ++i) {
    if (i % 2 == 0 || below(4) == 0) repeated = below(16);
    if (i != 1 && below(5) == 0) continue;
    parameters[i].emplace(one_of({x.type, ACL_FLOAT}), shape, plain, repeated).fill(random_value);
    tensors[i] = parameters[i]->tensor();
  }

  const double eps = is_std ? one_of({0.0, 1.0}) : 0;
  uint64_t size = 0;
  aclOpExecutor* executor = nullptr;
  CHECK(aclnnOpsNormalizeGetWorkspaceSize(x.tensor(), tensors[0], nullptr, tensors[1], nullptr,
                                          tensors[2], nullptr, tensors[3], nullptr, is_std, eps,
                                          out.tensor(), &size, &executor) == 0);
  CHECK(aclnnOpsNormalize(nullptr, size, executor, nullptr) == 0);
  for_each(shape, [&](const Shape& at) {
    const auto value = [&](int i, double absent) {
      return parameters[i] ? parameters[i]->get(at) : absent;
    };
    const double scale = is_std ? 1 / std::sqrt(value(1, 1) * value(1, 1) + eps) : value(1, 1);
    const double exact = (before.get(at) - value(0, 0)) * scale * value(2, 1) + value(3, 0);
    const double slack = x.type == ACL_DOUBLE && out.type != ACL_FLOAT16 ? 0x1p-46 : 0x1p-18;
    CHECK(std::abs(out.get(at) - exact) <=
          std::ldexp(std::abs(exact), -fraction_bits(out.type)) + slack);
  });
}

}  // namespace

// Takes the number of seeds.
int main(int argc, char** argv) {
  const int seeds = argc > 1 ? std::atoi(argv[1]) : 150;
  std::istringstream isas(aclnnOpsListIsas());
  int seed = 0;
  for (std::string isa; getline(isas, isa, ',');) {
    CHECK(aclnnOpsSetIsa(isa.c_str()) == 0);
    for (const int last = seed + seeds; seed < last; ++seed) {
      current_case = "on " + isa + " with seed " + std::to_string(seed);
      generator.seed(seed);
      check_cast();
      check_normalize();
    }
  }
}
