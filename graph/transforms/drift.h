#pragma once

#include <weft/graph/transforms/staging.h>

#include <optional>
#include <string>

namespace weft::detail {

/// How `fresh` differs from an earlier trace of the same call, if replaying that would now be wrong.
std::optional<std::string> find_drift(const Graph& graph, const Bindings& bindings,
                                      const StagedFunction& fresh);

}  // namespace weft::detail
