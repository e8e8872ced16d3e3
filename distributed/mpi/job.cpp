#include <weft/distributed/mpi/cores.h>
#include <weft/distributed/mpi/job.h>
#include <weft/distributed/mpi/mpi_communicator.h>

#include <unistd.h>

#include <cstdio>
#include <cstdlib>

namespace weft::detail::mpi {
namespace {

pid_t member = 0;  // a child that was forked from it inherits its exit handlers, but not its place in the job

void leave_job(int status, void* joined) {
  if (getpid() != member) return;
  std::fflush(nullptr);  // any rank may now end this one
  auto& communicator = *static_cast<MpiCommunicator*>(joined);
  try {
    communicator.leave(status);
    MPI_Finalize();
  } catch (const Error& error) {
    // A process that failed has given its own reason.
    if (status == 0) std::fputs(concat("weft: ", error.what(), '\n').c_str(), stderr);
    // Whichever rank aborts first gives the job its status, so all give that of the one that caused it.
    if (const int cause = communicator.early_leavers_status(); cause != 0) status = cause;
    MPI_Abort(MPI_COMM_WORLD, status != 0 ? status : EXIT_FAILURE);
  }
}

void start_mpi() {
  int is_started = 0;
  MPI_Initialized(&is_started);
  if (is_started != 0) fail("join: MPI has already been started; leave MPI_Init and MPI_Finalize to join()");
  int threading = MPI_THREAD_SINGLE;
  MPI_Init_thread(nullptr, nullptr, MPI_THREAD_SERIALIZED, &threading);
  if (threading < MPI_THREAD_SERIALIZED)
    fail("join: this MPI cannot be called from two threads in turn; use one with MPI_THREAD_SERIALIZED");
}

void enter_job(const Launch& launch) {
  start_mpi();
  JobPosition position;
  MPI_Comm_rank(MPI_COMM_WORLD, &position.rank);
  MPI_Comm_size(MPI_COMM_WORLD, &position.size);
  if (launch.size && *launch.size != position.size) {
    fail("join: the launcher started ", *launch.size, " processes, but MPI sees ", position.size,
         "; use srun --mpi=pmix, or the mpirun of the MPI that Weft was built with");
  }

  MPI_Comm host = MPI_COMM_NULL;
  MPI_Comm_split_type(MPI_COMM_WORLD, MPI_COMM_TYPE_SHARED, position.rank, MPI_INFO_NULL, &host);
  MPI_Comm_rank(host, &position.local_rank);
  MPI_Comm_size(host, &position.local_size);
  share_cores(host, position);
  MPI_Comm_free(&host);

  // Never destroyed: other threads and static objects may use it until the process ends.
  static MpiCommunicator& joined = *new MpiCommunicator(position);
  set_communicator(&joined);
  member = getpid();
  on_exit(leave_job, &joined);  // unlike atexit, it is told the status
}

}  // namespace
}  // namespace weft::detail::mpi

void weft_enter_mpi_job(const weft::detail::mpi::Launch& launch) { weft::detail::mpi::enter_job(launch); }
