#include <weft/core/ops/common.h>

namespace weft {

using namespace detail;

namespace {

TensorTypes infer_cast(std::string_view /*name*/, TypeSpan inputs, const Attrs& attrs) {
  return {{inputs[0].shape, std::get<CastAttrs>(attrs).dtype}};
}

/// The part of the cotangent that goes to `x` in maximum(x, other).
Tensor share_of_larger(const Tensor& cotangent, const Tensor& x, const Tensor& other) {
  return where(x < other, 0, where(x == other, cotangent * 0.5, cotangent));
}

constexpr std::array kOps{
    OpDef{.id = Op::cast,
          .name = "cast",
          .kind = OpKind::elementwise,
          .infer = infer_cast,
          .vjp = [](const VjpArgs& a) -> Tensors { return {cast(a.cotangent(), a.inputs[0].dtype())}; }},
    OpDef{.id = Op::bitcast,
          .name = "bitcast",
          .kind = OpKind::elementwise,
          .blocks_gradient = true,
          .infer = infer_cast},
    elementwise(Op::negative, "negative", [](const VjpArgs& a) -> Tensors { return {-a.cotangent()}; }),
    elementwise(Op::abs, "abs",
                [](const VjpArgs& a) -> Tensors { return {a.cotangent() * sign(a.inputs[0])}; }),
    elementwise(Op::floor, "floor"),
    elementwise(Op::ceil, "ceil"),
    elementwise(Op::round, "round"),
    elementwise(Op::add, "add", [](const VjpArgs& a) -> Tensors { return {a.cotangent(), a.cotangent()}; }),
    elementwise(Op::subtract, "subtract",
                [](const VjpArgs& a) -> Tensors {
                  return {a.cotangent(), if_wanted(a, 1, [&] { return -a.cotangent(); })};
                }),
    elementwise(Op::multiply, "multiply",
                [](const VjpArgs& a) -> Tensors {
                  return {if_wanted(a, 0, [&] { return a.cotangent() * a.inputs[1]; }),
                          if_wanted(a, 1, [&] { return a.cotangent() * a.inputs[0]; })};
                }),
    elementwise(Op::divide, "divide",
                [](const VjpArgs& a) -> Tensors {
                  const Tensor scaled = a.cotangent() / a.inputs[1];
                  return {scaled, if_wanted(a, 1, [&] { return -(scaled * a.output()); })};
                }),
    elementwise(Op::floor_divide, "floor_divide"),
    elementwise(Op::remainder, "remainder",
                [](const VjpArgs& a) -> Tensors {
                  const auto of_divisor = [&] {
                    return -(floor_divide(a.inputs[0], a.inputs[1]) * a.cotangent());
                  };
                  return {a.cotangent(), if_wanted(a, 1, of_divisor)};
                }),
    elementwise(
        Op::maximum, "maximum",
        [](const VjpArgs& a) -> Tensors {
          return {if_wanted(a, 0, [&] { return share_of_larger(a.cotangent(), a.inputs[0], a.inputs[1]); }),
                  if_wanted(a, 1, [&] { return share_of_larger(a.cotangent(), a.inputs[1], a.inputs[0]); })};
        }),
    elementwise(
        Op::minimum, "minimum",
        [](const VjpArgs& a) -> Tensors {
          return {if_wanted(a, 0, [&] { return share_of_larger(a.cotangent(), a.inputs[1], a.inputs[0]); }),
                  if_wanted(a, 1, [&] { return share_of_larger(a.cotangent(), a.inputs[0], a.inputs[1]); })};
        }),
};

DType require_number(std::string_view op, DType dtype) {
  if (dtype == DType::bool_) {
    fail(op, ": bool tensors have no arithmetic; use &, | and ~, or cast(x, DType::i32) first");
  }
  return dtype;
}

Tensor arithmetic(Op op, Operand a, Operand b) {
  return emit_binary(op, a, b, require_number(def_of(op).name, result_dtype(a, b)));
}

Tensor rounded(Op op, const Tensor& x) { return is_floating(x.dtype()) ? emit(op, {x}) : x; }

}  // namespace

std::span<const OpDef> detail::arithmetic_ops() { return kOps; }

Tensor cast(const Tensor& x, DType dtype) {
  return x.dtype() == dtype ? x : emit(Op::cast, {x}, CastAttrs{dtype});
}

Tensor operator-(const Tensor& x) {
  require_number("negative", x.dtype());
  return emit(Op::negative, {x});
}

Tensor operator+(Operand a, Operand b) { return arithmetic(Op::add, a, b); }

Tensor operator-(Operand a, Operand b) { return arithmetic(Op::subtract, a, b); }

Tensor operator*(Operand a, Operand b) { return arithmetic(Op::multiply, a, b); }

Tensor operator/(Operand a, Operand b) {
  return emit_binary(Op::divide, a, b, floating_dtype(result_dtype(a, b)));
}

Tensor floor_divide(const Tensor& a, Operand b) { return arithmetic(Op::floor_divide, a, b); }

Tensor floor_divide(Scalar a, const Tensor& b) { return arithmetic(Op::floor_divide, a, b); }

Tensor remainder(const Tensor& a, Operand b) { return arithmetic(Op::remainder, a, b); }

Tensor remainder(Scalar a, const Tensor& b) { return arithmetic(Op::remainder, a, b); }

Tensor maximum(const Tensor& a, Operand b) {
  const DType dtype = result_dtype(a, b);
  return emit_binary(dtype == DType::bool_ ? Op::bitwise_or : Op::maximum, a, b, dtype);
}

Tensor maximum(Scalar a, const Tensor& b) { return maximum(b, a); }

Tensor minimum(const Tensor& a, Operand b) {
  const DType dtype = result_dtype(a, b);
  return emit_binary(dtype == DType::bool_ ? Op::bitwise_and : Op::minimum, a, b, dtype);
}

Tensor minimum(Scalar a, const Tensor& b) { return minimum(b, a); }

Tensor clip(const Tensor& x, Operand low, Operand high) {
  const Tensor raised = where(x < low, low, x);
  return where(raised > high, high, raised);
}

Tensor abs(const Tensor& x) { return !is_signed(x.dtype()) ? x : emit(Op::abs, {x}); }

Tensor sign(const Tensor& x) {
  require_number("sign", x.dtype());
  const Tensor constant = stop_gradient(x);
  const Tensor upper = where(constant > 0, 1, constant);
  return !is_signed(x.dtype()) ? upper : where(constant < 0, -1, upper);
}

Tensor square(const Tensor& x) { return x * x; }

Tensor reciprocal(const Tensor& x) { return 1 / x; }

Tensor floor(const Tensor& x) { return rounded(Op::floor, x); }

Tensor ceil(const Tensor& x) { return rounded(Op::ceil, x); }

Tensor round(const Tensor& x) { return rounded(Op::round, x); }

}  // namespace weft
