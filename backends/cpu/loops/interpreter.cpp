#include <weft/backends/cpu/isa.h>
#include <weft/backends/cpu/loops/scalar_ops.h>
#include <weft/backends/cpu/loops/tile_kernel.h>
#include <weft/core/elements.h>

#include <algorithm>
#include <cstring>

// Each instruction is a plain loop over a block of positions. Highway compiles this file once per instruction
// set and dispatches between them; the C++ compiler does the vectorising, which copes with mixed element
// sizes.
// clang-format off
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "weft/backends/cpu/loops/interpreter.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>
// clang-format on

HWY_BEFORE_NAMESPACE();
namespace weft::detail::cpu::HWY_NAMESPACE {
namespace {

constexpr int kBlock = 256;
constexpr size_t kCacheLine = 64;
constexpr size_t kSlotBytes = kBlock * sizeof(double);

/// One instruction's registers, for `count` positions.
struct Operands {
  void* result;
  const void* a;
  const void* b;
  const void* c;
  int count;
};

template <class T>
HWY_INLINE const T* as(const void* values) {
  return static_cast<const T*>(values);
}

template <class F>
HWY_INLINE void generate(const Operands& x, const F& element) {
  auto* HWY_RESTRICT result = static_cast<decltype(element(0))*>(x.result);
  const int count = x.count;
  for (int i = 0; i < count; ++i) result[i] = element(i);
}

/// Applies `f` to the first two arguments, read as T.
template <class T, class F>
HWY_INLINE void pairwise(const Operands& x, const F& f) {
  generate(x, [a = as<T>(x.a), b = as<T>(x.b), f](int i) { return f(a[i], b[i]); });
}

template <class T>
void run_float(const Instruction& instruction, const Operands& x) {
  const T* a = as<T>(x.a);
  switch (instruction.op) {
    case ScalarOp::divide: return pairwise<T>(x, [](T p, T q) { return p / q; });
    case ScalarOp::min: return pairwise<T>(x, [](T p, T q) { return p < q ? p : q; });
    case ScalarOp::max: return pairwise<T>(x, [](T p, T q) { return p > q ? p : q; });
    case ScalarOp::less_equal: return pairwise<T>(x, [](T p, T q) { return p <= q ? -1 : 0; });
    case ScalarOp::sqrt: return generate(x, [a](int i) { return std::sqrt(a[i]); });
    case ScalarOp::fma:
      return generate(x, [a, b = as<T>(x.b), c = as<T>(x.c)](int i) { return std::fma(a[i], b[i], c[i]); });
    default: break;
  }
  switch (static_cast<Rounding>(instruction.immediate)) {
    case Rounding::nearest_even: return generate(x, [a](int i) { return std::nearbyint(a[i]); });
    case Rounding::down: return generate(x, [a](int i) { return std::floor(a[i]); });
    case Rounding::up: return generate(x, [a](int i) { return std::ceil(a[i]); });
  }
}

template <class T>
void run_shift(ScalarOp op, const Operands& x) {
  constexpr Bits<T> kWidth = 8 * sizeof(T);
  if (op == ScalarOp::shift_left) {
    pairwise<Bits<T>>(x, [](Bits<T> value, Bits<T> count) { return count < kWidth ? value << count : 0; });
  } else {
    pairwise<T>(x, [](T value, T count) -> T {
      if (static_cast<Bits<T>>(count) < kWidth) return value >> count;
      return std::is_signed_v<T> ? value >> (kWidth - 1) : 0;
    });
  }
}

/// T is the type of the instruction's last argument, or of its result if it has none.
template <class T>
void run_typed(const Instruction& instruction, const Operands& x) {
  using W = Wrapping<T>;
  using B = Bits<T>;
  switch (instruction.op) {
    case ScalarOp::constant:
      return generate(x, [bits = static_cast<B>(instruction.immediate)](int) { return bits; });
    case ScalarOp::bitcast: return generate(x, [a = as<B>(x.a)](int i) { return a[i]; });
    case ScalarOp::add: return pairwise<W>(x, [](W p, W q) { return p + q; });
    case ScalarOp::subtract: return pairwise<W>(x, [](W p, W q) { return p - q; });
    case ScalarOp::multiply: return pairwise<W>(x, [](W p, W q) { return p * q; });
    case ScalarOp::equal: return pairwise<T>(x, [](T p, T q) { return p == q ? -1 : 0; });
    case ScalarOp::less: return pairwise<T>(x, [](T p, T q) { return p < q ? -1 : 0; });
    case ScalarOp::bit_and: return pairwise<B>(x, [](B p, B q) { return p & q; });
    case ScalarOp::bit_or: return pairwise<B>(x, [](B p, B q) { return p | q; });
    case ScalarOp::bit_xor: return pairwise<B>(x, [](B p, B q) { return p ^ q; });
    case ScalarOp::select:
      return generate(x, [mask = as<int32_t>(x.a), b = as<B>(x.b), c = as<B>(x.c)](int i) {
        const auto wide = static_cast<B>(mask[i]);
        return (b[i] & wide) | (c[i] & ~wide);
      });
    case ScalarOp::from_half:
      return generate(
          x, [a = as<uint32_t>(x.a)](int i) { return Float16{static_cast<uint16_t>(a[i])}.widen(); });
    case ScalarOp::to_half:
      return generate(x, [a = as<float>(x.a)](int i) { return uint32_t{Float16::from(a[i]).bits}; });
    case ScalarOp::convert:
      return with_register_type(instruction.type, [&]<class To>() {
        generate(x, [a = as<T>(x.a)](int i) { return static_cast<To>(a[i]); });
      });
    case ScalarOp::call:
      return call_function(static_cast<Function>(instruction.immediate), instruction.type, x.a, x.b, x.result,
                           x.count);
    default:
      if constexpr (std::is_floating_point_v<T>) {
        return run_float<T>(instruction, x);
      } else {
        return run_shift<T>(instruction.op, x);
      }
  }
}

/// Where one operand's block lies.
struct Memory {
  std::byte* address;
  int64_t stride;

  template <class T>
  T& at(int i) const {
    return *reinterpret_cast<T*>(address + i * stride);
  }
};

/// Calls `f.template operator()<Stored, Held>()` with unsigned types for an element in memory and in a
/// register.
template <class F>
HWY_INLINE void with_widths(DType dtype, const F& f) {
  switch (size_of(dtype)) {
    case 1: return f.template operator()<uint8_t, uint32_t>();
    case 2: return f.template operator()<uint16_t, uint32_t>();
    case 4: return f.template operator()<uint32_t, uint32_t>();
    default: return f.template operator()<uint64_t, uint64_t>();
  }
}

void load(DType dtype, Memory from, const Operands& x) {
  with_widths(dtype, [&]<class Stored, class Held>() {
    if (from.stride == sizeof(Stored))
      return generate(x, [a = as<Stored>(from.address)](int i) { return Held{a[i]}; });
    if (from.stride == 0) return generate(x, [value = Held{from.at<Stored>(0)}](int) { return value; });
    generate(x, [from](int i) { return Held{from.at<Stored>(i)}; });
  });
}

void count_from(DType dtype, Memory start, const Operands& x) {
  with_widths(dtype, [&]<class Stored, class Held>() {
    const auto first = static_cast<Held>(reinterpret_cast<uintptr_t>(start.address));
    generate(x, [first, step = static_cast<Held>(start.stride)](int i) {
      return first + step * static_cast<Held>(i);
    });
  });
}

void store(DType dtype, const void* values, Memory to, int count) {
  with_widths(dtype, [&]<class Stored, class Held>() {
    const auto narrowed = [a = as<Held>(values)](int i) { return static_cast<Stored>(a[i]); };
    if (to.stride == sizeof(Stored)) return generate({.result = to.address, .count = count}, narrowed);
    for (int i = 0; i < count; ++i) to.at<Stored>(i) = narrowed(i);
  });
}

/// Uses `values` up.
template <Reduction Kind, class T>
void accumulate(T* values, Memory into, int count) {
  // Folding the block in halves vectorises, and rounds less than a running total.
  for (; into.stride == 0 && count > 1; count -= count / 2) {
    const T* HWY_RESTRICT upper = values + (count - count / 2);
    for (int i = 0; i < count / 2; ++i) values[i] = combine<Kind>(values[i], upper[i]);
  }
  for (int i = 0; i < count; ++i) into.at<T>(i) = combine<Kind>(into.at<T>(i), values[i]);
}

class Block {
 public:
  Block(const Kernel& kernel, const int* slots, std::byte* registers, const Tile& tile)
      : kernel_(kernel), slots_(slots), registers_(registers), tile_(tile) {}

  void run(int64_t row, int64_t column) const {
    const int count = static_cast<int>(std::min<int64_t>(kBlock, tile_.columns - column));
    const auto memory_of = [&](size_t operand) {
      const int64_t stride = tile_.column_strides[operand];
      return Memory{tile_.addresses[operand] + row * tile_.row_strides[operand] + column * stride, stride};
    };
    for (Reg reg = 0; const Instruction& instruction : kernel_.code) {
      const auto [a, b, c] = instruction.args;
      const Reg last = b != kNoReg ? b : a;
      const Operands x{slot(reg), slot(a), slot(last), slot(c), count};
      if (instruction.op == ScalarOp::load) {
        load(kernel_.inputs[instruction.immediate], memory_of(instruction.immediate), x);
      } else if (instruction.op == ScalarOp::index) {
        count_from(instruction.type, memory_of(instruction.immediate), x);
      } else {
        with_register_type(kernel_.code[last != kNoReg ? last : reg].type,
                           [&]<class T>() { run_typed<T>(instruction, x); });
      }
      ++reg;
    }
    for (size_t operand = kernel_.inputs.size(); const Kernel::Store& output : kernel_.outputs) {
      const Memory to = memory_of(operand++);
      if (kernel_.reduction && &output == &kernel_.outputs.back()) {
        reduce(*kernel_.reduction, output, to, count);
      } else {
        store(output.dtype, slot(output.value), to, count);
      }
    }
  }

 private:
  void* slot(Reg reg) const { return reg != kNoReg ? registers_ + slots_[reg] * kSlotBytes : nullptr; }

  void reduce(Reduction kind, const Kernel::Store& output, Memory to, int count) const {
    with_register_type(output.dtype, [&]<class T>() {
      with_reduction(
          kind, [&]<Reduction Kind>() { accumulate<Kind>(static_cast<T*>(slot(output.value)), to, count); });
    });
  }

  const Kernel& kernel_;
  const int* slots_;
  std::byte* registers_;
  const Tile& tile_;
};

}  // namespace

void interpret(const Kernel& kernel, const int* slots, int slot_count, const Tile& tile) {
  thread_local std::vector<std::byte> scratch;
  if (scratch.size() < (slot_count + 1) * kSlotBytes) scratch.resize((slot_count + 1) * kSlotBytes);
  std::byte* registers = scratch.data() + (-reinterpret_cast<uintptr_t>(scratch.data()) % kCacheLine);
  const Block block(kernel, slots, registers, tile);
  for (int64_t row = 0; row < tile.rows; ++row) {
    for (int64_t column = 0; column < tile.columns; column += kBlock) block.run(row, column);
  }
}

}  // namespace weft::detail::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace weft::detail::cpu {
namespace {

HWY_EXPORT(interpret);

class Interpreter final : public TileKernel {
 public:
  explicit Interpreter(const Kernel& kernel)
      : kernel_(kernel),
        slots_(assign_slots(kernel, std::vector<bool>(kernel.code.size(), true))),
        slot_count_(std::ranges::max(slots_) + 1) {}

  void run(const Tile& tile) const override {
    WEFT_DISPATCH(interpret)(kernel_, slots_.data(), slot_count_, tile);
  }

 private:
  Kernel kernel_;
  std::vector<int> slots_;
  int slot_count_;
};

}  // namespace

std::unique_ptr<TileKernel> make_interpreter(const Kernel& kernel) {
  return std::make_unique<Interpreter>(kernel);
}

}  // namespace weft::detail::cpu
#endif
