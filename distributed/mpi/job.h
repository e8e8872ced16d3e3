#pragma once

#include <weft/distributed/mpi/launcher.h>

namespace weft::detail::mpi {

/// Starts MPI, sets the process's communicator, and arranges to leave the job at exit. Once only.
void enter_job(const Launch& launch);

}  // namespace weft::detail::mpi
