#include <weft/core/ops/common.h>

#include <numbers>

namespace weft {

using namespace detail;

namespace {

Tensors pow_vjp(const VjpArgs& a) {
  const Tensor& base = a.inputs[0];
  const Tensor& exponent = a.inputs[1];
  // The selects keep 0 * inf out of the derivatives of x^0 and 0^y, which are both 0.
  const auto of_base = [&] {
    const Tensor lowered = where((exponent == 0) & (base == 0), 1, exponent - 1);
    return a.cotangent() * (pow(base, lowered) * exponent);
  };
  const auto of_exponent = [&] { return a.cotangent() * (log(where(base == 0, 1, base)) * a.output()); };
  return {if_wanted(a, 0, of_base), if_wanted(a, 1, of_exponent)};
}

/// (x, -y) / (x^2 + y^2), with both scaled first so that the squares neither overflow nor vanish.
Tensors atan2_vjp(const VjpArgs& a) {
  const Tensor larger = stop_gradient(maximum(abs(a.inputs[0]), abs(a.inputs[1])));
  const Tensor is_flat = (larger == 0) | isinf(larger);
  const Tensor scale = where(is_flat, 1, larger);
  const Tensor y = where(is_flat, 1, a.inputs[0]) / scale;
  const Tensor x = where(is_flat, 1, a.inputs[1]) / scale;
  const Tensor weight = where(is_flat, 0, a.cotangent() / (square(x) + square(y)));
  return {if_wanted(a, 0, [&] { return weight * x / scale; }),
          if_wanted(a, 1, [&] { return weight * -y / scale; })};
}

constexpr std::array kOps{
    elementwise(Op::sqrt, "sqrt",
                [](const VjpArgs& a) -> Tensors { return {a.cotangent() / (2 * a.output())}; }),
    elementwise(Op::exp, "exp", [](const VjpArgs& a) -> Tensors { return {a.cotangent() * a.output()}; }),
    elementwise(Op::expm1, "expm1",
                [](const VjpArgs& a) -> Tensors { return {a.cotangent() * exp(a.inputs[0])}; }),
    elementwise(Op::log, "log", [](const VjpArgs& a) -> Tensors { return {a.cotangent() / a.inputs[0]}; }),
    elementwise(Op::log1p, "log1p",
                [](const VjpArgs& a) -> Tensors { return {a.cotangent() / (1 + a.inputs[0])}; }),
    elementwise(Op::tanh, "tanh",
                [](const VjpArgs& a) -> Tensors { return {a.cotangent() * (1 - square(a.output()))}; }),
    elementwise(Op::erf, "erf",
                [](const VjpArgs& a) -> Tensors {
                  return {a.cotangent() * (2 * std::numbers::inv_sqrtpi * exp(-square(a.inputs[0])))};
                }),
    elementwise(Op::sin, "sin",
                [](const VjpArgs& a) -> Tensors { return {a.cotangent() * cos(a.inputs[0])}; }),
    elementwise(Op::cos, "cos",
                [](const VjpArgs& a) -> Tensors { return {a.cotangent() * -sin(a.inputs[0])}; }),
    elementwise(Op::pow, "pow", pow_vjp),
    elementwise(Op::atan2, "atan2", atan2_vjp),
};

Tensor integer_power(const Tensor& base, int64_t exponent) {
  if (exponent == 0) return ones_like(base);
  if (exponent == 1) return base;
  const Tensor even_part = square(integer_power(base, exponent / 2));
  return exponent % 2 == 0 ? even_part : even_part * base;
}

Tensor emit_on_floats(Op op, Operand a, Operand b) {
  return emit_binary(op, a, b, floating_dtype(result_dtype(a, b)));
}

/// sqrt(1 - x^2), in a form that does not cancel near 1 and -1, and whose slope there is infinite, not NaN.
Tensor other_leg(const Tensor& x) { return sqrt(1 - x) * sqrt(1 + x); }

}  // namespace

std::span<const OpDef> detail::math_ops() { return kOps; }

Tensor sqrt(const Tensor& x) { return emit(Op::sqrt, {to_floating(x)}); }

Tensor rsqrt(const Tensor& x) { return cast(1 / sqrt(to_wide_floating(x)), floating_dtype(x.dtype())); }

Tensor exp(const Tensor& x) { return emit(Op::exp, {to_floating(x)}); }

Tensor expm1(const Tensor& x) { return emit(Op::expm1, {to_floating(x)}); }

Tensor log(const Tensor& x) { return emit(Op::log, {to_floating(x)}); }

Tensor log1p(const Tensor& x) { return emit(Op::log1p, {to_floating(x)}); }

Tensor tanh(const Tensor& x) { return emit(Op::tanh, {to_floating(x)}); }

Tensor erf(const Tensor& x) { return emit(Op::erf, {to_floating(x)}); }

Tensor sin(const Tensor& x) { return emit(Op::sin, {to_floating(x)}); }

Tensor cos(const Tensor& x) { return emit(Op::cos, {to_floating(x)}); }

Tensor tan(const Tensor& x) {
  const Tensor wide = to_wide_floating(x);
  return cast(sin(wide) / cos(wide), floating_dtype(x.dtype()));
}

Tensor asin(const Tensor& x) {
  const Tensor wide = to_wide_floating(x);
  return cast(atan2(wide, other_leg(wide)), floating_dtype(x.dtype()));
}

Tensor acos(const Tensor& x) {
  const Tensor wide = to_wide_floating(x);
  return cast(atan2(other_leg(wide), wide), floating_dtype(x.dtype()));
}

Tensor atan(const Tensor& x) { return atan2(x, 1); }

Tensor atan2(const Tensor& y, Operand x) { return emit_on_floats(Op::atan2, y, x); }

Tensor atan2(Scalar y, const Tensor& x) { return emit_on_floats(Op::atan2, y, x); }

Tensor pow(const Tensor& base, Operand exponent) {
  const Scalar& number = exponent.scalar();
  if (exponent.tensor() != nullptr || !is_integer(number.natural_dtype()) || number.integer() < 0) {
    return emit_on_floats(Op::pow, base, exponent);
  }
  const DType dtype = result_dtype(base, exponent);
  return cast(integer_power(cast(base, widen_half(dtype)), number.integer()), dtype);
}

Tensor pow(Scalar base, const Tensor& exponent) { return emit_on_floats(Op::pow, base, exponent); }

}  // namespace weft
