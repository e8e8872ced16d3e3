#pragma once

#include <weft/graph/module/filter.h>
#include <weft/graph/module/reflect.h>

#include <concepts>
#include <vector>

// Copies of a tree on another device or in another precision. Like `clone`, they have variables of their own
// and keep the ties within the tree. Make the optimizer and compiled functions' captures from the copy.
namespace weft {
namespace detail {

class DeviceMover final : public Rebuilder {
 public:
  explicit DeviceMover(Device device) : device_(device) {}
  Tensor tensor(const Tensor& original) override;

 private:
  Tie first_copy(const Variable& original) override;

  Device device_;
};

class LeafCaster final : public Rebuilder {
 public:
  LeafCaster(TreeRef tree, DType dtype, const Filter& filter);
  Tensor tensor(const Tensor& original) override;

 private:
  Tie first_copy(const Variable& original) override;
  Tensor converted(const Tensor& stored, const Tensor& value) const;

  DType dtype_;
  std::vector<const Tensor*> chosen_;  // where each leaf to cast is stored; sorted
};

}  // namespace detail

/// A copy of `tree` with every variable and tensor on `device`: `model = to(model, Device::cuda())`.
template <class Tree>
  requires(!std::convertible_to<Tree, Tensor>)
[[nodiscard]] auto to(const Tree& tree, Device device) {
  detail::DeviceMover mover(device);
  return detail::rebuild(tree, mover);
}

/// A copy of `model` in which the floating-point leaves that `filter` chooses have the float type `dtype`.
/// Integers, such as random streams, stay as they are. So by default do running statistics, whose small
/// updates 16 bits would round away. Inside `grad`, gradients reach the original through the copy.
template <class Model>
  requires(!std::convertible_to<Model, Tensor>)
[[nodiscard]] auto cast(const Model& model, DType dtype, const Filter& filter = !of<BatchStat>) {
  detail::LeafCaster caster(detail::tree_ref(model), dtype, filter);
  return detail::rebuild(model, caster);
}

}  // namespace weft
