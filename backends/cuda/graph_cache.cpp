#include <weft/backends/cuda/graph_cache.h>
#include <weft/backends/cuda/vendor.h>
#include <weft/core/hash.h>

#include <algorithm>

namespace weft::detail::cuda {
namespace {

/// Past the first few, a capture has to be earned by this many replays, in case addresses hardly ever recur.
constexpr int64_t kReplaysPerCapture = 32;

/// Destroying a graph fails only if the device is lost, which the next call reports, or the process is
/// ending.
template <auto Destroy>
struct Destroyer {
  void operator()(auto* graph) const {
    if ((vendor().*Destroy)(graph) != cudaSuccess) vendor().cudaGetLastError();
  }
};

std::shared_ptr<CUgraphExec_st> capture(Stream stream, FunctionRef<void()> queue) {
  using Recording = std::unique_ptr<CUgraph_st, Destroyer<&Vendor::cudaGraphDestroy>>;
  WEFT_CUDA_CALL(cudaStreamBeginCapture, stream, cudaStreamCaptureModeThreadLocal);
  cudaGraph_t recorded = nullptr;
  try {
    queue();
  } catch (...) {
    // This leaves the stream usable, whatever it returns, and the first error is the one to report.
    if (vendor().cudaStreamEndCapture(stream, &recorded) != cudaSuccess) vendor().cudaGetLastError();
    const Recording discarded(recorded);
    throw;
  }
  WEFT_CUDA_CALL(cudaStreamEndCapture, stream, &recorded);
  const Recording recording(recorded);
  cudaGraphExec_t graph = nullptr;
  WEFT_CUDA_CALL(cudaGraphInstantiate, &graph, recorded, 0);
  return {graph, Destroyer<&Vendor::cudaGraphExecDestroy>()};
}

}  // namespace

void GraphCache::run(Stream stream, std::span<void* const> addresses, FunctionRef<void()> queue) {
  Hasher hasher;
  for (const void* address : addresses) hasher.add(reinterpret_cast<uintptr_t>(address));
  Entry* entry = entries_.find(
      hasher.value(), [&](const Entry& known) { return std::ranges::equal(known.addresses, addresses); });
  if (entry == nullptr) {
    entries_.insert(hasher.value(), {{addresses.begin(), addresses.end()}, nullptr});
    return queue();
  }
  if (!entry->graph) {
    if (captures_ >= static_cast<int64_t>(kCapacity) + replays_ / kReplaysPerCapture) return queue();
    entry->graph = capture(stream, queue);
    ++captures_;
  }
  ++replays_;
  WEFT_CUDA_CALL(cudaGraphLaunch, entry->graph.get(), stream);
}

}  // namespace weft::detail::cuda
