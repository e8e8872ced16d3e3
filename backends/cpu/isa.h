#pragma once

#include <cstdint>
#include <string>

namespace weft::detail::cpu {

/// The instruction sets that kernels are built for, each including those before it.
/// `avx2` also means FMA, F16C and BMI2; `avx512` means F, VL, DQ and BW.
enum class Isa : uint8_t { portable, avx2, avx512 };

/// The best instruction set that this processor runs, capped by the environment variable WEFT_CPU_ISA.
/// Highway's dynamic dispatch follows it from the first call on. Throws if the variable names none.
Isa active_isa();

/// Replaces the cap, for tests. No kernel may be running.
void set_isa_limit(Isa limit);

std::string to_string(Isa isa);

}  // namespace weft::detail::cpu

/// The version for `active_isa()` of a function that was given to HWY_EXPORT.
#define WEFT_DISPATCH(function) (::weft::detail::cpu::active_isa(), HWY_DYNAMIC_POINTER(function))
