#pragma once

#include <weft/core/elements.h>
#include <weft/core/tensor_impl.h>

#include <cstddef>
#include <cstdint>
#include <cstring>
#include <span>
#include <vector>

namespace weft::detail::reference {

/// A dense row-major value. Kernels read its elements as `double` or `int64_t`, which between them hold every
/// dtype exactly, and it rounds or wraps what they write.
class Array {
 public:
  Array() = default;
  /// All zeros.
  explicit Array(const TensorType& type) : type_(type), bytes_(static_cast<size_t>(type.bytes())) {}
  Array(const TensorType& type, const void* elements);

  const Shape& shape() const { return type_.shape; }
  DType dtype() const { return type_.dtype; }
  int64_t size() const { return type_.shape.elements(); }
  const std::byte* data() const { return bytes_.data(); }

  template <class Number>
  Number get(int64_t position) const {
    return with_element_type(dtype(), [&]<class Stored>() {
      Stored element{};
      std::memcpy(&element, address(position), sizeof(Stored));
      return convert_element<Number>(element);
    });
  }

  template <class Number>
  void set(int64_t position, Number value) {
    with_element_type(dtype(), [&]<class Stored>() {
      const auto element = convert_element<Stored>(value);
      std::memcpy(address(position), &element, sizeof(Stored));
    });
  }

  /// Copies one element bit for bit from an array of the same dtype.
  void copy_element(int64_t position, const Array& source, int64_t source_position);
  void copy_to(void* destination) const;

 private:
  const std::byte* address(int64_t position) const { return bytes_.data() + position * size_of(dtype()); }
  std::byte* address(int64_t position) { return bytes_.data() + position * size_of(dtype()); }

  TensorType type_;
  std::vector<std::byte> bytes_;
};

/// Calls `f.template operator()<Number>()` with the type that `dtype` is computed in.
template <class F>
auto with_number_type(DType dtype, const F& f) {
  return is_floating(dtype) ? f.template operator()<double>() : f.template operator()<int64_t>();
}

/// Sums and products that wrap on integers, where C++'s would be undefined.
inline double plus(double a, double b) { return a + b; }
inline double times(double a, double b) { return a * b; }
inline int64_t plus(int64_t a, int64_t b) {
  return static_cast<int64_t>(static_cast<uint64_t>(a) + static_cast<uint64_t>(b));
}
inline int64_t times(int64_t a, int64_t b) {
  return static_cast<int64_t>(static_cast<uint64_t>(a) * static_cast<uint64_t>(b));
}

/// The larger and the smaller of two numbers, or NaN if either is.
template <class Number>
Number larger(Number a, Number b) {
  return a != a || a > b ? a : b;
}
template <class Number>
Number smaller(Number a, Number b) {
  return a != a || a < b ? a : b;
}

/// Row-major positions within an array.
using Positions = std::vector<int64_t>;

/// How far apart neighbours along each axis lie in a row-major array.
Shape strides_of(const Shape& shape);

/// `start + index . strides` for each index of `shape`, in row-major order.
Positions strided_positions(const Shape& shape, const Shape& strides, int64_t start = 0);

/// For each element of `to`, the element of `from` that broadcasting puts there.
Positions broadcast_positions(const Shape& from, const Shape& to);

/// The elements of `x` at `positions`, as an array of `shape`.
Array pick(const Array& x, std::span<const int64_t> positions, const Shape& shape);

Array broadcast(const Array& x, const Shape& shape);

}  // namespace weft::detail::reference
