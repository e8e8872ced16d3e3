#include <weft/graph/module/cell.h>
#include <weft/graph/module/leaves.h>
#include <weft/graph/module/split.h>
#include <weft/graph/module/update.h>

#include <algorithm>
#include <unordered_map>

namespace weft::detail {
namespace {

/// Passes a walk on, with each leaf replaced by plain facts about it.
class LeafDescriber final : public Visitor {
 public:
  explicit LeafDescriber(Visitor& target) : target_(target) {}

  void variable(const Variable& variable, const Path& path) override {
    const VariableCell& cell = *VariableAccess::cell(variable);
    shared(&cell, path);
    tensor(cell.value, path);
  }
  void tensor(const Tensor& tensor, const Path& path) override {
    target_.integer("dtype", tensor.defined() ? static_cast<int64_t>(tensor.dtype()) : -1, path);
    if (tensor.defined()) walk_plain(tensor.shape(), target_, path);
  }
  void mode(const ModeFlag& flag, const Path& path) override {
    target_.integer("mode", static_cast<int64_t>(ModeAccess::cell(flag)->mode), path);
  }
  void shared(const void* object, const Path& path) override {
    target_.integer("tie", seen_.try_emplace(object, std::ssize(seen_)).first->second, path);
  }
  void integer(std::string_view what, int64_t value, const Path& path) override {
    target_.integer(what, value, path);
  }
  void real(double value, const Path& path) override { target_.real(value, path); }
  void text(std::string_view value, const Path& path) override { target_.text(value, path); }
  void opaque(const StaticValue& value, const Path& path) override { target_.opaque(value, path); }
  void held_type(const std::type_info& type, const Path& path) override { target_.held_type(type, path); }

 private:
  Visitor& target_;
  std::unordered_map<const void*, int64_t> seen_;
};

}  // namespace

State state_of(TreeRef tree, const Filter& filter) {
  State state;
  for (const Leaf& leaf : leaves_of(tree)) {
    if (leaf.is_chosen_by(filter)) leaf.add_to(state, leaf.value());
  }
  return state;
}

int64_t count_elements(TreeRef tree, const Filter& filter) {
  int64_t count = 0;
  for (const Leaf& leaf : leaves_of(tree)) count += leaf.is_chosen_by(filter) ? leaf.stored().size() : 0;
  return count;
}

void partition(TreeRef tree, std::span<const Filter> filters, std::span<State> parts) {
  for (const Leaf& leaf : leaves_of(tree)) {
    const auto first =
        std::ranges::find_if(filters, [&](const Filter& filter) { return leaf.is_chosen_by(filter); });
    if (first == filters.end()) {
      fail("split: none of ", join(filters), " selects \"", leaf.path(),
           "\"; end the filters with everything");
    }
    leaf.add_to(parts[first - filters.begin()], leaf.value());
  }
}

void fill_skeleton(TreeRef skeleton, std::span<const State* const> parts) {
  State whole;
  for (const State* part : parts) {
    for (const auto& [path, value] : *part) {
      if (whole.contains(path)) fail("merge: \"", path, "\" is in two of the states; pass each leaf once");
      whole.set(path, value);
    }
  }
  load_into("merge", skeleton, whole, {.required = everything});
}

void walk_skeleton(TreeRef skeleton, Visitor& visitor, const Path& path) {
  LeafDescriber describer(visitor);
  skeleton.walk(describer, path);
}

Tensor SkeletonBuilder::tensor(const Tensor& original) {
  return original.defined() ? TensorAccess::make({type_of(original), original.device()}) : original;
}

Tie SkeletonBuilder::first_copy(const Variable& original) {
  return VariableAccess::make(tensor(VariableAccess::cell(original)->value));
}

ModeFlag SkeletonCopier::mode(const ModeFlag& original) { return ModeFlag(ModeAccess::cell(original)->mode); }

}  // namespace weft::detail
