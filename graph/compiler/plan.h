#pragma once

#include <weft/core/backend.h>
#include <weft/graph/compiler/program.h>

#include <string>
#include <vector>

namespace weft::detail {

/// A program whose temporaries have places in one arena.
struct Plan {
  Program program;
  std::vector<int64_t> offsets;  // by buffer, in bytes; only those of temporaries mean anything
  int64_t arena_bytes = 0;
};

/// Lets temporaries share memory when their lifetimes allow, and makes the donations safe: the program then
/// works whether or not a donated output has its input's address, and writes none before its last check of an
/// index.
Plan plan_memory(Program program, const CompileOptions& options);

/// The temporaries that are alive when the most memory is, largest first. For `Executable::largest_buffers`.
std::vector<MemoryUse> largest_buffers(const Plan& plan);

/// The program, where each temporary lies, and then the plans of its subgraphs.
std::string to_string(const Plan& plan);

}  // namespace weft::detail
