#pragma once

#include <optional>

// What a launcher tells the processes that it starts, read without starting MPI.
namespace weft::detail::mpi {

struct Launch {
  /// How many processes it started, if it says.
  std::optional<int> size;
};

/// Nothing if this process was started by itself, or as the only one of its job.
std::optional<Launch> find_launch();

/// Whether Open MPI's mpirun is this process's parent, and the user has not told it where to place ranks. It
/// then binds each to as little as one core, which suits programs of one thread.
bool has_default_binding();

}  // namespace weft::detail::mpi
