#pragma once

#include <weft/backends/cuda/gpu.h>

namespace weft::detail::cuda {

/// Returns as soon as `host` may be changed; the copy itself is queued.
void upload(Gpu& gpu, const void* host, void* device, int64_t bytes);

/// Waits for all queued work.
void download(Gpu& gpu, const void* device, void* host, int64_t bytes);

}  // namespace weft::detail::cuda
