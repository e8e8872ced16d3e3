#pragma once

#include <oneapi/dnnl/dnnl_threadpool_iface.hpp>

namespace weft::detail::cpu {

/// Weft's threads, as oneDNN takes them. Call it before any other use of oneDNN on this thread: it also
/// tells oneDNN the thread count, which oneDNN keeps per thread, and the cap on the instruction set.
dnnl::threadpool_interop::threadpool_iface& onednn_threadpool();

}  // namespace weft::detail::cpu
