#pragma once

#include <weft/core/ir/graph.h>
#include <weft/graph/module/leaves.h>

#include <memory>
#include <span>
#include <string>
#include <vector>

// The tensors of an abstract model. To a trace they are like any others, but in place of elements each has a
// graph that would compute them.
namespace weft::detail {

/// Stands for one output of `recipe`. Asking for its elements throws an error that names `path`.
Tensor defer(std::shared_ptr<const Closure> recipe, size_t output, Device device, std::string path);

bool is_deferred(const Tensor& tensor);

/// The values that the deferred `leaves` stand for. No other part of their recipes runs.
std::vector<Tensor> compute_deferred(std::span<const Leaf* const> leaves);

}  // namespace weft::detail
