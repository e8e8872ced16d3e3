#pragma once

#include <weft/backends/cuda/gpu.h>
#include <weft/core/function_ref.h>
#include <weft/core/lru_cache.h>

#include <span>
#include <vector>

struct CUgraphExec_st;

namespace weft::detail::cuda {

/// Runs one series of launches as a CUDA graph. A graph holds its operands' addresses, and the pool hands a
/// training loop the same few sets of them in turn, so there is a graph for each set that has come up twice.
/// Needs the GPU's lock.
class GraphCache {
 public:
  /// `queue` makes the launches on `stream`, and depends on nothing but `addresses`.
  void run(Stream stream, std::span<void* const> addresses, FunctionRef<void()> queue);

 private:
  static constexpr size_t kCapacity = 16;

  struct Entry {
    std::vector<void*> addresses;
    std::shared_ptr<CUgraphExec_st> graph;
  };

  LruCache<Entry> entries_{kCapacity};
  int64_t captures_ = 0;
  int64_t replays_ = 0;
};

}  // namespace weft::detail::cuda
