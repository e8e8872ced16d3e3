#include <weft/core/ops/arithmetic.h>
#include <weft/optim/layout.h>

#include <algorithm>
#include <atomic>
#include <map>

namespace weft::detail {
namespace {

std::atomic<int64_t> last_layout_id = 0;

bool applies_to(const Link& link, const Leaf& leaf) {
  const auto chooses = [&](const Filter& filter) { return filter.matches(leaf); };
  return std::ranges::all_of(link.masks, chooses) && std::ranges::none_of(link.exclusions, chooses);
}

/// A mask may choose only frozen parameters, so that one chain serves for fine-tuning too. One that chooses
/// nothing at all is a typing mistake.
void require_masks_choose(std::span<const Link> links, TreeRef model) {
  if (std::ranges::all_of(links, [](const Link& link) { return link.masks.empty(); })) return;
  const std::vector<Leaf> leaves = leaves_of(model);
  for (const Link& link : links) {
    for (const Filter& mask : link.masks) {
      if (std::ranges::any_of(leaves, [&](const Leaf& leaf) { return mask.matches(leaf); })) continue;
      std::vector<std::string> paths(leaves.size());
      std::ranges::transform(leaves, paths.begin(), &Leaf::path);
      fail("Optimizer: the filter ", mask, " of ", link.name, " chooses nothing; the model has ",
           list_paths(paths));
    }
  }
}

class LayoutBuilder {
 public:
  explicit LayoutBuilder(std::span<const Link> links) : links_(links) {}

  void add_parameter(const Leaf& leaf) {
    const Tensor param = widened(leaf.value());
    OptimizerLayout::Parameter parameter{leaf.path(), type_of(leaf.stored())};
    for (size_t link = 0; link < links_.size(); ++link) {
      const TensorRule* rule = links_[link].tensor_rule();
      if (rule == nullptr || !applies_to(links_[link], leaf)) continue;
      parameter.stages.push_back({link, add_slots(link, leaf.path(), rule->init(param))});
    }
    result_.layout.parameters.push_back(std::move(parameter));
  }

  void add_tree_stage(size_t link, std::span<const Leaf> trained) {
    std::vector<size_t> chosen;
    State params;
    for (size_t i = 0; i < trained.size(); ++i) {
      if (!applies_to(links_[link], trained[i])) continue;
      chosen.push_back(i);
      params.set(trained[i].path(), widened(trained[i].value()));
    }
    if (chosen.empty()) return;
    auto [values, structure] = links_[link].tree_rule()->init(params);
    result_.layout.tree_stages.push_back(
        {link, std::move(chosen), add_slots(link, "", values), std::move(structure)});
  }

  NewLayout finish() {
    result_.layout.id = ++last_layout_id;
    return std::move(result_);
  }

 private:
  /// A path holds the link's name and not its position, so that it survives changes to the rest of the chain.
  OptimizerLayout::SlotRange add_slots(size_t link, const std::string& parameter, const State& values) {
    const OptimizerLayout::SlotRange range{result_.slot_values.size(), values.size()};
    if (values.empty()) return range;
    const std::string& name = links_[link].name;
    const std::string prefix =
        concat("slots.", numbered(name, ++uses_[{name, parameter}]), parameter.empty() ? "" : ".", parameter);
    for (const auto& [slot, value] : values) {
      result_.layout.slots.push_back({link, slot, concat(prefix, slot.empty() ? "" : ".", slot)});
      result_.slot_values.push_back(value);
    }
    return range;
  }

  std::span<const Link> links_;
  std::map<std::pair<std::string, std::string>, int> uses_;  // of a name, for a parameter
  NewLayout result_;
};

}  // namespace

NewLayout lay_out(std::span<const Link> links, TreeRef model, std::span<const Leaf> trained) {
  require_masks_choose(links, model);
  LayoutBuilder builder(links);
  for (const Leaf& leaf : trained) {
    if (!links.empty() &&
        std::ranges::none_of(links, [&](const Link& link) { return applies_to(link, leaf); })) {
      fail("Optimizer: no rule applies to \"", leaf.path(),
           "\", so its gradient would be added to it as it is; use partition, or freeze it with the "
           "Optimizer's filter");
    }
    builder.add_parameter(leaf);
  }
  for (size_t link = 0; link < links.size(); ++link) {
    if (links[link].tree_rule() != nullptr) builder.add_tree_stage(link, trained);
  }
  return builder.finish();
}

Tensor widened(const Tensor& x) { return cast(x, widen_half(x.dtype())); }

}  // namespace weft::detail
