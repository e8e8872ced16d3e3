#include <weft/core/ir/trace.h>
#include <weft/distributed/agreement.h>
#include <weft/distributed/collectives.h>
#include <weft/graph/module/cell.h>
#include <weft/graph/module/leaves.h>

#include <unordered_map>

namespace weft::detail {
namespace {

/// A line for each thing in a tree that must be the same on all ranks. Leaves come first: a size that differs
/// is easier to place by the weight that it shapes.
class Outline final : public Visitor {
 public:
  explicit Outline(TreeRef tree) {
    tree.walk(*this);
    lines.insert(lines.end(), fields_.begin(), fields_.end());
  }

  void variable(const Variable& variable, const Path& path) override {
    const VariableCell* cell = VariableAccess::cell(variable).get();
    const auto [first, is_new] = first_paths_.try_emplace(cell, quoted(path));
    lines.push_back(
        concat(quoted(path), is_new ? concat(" as ", type_of(cell->value)) : " tied to " + first->second));
  }
  void tensor(const Tensor& tensor, const Path& path) override {
    if (tensor.defined()) lines.push_back(concat(quoted(path), " as ", type_of(tensor)));
  }
  // Other integers are addresses and devices, which may differ, or lengths, which show in the paths.
  void integer(std::string_view what, int64_t value, const Path& path) override {
    if (what == "value" || what == "size") add_field(path, value);
  }
  void real(double value, const Path& path) override { add_field(path, value); }
  void text(std::string_view value, const Path& path) override { add_field(path, concat('"', value, '"')); }

  std::vector<std::string> lines;

 private:
  static std::string quoted(const Path& path) { return concat('"', path.text(), '"'); }
  void add_field(const Path& path, const auto& value) {
    fields_.push_back(concat(quoted(path), " = ", value));
  }

  std::vector<std::string> fields_;
  std::unordered_map<const VariableCell*, std::string> first_paths_;
};

}  // namespace

void broadcast_tree(TreeRef tree, const distributed::Group& group, int root) {
  require_rank("broadcast", root, group);
  if (Trace::current() != nullptr)
    fail("broadcast: a whole tree is broadcast between steps; call this outside jit and grad");
  if (group.size() == 1) return;
  require_same_on_all_ranks("broadcast", "models", Outline(tree).lines, "build the same model on every rank",
                            group);

  // Leaf by leaf, so that no rank ever holds two models.
  for (const Leaf& leaf : leaves_of(tree)) {
    Tensor value = distributed::broadcast(leaf.value(), group, root);
    if (leaf.field != nullptr) {
      *const_cast<Tensor*>(leaf.field) = std::move(value);  // the public function takes no const tree
    } else {
      leaf.variable()->assign(std::move(value));
    }
  }
}

}  // namespace weft::detail
