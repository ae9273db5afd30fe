// The stock aclnnEmbeddingBag and aclnnLayerNorm.
#include <numeric>
#include <optional>

#include "call.h"

using namespace doubles;

namespace {

std::optional<Tensor> if_given(Call& call, const aclTensor* tensor) {
  return tensor != nullptr ? std::optional(call.in(tensor)) : std::nullopt;
}

}  // namespace

// Quirks: the first bag starts at 0 and the last runs to the end, whatever the offsets say. Nothing
// is checked. Sums are float32, in order. A later row replaces a NaN in a maximum. A 950 wraps a
// negative paddingIdx, and a 310B has no kernel.
OPERATOR(aclnnEmbeddingBag, const aclTensor* weight, const aclTensor* indices,
         const aclTensor* offsets, bool scaleGradByFreq, int64_t mode, bool sparse,
         const aclTensor* perSampleWeights, bool includeLastOffset, int64_t paddingIdx,
         aclTensor* output, aclTensor* offset2bag, aclTensor* bagSize, aclTensor* maxIndices) {
  if (chip_is("Ascend310B")) return ACLNN_ERR_INNER_NULLPTR;
  Call call(size, executor);
  const Tensor table = call.in(weight), index = call.in(indices), starts = call.in(offsets);
  const Tensor out = call.out(output);
  const std::optional<Tensor> factors = if_given(call, perSampleWeights);
  const int64_t bags = starts.count();
  call.require(table.rank() == 2 && index.rank() == 1 && starts.rank() == 1 && table.is_float());
  call.require(!scaleGradByFreq && !sparse && !includeLastOffset &&
               index.count() * table.count() > 0);
  call.require(out.type == table.type && out.shape == Index{bags, table.shape.back()});
  call.require(!factors ||
               (mode == 0 && factors->type == table.type && factors->shape == index.shape));
  call.require(call.out(offset2bag).shape == index.shape &&
               call.out(bagSize).shape == starts.shape);
  call.require(call.out(maxIndices).shape == (mode == 2 ? out.shape : starts.shape));
  const int64_t padding =
      paddingIdx < 0 && chip_is("Ascend950") ? paddingIdx + table.shape[0] : paddingIdx;
  return call.prepare([=] {
    out.for_each([&](const Index& at) {
      const int64_t begin = at[0] == 0 ? 0 : starts.integer({at[0]});
      const int64_t end = at[0] + 1 == bags ? index.count() : starts.integer({at[0] + 1});
      if (end < begin) throw std::runtime_error("a bag has a negative length");
      float total = 0;
      int64_t count = 0;
      for (int64_t i = begin; i < end; ++i) {
        if (index.integer({i}) == padding) continue;
        auto value = static_cast<float>(table.get({index.integer({i}), at[1]}));
        if (factors) value *= static_cast<float>(factors->get({i}));
        total = mode != 2 ? total + value : count > 0 && total >= value ? total : value;
        ++count;
      }
      out.set(at, mode == 1 && count > 0 ? total * (1.0f / static_cast<float>(count)) : total);
    });
  });
}

OPERATOR(aclnnLayerNorm, const aclTensor* input, const aclIntArray* normalizedShape,
         const aclTensor* weightOptional, const aclTensor* biasOptional, double eps,
         aclTensor* result, aclTensor* meanOutOptional, aclTensor* rstdOutOptional) {
  Call call(size, executor);
  const Tensor x = call.in(input), out = call.out(result);
  const auto weight = if_given(call, weightOptional), bias = if_given(call, biasOptional);
  const Index& layer = normalizedShape->values;
  call.require(x.is_float() && out.type == x.type && out.shape == x.shape && !out.is_at(x));
  call.require(layer.size() <= x.shape.size() &&
               std::equal(layer.rbegin(), layer.rend(), x.shape.rbegin()));
  call.require(!meanOutOptional && !rstdOutOptional &&
               (!weight || !bias || weight->type == bias->type));
  for (const auto& given : {weight, bias})
    call.require(!given || (given->shape == layer && given->is_one_of({x.type, ACL_FLOAT})));
  const int64_t length =
      std::accumulate(layer.begin(), layer.end(), int64_t{1}, std::multiplies<>());
  return call.prepare([=] {
    std::vector<Number> means(x.count() / length), squares(means.size());
    int64_t next = 0;
    x.for_each([&](const Index& at) { means[next++ / length] += x.get(at); });
    for (Number& mean : means) mean /= length;
    next = 0;
    x.for_each([&](const Index& at) {
      const Number centred = x.get(at) - means[next / length];
      squares[next++ / length] += centred * centred / length;
    });
    next = 0;
    x.for_each([&](const Index& at) {
      const int64_t row = next++ / length;
      Number value = (x.get(at) - means[row]) / std::sqrt(squares[row] + static_cast<float>(eps));
      if (weight) value *= weight->get(within(*weight, at));
      out.set(at, bias ? value + bias->get(within(*bias, at)) : value);
    });
  });
}
