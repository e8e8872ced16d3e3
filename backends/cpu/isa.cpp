#include <weft/backends/cpu/isa.h>
#include <weft/core/error.h>

#include <hwy/targets.h>

#include <atomic>
#include <cstdlib>

namespace weft::detail::cpu {
namespace {

Isa limit_from_environment() {
  const char* name = std::getenv("WEFT_CPU_ISA");
  if (name == nullptr || *name == '\0') return Isa::avx512;
  for (const Isa isa : {Isa::portable, Isa::avx2, Isa::avx512}) {
    if (to_string(isa) == name) return isa;
  }
  fail("WEFT_CPU_ISA is \"", name, "\"; set it to portable, avx2 or avx512, or leave it unset");
}

/// Points Highway at the best target within `limit`, and returns that target.
Isa select_target(Isa limit) {
  hwy::DisableTargets((limit < Isa::avx512 ? HWY_AVX3 : 0) | (limit < Isa::avx2 ? HWY_AVX2 : 0));
  const int64_t targets = hwy::SupportedTargets();
  hwy::GetChosenTarget().Update(targets);
  if ((targets & HWY_AVX3) != 0) return Isa::avx512;
  return (targets & HWY_AVX2) != 0 ? Isa::avx2 : Isa::portable;
}

std::atomic<Isa>& selected() {
  static std::atomic<Isa> isa = select_target(limit_from_environment());
  return isa;
}

}  // namespace

Isa active_isa() { return selected().load(std::memory_order_relaxed); }

void set_isa_limit(Isa limit) {
  std::atomic<Isa>& isa = selected();  // first, or its initialiser would undo the selection
  isa = select_target(limit);
}

std::string to_string(Isa isa) {
  switch (isa) {
    case Isa::avx512: return "avx512";
    case Isa::avx2: return "avx2";
    case Isa::portable: break;
  }
  return "portable";
}

}  // namespace weft::detail::cpu
