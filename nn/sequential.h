#pragma once

#include <weft/nn/any.h>

#include <cstdint>
#include <initializer_list>
#include <span>
#include <vector>

namespace weft::nn {

/// Applies its layers in turn. A layer is a module, a function, or a lambda without captures:
///
///     nn::Sequential mlp{nn::Linear(784, 256, rngs), relu, nn::Linear(256, 10, rngs)};
///
/// As in PyTorch, a layer's position is its path, and functions count: `0.weight`, `2.weight`.
/// Negative positions count from the end.
class Sequential {
 public:
  using Layer = Any<Tensor(const Tensor&)>;

  /// An entry of a braced list, which unlike the list's usual entries can be moved from.
  class Listed {
   public:
    template <std::convertible_to<Layer> T>
    Listed(T&& layer) : layer_(std::forward<T>(layer)) {}
    Listed(Tensor (*function)(const Tensor&)) : layer_(function) {}
    template <class Option>
    Listed(Tensor (*)(const Tensor&, Option)) = delete;  // a function with options needs a lambda around it

   private:
    friend Sequential;
    mutable Layer layer_;
  };

  /// With no layers it returns its input.
  Sequential() = default;
  /// A braced list is evaluated from left to right, so every compiler draws the layers' keys in one order.
  Sequential(std::initializer_list<Listed> layers);
  Sequential(Sequential&&) = default;
  Sequential& operator=(Sequential&& other) noexcept;

  Tensor operator()(const Tensor& x) const;

  int64_t size() const;
  /// The layer at `position`, to call or to assign to.
  Layer& operator[](int64_t position) { return layers_[offset_of(position)]; }
  const Layer& operator[](int64_t position) const { return layers_[offset_of(position)]; }
  auto begin() { return layers().begin(); }
  auto end() { return layers().end(); }
  auto begin() const { return layers().begin(); }
  auto end() const { return layers().end(); }

  /// Adds a last layer.
  void push_back(Layer layer);
  /// Puts `layer` before the one at `position`, or last if that is `size()`. The paths of later layers
  /// change.
  void insert(int64_t position, Layer layer);
  /// Takes out the layer at `position` and returns it. The paths of later layers change.
  Layer remove(int64_t position);

 private:
  friend struct detail::ModuleAccess;
  using WeftSelfReflecting = Sequential;
  void weft_walk(detail::Visitor& visitor, const detail::Path& path) const;
  Sequential weft_rebuild(detail::Rebuilder& rebuilder) const;

  std::span<Layer> layers();
  std::span<const Layer> layers() const;
  size_t offset_of(int64_t position) const;

  std::vector<Layer> layers_;
  detail::CaptureMark mark_;
};

}  // namespace weft::nn
