#pragma once

#include <cstdint>

namespace weft::test {

/// How often any thread has called operator new, which counting_new.cpp replaces for the whole executable.
int64_t heap_allocations();

}  // namespace weft::test
