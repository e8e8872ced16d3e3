#pragma once

#include <weft/optim/detail/layout.h>

#include <span>
#include <vector>

namespace weft::detail {

/// Everything that an update changes, in the order of its layout.
struct OptimizerValues {
  std::vector<Tensor> params;
  std::vector<Tensor> slots;
  Tensor count;
};

/// The values after one update with `grads`, which are in the order of the parameters. It assigns to nothing.
/// An undefined `examples` stands for 1.
OptimizerValues run_chain(std::span<const Link> links, const OptimizerLayout& layout, OptimizerValues values,
                          std::vector<Tensor> grads, const Tensor& examples);

}  // namespace weft::detail
