#include <weft/core/error.h>
#include <weft/distributed/mpi/job.h>

void weft::detail::mpi::enter_job(const Launch& /*launch*/) {
  fail("join: this process was launched as one of several, but Weft was built without MPI; ",
       "install Open MPI and build again, or run one process");
}
