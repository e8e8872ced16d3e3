#include <weft/core/error.h>
#include <weft/core/plugin.h>
#include <weft/distributed/mpi.h>
#include <weft/distributed/mpi/job.h>

#include <dlfcn.h>
#include <unistd.h>

#include <mutex>

namespace weft::distributed {
namespace {

/// MPI is not linked, because merely loading it can take 0.4 s: UCX patches libc's allocation functions.
decltype(&weft_enter_mpi_job) load_mpi() {
  const std::string path = detail::plugin_path("libweft_mpi_job.so");
  if (access(path.c_str(), F_OK) != 0) {
    fail("join: this process was launched as one of several, but Weft was built without MPI (", path,
         "); install Open MPI and build again, or run one process");
  }
  // Global, since MPI's own plugins expect to find its symbols.
  void* library = dlopen(path.c_str(), RTLD_NOW | RTLD_GLOBAL);
  void* entry = library != nullptr ? dlsym(library, "weft_enter_mpi_job") : nullptr;
  if (entry == nullptr) {
    // NOLINTNEXTLINE(concurrency-mt-unsafe): each thread has its own message
    fail("join: cannot load MPI: ", dlerror(), "; put its libraries on the library path, or run one process");
  }
  return reinterpret_cast<decltype(&weft_enter_mpi_job)>(entry);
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
