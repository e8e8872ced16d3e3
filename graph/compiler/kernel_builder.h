#pragma once

#include <weft/graph/compiler/kernel.h>

#include <span>

namespace weft::detail {

class KernelBuilder;

/// A register under construction, with operators so that formulas read as formulas.
/// A number beside one is a constant of its type.
class Expr {
 public:
  Expr() : builder_(nullptr), reg_(kNoReg) {}
  Expr(KernelBuilder& builder, Reg reg) : builder_(&builder), reg_(reg) {}

  Reg reg() const { return reg_; }
  DType type() const;

  Expr constant(double value) const;
  /// A constant of this type with exactly these bits.
  Expr bits(uint64_t pattern) const;
  /// `op` on this and the others, with this type.
  Expr apply(ScalarOp op, Expr b = {}, Expr c = {}, uint64_t immediate = 0) const;
  /// `op` on this and `b`, with another type.
  Expr apply_as(DType type, ScalarOp op, Expr b = {}) const;

  Expr convert(DType to) const;
  Expr bitcast(DType to) const { return to == type() ? *this : apply_as(to, ScalarOp::bitcast); }
  Expr round(Rounding direction) const {
    return apply(ScalarOp::round, {}, {}, static_cast<uint64_t>(direction));
  }
  Expr call(Function function, Expr b = {}) const {
    return apply(ScalarOp::call, b, {}, static_cast<uint64_t>(function));
  }

  Expr operator+(Expr b) const { return apply(ScalarOp::add, b); }
  Expr operator-(Expr b) const { return apply(ScalarOp::subtract, b); }
  Expr operator*(Expr b) const { return apply(ScalarOp::multiply, b); }
  Expr operator/(Expr b) const { return apply(ScalarOp::divide, b); }
  Expr operator&(Expr b) const { return apply(ScalarOp::bit_and, b); }
  Expr operator|(Expr b) const { return apply(ScalarOp::bit_or, b); }
  Expr operator^(Expr b) const { return apply(ScalarOp::bit_xor, b); }
  Expr operator+(double b) const { return *this + constant(b); }
  Expr operator-(double b) const { return *this - constant(b); }
  Expr operator*(double b) const { return *this * constant(b); }
  Expr operator<<(int count) const { return apply(ScalarOp::shift_left, constant(count)); }
  Expr operator>>(int count) const { return apply(ScalarOp::shift_right, constant(count)); }
  Expr operator~() const { return *this ^ bits(~uint64_t{0}); }
  Expr operator-() const;
  Expr abs() const;
  /// Only the sign bit of a float.
  Expr sign_bit() const { return *this & constant(-0.0); }

  Expr equals(Expr b) const { return apply_as(DType::i32, ScalarOp::equal, b); }
  Expr below(Expr b) const;
  Expr at_most(Expr b) const;
  Expr equals(double b) const { return equals(constant(b)); }
  Expr below(double b) const { return below(constant(b)); }
  /// This float held within the bounds; NaN stays NaN.
  Expr clamp(double low, double high) const;
  /// For a mask.
  Expr select(Expr if_true, Expr if_false) const;

 private:
  KernelBuilder* builder_;
  Reg reg_;
};

inline Expr fma(Expr a, Expr b, Expr c) { return a.apply(ScalarOp::fma, b, c); }

class KernelBuilder {
 public:
  /// A new input's element as `ScalarOp::load` gives it, or its offset.
  Expr load(DType dtype, bool is_index = false);
  Expr constant(DType type, double value);
  void store(DType dtype, Expr value) { kernel_.outputs.push_back({dtype, value.reg()}); }

  /// Constants are emitted once each.
  Expr emit(Instruction instruction);
  DType type_of(Reg reg) const { return kernel_.code[reg].type; }

  Kernel finish(std::optional<Reduction> reduction = {});

 private:
  Kernel kernel_;
  std::vector<Reg> constants_;
};

}  // namespace weft::detail
