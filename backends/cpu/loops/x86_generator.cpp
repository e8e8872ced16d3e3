#include <weft/backends/cpu/isa.h>
#include <weft/backends/cpu/loops/tile_kernel.h>
#include <weft/backends/cpu/loops/x86_assembler.h>

#include <algorithm>
#include <variant>

// The generated function is two nested loops:
//
//     for each row:
//       compute what is the same along the row, into the stack frame
//       for each whole vector of columns: run the rest of the kernel
//       if columns remain: run it once more, masked
//       step every operand's address to the next row
//
// System V arguments: rdi = addresses, rsi = row strides, rdx = rows, rcx = columns.
// r8 is the column and r9 the columns left; rax holds one operand's address at a time.
namespace weft::detail::cpu {
namespace {

using namespace Xbyak::util;

bool is_covered(const Kernel& kernel, std::span<const Access> accesses) {
  const auto is_simple = [&](const Instruction& instruction) {
    const bool converts_unsigned =
        instruction.op == ScalarOp::convert &&
        (instruction.type == DType::u32 || kernel.code[instruction.args[0]].type == DType::u32);
    return size_of(instruction.type) == 4 && instruction.op != ScalarOp::call && !converts_unsigned;
  };
  const bool reduces_simply =
      !kernel.reduction || (kernel.reduction == Reduction::sum && kernel.outputs.back().dtype == DType::f32);
  return reduces_simply && std::ranges::count(accesses, Access::strided) == 0 &&
         std::ranges::all_of(kernel.code, is_simple);
}

class Generator {
 public:
  Generator(X86Assembler& code, const Kernel& kernel, std::span<const Access> accesses)
      : code_(code), kernel_(kernel), accesses_(accesses) {
    for (const auto& [op, type, args, immediate] : kernel.code) {
      const bool reads = op == ScalarOp::load || op == ScalarOp::index;
      varies_.push_back(
          reads ? accesses[immediate] != Access::repeated
                : std::ranges::any_of(args, [&](Reg arg) { return arg != kNoReg && varies_[arg]; }));
    }
    assign_homes();
  }

  void generate() {
    Xbyak::Label row;
    code_.push(rbp);
    code_.mov(rbp, rsp);
    reserve_frame();
    code_.L(row);
    generate_row();
    for (size_t operand = 0; operand < accesses_.size(); ++operand) {
      code_.mov(rax, ptr[rsi + 8 * operand]);
      code_.add(ptr[rdi + 8 * operand], rax);
    }
    code_.dec(rdx);
    code_.jnz(row);
    code_.vzeroupper();
    code_.leave();
    code_.ret();
    code_.emit_constants();
  }

 private:
  using Vector = X86Assembler::Vector;

  static constexpr int kSpare = X86Assembler::kFirstFreeVector;
  static constexpr int kTotal = kSpare + 1;
  static constexpr int kFirstValue = kTotal + 1;

  /// Values that vary get registers while those last; the others lie in the frame or the constant pool, and
  /// are used as memory operands.
  void assign_homes() {
    const std::vector<int> slots = assign_slots(kernel_, varies_);
    const int registers = code_.vector_count() - kFirstValue;
    int frame_slots = std::max(std::ranges::max(slots) + 1 - registers, 0);
    const auto in_frame = [&](int slot) {
      return ptr[rsp + X86Assembler::kReservedFrameBytes + slot * code_.vector_bytes()];
    };
    for (size_t reg = 0; reg < slots.size(); ++reg) {
      const Instruction& instruction = kernel_.code[reg];
      if (instruction.op == ScalarOp::constant) {
        homes_.emplace_back(code_.splat(static_cast<uint32_t>(instruction.immediate)));
      } else if (!varies_[reg]) {
        homes_.emplace_back(in_frame(frame_slots++));
      } else if (slots[reg] < registers) {
        homes_.emplace_back(code_.vector(kFirstValue + slots[reg]));
      } else {
        homes_.emplace_back(in_frame(slots[reg] - registers));
      }
    }
    frame_bytes_ = X86Assembler::kReservedFrameBytes + frame_slots * code_.vector_bytes();
  }

  /// A page at a time, touching each, so that a large frame cannot step over the stack's guard page.
  void reserve_frame() {
    constexpr int kStep = 2048;
    code_.and_(rsp, -64);
    for (int left = frame_bytes_; left > 0; left -= kStep) {
      code_.sub(rsp, std::min(left, kStep));
      code_.mov(ptr[rsp], rax);
    }
  }

  bool sums_along_rows() const { return kernel_.reduction && accesses_.back() == Access::repeated; }

  void generate_row() {
    Xbyak::Label whole;
    Xbyak::Label remainder;
    Xbyak::Label done;
    const Vector total = code_.vector(kTotal);
    generate_code(false);
    if (sums_along_rows()) code_.vxorps(total, total, total);
    code_.xor_(r8d, r8d);
    code_.mov(r9, rcx);
    code_.sub(r9, code_.lanes());
    code_.jl(remainder);

    code_.L(whole);
    generate_code(true);
    generate_stores();
    code_.add(r8, code_.lanes());
    code_.sub(r9, code_.lanes());
    code_.jge(whole);

    code_.L(remainder);
    code_.add(r9, code_.lanes());
    code_.jz(done);
    code_.begin_partial();
    generate_code(true);
    generate_stores();
    code_.end_partial();

    code_.L(done);
    if (sums_along_rows()) code_.add_across(row_start(accesses_.size() - 1), total);
  }

  Xbyak::RegExp row_start(size_t operand) {
    code_.mov(rax, ptr[rdi + 8 * operand]);
    return rax;
  }

  Xbyak::RegExp at_column(size_t operand, int64_t bytes) {
    return row_start(operand) + r8 * static_cast<int>(bytes);
  }

  const Xbyak::Operand& home(Reg reg) const {
    return std::visit([](const Xbyak::Operand& place) -> const Xbyak::Operand& { return place; },
                      homes_[reg]);
  }

  /// The value's register, or the spare one if it lives in memory.
  Vector register_for(Reg reg) const { return code_.vector(home(reg).isMEM() ? kSpare : home(reg).getIdx()); }

  void generate_code(bool varying) {
    for (Reg reg = 0; reg < std::ssize(kernel_.code); ++reg) {
      if (varies_[reg] != varying || kernel_.code[reg].op == ScalarOp::constant) continue;
      generate_instruction(kernel_.code[reg], register_for(reg), varying);
      if (const auto* address = std::get_if<Xbyak::Address>(&homes_[reg]))
        code_.vmovaps(*address, register_for(reg));
    }
  }

  void generate_instruction(const Instruction& instruction, const Vector& to, bool varying) {
    const size_t input = instruction.immediate;
    if (instruction.op == ScalarOp::load) {
      const int64_t bytes = size_of(kernel_.inputs[input]);
      varying ? code_.load(to, at_column(input, bytes), bytes)
              : code_.load_repeated(to, row_start(input), bytes);
    } else if (instruction.op == ScalarOp::index) {
      row_start(input);
      if (varying) code_.add(rax, r8);
      code_.broadcast(to, eax);
      if (varying) code_.vpaddd(to, to, code_.lane_numbers());
    } else {
      const auto [a, b, c] = instruction.args;
      const Reg second = b != kNoReg ? b : a;
      code_.compute(instruction, kernel_.code[second].type, to, home(a), home(second),
                    home(c != kNoReg ? c : a));
    }
  }

  void generate_stores() {
    const Vector spare = code_.vector(kSpare);
    for (size_t operand = kernel_.inputs.size(); const auto& [dtype, value] : kernel_.outputs) {
      const int64_t bytes = size_of(dtype);
      if (!kernel_.reduction || operand + 1 < accesses_.size()) {
        if (home(value).isMEM()) code_.vmovaps(spare, home(value));
        code_.store(at_column(operand, bytes), register_for(value), bytes);
      } else if (sums_along_rows()) {
        code_.add_lanes(code_.vector(kTotal), home(value));
      } else {
        const Xbyak::RegExp totals = at_column(operand, bytes);
        code_.load(spare, totals, bytes);
        code_.vaddps(spare, spare, home(value));
        code_.store(totals, spare, bytes);
      }
      ++operand;
    }
  }

  X86Assembler& code_;
  const Kernel& kernel_;
  std::span<const Access> accesses_;
  std::vector<bool> varies_;  // along a row
  std::vector<std::variant<Vector, Xbyak::Address>> homes_;
  int frame_bytes_ = 0;
};

class GeneratedKernel final : public TileKernel {
 public:
  GeneratedKernel(const Kernel& kernel, std::span<const Access> accesses, bool avx512)
      : code_(avx512, kBytesPerItem * (kernel.code.size() + accesses.size() + 4)) {
    Generator(code_, kernel, accesses).generate();
  }

  /// False where the system forbids executable memory.
  bool make_executable() { return code_.setProtectModeRE(false); }

  void run(const Tile& tile) const override {
    using Function = void (*)(std::byte**, const int64_t*, int64_t, int64_t);
    code_.getCode<Function>()(tile.addresses, tile.row_strides, tile.rows, tile.columns);
  }

 private:
  static constexpr size_t kBytesPerItem = 160;  // more than both copies of any instruction or store

  X86Assembler code_;
};

}  // namespace

std::unique_ptr<TileKernel> generate_x86(const Kernel& kernel, std::span<const Access> accesses) {
  const Isa isa = active_isa();
  if (isa == Isa::portable || !is_covered(kernel, accesses)) return nullptr;
  auto generated = std::make_unique<GeneratedKernel>(kernel, accesses, isa == Isa::avx512);
  if (!generated->make_executable()) return nullptr;
  return generated;
}

}  // namespace weft::detail::cpu
