#include <weft/core/hash.h>
#include <weft/graph/compiler/kernel.h>

#include <algorithm>
#include <bit>

namespace weft::detail {
namespace {

template <class Enum, size_t Count>
std::string_view name_in(const std::array<const char*, Count>& names, Enum value) {
  return names.at(static_cast<size_t>(value));
}

std::string describe_immediate(const Instruction& instruction) {
  static constexpr std::array kRoundings{"nearest_even", "down", "up"};
  static constexpr std::array kFunctions{"exp", "expm1", "log", "log1p", "tanh",         "erf",
                                         "sin", "cos",   "pow", "atan2", "floor_divide", "remainder"};
  const uint64_t bits = instruction.immediate;
  switch (instruction.op) {
    case ScalarOp::load:
    case ScalarOp::index: return concat(" in", bits);
    case ScalarOp::round: return concat(' ', name_in(kRoundings, bits));
    case ScalarOp::call: return concat(' ', name_in(kFunctions, bits));
    case ScalarOp::constant:
      if (instruction.type == DType::f32)
        return concat(' ', std::bit_cast<float>(static_cast<uint32_t>(bits)));
      return instruction.type == DType::f64 ? concat(' ', std::bit_cast<double>(bits)) : concat(' ', bits);
    default: return "";
  }
}

}  // namespace

uint64_t hash_of(const Kernel& kernel) {
  Hasher hasher;
  hasher.add_all(kernel.inputs);
  for (const auto& [op, type, args, immediate] : kernel.code) {
    hasher.add(static_cast<int64_t>(op) + int64_t{args[0]} * 64 + int64_t{args[1]} * 65'536 +
               immediate * 67'108'864);
  }
  for (const Kernel::Store& store : kernel.outputs) hasher.add(store.value);
  return hasher.value();
}

std::string to_string(const Kernel& kernel) {
  static constexpr std::array kOps{"load",       "index", "constant", "convert",  "bitcast",    "from_half",
                                   "to_half",    "add",   "subtract", "multiply", "divide",     "fma",
                                   "sqrt",       "round", "min",      "max",      "equal",      "less",
                                   "less_equal", "and",   "or",       "xor",      "shift_left", "shift_right",
                                   "select",     "call"};
  static constexpr std::array kReductions{"sum", "product", "max", "min"};
  std::string text;
  for (Reg reg = 0; const Instruction& instruction : kernel.code) {
    text += concat("  r", reg++, ": ", instruction.type, " = ", name_in(kOps, instruction.op),
                   describe_immediate(instruction));
    for (const Reg arg : instruction.args) text += arg != kNoReg ? concat(" r", arg) : "";
    text += '\n';
  }
  for (size_t i = 0; i < kernel.outputs.size(); ++i) {
    const bool reduces = kernel.reduction && i + 1 == kernel.outputs.size();
    text += concat("  ", reduces ? name_in(kReductions, *kernel.reduction) : "store", " out", i, " r",
                   kernel.outputs[i].value, '\n');
  }
  return text;
}

std::vector<int> assign_slots(const Kernel& kernel, const std::vector<bool>& wanted) {
  const auto count = static_cast<Reg>(kernel.code.size());
  std::vector<Reg> last_use(count);
  for (Reg reg = 0; reg < count; ++reg) {
    last_use[reg] = reg;
    for (const Reg arg : kernel.code[reg].args) {
      if (arg != kNoReg) last_use[arg] = reg;
    }
  }
  for (const Kernel::Store& store : kernel.outputs) last_use[store.value] = count;

  std::vector<int> slots(count, -1);
  std::vector<Reg> busy_until;  // by slot
  for (Reg reg = 0; reg < count; ++reg) {
    if (!wanted[reg]) continue;
    auto free = std::ranges::find_if(busy_until, [&](Reg until) { return until < reg; });
    if (free == busy_until.end()) free = busy_until.emplace(free);
    *free = last_use[reg];
    slots[reg] = static_cast<int>(free - busy_until.begin());
  }
  return slots;
}

}  // namespace weft::detail
