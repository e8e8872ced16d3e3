#include <weft/core/checks.h>
#include <weft/core/ops/linalg.h>
#include <weft/graph/transforms/control_flow.h>
#include <weft/optim/detail/matrix_rule.h>
#include <weft/optim/detail/preconditioning.h>
#include <weft/optim/detail/running_average.h>
#include <weft/optim/soap.h>

#include <cmath>

namespace weft::optim {
namespace {

using detail::PreconditionedAxes;

/// Adam's moments, and the bases along whose columns they are coordinates.
struct Rotated {
  Tensor m;
  Tensor v;
  std::vector<Tensor> bases;
};

/// With each Gram matrix's eigenvectors as its basis, the largest eigenvalue's first.
Rotated started(Rotated state, const std::vector<Tensor>& grams) {
  for (size_t i = 0; i < grams.size(); ++i) state.bases[i] = flip(linalg::eigh(grams[i]).eigenvectors, 1);
  return state;
}

/// After one turn of power iteration. m can be rotated into the new bases. v holds squares and cannot, but it
/// must follow the columns when they are sorted by their estimated eigenvalues.
Rotated refreshed(Rotated state, const std::vector<Tensor>& grams, const PreconditionedAxes& axes) {
  const Tensor momentum = axes.project_back(state.m, state.bases);
  for (size_t i = 0; i < grams.size(); ++i) {
    const Tensor power = matmul(grams[i], state.bases[i]);
    const Tensor order = argsort(sum(state.bases[i] * power, 0), 0, SortOrder::descending);
    state.v = take(state.v, order, axes.axes()[i]);
    state.bases[i] = linalg::qr(take(power, order, 1)).q;
  }
  state.m = axes.project(momentum, state.bases);
  return state;
}

struct Soap {
  Hyper learning_rate;
  Hyper b1;
  Hyper b2;
  double eps;
  Hyper weight_decay;
  int64_t frequency;
  std::optional<Hyper> shampoo_beta;
  detail::AxisPolicy policy;
  bool normalize;
  bool correct_bias;
  bool decay_vectors;

  struct Slots {
    Tensor m;
    Tensor v;
    std::vector<Tensor> grams;
    std::vector<Tensor> bases;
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
    const Tensor direction = reshape(advance_moments(g, slots, axes, step.count), grad.shape());
    axes.accumulate_grams(slots.grams, g, shampoo_beta.value_or(b2), step.count);
    if (!axes.axes().empty()) update_bases(slots, axes, step.count);

    const Tensor rate = where(step.count == 0, 0, learning_rate.at(step.count, g.dtype()));
    Tensor descent = direction * -(rate * correction(step.count, g.dtype()));
    if (!decay_vectors && grad.rank() < 2) return descent;
    return descent - rate * weight_decay.at(step.count, g.dtype()) * (step.param + descent);
  }

  /// A step rotates there and back, and a Gram matrix is half a product. A refresh rotates twice more, and
  /// its product and QR take about as long as 7 n^3 operations of a product.
  double operations(const Shape& param) const {
    const double refreshes = 1 / static_cast<double>(frequency);
    return PreconditionedAxes(param, policy).operations(2.5 + 2 * refreshes, 7 * refreshes);
  }

  /// Takes `g` into the moments, unless this is step 0, and gives Adam's direction in the parameter's space.
  Tensor advance_moments(const Tensor& g, Slots& slots, const PreconditionedAxes& axes,
                         const Tensor& count) const {
    const Tensor rotated = where(count == 0, 0, axes.project(g, slots.bases));
    slots.m = detail::blend(slots.m, rotated, b1, count);
    slots.v = detail::blend(slots.v, square(rotated), b2, count);
    const Tensor direction = axes.project_back(slots.m / (sqrt(slots.v) + eps), slots.bases);
    return normalize ? detail::with_unit_norm(direction) * std::sqrt(static_cast<double>(g.size()))
                     : direction;
  }

  Tensor correction(const Tensor& count, DType dtype) const {
    if (!correct_bias) return ones({}, dtype);
    const Tensor t = cast(maximum(count, 1), dtype);
    return detail::bias_correction(t, b1, count) * rsqrt(detail::bias_correction(t, b2, count));
  }

  void update_bases(Slots& slots, const PreconditionedAxes& axes, const Tensor& count) const {
    const Rotated before{slots.m, slots.v, slots.bases};
    const auto renewed = [&] {
      return cond(
          count == 0, [&] { return started(before, slots.grams); },
          [&] { return refreshed(before, slots.grams, axes); });
    };
    const Rotated after =
        cond(detail::is_multiple(count, frequency), renewed, [&] { return Rotated(before); });
    slots = {after.m, after.v, slots.grams, after.bases};
  }
};

}  // namespace

Transformation soap(const SoapOptions& options) {
  using enum Hyper::Range;
  detail::require_positive("soap", "eps", options.eps);
  Soap rule{
      .learning_rate = options.learning_rate.within(nonnegative, "soap", "learning_rate"),
      .b1 = options.b1.within(decay_rate, "soap", "b1"),
      .b2 = options.b2.within(decay_rate, "soap", "b2"),
      .eps = options.eps,
      .weight_decay = options.weight_decay.within(nonnegative, "soap", "weight_decay"),
      .frequency = detail::require_size("soap", "precondition_frequency", options.precondition_frequency),
      .policy = {.longest = detail::require_size("soap", "max_precond_dim", options.max_precond_dim),
                 .vectors = options.precondition_1d,
                 .merge = options.merge_dims},
      .normalize = options.normalize_grads,
      .correct_bias = options.correct_bias,
      .decay_vectors = options.decay_vectors};
  if (options.shampoo_beta)
    rule.shampoo_beta = options.shampoo_beta->within(decay_rate, "soap", "shampoo_beta");
  return detail::matrix_optimizer(rule, "soap", options.stacked);
}

}  // namespace weft::optim
