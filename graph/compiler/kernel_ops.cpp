#include <weft/graph/compiler/kernel_math.h>
#include <weft/graph/compiler/kernel_ops.h>

#include <cmath>

namespace weft::detail {
namespace {

DType working_type(DType dtype) { return loaded_type(widen_half(dtype)); }

Expr round_to_bfloat16(Expr x) {
  const Expr word = x.bitcast(DType::u32);
  const Expr rounded = word + 0x7FFF + ((word >> 16) & word.bits(1));
  const Expr quiet_nan = word | word.bits(0x00400000);
  return (x.equals(x).select(rounded, quiet_nan) & word.bits(0xFFFF0000)).bitcast(DType::f32);
}

/// The nearest value that `dtype` holds; u8 wraps.
Expr narrow(Expr x, DType dtype) {
  switch (dtype) {
    case DType::bf16: return round_to_bfloat16(x);
    case DType::f16: return unpack(pack(x, dtype), dtype);
    case DType::u8: return x & x.bits(0xFF);
    default: return x;
  }
}

Expr float_to_integer(Expr x, DType to) {
  const int value_bits = static_cast<int>(8 * size_of(to)) - (is_signed(to) ? 1 : 0);
  const double limit = std::ldexp(1.0, value_bits);
  const double lowest = is_signed(to) ? -limit : 0;
  // NaN is not below the limit either, and so becomes 0.
  const Expr in_range = x.below(limit).select(x.apply(ScalarOp::max, x.constant(lowest)), x.constant(0));
  const Expr converted = in_range.convert(working_type(to));
  return x.constant(limit).at_most(x).select(converted.bits(~uint64_t{0} >> (64 - value_bits)), converted);
}

Expr cast(Expr x, DType from, DType to) {
  if (to == DType::bool_) return ~x.equals(0);
  if (is_floating(from) && !is_floating(to)) return float_to_integer(x, to);
  return narrow((from == DType::bool_ ? pack(x, from) : x).convert(working_type(to)), to);
}

Expr extremum(Expr a, Expr b, ScalarOp op) {
  if (is_floating(a.type())) return a.equals(a).select(a.apply(op, b), a);
  return (op == ScalarOp::min ? a.below(b) : b.below(a)).select(a, b);
}

/// The ops whose result may not fit the output's dtype.
Expr compute(Op op, std::span<const Expr> args) {
  const Expr a = args.front();
  const Expr b = args.back();
  switch (op) {
    case Op::negative: return -a;
    case Op::sqrt: return a.apply(ScalarOp::sqrt);
    case Op::exp: return expand_function(Function::exp, a);
    case Op::expm1: return expand_function(Function::expm1, a);
    case Op::log: return expand_function(Function::log, a);
    case Op::log1p: return expand_function(Function::log1p, a);
    case Op::tanh: return expand_function(Function::tanh, a);
    case Op::erf: return expand_function(Function::erf, a);
    case Op::sin: return expand_function(Function::sin, a);
    case Op::cos: return expand_function(Function::cos, a);
    case Op::pow: return a.call(Function::pow, b);
    case Op::atan2: return a.call(Function::atan2, b);
    case Op::divide: return a / b;
    case Op::add: return a + b;
    case Op::subtract: return a - b;
    case Op::multiply: return a * b;
    case Op::floor_divide: return a.call(Function::floor_divide, b);
    case Op::remainder: return a.call(Function::remainder, b);
    case Op::left_shift: return a.apply(ScalarOp::shift_left, b);
    default: fail("fuse: ", def_of(op).name, " has no form in scalar ops");
  }
}

}  // namespace

Expr unpack(Expr stored, DType dtype) {
  switch (dtype) {
    case DType::bool_: return -stored;
    case DType::bf16: return (stored << 16).bitcast(DType::f32);
    case DType::f16: return stored.apply_as(DType::f32, ScalarOp::from_half);
    default: return stored;
  }
}

Expr pack(Expr value, DType dtype) {
  switch (dtype) {
    case DType::bool_: return value & value.bits(1);
    case DType::bf16: return (value.bitcast(DType::u32) >> 16).bitcast(DType::i32);
    case DType::f16: return value.apply_as(DType::i32, ScalarOp::to_half);
    default: return value;
  }
}

Expr expand_elementwise(Op op, std::span<const Expr> args, DType from, DType to) {
  const Expr a = args.front();
  const Expr b = args.back();
  switch (op) {
    case Op::cast: return cast(a, from, to);
    case Op::bitcast: return a.bitcast(to);
    case Op::abs: return a.abs();
    case Op::floor: return a.round(Rounding::down);
    case Op::ceil: return a.round(Rounding::up);
    case Op::round: return a.round(Rounding::nearest_even);
    case Op::maximum: return extremum(a, b, ScalarOp::max);
    case Op::minimum: return extremum(a, b, ScalarOp::min);
    case Op::equal: return a.equals(b);
    case Op::less: return from == DType::bool_ ? ~a & b : a.below(b);
    case Op::less_equal: return from == DType::bool_ ? ~a | b : a.at_most(b);
    case Op::bitwise_and: return a & b;
    case Op::bitwise_or: return a | b;
    case Op::bitwise_xor: return a ^ b;
    case Op::right_shift: return a.apply(ScalarOp::shift_right, b);
    case Op::where: return a.select(args[1], args[2]);
    case Op::threefry: return expand_threefry(args[0], args[1], args[2], args[3]);
    default: return narrow(compute(op, args), to);
  }
}

Reduction reduction_of(Op op) {
  switch (op) {
    case Op::reduce_sum: return Reduction::sum;
    case Op::reduce_prod: return Reduction::product;
    case Op::reduce_max: return Reduction::max;
    case Op::reduce_min: return Reduction::min;
    default: fail("fuse: ", def_of(op).name, " is not a reduction");
  }
}

}  // namespace weft::detail
