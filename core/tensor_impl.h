#pragma once

#include <weft/core/buffer.h>
#include <weft/core/tensor.h>

#include <memory>
#include <string>
#include <string_view>

namespace weft::detail {

struct TensorType {
  Shape shape;
  DType dtype = DType::f32;

  int64_t bytes() const { return shape.elements() * size_of(dtype); }
  bool operator==(const TensorType&) const = default;
};

/// Such as "f32[2, 3]".
std::string to_string(const TensorType& type);

/// A value's position in `Graph::values`.
using ValueId = int32_t;
/// Never reused, so a tensor that outlives its trace is not mistaken for part of a later one.
using TraceId = uint64_t;

struct TensorImpl {
  TensorType type;
  Device device = Device::cpu();
  std::shared_ptr<Buffer> buffer;  // dense and row-major; null for a staged value
  TraceId trace = 0;               // the trace that recorded it, if any,
  ValueId value = 0;               // and what it is called there
};

struct TensorAccess {
  static Tensor make(TensorImpl impl) {
    Tensor tensor;
    tensor.impl_ = std::make_shared<TensorImpl>(std::move(impl));
    return tensor;
  }
  static const TensorImpl& impl(const Tensor& tensor) {
    if (!tensor.defined()) fail_undefined();
    return *tensor.impl_;
  }
  /// Whether no other tensor or library can see these elements, so that overwriting them goes unnoticed.
  static bool is_sole_owner(const Tensor& tensor) {
    const std::shared_ptr<Buffer>& buffer = tensor.impl_->buffer;
    return tensor.impl_.use_count() == 1 && buffer.use_count() == 1 && buffer->is_writable();
  }
  [[noreturn]] static void fail_undefined();
};

inline const TensorImpl& impl_of(const Tensor& tensor) { return TensorAccess::impl(tensor); }
inline const TensorType& type_of(const Tensor& tensor) { return impl_of(tensor).type; }

/// A tensor whose elements are yet to be written.
Tensor allocate_tensor(const TensorType& type, Device device);

/// The address of the elements on their device. Throws in the name of `op` for a staged value.
void* data_of(std::string_view op, const Tensor& tensor);

}  // namespace weft::detail
