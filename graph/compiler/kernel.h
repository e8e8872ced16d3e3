#pragma once

#include <weft/core/dtype.h>

#include <array>
#include <cstdint>
#include <limits>
#include <optional>
#include <string>
#include <vector>

// What a fused loop does at each of its positions: straight-line code in machine-level scalar ops.
// It knows no sizes, strides or user's numbers, so loops of any shape share it.
namespace weft::detail {

/// Registers are f32, f64, i32, u32 or i64. A comparison gives a mask: an i32 that is 0 or has every bit set.
enum class ScalarOp : uint8_t {
  load,      // input `immediate`; an element of under 4 bytes arrives as its bits, zero-extended to an i32
  index,     // the offset that input `immediate` would be loaded from
  constant,  // the bits in `immediate`
  convert,   // as static_cast; a float is in range
  bitcast,
  from_half,  // an f16's bits in an i32, to f32
  to_half,    // and back, to nearest even
  add,        // integers wrap
  subtract,
  multiply,
  divide,  // from divide to max: floats only
  fma,     // a * b + c, rounded once
  sqrt,
  round,  // in the direction of `Rounding(immediate)`
  min,    // a < b ? a : b
  max,    // a > b ? a : b
  equal,
  less,        // not on u32
  less_equal,  // floats only
  bit_and,     // on the bits of any type
  bit_or,
  bit_xor,
  shift_left,   // a count outside [0, bits) shifts everything out
  shift_right,  // signed types keep their sign
  select,       // mask ? b : c
  call,         // `Function(immediate)`, from the target's maths library
};

enum class Rounding : uint8_t { nearest_even, down, up };

enum class Function : uint8_t {
  exp,
  expm1,
  log,
  log1p,
  tanh,
  erf,
  sin,
  cos,
  pow,
  atan2,
  floor_divide,
  remainder
};

enum class Reduction : uint8_t { sum, product, max, min };

/// What a reduction starts from. Converting it to an integer dtype saturates to the right value.
constexpr double identity_of(Reduction reduction) {
  constexpr double kInfinity = std::numeric_limits<double>::infinity();
  return std::array{0.0, 1.0, -kInfinity, kInfinity}.at(static_cast<size_t>(reduction));
}

/// A register: the position of the instruction that computes it.
using Reg = int32_t;
inline constexpr Reg kNoReg = -1;

struct Instruction {
  ScalarOp op;
  DType type;
  std::array<Reg, 3> args{kNoReg, kNoReg, kNoReg};
  uint64_t immediate = 0;

  bool operator==(const Instruction&) const = default;
};

struct Kernel {
  /// An element of under 4 bytes is stored from the low bits of an i32, whose other bits are 0.
  struct Store {
    DType dtype;
    Reg value;
    bool operator==(const Store&) const = default;
  };

  std::vector<DType> inputs;
  std::vector<Instruction> code;
  /// Stores follow all of the code, so an output may lie exactly where an input does.
  std::vector<Store> outputs;
  /// If set, the last output is combined with what its memory holds. Max and min keep any NaN.
  std::optional<Reduction> reduction;

  bool is_copy() const {
    return code.size() == 1 && code[0].op == ScalarOp::load && outputs.size() == 1 && !reduction;
  }
  bool operator==(const Kernel&) const = default;
};

/// The most inputs and outputs that a kernel has in all, so that targets can keep them in fixed arrays.
inline constexpr size_t kMaxKernelOperands = 192;

/// The type of the register that `load` gives for `dtype`.
constexpr DType loaded_type(DType dtype) { return size_of(dtype) < 4 ? DType::i32 : dtype; }

uint64_t hash_of(const Kernel& kernel);
std::string to_string(const Kernel& kernel);

/// Places each register in one of as few slots as can be, reusing a slot once nothing needs its value.
/// No instruction shares a slot with its arguments. Registers for which `wanted` is false get -1.
std::vector<int> assign_slots(const Kernel& kernel, const std::vector<bool>& wanted);

}  // namespace weft::detail
