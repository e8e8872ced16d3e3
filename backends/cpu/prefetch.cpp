#include <weft/backends/cpu/prefetch.h>

#include <algorithm>

namespace weft::detail::cpu {
namespace {

constexpr int64_t kCacheBytes = 512 << 10;
constexpr int64_t kLargestOperand = 32 << 10;  // beyond it, the kernel lasts long enough to look after itself

}  // namespace

// A program that touches little is in cache from its last run.
CacheModel::CacheModel(const Program& program, const Locator& locator)
    : program_(program), locator_(locator), last_uses_(program.buffers.size()) {}

void CacheModel::run(const Step& step, std::vector<ColdOperand>& cold) {
  const auto touch = [&](BufferId buffer) {
    last_uses_[buffer] = touched_ += std::min(program_.buffers[buffer].bytes, kCacheBytes);
  };
  for (const View& view : step.inputs) {
    if (view.buffer == kCountingBuffer) continue;
    const int64_t bytes = program_.buffers[view.buffer].bytes;
    if (bytes <= kLargestOperand && touched_ - last_uses_[view.buffer] > kCacheBytes)
      cold.push_back({locator_.locate({.buffer = view.buffer}), bytes});
    touch(view.buffer);
  }
  for (const View& view : step.outputs) touch(view.buffer);
}

}  // namespace weft::detail::cpu
