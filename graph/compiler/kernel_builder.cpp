#include <weft/core/elements.h>
#include <weft/graph/compiler/kernel_builder.h>

namespace weft::detail {

DType Expr::type() const { return builder_->type_of(reg_); }

Expr Expr::constant(double value) const { return builder_->constant(type(), value); }

Expr Expr::bits(uint64_t pattern) const {
  const uint64_t kept = size_of(type()) == 8 ? pattern : static_cast<uint32_t>(pattern);
  return builder_->emit({.op = ScalarOp::constant, .type = type(), .immediate = kept});
}

Expr Expr::apply(ScalarOp op, Expr b, Expr c, uint64_t immediate) const {
  return builder_->emit({op, type(), {reg_, b.reg_, c.reg_}, immediate});
}

Expr Expr::apply_as(DType type, ScalarOp op, Expr b) const {
  return builder_->emit({op, type, {reg_, b.reg_, kNoReg}});
}

Expr Expr::convert(DType to) const {
  const bool keeps_bits =
      to == type() || (is_integer(to) && is_integer(type()) && size_of(to) == size_of(type()));
  return keeps_bits ? bitcast(to) : apply_as(to, ScalarOp::convert);
}

Expr Expr::operator-() const { return is_floating(type()) ? *this ^ constant(-0.0) : constant(0) - *this; }

Expr Expr::abs() const {
  if (is_floating(type())) return *this & bits(~uint64_t{0} >> (65 - 8 * size_of(type())));
  return below(0).select(-*this, *this);
}

Expr Expr::below(Expr b) const {
  if (type() != DType::u32) return apply_as(DType::i32, ScalarOp::less, b);
  // With their top bits flipped, unsigned numbers have the order of signed ones.
  const auto as_signed = [](Expr x) { return (x ^ x.bits(0x80000000U)).bitcast(DType::i32); };
  return as_signed(*this).below(as_signed(b));
}

Expr Expr::at_most(Expr b) const {
  return is_floating(type()) ? apply_as(DType::i32, ScalarOp::less_equal, b) : ~b.below(*this);
}

Expr Expr::clamp(double low, double high) const {
  // On NaN, min and max give their second argument.
  return constant(high).apply(ScalarOp::min, constant(low).apply(ScalarOp::max, *this));
}

Expr Expr::select(Expr if_true, Expr if_false) const {
  return builder_->emit({ScalarOp::select, if_true.type(), {reg_, if_true.reg_, if_false.reg_}});
}

Expr KernelBuilder::load(DType dtype, bool is_index) {
  kernel_.inputs.push_back(dtype);
  return emit({.op = is_index ? ScalarOp::index : ScalarOp::load,
               .type = loaded_type(dtype),
               .immediate = kernel_.inputs.size() - 1});
}

Expr KernelBuilder::constant(DType type, double value) {
  const uint64_t bits = with_element_type(type, [&]<class T>() -> uint64_t {
    if constexpr (sizeof(T) == 8) return std::bit_cast<uint64_t>(convert_element<T>(value));
    if constexpr (sizeof(T) == 4) return std::bit_cast<uint32_t>(convert_element<T>(value));
    return 0;  // no register is narrower
  });
  return emit({.op = ScalarOp::constant, .type = type, .immediate = bits});
}

Expr KernelBuilder::emit(Instruction instruction) {
  const auto reg = static_cast<Reg>(kernel_.code.size());
  if (instruction.op == ScalarOp::constant) {
    for (const Reg known : constants_) {
      if (kernel_.code[known] == instruction) return {*this, known};
    }
    constants_.push_back(reg);
  }
  kernel_.code.push_back(instruction);
  return {*this, reg};
}

Kernel KernelBuilder::finish(std::optional<Reduction> reduction) {
  kernel_.reduction = reduction;
  return std::move(kernel_);
}

}  // namespace weft::detail
