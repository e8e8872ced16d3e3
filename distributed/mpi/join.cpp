#include <weft/core/error.h>
#include <weft/core/plugin.h>
#include <weft/distributed/mpi.h>
#include <weft/distributed/mpi/job.h>

#include <mutex>

namespace weft::distributed {
namespace {

/// MPI is not linked, because merely loading it can take 0.4 s: UCX patches libc's allocation functions.
decltype(&weft_enter_mpi_job) load_mpi() {
  // MPI's own plugins expect to find its symbols.
  const detail::Plugin plugin =
      detail::load_plugin("libweft_mpi_job.so", "weft_enter_mpi_job", /*shares_symbols=*/true);
  if (!plugin.exists) {
    fail("join: this process was launched as one of several, but Weft was built without MPI (", plugin.path,
         "); install Open MPI and build again, or run one process");
  }
  if (plugin.entry == nullptr) {
    fail("join: cannot load MPI: ", plugin.error,
         "; put its libraries on the library path, or run one process");
  }
  return reinterpret_cast<decltype(&weft_enter_mpi_job)>(plugin.entry);
}

}  // namespace

Group join() {
  static std::once_flag once;
  std::call_once(once, [] {
    if (const auto launch = detail::mpi::find_launch()) load_mpi()(*launch);
  });
  return world();
}

}  // namespace weft::distributed
