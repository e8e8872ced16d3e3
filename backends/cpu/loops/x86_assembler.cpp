#include <weft/backends/cpu/loops/x86_assembler.h>
#include <weft/core/error.h>

#include <algorithm>
#include <numeric>

namespace weft::detail::cpu {
namespace {

using Xbyak::Xmm;
using Xbyak::Ymm;

constexpr int kPartialMask = 2;  // a vector register on AVX2; AVX-512 uses k1
constexpr uint8_t kEqual = 0x00;
constexpr uint8_t kLess = 0x11;
constexpr uint8_t kLessEqual = 0x12;
constexpr uint8_t kNoInexactException = 0x08;
constexpr uint8_t kBitwiseSelect = 0xCA;  // the truth table of a ? b : c

}  // namespace

X86Assembler::X86Assembler(bool avx512, size_t most_bytes)
    : CodeGenerator(most_bytes, Xbyak::DontSetProtectRWE), avx512_(avx512) {
  setDefaultJmpNEAR(true);
}

Xbyak::Address X86Assembler::constant(const Lanes& lanes) {
  const auto known = std::ranges::find(constants_, lanes, &Constant::lanes);
  return ptr[rip + (known != constants_.end() ? *known : constants_.emplace_back(Constant{lanes})).label];
}

Xbyak::Address X86Assembler::splat(uint32_t bits) {
  Lanes lanes;
  lanes.fill(bits);
  return constant(lanes);
}

Xbyak::Address X86Assembler::lane_numbers() {
  Lanes lanes;
  std::iota(lanes.begin(), lanes.end(), 0);
  return constant(lanes);
}

void X86Assembler::emit_constants() {
  align(64);
  for (Constant& constant : constants_) {
    L(constant.label);
    for (int lane = 0; lane < lanes(); ++lane) dd(constant.lanes[lane]);
  }
}

void X86Assembler::begin_partial() {
  partial_ = true;
  const Vector count = vector(kPartialMask);
  broadcast(count, r9d);
  if (avx512_) {
    vpcmpgtd(k1, count, lane_numbers());
  } else {
    vpcmpgtd(count, count, lane_numbers());
  }
}

// AVX2 has no masked moves for bytes and words, so those pass through the stack.
void X86Assembler::copy_partial(const Xbyak::RegExp& to, const Xbyak::RegExp& from, int64_t bytes) {
  Xbyak::Label next;
  mov(r10, r9);
  L(next);
  const auto element = [&](const Xbyak::RegExp& start) {
    lea(r11, ptr[start]);
    return ptr[r11 + r10 * static_cast<int>(bytes) - bytes];
  };
  bytes == 1 ? vpinsrb(xmm0, xmm0, element(from), 0) : vpinsrw(xmm0, xmm0, element(from), 0);
  bytes == 1 ? vpextrb(element(to), xmm0, 0) : vpextrw(element(to), xmm0, 0);
  dec(r10);
  jnz(next);
}

void X86Assembler::load(const Vector& to, const Xbyak::RegExp& from, int64_t bytes) {
  const bool by_hand = partial_ && !avx512_;
  const Vector target = partial_ && avx512_ ? to | k1 | T_z : to;
  if (bytes == 4) {
    by_hand ? vmaskmovps(to, vector(kPartialMask), ptr[from]) : vmovups(target, ptr[from]);
    return;
  }
  if (by_hand) copy_partial(rsp, from, bytes);
  const Xbyak::Address source = by_hand ? ptr[rsp] : ptr[from];
  bytes == 1 ? vpmovzxbd(target, source) : vpmovzxwd(target, source);
}

void X86Assembler::store(const Xbyak::RegExp& to, const Vector& from, int64_t bytes) {
  if (avx512_) {
    const Xbyak::Address target = partial_ ? ptr[to] | k1 : ptr[to];
    if (bytes == 4) vmovups(target, from);
    if (bytes == 2) vpmovdw(target, from);
    if (bytes == 1) vpmovdb(target, from);
  } else if (bytes == 4) {
    partial_ ? vmaskmovps(ptr[to], vector(kPartialMask), from) : vmovups(ptr[to], from);
  } else {
    const Vector packed = pack_words(from);
    const Xbyak::Address target = partial_ ? ptr[rsp] : ptr[to];
    if (bytes == 1) vpackuswb(packed, packed, packed);
    bytes == 1 ? vmovq(target, packed) : vmovups(target, packed);
    if (partial_) copy_partial(to, rsp, bytes);
  }
}

void X86Assembler::load_repeated(const Vector& to, const Xbyak::RegExp& from, int64_t bytes) {
  if (bytes == 4) {
    vbroadcastss(to, ptr[from]);
  } else {
    movzx(r10d, bytes == 1 ? byte[from] : word[from]);
    broadcast(to, r10d);
  }
}

void X86Assembler::broadcast(const Vector& to, const Xbyak::Reg32& from) {
  vmovd(xmm0, from);
  vpbroadcastd(to, xmm0);
}

X86Assembler::Vector X86Assembler::in_register(const Source& source, int scratch) {
  if (!source.isMEM()) return vector(source.getIdx());
  vmovaps(vector(scratch), source);
  return vector(scratch);
}

X86Assembler::Vector X86Assembler::pack_words(const Vector& from) {
  if (avx512_) {
    vpmovdw(ymm1, from);
    return ymm1;
  }
  vextracti128(xmm1, Ymm(from.getIdx()), 1);
  vpackusdw(xmm1, Xmm(from.getIdx()), xmm1);
  return xmm1;
}

void X86Assembler::compare(ScalarOp op, DType type, const Vector& to, const Source& a, const Source& b) {
  const auto into = [&](const auto& mask) {
    if (type == DType::f32) {
      const uint8_t ordered = op == ScalarOp::less ? kLess : kLessEqual;
      vcmpps(mask, in_register(a, 0), b, op == ScalarOp::equal ? kEqual : ordered);
    } else {
      op == ScalarOp::equal ? vpcmpeqd(mask, in_register(a, 0), b) : vpcmpgtd(mask, in_register(b, 0), a);
    }
  };
  if (avx512_) {
    into(k2);
    vpmovm2d(to, k2);
  } else {
    into(to);
  }
}

void X86Assembler::select(const Vector& to, const Source& mask, const Source& if_true,
                          const Source& if_false) {
  if (avx512_) {
    vmovaps(to, mask);
    vpternlogd(to, in_register(if_true, 0), if_false, kBitwiseSelect);
  } else {
    vblendvps(to, in_register(if_false, 0), if_true, in_register(mask, 1));
  }
}

void X86Assembler::compute(const Instruction& instruction, DType type, const Vector& to, const Source& a,
                           const Source& b, const Source& c) {
  const bool is_float = type == DType::f32;
  const auto first = [&] { return in_register(a, 0); };
  const auto rounding = static_cast<uint8_t>(instruction.immediate | kNoInexactException);
  switch (instruction.op) {
    case ScalarOp::convert: return is_float ? vcvttps2dq(to, a) : vcvtdq2ps(to, a);
    case ScalarOp::bitcast: return vmovaps(to, a);
    case ScalarOp::from_half: return vcvtph2ps(to, pack_words(first()));
    case ScalarOp::to_half: {
      const Vector words = avx512_ ? Vector(ymm1) : xmm1;
      vcvtps2ph(words, first(), static_cast<uint8_t>(Rounding::nearest_even));
      return vpmovzxwd(to, words);
    }
    case ScalarOp::add: return is_float ? vaddps(to, first(), b) : vpaddd(to, first(), b);
    case ScalarOp::subtract: return is_float ? vsubps(to, first(), b) : vpsubd(to, first(), b);
    case ScalarOp::multiply: return is_float ? vmulps(to, first(), b) : vpmulld(to, first(), b);
    case ScalarOp::divide: return vdivps(to, first(), b);
    case ScalarOp::fma: vmovaps(to, a); return vfmadd213ps(to, in_register(b, 0), c);
    case ScalarOp::sqrt: return vsqrtps(to, a);
    case ScalarOp::round: return avx512_ ? vrndscaleps(to, a, rounding) : vroundps(to, a, rounding);
    case ScalarOp::min: return vminps(to, first(), b);
    case ScalarOp::max: return vmaxps(to, first(), b);
    case ScalarOp::equal:
    case ScalarOp::less:
    case ScalarOp::less_equal: return compare(instruction.op, type, to, a, b);
    case ScalarOp::bit_and: return vandps(to, first(), b);
    case ScalarOp::bit_or: return vorps(to, first(), b);
    case ScalarOp::bit_xor: return vxorps(to, first(), b);
    case ScalarOp::shift_left: return vpsllvd(to, first(), b);
    case ScalarOp::shift_right: return type == DType::i32 ? vpsravd(to, first(), b) : vpsrlvd(to, first(), b);
    case ScalarOp::select: return select(to, a, b, c);
    default: fail("x86: no code for scalar op ", static_cast<int>(instruction.op));
  }
}

void X86Assembler::add_lanes(const Vector& total, const Source& values) {
  if (!partial_) {
    vaddps(total, total, values);
  } else if (avx512_) {
    vaddps(total | k1, total, values);
  } else {
    vandps(vector(0), vector(kPartialMask), values);
    vaddps(total, total, vector(0));
  }
}

void X86Assembler::add_across(const Xbyak::RegExp& address, const Vector& values) {
  vmovaps(vector(0), values);
  if (avx512_) {
    vextractf32x8(ymm1, zmm0, 1);
    vaddps(ymm0, ymm0, ymm1);
  }
  vextractf128(xmm1, ymm0, 1);
  vaddps(xmm0, xmm0, xmm1);
  vhaddps(xmm0, xmm0, xmm0);
  vhaddps(xmm0, xmm0, xmm0);
  vaddss(xmm0, xmm0, ptr[address]);
  vmovss(ptr[address], xmm0);
}

}  // namespace weft::detail::cpu
