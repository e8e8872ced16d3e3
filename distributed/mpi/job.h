#pragma once

#include <weft/distributed/mpi/launcher.h>

/// The entry point of libweft_mpi_job.so. It starts MPI, sets the process's communicator, and arranges to
/// leave the job at exit. Once only.
extern "C" void weft_enter_mpi_job(const weft::detail::mpi::Launch& launch);
