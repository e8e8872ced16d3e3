#pragma once

#include <weft/backends/cpu/launch.h>

// Each subgraph becomes an executable of its own, which runs in the step's last output.
namespace weft::detail::cpu {

Launch prepare_cond(const Step& step);
Launch prepare_while(const Step& step);
Launch prepare_scan(const Step& step);

}  // namespace weft::detail::cpu
