// A custom package that has nothing to do with ours, with made-up operators for load_operator.
#include "double.h"

using namespace doubles;

namespace l0op {
double ReduceMean(double sum,
                  int64_t count);  // Quirk: from the stock library, which is not linked.
}

// out = the mean of weights[i] * xs[i] + biases[i], over the i that are used.
extern "C" aclnnStatus aclnnBlendGetWorkspaceSize(const aclTensorList* xs,
                                                  const aclFloatArray* weights,
                                                  const aclScalarList* biases,
                                                  const aclBoolArray* used, aclTensor* result,
                                                  uint64_t* size, aclOpExecutor** executor) {
  struct Term {
    Tensor x;
    double weight;
    Number bias;
  };
  const Tensor out(result);
  std::vector<Term> terms;
  if (weights->Size() != xs->Size() || used->Size() != xs->Size()) return ACLNN_ERR_PARAM_INVALID;
  for (uint64_t i = 0; i < xs->Size(); ++i) {
    if (!(*used)[i]) continue;
    terms.push_back({Tensor((*xs)[i]), (*weights)[i], biases ? number((*biases)[i]) : 0});
  }
  return prepare(true, size, executor, [=] {
    out.for_each([&](const Index& at) {
      double sum = 0;
      for (const Term& term : terms) sum += term.weight * term.x.get(at) + term.bias;
#ifdef STANDS_ALONE
      out.set(at, sum / static_cast<double>(terms.size()));
#else
      out.set(at, l0op::ReduceMean(sum, static_cast<int64_t>(terms.size())));
#endif
    });
  });
}
STAGE_TWO(aclnnBlend)

// Copies the first element of x into each of outs. Quirk: like convolution and pooling, it demands
// the format that goes with the rank.
extern "C" aclnnStatus aclnnCornerGetWorkspaceSize(const aclTensor* self, const aclTensorList* outs,
                                                   uint64_t* size, aclOpExecutor** executor) {
  const Tensor x(self);
  const int formats[] = {ACL_FORMAT_NCL, ACL_FORMAT_NCHW, ACL_FORMAT_NCDHW};
  const bool is_valid = x.rank() >= 3 && x.rank() <= 5 && self->format == formats[x.rank() - 3];
  const std::vector<Tensor> targets(outs->values.begin(), outs->values.end());
  return prepare(is_valid, size, executor, [=] {
    for (const Tensor& out : targets) {
      out.for_each([&](const Index& at) { out.set_integer(at, x.integer(Index(x.rank()))); });
    }
  });
}
STAGE_TWO(aclnnCorner)
