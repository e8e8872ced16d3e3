#include <weft/graph/module/cell.h>
#include <weft/graph/module/leaves.h>

#include <unordered_map>

namespace weft::detail {
namespace {

class LeafCollector final : public Visitor {
 public:
  std::vector<Leaf> leaves;

  void variable(const Variable& variable, const Path& path) override {
    const auto [known, is_new] = positions_.try_emplace(VariableAccess::cell(variable).get(), leaves.size());
    if (is_new) leaves.emplace_back();
    leaves[known->second].sites.push_back({path.text(), &variable});
  }

  void tensor(const Tensor& tensor, const Path& path) override {
    if (!tensor.defined()) return;
    const auto [known, is_new] = positions_.try_emplace(&tensor, leaves.size());
    if (is_new) leaves.push_back({.field = &tensor});
    leaves[known->second].sites.push_back({path.text()});
  }

 private:
  std::unordered_map<const void*, size_t> positions_;
};

}  // namespace

const Tensor& Leaf::stored() const {
  return field != nullptr ? *field : VariableAccess::cell(*variable())->value;
}

void Leaf::add_to(State& state, Tensor value) const {
  for (const Site& site : sites) {
    if (state.contains(site.path)) {
      fail("module: two leaves have the path \"", site.path, "\"; rename the map key that contains a dot");
    }
  }
  state.set(path(), std::move(value));
  for (const Site& site : std::span(sites).subspan(1)) state.add_alias(site.path, path());
}

std::vector<Leaf> leaves_of(TreeRef tree) {
  LeafCollector collector;
  tree.walk(collector);
  return std::move(collector.leaves);
}

std::vector<Leaf> trainable_leaves(std::string_view op, TreeRef tree, const Filter& filter) {
  std::vector<Leaf> chosen;
  std::vector<std::string> passed_over;
  for (Leaf& leaf : leaves_of(tree)) {
    if (!leaf.is_chosen_by(of<Param>)) continue;
    if (!leaf.is_chosen_by(filter)) {
      passed_over.push_back(leaf.path());
    } else if (is_floating(leaf.stored().dtype())) {
      chosen.push_back(std::move(leaf));
    } else {
      fail(op, ": the parameter \"", leaf.path(), "\" is ", type_of(leaf.stored()),
           ", but only floats have gradients; make it a float, or leave it out with a filter");
    }
  }
  if (!chosen.empty()) return chosen;
  if (passed_over.empty()) fail(op, ": the model has no Param to train; a plain Tensor field is not one");
  fail(op, ": the filter ", filter, " selects no Param to train; the model has ", list_paths(passed_over));
}

bool have_same_bytes(const Tensor& a, const Tensor& b) {
  if (&impl_of(a) == &impl_of(b)) return true;
  std::vector<std::byte> bytes_of_a(a.bytes());
  std::vector<std::byte> bytes_of_b(b.bytes());
  a.copy_bytes_to(bytes_of_a);
  b.copy_bytes_to(bytes_of_b);
  return bytes_of_a == bytes_of_b;
}

std::string list_paths(const std::vector<std::string>& paths) {
  constexpr size_t kMostListed = 8;
  if (paths.empty()) return "none";
  const std::string listed =
      concat('"', join(std::span(paths).first(std::min(paths.size(), kMostListed)), "\", \""), '"');
  return paths.size() <= kMostListed ? listed : concat(listed, " and ", paths.size() - kMostListed, " more");
}

}  // namespace weft::detail
