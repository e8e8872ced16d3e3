#pragma once

#include <weft/distributed/collectives.h>

// The one function of the target weft::mpi. Nothing else loads or starts MPI.
namespace weft::distributed {

/// The processes that mpirun or srun launched with this one. Without a launcher, or with one process, it
/// gives this process alone and does not start MPI. Later calls give the same group.
///
/// Call it early in `main`. It divides each host's cores between its ranks, unless a thread count was set.
/// The process leaves the job when it exits. If its status is not 0, or other ranks still need it for a
/// collective, that ends them all.
Group join();

}  // namespace weft::distributed
