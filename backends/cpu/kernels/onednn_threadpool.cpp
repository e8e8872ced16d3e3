#include <weft/backends/cpu/isa.h>
#include <weft/backends/cpu/kernels/onednn_threadpool.h>
#include <weft/backends/cpu/threads.h>

#include <oneapi/dnnl/dnnl.h>
#include <oneapi/dnnl/dnnl_threadpool.h>

namespace weft::detail::cpu {
namespace {

class Threadpool final : public dnnl::threadpool_interop::threadpool_iface {
 public:
  // oneDNN accepts a cap only before its first kernel, so later calls of `set_isa_limit` do not reach it.
  Threadpool() {
    if (active_isa() == Isa::avx2) dnnl_set_max_cpu_isa(dnnl_cpu_isa_avx2);
    if (active_isa() == Isa::portable) dnnl_set_max_cpu_isa(dnnl_cpu_isa_avx);
  }

  int get_num_threads() const override { return thread_count(); }
  bool get_in_parallel() const override { return in_parallel_for(); }
  uint64_t get_flags() const override { return 0; }  // synchronous, so there is nothing to wait for
  void wait() override {}
  void parallel_for(int tasks, const std::function<void(int, int)>& body) override {
    cpu::parallel_for(tasks, [&](int64_t task) { body(static_cast<int>(task), tasks); });
  }
};

}  // namespace

dnnl::threadpool_interop::threadpool_iface& onednn_threadpool() {
  static Threadpool threadpool;
  dnnl_threadpool_interop_set_max_concurrency(thread_count());
  return threadpool;
}

}  // namespace weft::detail::cpu
