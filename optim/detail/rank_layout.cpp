#include <weft/core/ir/trace.h>
#include <weft/core/ops.h>
#include <weft/optim/detail/ownership.h>
#include <weft/optim/detail/rank_layout.h>

#include <algorithm>

namespace weft::detail {
namespace {

/// Reading and writing an element of a slot takes about as long as this many operations of a matrix product.
constexpr double kOperationsPerElement = 30;

/// A gate that opened on one rank and not on another would leave the first waiting for ever.
void require_ranks_agree_at(std::span<const Link> links, size_t gate, std::span<const Leaf> trained) {
  const auto is_averaged = [&](const Leaf& leaf) { return is_averaged_before(links, gate, leaf); };
  const auto own = std::ranges::find_if_not(trained, is_averaged);
  if (own == trained.end() || (links[gate].accumulates && std::ranges::none_of(trained, is_averaged))) return;
  fail("Optimizer: ", links[gate].name, " would see each rank's own gradient for \"", own->path(),
       "\", so the ranks could disagree; chain average_gradients before it, for every parameter");
}

void require_averaged_once(std::span<const Link> links, size_t link, const Leaf& leaf) {
  if (links[link].averaging && is_averaged_before(links, link, leaf)) {
    fail("Optimizer: the gradient for \"", leaf.path(),
         "\" would be averaged twice; chain average_gradients once");
  }
  if (links[link].is_sharded && !is_averaged_before(links, link, leaf)) {
    fail("Optimizer: ", links[link].name, " is sharded, so it would see only one rank's gradient for \"",
         leaf.path(), "\"; chain average_gradients before it");
  }
}

OwnershipCost cost_of(std::span<const Link> links, const Leaf& leaf) {
  OwnershipCost cost;
  for (const Link& link : links) {
    if (!link.is_sharded || !link.applies_to(leaf)) continue;
    const State slots = abstract_slots(*link.tensor_rule(), leaf);
    for (const auto& [name, slot] : slots) {
      cost.bytes += static_cast<double>(slot.bytes());
      cost.operations += kOperationsPerElement * static_cast<double>(slot.size());
    }
    cost.operations += link.tensor_rule()->operations(leaf.stored().shape());
  }
  return cost;
}

}  // namespace

distributed::Group checked_ranks(std::span<const Link> links, std::span<const Leaf> trained) {
  const auto first = std::ranges::find_if(links, [](const Link& link) { return link.averaging.has_value(); });
  distributed::Group ranks;
  for (size_t i = 0; i < links.size(); ++i) {
    const Link& link = links[i];
    if (link.averaging) {
      if (&link != &*first && link.averaging->group != ranks)
        fail("Optimizer: the chain averages gradients over two groups; give every link the same one");
      ranks = link.averaging->group;
    }
    if (first != links.end() && link.tree_rule() != nullptr && link.tree_rule()->is_gate())
      require_ranks_agree_at(links, i, trained);
    if (!link.averaging && !link.is_sharded) continue;
    for (const Leaf& leaf : trained) {
      if (link.applies_to(leaf)) require_averaged_once(links, i, leaf);
    }
  }
  return ranks;
}

bool is_averaged_before(std::span<const Link> links, size_t link, const Leaf& leaf) {
  return std::ranges::any_of(
      links.first(link), [&](const Link& earlier) { return earlier.averaging && earlier.applies_to(leaf); });
}

State abstract_slots(const TensorRule& rule, const Leaf& leaf) {
  Trace trace(Trace::Kind::staged);
  return rule.init(widened(trace.add_input(type_of(leaf.stored()), leaf.stored().device())));
}

std::vector<int> choose_owners(std::span<const Link> links, std::span<const Leaf> trained, int ranks) {
  if (ranks == 1) return std::vector<int>(trained.size());
  std::vector<OwnershipCost> costs;
  costs.reserve(trained.size());
  for (const Leaf& leaf : trained) costs.push_back(cost_of(links, leaf));
  return balance_owners(costs, ranks);
}

void describe_spread(std::span<const Link> links, const OptimizerLayout& layout,
                     std::span<const Tensor> slots, const Path& path, SpreadCollector& collector) {
  const size_t known = collector.owned.size() + collector.pooled.size();
  for (const auto& [slot_path, type, owner] : layout.sharded_slots)
    collector.owned.push_back({Path(path, slot_path).text(), type, owner});

  for (const OptimizerLayout::TreeStage& stage : layout.tree_stages) {
    if (!links[stage.link].accumulates || stage.is_averaged) continue;
    // Its slots are the count of batches, that of examples, and the mean gradients.
    const size_t batches = stage.slots.first;
    const size_t examples = batches + 1;
    const Tensor weight = where(slots[batches] > 0, slots[examples], 0);
    for (size_t slot = examples; slot < batches + stage.slots.count; ++slot)
      collector.pooled.push_back(
          {Path(path, layout.slots[slot].path).text(), slot == examples ? Tensor() : weight});
  }
  if (collector.owned.size() + collector.pooled.size() > known) collector.ranks = layout.ranks.size();
}

}  // namespace weft::detail
