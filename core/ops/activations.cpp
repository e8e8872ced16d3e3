#include <weft/core/ops/common.h>
#include <weft/core/ops/norm_parts.h>

#include <numbers>

// Activations are composites where differentiating their definition would overflow, or would keep
// intermediate results in memory that the backward pass can cheaply compute again.
namespace weft {

using namespace detail;

namespace {

constexpr double kSqrtHalf = std::numbers::sqrt2 / 2;
constexpr double kNormalDensityAtZero = std::numbers::inv_sqrtpi * kSqrtHalf;

// (1 + tanh(u)) / 2 is sigmoid(2u), which is cheaper and keeps its precision in the negative tail.
// For the tanh form of GELU, 2u = x * (kGeluLinear + kGeluCubic * x^2).
constexpr double kGeluLinear = 4 * kNormalDensityAtZero;
constexpr double kGeluCubic = 0.044715 * kGeluLinear;

/// What GELU multiplies x by.
Tensor gelu_gate(const Tensor& x, bool tanh_form) {
  return tanh_form ? sigmoid(x * (kGeluLinear + kGeluCubic * square(x))) : 0.5 + 0.5 * erf(x * kSqrtHalf);
}

Tensors define_gelu(TensorSpan inputs, const Attrs& attrs) {
  return {inputs[0] * gelu_gate(inputs[0], std::get<GeluAttrs>(attrs).tanh_form)};
}

Tensors define_gelu_backward(TensorSpan inputs, const Attrs& attrs) {
  const bool tanh_form = std::get<GeluAttrs>(attrs).tanh_form;
  const Tensor& x = inputs[1];
  const Tensor gate = gelu_gate(x, tanh_form);
  if (!tanh_form) return {inputs[0] * (gate + x * (kNormalDensityAtZero * exp(-0.5 * square(x))))};
  // This is 0 wherever x^2 could overflow, so it enters each product first.
  const Tensor damped = gate * (1 - gate) * x;
  return {inputs[0] * (gate + (kGeluLinear * damped + 3 * kGeluCubic * (damped * x * x)))};
}

Tensors define_softmax(TensorSpan inputs, const Attrs& attrs) {
  const Tensor shifted = inputs[0] - max(stop_gradient(inputs[0]), -1, true);
  const Tensor weights = exp(shifted);
  const Tensor total = sum(weights, -1, true);
  return {std::get<SoftmaxAttrs>(attrs).logarithm ? shifted - log(total) : weights / total};
}

Tensors define_softmax_backward(TensorSpan inputs, const Attrs& attrs) {
  const Tensor& g = inputs[0];
  const Tensor& y = inputs[1];
  if (std::get<SoftmaxAttrs>(attrs).logarithm) return {g - exp(y) * sum(g, -1, true)};
  return {y * (g - sum(g * y, -1, true))};
}

constexpr OpDef shape_keeping_composite(Op id, std::string_view name,
                                        decltype(OpDef::decomposition) decomposition, VjpRule vjp = nullptr) {
  return {.id = id,
          .name = name,
          .kind = OpKind::composite,
          .is_pointwise = id != Op::softmax && id != Op::softmax_backward,
          .infer = infer_like_first,
          .vjp = vjp,
          .decomposition = decomposition};
}

constexpr std::array kOps{
    shape_keeping_composite(
        Op::sigmoid, "sigmoid",
        [](TensorSpan x, const Attrs& /*attrs*/) -> Tensors { return {1 / (1 + exp(-x[0]))}; },
        [](const VjpArgs& a) -> Tensors { return {a.cotangent() * (a.output() * (1 - a.output()))}; }),
    shape_keeping_composite(
        Op::softplus, "softplus",
        [](TensorSpan x, const Attrs& /*attrs*/) -> Tensors {
          return {maximum(x[0], 0) + log1p(exp(-abs(x[0])))};
        },
        [](const VjpArgs& a) -> Tensors { return {a.cotangent() * sigmoid(a.inputs[0])}; }),
    shape_keeping_composite(Op::gelu, "gelu", define_gelu,
                            [](const VjpArgs& a) -> Tensors {
                              return {emit(Op::gelu_backward, {a.cotangent(), a.inputs[0]}, a.attrs)};
                            }),
    shape_keeping_composite(Op::gelu_backward, "gelu_backward", define_gelu_backward),
    shape_keeping_composite(Op::softmax, "softmax", define_softmax,
                            [](const VjpArgs& a) -> Tensors {
                              return {emit(Op::softmax_backward, {a.cotangent(), a.output()}, a.attrs)};
                            }),
    shape_keeping_composite(Op::softmax_backward, "softmax_backward", define_softmax_backward),
};

Tensor softmax_along(std::string_view op, const Tensor& x, int axis, bool logarithm) {
  if (x.shape(resolve_axis(op, axis, x.shape())) == 0) return to_floating(x);
  return swapaxes(emit(Op::softmax, {swapaxes(to_floating(x), axis, -1)}, SoftmaxAttrs{logarithm}), axis, -1);
}

}  // namespace

std::span<const OpDef> detail::activation_ops() { return kOps; }

Tensor relu(const Tensor& x) {
  if (Tensor fused = rectified_batch_norm(x); fused.defined()) return fused;
  // Testing for x <= 0 lets NaN through, and gives the kink the gradient of the left side.
  return where(x <= 0, 0, x);
}

Tensor leaky_relu(const Tensor& x, double negative_slope) { return where(x <= 0, negative_slope * x, x); }

Tensor elu(const Tensor& x, double alpha) {
  // The unused branch must not overflow: its infinite slope times a zero cotangent would be NaN.
  const Tensor is_left = x <= 0;
  return where(is_left, alpha * expm1(where(is_left, x, 0)), x);
}

Tensor gelu(const Tensor& x) { return emit(Op::gelu, {to_floating(x)}, GeluAttrs{.tanh_form = false}); }

Tensor gelu_tanh(const Tensor& x) { return emit(Op::gelu, {to_floating(x)}, GeluAttrs{.tanh_form = true}); }

Tensor sigmoid(const Tensor& x) { return emit(Op::sigmoid, {to_floating(x)}); }

Tensor log_sigmoid(const Tensor& x) { return -softplus(-to_floating(x)); }

Tensor silu(const Tensor& x) { return x * sigmoid(x); }

Tensor softplus(const Tensor& x) { return emit(Op::softplus, {to_floating(x)}); }

Tensor mish(const Tensor& x) { return x * tanh(softplus(x)); }

Tensor softmax(const Tensor& x, int axis) { return softmax_along("softmax", x, axis, false); }

Tensor log_softmax(const Tensor& x, int axis) { return softmax_along("log_softmax", x, axis, true); }

}  // namespace weft
