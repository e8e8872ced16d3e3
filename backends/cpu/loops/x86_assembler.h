#pragma once

#include <weft/graph/compiler/kernel.h>

#include <xbyak/xbyak.h>

#include <array>
#include <deque>

namespace weft::detail::cpu {

/// Vector code on 32-bit lanes, hiding what differs between AVX2 and AVX-512.
class X86Assembler : public Xbyak::CodeGenerator {
 public:
  using Vector = Xbyak::Xmm;  // of either width
  using Source = Xbyak::Operand;

  /// Vector registers below this number are the assembler's own.
  static constexpr int kFirstFreeVector = 3;
  /// The start of the stack frame is its own too.
  static constexpr int kReservedFrameBytes = 64;

  X86Assembler(bool avx512, size_t most_bytes);

  int lanes() const { return avx512_ ? 16 : 8; }
  int vector_bytes() const { return 4 * lanes(); }
  int vector_count() const { return avx512_ ? 32 : 16; }
  Vector vector(int number) const {
    return avx512_ ? Vector(Xbyak::Zmm(number)) : Vector(Xbyak::Ymm(number));
  }

  /// A vector in the constant pool that has `bits` in every lane.
  Xbyak::Address splat(uint32_t bits);
  /// 0, 1, 2, ...
  Xbyak::Address lane_numbers();
  /// Writes the pool. Call it once, after the code.
  void emit_constants();

  /// From here on, only the first `r9` lanes touch memory or count in sums.
  void begin_partial();
  void end_partial() { partial_ = false; }

  /// Elements of `bytes` each, zero-extended. These may change r10 and r11, and addresses must not use them.
  void load(const Vector& to, const Xbyak::RegExp& from, int64_t bytes);
  void store(const Xbyak::RegExp& to, const Vector& from, int64_t bytes);
  /// One element in every lane.
  void load_repeated(const Vector& to, const Xbyak::RegExp& from, int64_t bytes);
  void broadcast(const Vector& to, const Xbyak::Reg32& from);

  /// An op other than a load, an index, a constant or a call. `type` is that of its last argument.
  /// `to` is none of the arguments.
  void compute(const Instruction& instruction, DType type, const Vector& to, const Source& a, const Source& b,
               const Source& c);

  void add_lanes(const Vector& total, const Source& values);
  /// Adds the sum of all lanes to the f32 at `address`.
  void add_across(const Xbyak::RegExp& address, const Vector& values);

 private:
  using Lanes = std::array<uint32_t, 16>;
  struct Constant {
    Lanes lanes;
    Xbyak::Label label;
  };

  Xbyak::Address constant(const Lanes& lanes);
  /// `source`, loaded into scratch register 0 or 1 if it is in memory.
  Vector in_register(const Source& source, int scratch);
  /// The low 16 bits of each lane, side by side in scratch register 1.
  Vector pack_words(const Vector& from);
  void copy_partial(const Xbyak::RegExp& to, const Xbyak::RegExp& from, int64_t bytes);
  void compare(ScalarOp op, DType type, const Vector& to, const Source& a, const Source& b);
  void select(const Vector& to, const Source& mask, const Source& if_true, const Source& if_false);

  bool avx512_;
  bool partial_ = false;
  std::deque<Constant> constants_;
};

}  // namespace weft::detail::cpu
