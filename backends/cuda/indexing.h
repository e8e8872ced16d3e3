#pragma once

#include <weft/backends/cuda/launch.h>

namespace weft::detail::cuda {

Launch prepare_gather(const Step& step, const Target& target);
/// For `scatter` and `scatter_add`.
Launch prepare_scatter(const Step& step, const Target& target);
Launch prepare_check_indices(const Step& step, const Target& target);

}  // namespace weft::detail::cuda
