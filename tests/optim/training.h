#pragma once

#include <weft/graph/transforms/jit.h>
#include <weft/optim/optimizer.h>
#include <weft/optim/optimizers.h>
#include <weft/optim/rules.h>

#include <functional>

#include "graph/models.h"
#include "support/matchers.h"

namespace weft::test {

/// Gradients for an `Affine`, each with one value throughout.
inline State affine_grads(double weight, double bias) {
  return {{"weight", full({2}, weight)}, {"bias", full({2}, bias)}};
}

/// Both parameters have the gradient [1, 1].
inline void train(const Affine& model, const Optimizer& optimizer) {
  optimizer.update(model, affine_grads(1, 1));
}

/// Runs each of its tests eager and compiled.
class EagerAndCompiled : public testing::TestWithParam<bool> {
 protected:
  void step(const Optimizer& optimizer, const State& grads, double examples = 1) const {
    (GetParam() ? compiled_ : eager_)(model, optimizer, grads, number(examples));
  }

  const Affine model;

 private:
  using Update = std::function<void(const Affine&, const Optimizer&, const State&, const Tensor&)>;

  Update eager_ = [](const Affine& trained, const Optimizer& optimizer, const State& grads,
                     const Tensor& examples) { optimizer.update(trained, grads, examples); };
  Update compiled_ = jit(eager_);
};

}  // namespace weft::test
