#include <weft/core/ops/common.h>

namespace weft {

using namespace detail;

namespace {

constexpr OpDef comparison(Op id, std::string_view name) {
  OpDef def = elementwise(id, name);
  def.infer = [](std::string_view op, TypeSpan inputs, const Attrs& attrs) -> TensorTypes {
    return {{infer_broadcast(op, inputs, attrs).front().shape, DType::bool_}};
  };
  return def;
}

constexpr std::array kOps{
    comparison(Op::equal, "equal"),
    comparison(Op::less, "less"),
    comparison(Op::less_equal, "less_equal"),
    elementwise(Op::bitwise_and, "bitwise_and"),
    elementwise(Op::bitwise_or, "bitwise_or"),
    elementwise(Op::bitwise_xor, "bitwise_xor"),
    elementwise(Op::left_shift, "left_shift"),
    elementwise(Op::right_shift, "right_shift"),
    elementwise(Op::where, "where",
                [](const VjpArgs& a) -> Tensors {
                  return {Tensor(), if_wanted(a, 1, [&] { return where(a.inputs[0], a.cotangent(), 0); }),
                          if_wanted(a, 2, [&] { return where(a.inputs[0], 0, a.cotangent()); })};
                }),
};

Tensor compare(Op op, Operand a, Operand b) { return emit_binary(op, a, b, result_dtype(a, b)); }

Tensor bitwise(Op op, Operand a, Operand b) {
  const DType dtype = result_dtype(a, b);
  if (is_floating(dtype)) {
    fail(def_of(op).name, ": got ", dtype,
         ", but needs integers or bools; compare or cast the operand first");
  }
  return emit_binary(op, a, b, dtype);
}

Tensor shift(Op op, const Tensor& x, Operand count) {
  const DType dtype = result_dtype(x, count);
  if (!is_integer(dtype))
    fail(def_of(op).name, ": got ", dtype, ", but needs integers; cast the operand first");
  return emit_binary(op, x, count, dtype);
}

}  // namespace

std::span<const OpDef> detail::logic_ops() { return kOps; }

Tensor operator==(Operand a, Operand b) { return compare(Op::equal, a, b); }

Tensor operator!=(Operand a, Operand b) { return ~(a == b); }

Tensor operator<(Operand a, Operand b) { return compare(Op::less, a, b); }

Tensor operator<=(Operand a, Operand b) { return compare(Op::less_equal, a, b); }

Tensor operator>(Operand a, Operand b) { return b < a; }

Tensor operator>=(Operand a, Operand b) { return b <= a; }

Tensor operator~(const Tensor& x) {
  if (is_floating(x.dtype()))
    fail("~: got ", type_of(x), ", but needs integers or bools; compare or cast it first");
  if (x.dtype() == DType::bool_) return x ^ true;
  return x ^ (is_signed(x.dtype()) ? -1 : (int64_t{1} << (8 * size_of(x.dtype()))) - 1);
}

Tensor operator&(Operand a, Operand b) { return bitwise(Op::bitwise_and, a, b); }

Tensor operator|(Operand a, Operand b) { return bitwise(Op::bitwise_or, a, b); }

Tensor operator^(Operand a, Operand b) { return bitwise(Op::bitwise_xor, a, b); }

Tensor left_shift(const Tensor& x, Operand count) { return shift(Op::left_shift, x, count); }

Tensor right_shift(const Tensor& x, Operand count) { return shift(Op::right_shift, x, count); }

Tensor where(const Tensor& condition, Operand if_true, Operand if_false) {
  if (condition.dtype() != DType::bool_) {
    fail("where: the condition is ", type_of(condition),
         ", but must be bool; compare it first, as in x != 0");
  }
  const DType dtype = result_dtype(if_true, if_false);
  return emit(Op::where, {condition, to_tensor("where", if_true, dtype, condition.device()),
                          to_tensor("where", if_false, dtype, condition.device())});
}

Tensor isnan(const Tensor& x) { return ~emit(Op::equal, {x, x}); }

Tensor isinf(const Tensor& x) { return abs(x) == kInfinity; }

Tensor isfinite(const Tensor& x) { return abs(x) < kInfinity; }

}  // namespace weft
