#include <weft/core/checks.h>
#include <weft/core/ops/linalg.h>
#include <weft/graph/transforms/control_flow.h>
#include <weft/optim/detail/matrix_rule.h>
#include <weft/optim/detail/preconditioning.h>
#include <weft/optim/detail/running_average.h>
#include <weft/optim/shampoo.h>

namespace weft::optim {
namespace {

using detail::PreconditionedAxes;

struct Shampoo {
  Hyper learning_rate;
  Hyper b1;
  Hyper b2;
  double eps;
  Hyper weight_decay;
  int64_t frequency;
  double damping;
  detail::AxisPolicy policy;
  bool decay_vectors;

  struct Slots {
    Tensor m;
    Tensor v;
    std::vector<Tensor> grams;
    std::vector<Tensor> roots;
  };

  Slots init(const Tensor& param) const {
    const PreconditionedAxes axes(param.shape(), policy);
    const DType dtype = param.dtype();
    return {zeros(axes.shape(), dtype), zeros(axes.shape(), dtype), axes.zero_matrices(dtype),
            axes.identities(dtype)};
  }

  Tensor update(const Tensor& grad, Slots& slots, const Step& step) const {
    const PreconditionedAxes axes(grad.shape(), policy);
    const Tensor g = reshape(detail::with_finite_squares(grad), axes.shape());
    Tensor direction = detail::adam_direction(g, slots.m, slots.v, b1, b2, eps, step.count);
    if (!axes.axes().empty()) {
      const Tensor length = sqrt(sum(square(direction)));
      axes.accumulate_grams(slots.grams, g, b2, step.count);
      slots.roots = cond(
          detail::is_multiple(step.count, frequency), [&] { return inverse_roots(slots.grams); },
          [&] { return slots.roots; });
      direction = detail::with_unit_norm(axes.project(slots.m, slots.roots)) * length;
    }
    direction = reshape(direction, grad.shape());
    if (decay_vectors || grad.rank() >= 2) direction += weight_decay.at(step.count, g.dtype()) * step.param;
    return direction * -learning_rate.at(step.count, g.dtype());
  }

  /// A Gram matrix is half a product, and an inverse root takes about as long as 12 n^3 operations of one.
  double operations(const Shape& param) const {
    return PreconditionedAxes(param, policy).operations(1.5, 12 / static_cast<double>(frequency));
  }

  /// Adam sets the step's length, so a root's scale is free. Here its eigenvalues are at most 1, whatever the
  /// scale of the gradients.
  std::vector<Tensor> inverse_roots(std::vector<Tensor> grams) const {
    const double exponent = -0.5 / static_cast<double>(grams.size());
    for (Tensor& gram : grams) {
      const auto [values, vectors] = linalg::eigh(gram);
      const Tensor shares = where(values > 0, values / max(values), 0);
      // V f V^T is the Gram matrix of the rows of V sqrt(f).
      gram = linalg::gram(vectors * exp(log1p(shares / damping) * (exponent / 2)), linalg::GramOf::rows);
    }
    return grams;
  }
};

}  // namespace

Transformation shampoo(const ShampooOptions& options) {
  using enum Hyper::Range;
  detail::require_positive("shampoo", "eps", options.eps);
  detail::require_positive("shampoo", "damping", options.damping);
  const Shampoo rule{
      .learning_rate = options.learning_rate.within(nonnegative, "shampoo", "learning_rate"),
      .b1 = options.b1.within(decay_rate, "shampoo", "b1"),
      .b2 = options.b2.within(decay_rate, "shampoo", "b2"),
      .eps = options.eps,
      .weight_decay = options.weight_decay.within(nonnegative, "shampoo", "weight_decay"),
      .frequency = detail::require_size("shampoo", "precondition_frequency", options.precondition_frequency),
      .damping = options.damping,
      .policy = {.longest = detail::require_size("shampoo", "max_precond_dim", options.max_precond_dim),
                 .vectors = options.precondition_1d,
                 .merge = options.merge_dims},
      .decay_vectors = options.decay_vectors};
  return detail::matrix_optimizer(rule, "shampoo", options.stacked);
}

}  // namespace weft::optim
