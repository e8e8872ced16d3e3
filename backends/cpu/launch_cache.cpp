#include <weft/backends/cpu/launch_cache.h>
#include <weft/core/hash.h>

#include <algorithm>

namespace weft::detail::cpu {
namespace {

uint64_t hash_of_work(const Step& step) {
  Hasher hasher;
  hasher.add(step.kernel ? hash_of(*step.kernel) : hash_of(step.attrs) + static_cast<uint64_t>(step.op->id));
  for (const View& view : step.inputs) hasher.add_all(view.shape);
  return hasher.value();
}

bool have_same_layout(const View& a, const View& b) {
  return a.dtype == b.dtype && a.shape == b.shape && a.strides == b.strides &&
         (a.buffer == kCountingBuffer) == (b.buffer == kCountingBuffer);
}

bool do_same_work(const Step& a, const Step& b) {
  return a.op == b.op && (a.kernel ? *a.kernel == *b.kernel : a.attrs == b.attrs) && a.bodies == b.bodies &&
         std::ranges::equal(a.inputs, b.inputs, have_same_layout) &&
         std::ranges::equal(a.outputs, b.outputs, have_same_layout);
}

}  // namespace

const Launch& LaunchCache::launch_for(const Step& step) {
  // The repeats of a called body's step share its loop or its subgraphs' plans, and need no comparing.
  const void* origin =
      step.bodies.empty() ? static_cast<const void*>(step.kernel.get()) : step.bodies[0].get();
  if (origin == nullptr) return find_or_prepare(step);
  const Launch*& launch = by_origin_[origin];
  if (launch == nullptr) launch = &find_or_prepare(step);
  return *launch;
}

const Launch& LaunchCache::find_or_prepare(const Step& step) {
  const uint64_t hash = hash_of_work(step);
  for (auto [it, end] = by_work_.equal_range(hash); it != end; ++it) {
    if (const auto [twin, launch] = it->second; do_same_work(*twin, step)) return *launch;
  }
  const Launch& launch = launches_.emplace_back(prepare(step));
  by_work_.emplace(hash, std::pair(&step, &launch));
  return launch;
}

}  // namespace weft::detail::cpu
