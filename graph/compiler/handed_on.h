#pragma once

#include <weft/core/backend.h>
#include <weft/graph/compiler/program.h>

#include <unordered_map>
#include <vector>

// A branch that leaves a value alone hands its input on as an output. Both branches of such a cond are
// planned to work with the two at one address, so that a variable which changes on few steps is not moved on
// the rest.
namespace weft::detail {

/// The inputs of a cond's branches that either hands on, each with the output that it becomes.
std::vector<Donation> handed_on(const CondAttrs& cond);

/// From each buffer that a cond of `program` writes to the one that it reads and may overwrite, if any.
std::unordered_map<BufferId, BufferId> handed_on_buffers(const Program& program);

}  // namespace weft::detail
