#pragma once

#include <weft/core/communicator.h>

#include <mpi.h>

namespace weft::detail::mpi {

/// Gives each of the ranks of `host`, which all call it, its share of the processors as its thread count. One
/// that the user chose stays.
void share_cores(MPI_Comm host, const JobPosition& position);

}  // namespace weft::detail::mpi
