#include <weft/core/ops/common.h>
#include <weft/core/ops/norm_parts.h>

#include <limits>

namespace weft {

using namespace detail;

namespace {

struct Standardized {
  Tensor values;
  Tensor scale;  // [..., 1]: what the deviations were multiplied by
};

/// The second pass removes the mean's rounding error, which a small variance would magnify.
Tensor deviations_from_mean(const Tensor& x) {
  const Tensor rough = x - mean(x, -1, true);
  return rough - mean(rough, -1, true);
}

Standardized standardize(const Tensor& x, const Tensor& eps, bool centered) {
  const Tensor deviations = centered ? deviations_from_mean(x) : x;
  const Tensor scale = rsqrt(mean(square(deviations), -1, true) + eps);
  return {deviations * scale, scale};
}

Tensors define_norm(TensorSpan inputs, const Attrs& attrs) {
  return {standardize(inputs[0], inputs[3], std::get<NormAttrs>(attrs).centered).values * inputs[1] +
          inputs[2]};
}

Tensors define_norm_backward(TensorSpan inputs, const Attrs& attrs) {
  const auto [centered, affine_gradients] = std::get<NormAttrs>(attrs);
  const Tensor& g = inputs[0];
  const auto [normalized, scale] = standardize(inputs[1], inputs[3], centered);
  const Tensor weighted = g * inputs[2];
  const Tensor projected = weighted - normalized * mean(weighted * normalized, -1, true);
  const Tensor dx = (centered ? projected - mean(weighted, -1, true) : projected) * scale;
  if (!affine_gradients) return {dx};

  const Axes rows = resolve_axes("norm", Axes::all(), g.shape().slice(0, -1));
  return {dx, sum(g * normalized, rows), sum(g, rows)};
}

constexpr std::array kOps{
    OpDef{.id = Op::norm,
          .name = "norm",
          .kind = OpKind::composite,
          .infer = infer_like_first,
          .vjp =
              [](const VjpArgs& a) {
                const NormAttrs attrs{std::get<NormAttrs>(a.attrs).centered, a.wanted[1] || a.wanted[2]};
                const std::array inputs{a.cotangent(), a.inputs[0], a.inputs[1], a.inputs[3]};
                return apply_op(def_of(Op::norm_backward), inputs, attrs);
              },
          .decomposition = define_norm},
    OpDef{.id = Op::norm_backward,
          .name = "norm_backward",
          .kind = OpKind::composite,
          .infer = [](std::string_view /*name*/, TypeSpan inputs, const Attrs& attrs) -> TensorTypes {
            if (!std::get<NormAttrs>(attrs).affine_gradients) return {inputs[1]};
            return {inputs[1], inputs[2], inputs[2]};
          },
          .decomposition = define_norm_backward},
};

Tensor norm(std::string_view op, const Tensor& x, const Tensor& weight, const Tensor& bias, double eps,
            bool centered) {
  require_floating(op, "an input", x);
  resolve_axis(op, -1, x.shape());
  require_nonnegative(op, "eps", eps);
  return emit(
      Op::norm,
      {x, affine_part(op, "weight", weight, 1, x), affine_part(op, "bias", bias, 0, x), wide_scalar(eps, x)},
      NormAttrs{.centered = centered});
}

}  // namespace

std::span<const OpDef> detail::normalization_ops() { return kOps; }

Tensor detail::affine_part(std::string_view op, std::string_view role, const Tensor& part, int neutral,
                           const Tensor& x) {
  const Shape shape{x.shape(-1)};
  if (!part.defined()) return broadcast_to(wide_scalar(neutral, x), shape);
  if (part.shape() != shape) {
    fail(op, ": the input has shape ", x.shape(), " but the ", role, " has shape ", part.shape(),
         "; it must be ", shape, ", the input's last axis");
  }
  const DType wide = widen_half(x.dtype());
  if (widen_half(part.dtype()) != wide) {
    fail(op, ": the input is ", type_of(x), " but the ", role, " is ", type_of(part),
         "; cast one to the other's dtype");
  }
  return cast(part, wide);
}

Tensor layer_norm(const Tensor& x, const Tensor& weight, const Tensor& bias, double eps) {
  return norm("layer_norm", x, weight, bias, eps, true);
}

Tensor rms_norm(const Tensor& x, const Tensor& weight, std::optional<double> eps) {
  const double machine_eps = x.dtype() == DType::f64 ? std::numeric_limits<double>::epsilon()
                                                     : std::numeric_limits<float>::epsilon();
  return norm("rms_norm", x, weight, {}, eps.value_or(machine_eps), false);
}

}  // namespace weft
