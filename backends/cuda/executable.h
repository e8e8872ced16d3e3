#pragma once

#include <weft/backends/cuda/gpu.h>
#include <weft/graph/compiler/plan.h>

namespace weft::detail::cuda {

/// `constants` stand for the plan's last inputs.
std::shared_ptr<const Executable> make_executable(Gpu& gpu, Plan plan, std::vector<Tensor> constants);

}  // namespace weft::detail::cuda
