#include <weft/core/backend.h>
#include <weft/core/elements.h>
#include <weft/core/ir/trace.h>
#include <weft/core/ops/creation.h>
#include <weft/core/tensor.h>

#include <algorithm>

namespace weft {
namespace detail {

std::string to_string(const TensorType& type) { return concat(type.dtype, type.shape); }

void TensorAccess::fail_undefined() {
  fail(
      "tensor: this Tensor is undefined: it was default-constructed or moved from; assign a value to it "
      "first");
}

Tensor allocate_tensor(const TensorType& type, Device device) {
  return TensorAccess::make({type, device, backend_of(device).allocate(type.bytes())});
}

void* data_of(std::string_view op, const Tensor& tensor) {
  const TensorImpl& impl = impl_of(tensor);
  if (impl.buffer) return impl.buffer->data();
  Trace::require_in_scope(op, tensor);
  fail(op, ": this ", impl.type, " tensor is being traced by jit, so it has no elements yet; ",
       "return it from the compiled function and use it outside");
}

}  // namespace detail

const Shape& Tensor::shape() const { return detail::type_of(*this).shape; }

DType Tensor::dtype() const { return detail::type_of(*this).dtype; }

Device Tensor::device() const { return detail::impl_of(*this).device; }

void Tensor::copy_bytes_to(std::span<std::byte> destination) const {
  if (std::ssize(destination) != bytes()) {
    fail("copy_bytes_to: the destination holds ", destination.size(), " bytes, but ", detail::type_of(*this),
         " needs exactly ", bytes());
  }
  detail::backend_of(device()).download(detail::data_of("copy_bytes_to", *this), destination.data(), bytes());
}

void Tensor::require_one_element() const {
  if (size() != 1) {
    fail("item: a tensor of shape ", shape(), " has ", size(),
         " elements, not 1; reduce it or use to_vector");
  }
}

void Tensor::read_as(DType dtype, void* destination) const {
  const void* source = detail::data_of("reading a tensor", *this);
  detail::Backend& backend = detail::backend_of(device());
  if (dtype == this->dtype()) {
    backend.download(source, destination, bytes());
    return;
  }
  const detail::HostBlock stored(bytes());
  backend.download(source, stored.data(), bytes());
  detail::convert_elements(stored.data(), this->dtype(), destination, dtype, size());
}

Tensor to(const Tensor& x, Device device) {
  if (x.device() == device) return x;
  if (const detail::Trace* trace = detail::Trace::current(); trace != nullptr && trace->find(x)) {
    fail("to: cannot move ", detail::type_of(x), " from ", x.device(), " to ", device,
         " inside jit or grad; move it before the call");
  }
  const DeviceScope scope(device);
  return from_bytes(x.shape(), x.dtype(), [&](std::span<std::byte> bytes) { x.copy_bytes_to(bytes); });
}

}  // namespace weft
