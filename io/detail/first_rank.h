#pragma once

#include <weft/core/function_ref.h>
#include <weft/distributed/group.h>

#include <optional>
#include <string>

namespace weft::detail {

/// Runs `work` on rank 0 alone, and gives every rank its result. If it throws, the others throw an `Error`
/// with the same message, so that all can recover alike.
std::optional<std::string> ask_first_rank(const distributed::Group& group,
                                          FunctionRef<std::optional<std::string>()> work);

/// The same, for work that has no result.
void on_first_rank(const distributed::Group& group, FunctionRef<void()> work);

}  // namespace weft::detail
