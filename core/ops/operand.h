#pragma once

#include <weft/core/scalar.h>
#include <weft/core/tensor.h>

#include <type_traits>

namespace weft {

/// A parameter that is a tensor or a C++ number. It borrows the tensor, so it is never stored.
///
/// A number takes the dtype of the tensor beside it, unless that would drop its fraction (the result is
/// then f32) or make it a bool (i32). An integer that the dtype cannot hold is an error.
class Operand {
 public:
  Operand(const Tensor& tensor) : tensor_(&tensor), scalar_(0) {}
  Operand(Scalar scalar) : scalar_(scalar) {}
  template <class T>
    requires std::is_arithmetic_v<T>
  Operand(T value) : scalar_(value) {}

  /// Null for a number.
  const Tensor* tensor() const { return tensor_; }
  /// The number, if `tensor()` is null.
  const Scalar& scalar() const { return scalar_; }

 private:
  const Tensor* tensor_ = nullptr;
  Scalar scalar_;
};

}  // namespace weft
