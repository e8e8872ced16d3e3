#pragma once

#include <weft/backends/cuda/launch.h>
#include <weft/graph/compiler/plan.h>

namespace weft::detail::cuda {

/// For a step that starts a collective, or awaits one.
Launch prepare_collective(const Step& step, const Target& target);

/// For a run of `plan` that has failed: work queued from now on, which may reuse its memory, waits for the
/// collectives that it left under way.
void let_go_of_collectives(Gpu& gpu, const Plan& plan) noexcept;

}  // namespace weft::detail::cuda
