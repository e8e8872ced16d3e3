#pragma once

#include <oneapi/dnnl/dnnl_threadpool_iface.hpp>

namespace weft::detail::cpu {

/// Weft's threads, as oneDNN takes them. Make one before each use of oneDNN: it also tells oneDNN the thread
/// count, which oneDNN keeps per thread, and the cap on the instruction set.
class OnednnThreadpool final : public dnnl::threadpool_interop::threadpool_iface {
 public:
  /// oneDNN divides its work by `threads`, however many there are to do it. A primitive must run with the
  /// count that it was made with, for which its scratchpad has room.
  explicit OnednnThreadpool(int threads);

  int get_num_threads() const override { return threads_; }
  bool get_in_parallel() const override;
  uint64_t get_flags() const override { return 0; }  // synchronous, so there is nothing to wait for
  void wait() override {}
  void parallel_for(int tasks, const std::function<void(int, int)>& body) override;

 private:
  int threads_;
};

}  // namespace weft::detail::cpu
