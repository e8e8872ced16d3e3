#pragma once

#include <weft/core/device.h>
#include <weft/core/dtype.h>
#include <weft/core/error.h>
#include <weft/core/index.h>
#include <weft/core/shape.h>

#include <cstddef>
#include <initializer_list>
#include <iosfwd>
#include <memory>
#include <span>
#include <string>
#include <vector>

namespace weft {
namespace detail {
struct TensorImpl;
struct TensorAccess;
}  // namespace detail

/// An immutable n-dimensional array. Copying one copies a handle.
///
/// Outside `jit` its elements are computed at once. Inside, it has a shape and a dtype but no elements to
/// read.
class Tensor {
 public:
  /// Holds nothing, and throws on any use but assignment and `defined()`.
  Tensor() = default;
  Tensor(const Tensor&) = default;
  Tensor(Tensor&&) = default;
  Tensor& operator=(const Tensor&) & = default;
  Tensor& operator=(Tensor&&) & = default;
  // `x[0] = y` and `weight.value() = y` would change only a temporary. The compiler quotes the next line.
  Tensor& operator=(const Tensor&) && = delete;  // write x = update_slice(x, ...), or variable.assign(y)
  ~Tensor() = default;

  /// False for `Tensor()`, which as an optional argument means "none".
  bool defined() const { return impl_ != nullptr; }

  const Shape& shape() const;
  /// The size of one axis; negative axes count from the end.
  int64_t shape(int axis) const { return shape()[axis]; }
  /// The number of axes.
  int rank() const { return shape().rank(); }
  /// The number of elements.
  int64_t size() const { return shape().elements(); }
  /// The size of the elements as they are stored.
  int64_t bytes() const { return size() * size_of(dtype()); }
  DType dtype() const;
  Device device() const;

  /// The only element, converted to `T`.
  template <Element T = double>
  T item() const {
    require_one_element();
    T value{};
    read_as(dtype_of<T>, &value);
    return value;
  }

  /// The elements in row-major order, converted to `T`.
  template <Element T>
  std::vector<T> to_vector() const {
    // vector<bool> packs its bits, so bools travel as bytes.
    using Stored = std::conditional_t<std::same_as<T, bool>, uint8_t, T>;
    std::vector<Stored> values(static_cast<size_t>(size()));
    read_as(dtype_of<T>, values.data());
    if constexpr (std::same_as<T, bool>) {
      return {values.begin(), values.end()};
    } else {
      return values;
    }
  }

  /// Copies the elements as they are stored into `destination`, which must hold exactly `bytes()`.
  void copy_bytes_to(std::span<std::byte> destination) const;

  /// NumPy's basic indexing: `x[0]`, `x[Slice{1, 3}]`, `x[{Slice{}, -1}]`, `x[{ellipsis, new_axis}]`.
  Tensor operator[](const Index& index) const { return (*this)[{index}]; }
  Tensor operator[](std::initializer_list<Index> indices) const;
  /// The rows that the integer tensor `indices` names: `take(*this, indices, 0)`.
  Tensor operator[](const Tensor& indices) const;

 private:
  friend struct detail::TensorAccess;

  void require_one_element() const;
  void read_as(DType dtype, void* destination) const;

  std::shared_ptr<detail::TensorImpl> impl_;
};

/// The elements in nested brackets, then the dtype and shape. Large tensors show only their edges.
std::string to_string(const Tensor& x);
std::ostream& operator<<(std::ostream& stream, const Tensor& x);

/// `x` on `device`; no copy is made if it is there already.
Tensor to(const Tensor& x, Device device);

}  // namespace weft
