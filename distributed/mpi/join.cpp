#include <weft/distributed/mpi.h>
#include <weft/distributed/mpi/job.h>

#include <mutex>

namespace weft::distributed {

Group join() {
  static std::once_flag once;
  std::call_once(once, [] {
    if (const auto launch = detail::mpi::find_launch()) detail::mpi::enter_job(*launch);
  });
  return world();
}

}  // namespace weft::distributed
