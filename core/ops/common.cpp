#include <weft/core/backend.h>
#include <weft/core/elements.h>
#include <weft/core/ops/common.h>

#include <array>
#include <cmath>

namespace weft::detail {
namespace {

/// The value as an integer that `dtype` holds exactly.
int64_t exact_integer(std::string_view op, Scalar value, DType dtype) {
  const bool is_real = is_floating(value.natural_dtype());
  const int64_t integer = is_real ? convert_element<int64_t>(value.real()) : value.integer();
  const bool fits = with_element_type(
      dtype, [&]<class T>() { return convert_element<int64_t>(convert_element<T>(integer)) == integer; });
  if (!fits || (is_real && (static_cast<double>(integer) != value.real() || value.real() >= 0x1p63))) {
    fail(op, ": the number ", is_real ? concat(value.real()) : concat(integer), " does not fit in ", dtype,
         "; use a dtype that holds it");
  }
  return integer;
}

DType dtype_beside(DType tensor, const Scalar& number) {
  const DType natural = number.natural_dtype();
  const bool is_too_narrow = tensor == DType::bool_ || (is_floating(natural) && !is_floating(tensor));
  return is_too_narrow ? natural : tensor;
}

}  // namespace

Tensor scalar_tensor(std::string_view op, Scalar value, DType dtype, Device device) {
  alignas(8) std::array<std::byte, 8> stored{};
  if (is_floating(dtype)) {
    const double real = value.real();
    convert_elements(&real, DType::f64, stored.data(), dtype, 1);
  } else {
    const int64_t integer = exact_integer(op, value, dtype);
    convert_elements(&integer, DType::i64, stored.data(), dtype, 1);
  }
  Tensor scalar = allocate_tensor({{}, dtype}, device);
  backend_of(device).upload(stored.data(), data_of(op, scalar), size_of(dtype));
  return scalar;
}

Tensor wide_scalar(Scalar value, const Tensor& x) {
  return scalar_tensor("scalar", value, widen_half(x.dtype()), x.device());
}

Tensor iota(int64_t count, DType dtype, Device device) {
  const DeviceScope scope(device);
  return emit(Op::iota, {}, IotaAttrs{count, dtype});
}

DType result_dtype(Operand a, Operand b) {
  if (a.tensor() != nullptr && b.tensor() != nullptr)
    return promote(a.tensor()->dtype(), b.tensor()->dtype());
  if (a.tensor() != nullptr) return dtype_beside(a.tensor()->dtype(), b.scalar());
  if (b.tensor() != nullptr) return dtype_beside(b.tensor()->dtype(), a.scalar());
  return promote(a.scalar().natural_dtype(), b.scalar().natural_dtype());
}

Tensor to_tensor(std::string_view op, Operand operand, DType dtype, Device device) {
  return operand.tensor() != nullptr ? cast(*operand.tensor(), dtype)
                                     : scalar_tensor(op, operand.scalar(), dtype, device);
}

Tensor to_update(std::string_view op, const Tensor& x, Operand update, const Shape& shape) {
  if (const Tensor* given = update.tensor()) {
    if (promote(given->dtype(), x.dtype()) != x.dtype()) {
      fail(op, ": the update is ", type_of(*given), ", which ", type_of(x), " cannot hold; cast it to ",
           x.dtype());
    }
    if (!broadcasts_to(given->shape(), shape)) {
      fail(op, ": the update has shape ", given->shape(), ", but must broadcast to ", shape);
    }
  }
  return broadcast_to(to_tensor(op, update, x.dtype(), x.device()), shape);
}

Tensor emit_binary(Op op, Operand a, Operand b, DType dtype) {
  const Tensor* either = a.tensor() != nullptr ? a.tensor() : b.tensor();
  const Device device = either != nullptr ? either->device() : default_device();
  const std::string_view name = def_of(op).name;
  return emit(op, {to_tensor(name, a, dtype, device), to_tensor(name, b, dtype, device)});
}

Tensor to_indices(std::string_view op, std::string_view role, const Tensor& indices) {
  if (!is_integer(indices.dtype())) {
    fail(op, ": ", role, " are ", type_of(indices), ", but must be integers; ",
         indices.dtype() == DType::bool_
             ? "apply a mask with where(mask, x, 0), or cast bools that mean 0 and 1"
             : "use cast(x, DType::i32)");
  }
  return cast(indices, promote(indices.dtype(), DType::i32));
}

TensorTypes infer_broadcast(std::string_view name, TypeSpan inputs, const Attrs& /*attrs*/) {
  Shape shape = inputs.front().shape;
  for (const TensorType& input : inputs.subspan(1)) shape = broadcast_shapes(name, shape, input.shape);
  return {{shape, inputs.back().dtype}};
}

TensorTypes infer_like_first(std::string_view /*name*/, TypeSpan inputs, const Attrs& /*attrs*/) {
  return {inputs.front()};
}

}  // namespace weft::detail
