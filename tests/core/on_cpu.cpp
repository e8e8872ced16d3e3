#include <weft/backends/cpu/isa.h>

#include <future>

#include "core/execution.h"
#include "core/tested_device.h"

namespace weft::test {

Device tested_device() { return Device::cpu(); }

void on_each_isa(const std::function<void()>& body) {
  using detail::cpu::Isa;
  const Isa best = detail::cpu::active_isa();
  for (const Isa isa : {Isa::portable, Isa::avx2, Isa::avx512}) {
    if (isa > best) break;
    detail::cpu::set_isa_limit(isa);
    const auto traced_body = [&] {
      SCOPED_TRACE("instruction set " + to_string(isa));
      body();
    };
    EXPECT_NO_THROW(std::async(std::launch::async, traced_body).get());
  }
}

}  // namespace weft::test
