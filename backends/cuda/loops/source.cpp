#include <weft/backends/cuda/loops/source.h>

#include <algorithm>
#include <array>

namespace weft::detail::cuda {
namespace {

/// Unrolling keeps more loads in flight, and is worth its compile time only when there is little else to do.
constexpr size_t kMostUnrolledInstructions = 32;

/// Elements of under 4 bytes move as their bits.
std::string stored_type(DType dtype) { return size_of(dtype) == 2 ? "u16" : device_type(dtype); }

std::string call_text(Function function, DType type, const std::string& a, const std::string& b) {
  constexpr std::array kNames{"exp", "expm1", "log", "log1p", "tanh", "erf", "sin", "cos", "pow", "atan2"};
  if (function == Function::floor_divide) return concat("divide_down(", a, ", ", b, ").quotient");
  if (function == Function::remainder) return concat("divide_down(", a, ", ", b, ").remainder");
  const bool is_binary = function == Function::pow || function == Function::atan2;
  return concat(kNames.at(static_cast<size_t>(function)), type == DType::f32 ? "f(" : "(", a,
                is_binary ? ", " + b : "", ')');
}

std::string expression_for(const Instruction& instruction) {
  const auto [op, type, args, immediate] = instruction;
  const std::string a = concat('r', args[0]);
  const std::string b = concat('r', args[1]);
  const std::string c = concat('r', args[2]);
  const std::string_view open = type == DType::f32 ? "f(" : "(";
  const auto on_bits = [&](char symbol) {
    return concat("bit_cast<", type, ">(bits_of(", a, ") ", symbol, " bits_of(", b, "))");
  };
  const auto wrapping = [&](char symbol) {
    return is_floating(type) ? concat(a, ' ', symbol, ' ', b) : on_bits(symbol);
  };
  switch (op) {
    case ScalarOp::load:
    case ScalarOp::index: return concat('x', immediate, "[i]");
    case ScalarOp::constant:
      return size_of(type) == 8 ? concat("bit_cast<", type, ">(", immediate, "ULL)")
                                : concat("bit_cast<", type, ">(", static_cast<uint32_t>(immediate), "U)");
    case ScalarOp::convert: return concat("static_cast<", type, ">(", a, ')');
    case ScalarOp::bitcast: return concat("bit_cast<", type, ">(", a, ')');
    case ScalarOp::from_half: return concat("half_to_float(", a, ')');
    case ScalarOp::to_half: return concat("float_to_half(", a, ')');
    case ScalarOp::add: return wrapping('+');
    case ScalarOp::subtract: return wrapping('-');
    case ScalarOp::multiply: return wrapping('*');
    case ScalarOp::divide: return concat(a, " / ", b);
    case ScalarOp::fma: return concat("fma", open, a, ", ", b, ", ", c, ')');
    case ScalarOp::sqrt: return concat("sqrt", open, a, ')');
    case ScalarOp::round: return concat(std::array{"rint", "floor", "ceil"}.at(immediate), open, a, ')');
    case ScalarOp::min: return concat(a, " < ", b, " ? ", a, " : ", b);
    case ScalarOp::max: return concat(a, " > ", b, " ? ", a, " : ", b);
    case ScalarOp::equal: return concat(a, " == ", b, " ? -1 : 0");
    case ScalarOp::less: return concat(a, " < ", b, " ? -1 : 0");
    case ScalarOp::less_equal: return concat(a, " <= ", b, " ? -1 : 0");
    case ScalarOp::bit_and: return on_bits('&');
    case ScalarOp::bit_or: return on_bits('|');
    case ScalarOp::bit_xor: return on_bits('^');
    case ScalarOp::shift_left: return concat("shift_left<", type, ">(", a, ", ", b, ')');
    case ScalarOp::shift_right: return concat("shift_right<", type, ">(", a, ", ", b, ')');
    case ScalarOp::select: return concat(a, " != 0 ? ", b, " : ", c);
    case ScalarOp::call: return call_text(static_cast<Function>(immediate), type, a, b);
  }
  return {};
}

/// Writes the `Body` that device/loops.cuh describes. Operand k is `xk` at address `pk`, and register k is
/// `rk`.
class BodyWriter {
 public:
  BodyWriter(const Kernel& kernel, size_t totals, const LoopLayout& layout, std::vector<int64_t>& strides)
      : kernel_(kernel), totals_(totals), layout_(layout), strides_(strides) {
    for (size_t input = 0; input < kernel.inputs.size(); ++input) add_input(input);
    for (const Instruction& instruction : kernel.code) {
      compute_ += concat("      const ", instruction.type, " r", &instruction - kernel.code.data(), " = ",
                         expression_for(instruction), ";\n");
    }
    const size_t stored = kernel.outputs.size() - totals;
    for (size_t output = 0; output < stored; ++output)
      add_output(kernel.inputs.size() + output, kernel.outputs[output]);
    for (size_t total = 0; total < totals; ++total)
      compute_ += concat("      terms[", total, "][i] = r", kernel.outputs[stored + total].value, ";\n");
  }

  std::string text() const {
    const bool unrolls =
        totals_ == kernel_.outputs.size() && kernel_.code.size() <= kMostUnrolledInstructions;
    return concat("struct Body {\n  using Index = ", layout_.is_wide ? "i64" : "i32",
                  ";\n  using Total = ", stored_type(kernel_.outputs.back().dtype),
                  ";\n  static constexpr int kWidth = ", layout_.width, ", kKept = ", layout_.kept,
                  ", kReduced = ", layout_.axes.size() - layout_.kept, ", kTotals = ", totals_,
                  ", kUnroll = ", unrolls ? 4 : 1, ";\n", addresses_,
                  strides_.empty() ? "" : concat("  i64 strides[", strides_.size(), "];\n"),
                  "  __device__ void operator()(const Index* at, Pack<Total, kWidth>* terms) const {\n",
                  loads_, "    WEFT_FOR_EACH(i, kWidth) {\n", compute_, "    }\n", stores_, "  }\n};\n");
  }

 private:
  /// Where an operand's pack starts, and how far apart its elements are.
  struct Access {
    std::vector<int64_t> strides;
    std::string offset;
    std::string step;
  };

  /// Operands that lie alike share their arithmetic.
  Access access_to(size_t operand) {
    Access access;
    for (const LoopLayout::Axis& axis : layout_.axes) access.strides.push_back(axis.strides[operand]);
    const auto known = std::ranges::find(accesses_, access.strides, &Access::strides);
    if (known != accesses_.end()) return *known;

    std::string sum = "0";
    for (size_t axis = 0; axis < access.strides.size(); ++axis) {
      const int64_t stride = access.strides[axis];
      std::string factor = concat(stride);
      if (stride != 0 && (stride != 1 || axis != layout_.packed)) {
        factor = concat("static_cast<Index>(strides[", strides_.size(), "])");
        strides_.push_back(stride);
      }
      if (stride != 0) sum += concat(" + at[", axis, "] * ", factor);
      if (axis == layout_.packed) access.step = factor;
    }
    access.offset = concat("offset", accesses_.size());
    loads_ += concat("    const Index ", access.offset, " = ", sum, ";\n");
    return accesses_.emplace_back(access);
  }

  void add_input(size_t operand) {
    const auto [strides, offset, step] = access_to(operand);
    const std::string place = concat('p', operand, " + ", offset);
    const bool counts = std::ranges::any_of(kernel_.code, [&](const Instruction& instruction) {
      return instruction.op == ScalarOp::index && instruction.immediate == operand;
    });
    if (counts) {
      addresses_ += concat("  i64 p", operand, ";\n");
      loads_ += concat("    Pack<i64, kWidth> x", operand, ";\n    WEFT_FOR_EACH(i, kWidth) x", operand,
                       "[i] = ", place, " + i * ", step, ";\n");
      return;
    }
    addresses_ += concat("  const ", stored_type(kernel_.inputs[operand]), "* p", operand, ";\n");
    loads_ += concat("    const auto x", operand, " = load<kWidth>(", place,
                     layout_.is_vector[operand] ? "" : ", " + step, ");\n");
  }

  void add_output(size_t operand, const Kernel::Store& store) {
    const auto [strides, offset, step] = access_to(operand);
    const std::string type = stored_type(store.dtype);
    addresses_ += concat("  ", type, "* p", operand, ";\n");
    loads_ += concat("    Pack<", type, ", kWidth> x", operand, ";\n");
    compute_ += concat("      x", operand, "[i] = r", store.value, ";\n");
    stores_ += concat("    store(p", operand, " + ", offset, ", x", operand,
                      layout_.is_vector[operand] ? "" : ", " + step, ");\n");
  }

  const Kernel& kernel_;
  size_t totals_;
  const LoopLayout& layout_;
  std::vector<int64_t>& strides_;
  std::vector<Access> accesses_;
  std::string addresses_, loads_, compute_, stores_;
};

}  // namespace

LoopSource::LoopSource(const Kernel& kernel, size_t totals, const LoopLayout& layout) {
  code = BodyWriter(kernel, totals, layout, strides).text();
  if (totals == 0) {
    code += "using Kernel = Map<Body>;\n";
    return;
  }
  constexpr std::array kReductions{"Sum", "Product", "Max", "Min"};
  code += concat("using Kernel = ", layout.packed < layout.kept ? "ReduceColumns" : "ReduceRows", "<Body, ",
                 kReductions.at(static_cast<size_t>(*kernel.reduction)), ">;\n");
}

}  // namespace weft::detail::cuda
