#pragma once

#include <weft/graph/module/leaves.h>
#include <weft/graph/module/spread.h>
#include <weft/optim/detail/layout.h>

#include <span>
#include <vector>

// What an optimizer's layout has to do with ranks.
namespace weft::detail {

/// The ranks that `links` average over. Throws for a chain under which they could disagree, even if there is
/// only one, so that a program that runs alone also runs on many.
distributed::Group checked_ranks(std::span<const Link> links, std::span<const Leaf> trained);

/// Whether a link before `link` averages the gradient of `leaf`.
bool is_averaged_before(std::span<const Link> links, size_t link, const Leaf& leaf);

/// The slots that `rule` would make for a parameter, which have types but no elements.
State abstract_slots(const TensorRule& rule, const Leaf& leaf);

/// For each of `trained`, the rank that keeps its sharded slots.
std::vector<int> choose_owners(std::span<const Link> links, std::span<const Leaf> trained, int ranks);

/// Tells `collector` of the slots that are not the same on every rank, for an optimizer at `path`.
void describe_spread(std::span<const Link> links, const OptimizerLayout& layout,
                     std::span<const Tensor> slots, const Path& path, SpreadCollector& collector);

}  // namespace weft::detail
