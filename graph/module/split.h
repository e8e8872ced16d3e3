#pragma once

#include <weft/graph/module/filter.h>
#include <weft/graph/module/reflect.h>
#include <weft/graph/module/state.h>

#include <array>
#include <memory>
#include <span>
#include <tuple>

// Between a model and its tensors. Tensors are immutable, so none of these copies any elements.
namespace weft {
namespace detail {

State state_of(TreeRef tree, const Filter& filter);
int64_t count_elements(TreeRef tree, const Filter& filter);
void partition(TreeRef tree, std::span<const Filter> filters, std::span<State> parts);
void fill_skeleton(TreeRef skeleton, std::span<const State* const> parts);
/// Shows `visitor` the structure of `skeleton` as plain facts, with no leaves.
void walk_skeleton(TreeRef skeleton, Visitor& visitor, const Path& path);

/// Rebuilds a tree with leaves that have a shape and a dtype but no elements.
class SkeletonBuilder : public Rebuilder {
 public:
  Tensor tensor(const Tensor& original) override;

 protected:
  Tie first_copy(const Variable& original) override;
};

/// Copies a skeleton without reading its cells through a transform, which would take them for captures.
class SkeletonCopier final : public SkeletonBuilder {
 public:
  ModeFlag mode(const ModeFlag& original) override;
};

}  // namespace detail

/// A copy with variables of its own. Ties within `model` are kept; ties to anything outside it are not.
template <class T>
auto clone(const T& model) {
  detail::Rebuilder rebuilder;
  return detail::rebuild(model, rebuilder);
}

/// The current values of the leaves that `filter` chooses.
template <class T>
State state(const T& model, const Filter& filter = everything) {
  return detail::state_of(detail::tree_ref(model), filter);
}

/// The number of elements in the leaves that `filter` chooses; tied ones count once.
template <class T>
int64_t count_params(const T& model, const Filter& filter = of<Param>) {
  return detail::count_elements(detail::tree_ref(model), filter);
}

/// Everything about a model but the elements of its tensors: plain fields, ties, modes, shapes and dtypes.
template <class T>
class Structure {
 public:
  template <class Model>
    requires std::same_as<detail::Owned<Model>, T>
  explicit Structure(const Model& model) {
    detail::SkeletonBuilder builder;
    skeleton_ = std::make_shared<const T>(detail::rebuild(model, builder));
  }

 private:
  friend struct detail::ModuleAccess;
  using WeftSelfReflecting = Structure;
  void weft_walk(detail::Visitor& visitor, const detail::Path& path) const {
    detail::walk_skeleton(detail::tree_ref(*skeleton_), visitor, path);
  }
  Structure weft_rebuild(detail::Rebuilder& /*rebuilder*/) const { return *this; }

  template <class Model, std::same_as<State>... States>
  friend Model merge(const Structure<Model>& structure, const States&... states);

  std::shared_ptr<const T> skeleton_;
};

/// The model's `Structure` and one `State` per filter, or a single one if no filter is given.
/// Each leaf goes to the first filter that chooses it, and some filter must: end with `everything`.
template <class T, std::convertible_to<Filter>... Filters>
auto split(const T& model, const Filters&... filters) {
  if constexpr (sizeof...(Filters) == 0) {
    return split(model, everything);
  } else {
    std::array<State, sizeof...(Filters)> parts;
    detail::partition(detail::tree_ref(model), std::array<Filter, sizeof...(Filters)>{filters...}, parts);
    return std::apply(
        [&](auto&... part) { return std::tuple(Structure<detail::Owned<T>>(model), std::move(part)...); },
        parts);
  }
}

/// A new model, with variables of its own. Together the states must hold every leaf, and nothing else.
template <class T, std::same_as<State>... States>
T merge(const Structure<T>& structure, const States&... states) {
  detail::SkeletonCopier copier;
  T model = detail::rebuild(*structure.skeleton_, copier);
  detail::fill_skeleton(detail::tree_ref(model), std::array<const State*, sizeof...(States)>{&states...});
  return model;
}

}  // namespace weft
