#pragma once

#include <string>

namespace weft::detail::cuda {

/// Everything but the source that decides what `compile_to_cubin` gives: the compiler's version and options.
std::string compiler_settings(int architecture);

/// Threads may call it at once.
std::string compile_to_cubin(const std::string& source, int architecture);

}  // namespace weft::detail::cuda
