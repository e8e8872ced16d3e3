#pragma once

#include <weft/core/function_ref.h>
#include <weft/core/scalar.h>
#include <weft/core/tensor.h>

#include <optional>
#include <span>
#include <vector>

// New tensors lie on the default device, except that `..._like` follow their argument.
namespace weft {
namespace detail {
Tensor from_values(const void* values, size_t count, DType dtype, const Shape& shape);
}

/// A copy of `values` in row-major order: `tensor<float>({1, 2, 3, 4}, {2, 2})`.
template <Element T>
Tensor tensor(std::span<const T> values, const Shape& shape) {
  return detail::from_values(values.data(), values.size(), dtype_of<T>, shape);
}
template <Element T>
Tensor tensor(std::initializer_list<T> values, const Shape& shape) {
  return tensor(std::span(values.begin(), values.size()), shape);
}
template <Element T>
Tensor tensor(const std::vector<T>& values, const Shape& shape) {
  if constexpr (std::same_as<T, bool>) {
    const std::vector<uint8_t> bytes(values.begin(), values.end());
    return detail::from_values(bytes.data(), bytes.size(), DType::bool_, shape);
  } else {
    return tensor(std::span<const T>(values), shape);
  }
}

/// A copy of `values`, with one axis.
template <Element T>
Tensor tensor(std::initializer_list<T> values) {
  return tensor(values, {static_cast<int64_t>(values.size())});
}
template <Element T>
Tensor tensor(const std::vector<T>& values) {
  return tensor(values, {static_cast<int64_t>(values.size())});
}

/// A tensor whose stored bytes `fill`, any callable, writes, with no copy in between on the CPU.
Tensor from_bytes(const Shape& shape, DType dtype, detail::FunctionRef<void(std::span<std::byte>)> fill);
/// A copy of `bytes`, which are little-endian elements in row-major order.
Tensor from_bytes(const Shape& shape, DType dtype, std::span<const std::byte> bytes);

/// `value` everywhere. The dtype defaults to bool, i32 or f32, after the C++ type of `value`.
Tensor full(const Shape& shape, Scalar value, std::optional<DType> dtype = {});
Tensor zeros(const Shape& shape, DType dtype = DType::f32);
Tensor ones(const Shape& shape, DType dtype = DType::f32);

/// These have the shape of `x`, and by default its dtype.
Tensor full_like(const Tensor& x, Scalar value, std::optional<DType> dtype = {});
Tensor zeros_like(const Tensor& x, std::optional<DType> dtype = {});
Tensor ones_like(const Tensor& x, std::optional<DType> dtype = {});

/// 0, 1, ... below `stop`.
Tensor arange(int64_t stop, DType dtype = DType::i32);
/// `start`, `start + step`, ... short of `stop`.
Tensor arange(int64_t start, int64_t stop, int64_t step = 1, DType dtype = DType::i32);
template <class... Args>
  requires(std::floating_point<Args> || ...)
Tensor arange(Args...) = delete;  // arange counts in integers: use linspace, or scale its result
/// `count` evenly spaced values, both ends included.
Tensor linspace(double start, double stop, int64_t count, DType dtype = DType::f32);
/// The identity matrix.
Tensor eye(int64_t size, DType dtype = DType::f32);

}  // namespace weft
