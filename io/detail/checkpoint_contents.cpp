#include <weft/distributed/agreement.h>
#include <weft/graph/module/spread.h>
#include <weft/graph/module/tally.h>
#include <weft/io/detail/checkpoint_contents.h>

#include <map>

namespace weft::detail {
namespace {

/// All the parts as one tree, so that a variable that two of them share is one leaf.
TreeRef whole_tree(const io::CheckpointParts& parts) {
  return {&parts, [](const void* object, Visitor& visitor, const Path& path) {
            for (const auto& part : parts_of(*static_cast<const io::CheckpointParts*>(object))) {
              part.tree.walk(visitor, part.name.empty() ? path : Path(path, part.name));
            }
          }};
}

/// Otherwise the ranks would send each other tensors that do not fit.
void require_same_leaves(const std::vector<CheckpointLeaf>& leaves, const distributed::Group& group) {
  if (group.size() == 1) return;
  std::vector<std::string> lines;
  lines.reserve(leaves.size());
  for (const CheckpointLeaf& leaf : leaves) {
    lines.push_back(concat('"', leaf.leaf.path(), "\" as ", leaf.type,
                           leaf.owner ? concat(" on rank ", *leaf.owner) : ""));
  }
  require_same_on_all_ranks("checkpoint", "parts", lines, "build and name them alike on every rank", group);
}

}  // namespace

std::vector<CheckpointLeaf> checkpoint_leaves(const io::CheckpointParts& parts,
                                              const distributed::Group& group) {
  SpreadCollector spread;
  whole_tree(parts).walk(spread);
  if (spread.ranks > 1 && spread.ranks != group.size()) {
    fail("an optimizer's state is spread over ", spread.ranks,
         " ranks; give the checkpoint their group, and make the call on all of them");
  }

  // Owned leaves go last, so that every rank has the same order.
  std::vector<CheckpointLeaf> owned;
  std::map<std::string, size_t> owned_positions;
  for (const auto& [path, type, owner] : spread.owned) {
    owned_positions.emplace(path, owned.size());
    owned.push_back({.leaf = {.sites = {{path}}}, .type = type, .owner = owner});
  }
  std::map<std::string, Tensor> weights;
  for (const auto& [path, weight] : spread.pooled) weights.emplace(path, weight);

  std::vector<CheckpointLeaf> leaves;
  for (const Leaf& leaf : leaves_of(whole_tree(parts))) {
    if (const auto position = owned_positions.find(leaf.path()); position != owned_positions.end()) {
      owned[position->second].leaf = leaf;
      continue;
    }
    const auto pooled = weights.find(leaf.path());
    const Tensor weight = pooled != weights.end() ? pooled->second : Tensor();
    const bool is_summed = pooled != weights.end() ? !weight.defined() : leaf.is_chosen_by(of<Tally>);
    leaves.push_back(
        {.leaf = leaf, .type = type_of(leaf.stored()), .is_summed = is_summed, .weight = weight});
  }
  leaves.insert(leaves.end(), owned.begin(), owned.end());
  require_same_leaves(leaves, group);
  return leaves;
}

std::string copy_name(int rank, const std::string& path) { return concat(kCopyPrefix, rank, "__.", path); }

}  // namespace weft::detail
