#pragma once

#include <weft/core/tensor.h>

// From <dlpack/dlpack.h>, which a program needs only if it looks inside them.
struct DLManagedTensor;
struct DLManagedTensorVersioned;

// Tensors cross to and from NumPy, PyTorch, JAX and others without a copy. On a GPU, these calls know nothing
// of the other library's stream: let its work finish before you hand a tensor over, or call a deleter.
namespace weft::io {

/// Lends the elements of `x`, flagged read-only. They stay valid and unchanged until the receiver calls the
/// deleter, which it must do once; a variable that held them is updated elsewhere meanwhile.
[[nodiscard]] DLManagedTensorVersioned* to_dlpack(const Tensor& x);

/// The same for a library older than DLPack 1.0. This form has no flags, but the elements are still
/// read-only.
[[nodiscard]] DLManagedTensor* to_legacy_dlpack(const Tensor& x);

/// A tensor of the elements that `source` describes, on their device. Weft never writes to them, and nobody
/// else may while it holds them.
///
/// It takes over `source` even if it throws, and calls the deleter once, on the thread that drops the last
/// use. Elements that are not row-major and dense, or not aligned, are copied on the CPU and refused on a
/// GPU.
Tensor from_dlpack(DLManagedTensorVersioned* source);
Tensor from_dlpack(DLManagedTensor* source);

}  // namespace weft::io
