#pragma once

#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "backends/cuda/double/grid.h"

// Starting a compiler costs more than a kernel does, so kernels are gathered from many of the back end's
// batches and compiled together. What has been compiled is remembered in the build folder.
namespace weft::test::gpu {

/// One kernel of a batch, as backends/cuda/kernels.h lays them out.
struct KernelText {
  std::string library;  // from `store_library`
  std::string name;
  std::string code;
};

/// Keeps the back end's disk cache there too, so that the double's cubins stay out of the user's.
void use_own_cache();

/// Keeps the text that comes before a batch's kernels, and gives a short name for it that any process can
/// use.
std::string store_library(std::string_view text);

/// Throws `BrokenRule` with the compiler's message if they do not compile.
std::vector<HostKernel> compile_for_host(std::span<const KernelText> kernels);

/// Compiles them for sm_80 and sm_90 with the real NVRTC, and gives its message if it refuses any.
/// No other thread may be using the back end.
std::string nvrtc_errors(std::span<const KernelText> kernels);

/// Every kernel that the back end has loaded in this process, launched or not.
std::vector<KernelText> loaded_kernels();

}  // namespace weft::test::gpu
