#include <weft/core/backend.h>
#include <weft/core/ops/common.h>

#include <algorithm>

namespace weft {

using namespace detail;

namespace {

Tensor filled(std::string_view op, const Shape& shape, Scalar value, DType dtype, Device device) {
  check_sizes(op, shape);
  return broadcast_to(scalar_tensor(op, value, dtype, device), shape);
}

}  // namespace

Tensor detail::from_values(const void* values, size_t count, DType dtype, const Shape& shape) {
  check_sizes("tensor", shape);
  if (std::cmp_not_equal(count, shape.elements())) {
    fail("tensor: got ", count, " values, but shape ", shape, " holds ", shape.elements(),
         "; pass the values first and then the shape");
  }
  return from_bytes(shape, dtype, std::span(static_cast<const std::byte*>(values), count * size_of(dtype)));
}

Tensor from_bytes(const Shape& shape, DType dtype, FunctionRef<void(std::span<std::byte>)> fill) {
  check_sizes("from_bytes", shape);
  const TensorType type{shape, dtype};
  Tensor host = allocate_tensor(type, Device::cpu());
  const std::span bytes(static_cast<std::byte*>(data_of("from_bytes", host)), type.bytes());
  fill(bytes);
  if (dtype == DType::bool_) {
    // Kernels count on a bool being 0 or 1.
    for (std::byte& flag : bytes) flag = std::min(flag, std::byte{1});
  }

  const Device device = default_device();
  if (device == Device::cpu()) return host;
  Tensor moved = allocate_tensor(type, device);
  backend_of(device).upload(bytes.data(), data_of("from_bytes", moved), type.bytes());
  return moved;
}

Tensor from_bytes(const Shape& shape, DType dtype, std::span<const std::byte> bytes) {
  check_sizes("from_bytes", shape);
  const TensorType type{shape, dtype};
  if (std::ssize(bytes) != type.bytes()) {
    fail("from_bytes: got ", bytes.size(), " bytes, but ", type, " takes exactly ", type.bytes());
  }
  return from_bytes(shape, dtype,
                    [&](std::span<std::byte> stored) { std::ranges::copy(bytes, stored.begin()); });
}

Tensor full(const Shape& shape, Scalar value, std::optional<DType> dtype) {
  return filled("full", shape, value, dtype.value_or(value.natural_dtype()), default_device());
}

Tensor zeros(const Shape& shape, DType dtype) { return filled("zeros", shape, 0, dtype, default_device()); }

Tensor ones(const Shape& shape, DType dtype) { return filled("ones", shape, 1, dtype, default_device()); }

Tensor full_like(const Tensor& x, Scalar value, std::optional<DType> dtype) {
  return filled("full_like", x.shape(), value, dtype.value_or(x.dtype()), x.device());
}

Tensor zeros_like(const Tensor& x, std::optional<DType> dtype) { return full_like(x, 0, dtype); }

Tensor ones_like(const Tensor& x, std::optional<DType> dtype) { return full_like(x, 1, dtype); }

Tensor arange(int64_t stop, DType dtype) { return arange(0, stop, 1, dtype); }

Tensor arange(int64_t start, int64_t stop, int64_t step, DType dtype) {
  if (step == 0) fail("arange: the step is 0; use a positive or a negative one");
  const int64_t count = count_steps(start, stop, step);
  if (count == 0) return zeros({0}, dtype);
  check_sizes("arange", {count});
  // The product may wrap, but the sum lies between the bounds.
  const auto last = static_cast<int64_t>(start + static_cast<uint64_t>(count - 1) * step);
  if (!is_floating(dtype)) {
    for (const int64_t end : {start, last}) scalar_tensor("arange", end, dtype, default_device());
  }

  const bool is_small = std::in_range<int32_t>(count) && std::in_range<int32_t>(start) &&
                        std::in_range<int32_t>(last) && std::in_range<int32_t>(step);
  const Tensor steps = iota(count, is_small ? DType::i32 : DType::i64, default_device());
  return cast(start == 0 && step == 1 ? steps : steps * step + start, dtype);
}

Tensor linspace(double start, double stop, int64_t count, DType dtype) {
  if (count < 0) fail("linspace: the count is ", count, ", but must be 0 or more");
  const Tensor position = arange(count, DType::f64);
  const double spacing = (stop - start) / static_cast<double>(std::max<int64_t>(count - 1, 1));
  return cast(where(position == std::max<int64_t>(count - 1, 1), stop, start + position * spacing), dtype);
}

Tensor eye(int64_t size, DType dtype) {
  check_sizes("eye", {size, size});
  return one_hot(arange(size), size, dtype);
}

}  // namespace weft
