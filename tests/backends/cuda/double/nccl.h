#pragma once

namespace weft::test::gpu {

/// Collectives run as late as they may, which shows a missing wait for their results. Run as early as they
/// may, they show a missing wait for their inputs.
void run_collectives_early(bool is_early);

}  // namespace weft::test::gpu
