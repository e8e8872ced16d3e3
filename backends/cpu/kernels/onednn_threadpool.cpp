#include <weft/backends/cpu/isa.h>
#include <weft/backends/cpu/kernels/onednn_threadpool.h>
#include <weft/backends/cpu/threads.h>

#include <oneapi/dnnl/dnnl.h>
#include <oneapi/dnnl/dnnl_threadpool.h>

#include <mutex>

namespace weft::detail::cpu {

OnednnThreadpool::OnednnThreadpool(int threads) : threads_(threads) {
  // oneDNN accepts a cap only before its first kernel, so later calls of `set_isa_limit` do not reach it.
  static std::once_flag capped;
  std::call_once(capped, [] {
    if (active_isa() == Isa::avx2) dnnl_set_max_cpu_isa(dnnl_cpu_isa_avx2);
    if (active_isa() == Isa::portable) dnnl_set_max_cpu_isa(dnnl_cpu_isa_avx);
  });
  dnnl_threadpool_interop_set_max_concurrency(threads);
}

bool OnednnThreadpool::get_in_parallel() const { return in_parallel_for(); }

void OnednnThreadpool::parallel_for(int tasks, const std::function<void(int, int)>& body) {
  cpu::parallel_for(tasks, [&](int64_t task) { body(static_cast<int>(task), tasks); });
}

}  // namespace weft::detail::cpu
