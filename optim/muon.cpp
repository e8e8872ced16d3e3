#include <weft/core/checks.h>
#include <weft/core/ops/linalg.h>
#include <weft/optim/detail/matrix_rule.h>
#include <weft/optim/detail/preconditioning.h>
#include <weft/optim/detail/running_average.h>
#include <weft/optim/muon.h>

#include <algorithm>
#include <cmath>

namespace weft::optim {
namespace {

constexpr double kSmallestNorm = 1e-7;
/// Each is compiled, and the iteration has settled long before.
constexpr int64_t kMostIterations = 99;

/// Newton-Schulz iteration. The coefficients trade convergence for speed: the singular values end between
/// about 0.7 and 1.2.
Tensor orthogonalized(Tensor x, int64_t iterations) {
  // Either Gram matrix gives the same result, so take the smaller.
  const bool is_wide = x.shape(0) <= x.shape(1);
  x = x / maximum(sqrt(sum(square(x))), kSmallestNorm);
  for (int64_t i = 0; i < iterations; ++i) {
    const Tensor gram = linalg::gram(x, is_wide ? linalg::GramOf::rows : linalg::GramOf::columns);
    const Tensor squared = linalg::gram(gram);
    const Tensor polynomial = -4.775 * gram + 2.0315 * squared;
    const Tensor higher_terms = is_wide ? matmul(polynomial, x) : matmul(x, polynomial);
    x = 3.4445 * x + higher_terms;
  }
  return x;
}

double scale_for(const Tensor& matrix, MuonScale scale) {
  const auto rows = static_cast<double>(matrix.shape(0));
  const auto columns = static_cast<double>(matrix.shape(1));
  return scale == MuonScale::original ? std::sqrt(std::max(1.0, rows / columns))
                                      : 0.2 * std::sqrt(std::max(rows, columns));
}

struct Muon {
  Hyper learning_rate;
  Hyper momentum;
  bool nesterov;
  Hyper weight_decay;
  MuonScale scale;
  int64_t iterations;
  Hyper b1;
  Hyper b2;
  double eps;
  bool decay_vectors;

  struct Slots {
    Tensor m;
    Tensor v;  // only for AdamW
  };
  static Slots init(const Tensor& param) {
    return {zeros_like(param), param.rank() < 2 ? zeros_like(param) : Tensor()};
  }

  Tensor update(const Tensor& grad, Slots& slots, const Step& step) const {
    const Tensor g = detail::with_finite_squares(grad);
    Tensor direction = g.rank() < 2 ? detail::adam_direction(g, slots.m, slots.v, b1, b2, eps, step.count)
                                    : matrix_direction(g, slots.m, step.count);
    if (decay_vectors || g.rank() >= 2) direction += weight_decay.at(step.count, g.dtype()) * step.param;
    return direction * -learning_rate.at(step.count, g.dtype());
  }

  /// Each iteration is two Gram matrices and a product.
  double operations(const Shape& param) const {
    if (param.rank() < 2) return 0;
    const auto side = static_cast<double>(std::min(param[0], param.slice(1).elements()));
    return static_cast<double>(iterations) * side * (3 * static_cast<double>(param.elements()) + side * side);
  }

  Tensor matrix_direction(const Tensor& g, Tensor& m, const Tensor& count) const {
    m = detail::blend(m, g, momentum, count);
    const Tensor matrix = flatten(nesterov ? detail::blend(m, g, momentum, count) : m, 1);
    return reshape(orthogonalized(matrix, iterations), g.shape()) * scale_for(matrix, scale);
  }
};

}  // namespace

Transformation muon(const MuonOptions& options) {
  using enum Hyper::Range;
  detail::require_positive("muon", "eps", options.eps);
  if (options.ns_steps < 1 || options.ns_steps > kMostIterations)
    fail("muon: ns_steps is ", options.ns_steps, ", but must be from 1 to ", kMostIterations);
  const Muon rule{.learning_rate = options.learning_rate.within(nonnegative, "muon", "learning_rate"),
                  .momentum = options.momentum.within(decay_rate, "muon", "momentum"),
                  .nesterov = options.nesterov,
                  .weight_decay = options.weight_decay.within(nonnegative, "muon", "weight_decay"),
                  .scale = options.scale,
                  .iterations = options.ns_steps,
                  .b1 = options.b1.within(decay_rate, "muon", "b1"),
                  .b2 = options.b2.within(decay_rate, "muon", "b2"),
                  .eps = options.eps,
                  .decay_vectors = options.decay_vectors};
  return detail::matrix_optimizer(rule, "muon", options.stacked);
}

}  // namespace weft::optim
