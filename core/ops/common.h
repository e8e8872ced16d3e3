#pragma once

#include <weft/core/checks.h>
#include <weft/core/ir/op.h>
#include <weft/core/ops.h>
#include <weft/core/ops/families.h>

#include <algorithm>
#include <limits>
#include <utility>

// What the families of ops share: promotion, small constructors, and the commonest rules.
namespace weft::detail {

inline constexpr double kInfinity = std::numeric_limits<double>::infinity();

/// `value` as a rank-0 tensor with elements, even inside a trace. Throws in the name of `op` if it does not
/// fit.
Tensor scalar_tensor(std::string_view op, Scalar value, DType dtype, Device device);

/// `value` on the device of `x`, in the dtype that `x` accumulates in.
Tensor wide_scalar(Scalar value, const Tensor& x);

/// 0 to count - 1.
Tensor iota(int64_t count, DType dtype, Device device);

/// How many of `start`, `start + step`, ... come before `stop`; at most the largest i64.
constexpr int64_t count_steps(int64_t start, int64_t stop, int64_t step) {
  if (step > 0 ? stop <= start : stop >= start) return 0;
  // Unsigned, because the distance between two i64 may not fit in one.
  const auto distance =
      static_cast<uint64_t>(std::max(start, stop)) - static_cast<uint64_t>(std::min(start, stop));
  const uint64_t stride = step > 0 ? static_cast<uint64_t>(step) : -static_cast<uint64_t>(step);
  return static_cast<int64_t>(
      std::min<uint64_t>((distance - 1) / stride + 1, std::numeric_limits<int64_t>::max()));
}

/// The dtype of an op on `a` and `b`.
DType result_dtype(Operand a, Operand b);

/// `operand` as a tensor of `dtype`; a number is placed on `device`.
Tensor to_tensor(std::string_view op, Operand operand, DType dtype, Device device);

/// `update` with the dtype of `x`, stretched to `shape`. Throws in the name of `op` if either would lose
/// something.
Tensor to_update(std::string_view op, const Tensor& x, Operand update, const Shape& shape);

/// Emits a two-input op on operands converted to `dtype`.
Tensor emit_binary(Op op, Operand a, Operand b, DType dtype);

/// f32 for integers and bools; otherwise `dtype` itself.
constexpr DType floating_dtype(DType dtype) { return is_floating(dtype) ? dtype : DType::f32; }
inline Tensor to_floating(const Tensor& x) { return cast(x, floating_dtype(x.dtype())); }
/// `x` as f32 or f64.
inline Tensor to_wide_floating(const Tensor& x) { return cast(x, widen_half(floating_dtype(x.dtype()))); }

/// The dtype that reductions and scatter-add compute `dtype` in.
constexpr DType accumulator_dtype(DType dtype) {
  return size_of(dtype) < 4 && !is_floating(dtype) ? DType::i32 : widen_half(dtype);
}

/// `indices` as i32 or i64. Throws in the name of `op` if they are not integers.
Tensor to_indices(std::string_view op, std::string_view role, const Tensor& indices);

/// The broadcast shape of the inputs, and the dtype of the last.
TensorTypes infer_broadcast(std::string_view name, TypeSpan inputs, const Attrs& attrs);
TensorTypes infer_like_first(std::string_view name, TypeSpan inputs, const Attrs& attrs);

using VjpRule = Tensors (*)(const VjpArgs&);

/// With no rule, no gradient flows through the op.
constexpr OpDef elementwise(Op id, std::string_view name, VjpRule vjp = nullptr) {
  return {.id = id,
          .name = name,
          .kind = OpKind::elementwise,
          .blocks_gradient = vjp == nullptr,
          .infer = infer_broadcast,
          .vjp = vjp};
}

/// `make()` if the cotangent of input `position` is wanted.
template <class Make>
Tensor if_wanted(const VjpArgs& args, size_t position, const Make& make) {
  return args.wanted[position] ? make() : Tensor();
}

}  // namespace weft::detail
