#pragma once

#include <weft/backends/cpu/launch.h>

// Ops that go through each row of a dense array in order. Threads divide the rows.
namespace weft::detail::cpu {

Launch prepare_cumsum(const Step& step);
Launch prepare_argsort(const Step& step);

}  // namespace weft::detail::cpu
