#pragma once

#include <cstdint>
#include <string_view>

namespace weft::test::gpu {

/// Replaces every entry of the back end's table. It must come before any use of the back end.
/// `seed` decides the orders in which blocks and threads run, and so how atomic sums round.
void install(uint64_t seed = 0);

/// How often this process has called the entry, such as "cudaMalloc".
int64_t call_count(std::string_view entry);

/// Makes the entry's next call do nothing and return a failing status.
void fail_next(std::string_view entry);

}  // namespace weft::test::gpu
