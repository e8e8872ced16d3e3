#include <weft/backends/cpu/isa.h>
#include <weft/backends/cpu/loops/tile_kernel.h>
#include <weft/core/hash.h>
#include <weft/core/lru_cache.h>

#include <algorithm>
#include <mutex>

namespace weft::detail::cpu {
namespace {

constexpr size_t kCachedKernels = 2048;

struct CachedKernel {
  std::shared_ptr<const Kernel> kernel;
  std::vector<Access> accesses;
  Isa isa;
  std::shared_ptr<const TileKernel> runnable;
};

}  // namespace

std::shared_ptr<const TileKernel> tile_kernel_for(const std::shared_ptr<const Kernel>& kernel,
                                                  std::span<const Access> accesses) {
  static std::mutex mutex;
  static auto& cache =
      *new LruCache<CachedKernel>(kCachedKernels);  // never destroyed: threads may outlive main
  const Isa isa = active_isa();
  Hasher hasher;
  hasher.add(hash_of(*kernel));
  hasher.add_all(accesses);

  const std::scoped_lock lock(mutex);
  const CachedKernel* found = cache.find(hasher.value(), [&](const CachedKernel& cached) {
    return cached.isa == isa && std::ranges::equal(cached.accesses, accesses) &&
           (cached.kernel == kernel || *cached.kernel == *kernel);
  });
  if (found != nullptr) return found->runnable;

  std::unique_ptr<TileKernel> runnable = generate_x86(*kernel, accesses);
  if (!runnable) runnable = make_interpreter(*kernel);
  return cache.insert(hasher.value(), {kernel, {accesses.begin(), accesses.end()}, isa, std::move(runnable)})
      .runnable;
}

}  // namespace weft::detail::cpu
