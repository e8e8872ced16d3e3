#include <weft/backends/cpu/linalg/lapack.h>
#include <weft/core/error.h>
#include <weft/core/plugin.h>

#include <dlfcn.h>
#include <sched.h>

#include <string_view>

namespace weft::detail::cpu {
namespace {

/// While it lives, this thread may run only where it is running now.
class OnOneProcessor {
 public:
  OnOneProcessor() {
    cpu_set_t one{};
    CPU_SET(sched_getcpu(), &one);
    is_confined_ = sched_getaffinity(0, sizeof(allowed_), &allowed_) == 0 &&
                   sched_setaffinity(0, sizeof(one), &one) == 0;
  }
  OnOneProcessor(const OnOneProcessor&) = delete;
  OnOneProcessor& operator=(const OnOneProcessor&) = delete;
  ~OnOneProcessor() {
    if (is_confined_) sched_setaffinity(0, sizeof(allowed_), &allowed_);
  }

 private:
  cpu_set_t allowed_{};
  bool is_confined_;
};

template <class Function>
void find(void* library, const std::string& name, Function*& function) {
  function = reinterpret_cast<Function*>(dlsym(library, name.c_str()));
  if (function == nullptr) fail("linalg: this OpenBLAS lacks ", name, "; install one built with LAPACKE");
}

void* load_openblas() {
  // As it loads, OpenBLAS starts a thread for each further processor that the loading thread may use. An
  // environment variable would stop that too, but setting one races with every thread that reads any.
  const OnOneProcessor confined;
  void* library = dlopen(plugin_path("weft/libopenblas.so.0").c_str(), RTLD_LAZY | RTLD_LOCAL);
  if (library == nullptr) library = dlopen(WEFT_OPENBLAS_PATH, RTLD_LAZY | RTLD_LOCAL);
  if (library == nullptr) library = dlopen("libopenblas.so.0", RTLD_LAZY | RTLD_LOCAL);
  if (library == nullptr) fail("linalg: cannot load OpenBLAS (", dlerror(), "); install it");
  // The program may have loaded it earlier, with threads.
  void (*set_num_threads)(int) = nullptr;
  find(library, "openblas_set_num_threads", set_num_threads);
  set_num_threads(1);
  return library;
}

void* openblas() {
  static void* const library = load_openblas();
  return library;
}

}  // namespace

template <class T>
const Lapack<T>& Lapack<T>::get() {
  static const Lapack routines = [] {
    const std::string prefix = std::is_same_v<T, float> ? "LAPACKE_s" : "LAPACKE_d";
    Lapack found{};
    find(openblas(), prefix + "syevd", found.syevd);
    find(openblas(), prefix + "gesdd", found.gesdd);
    find(openblas(), prefix + "geqrt3_work", found.geqrt3);
    find(openblas(), prefix + "larfb_work", found.larfb);
    find(openblas(), prefix + "potrf_work", found.potrf);
    find(openblas(), prefix + "gesv_work", found.gesv);
    find(openblas(), prefix + "trtrs_work", found.trtrs);
    return found;
  }();
  return routines;
}

template struct Lapack<float>;
template struct Lapack<double>;

}  // namespace weft::detail::cpu
