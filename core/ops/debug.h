#pragma once

#include <weft/core/tensor.h>

#include <string_view>
#include <vector>

namespace weft {

/// Writes `label` and the tensors to standard error each time this point is reached: in every call of a
/// compiled function, in every turn of a loop, and only in the branch that is taken. Under vmap it shows all
/// lanes at once.
void debug_print(std::string_view label, const std::vector<Tensor>& tensors);

template <std::same_as<Tensor>... Tensors>
void debug_print(std::string_view label, const Tensors&... tensors) {
  debug_print(label, std::vector<Tensor>{tensors...});
}

}  // namespace weft
