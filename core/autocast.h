#pragma once

#include <weft/core/dtype.h>

namespace weft {

/// What `autocast` returns. Destroying it brings back the policy that held before.
class AutocastScope {
 public:
  AutocastScope(const AutocastScope&) = delete;
  AutocastScope& operator=(const AutocastScope&) = delete;
  ~AutocastScope();

 private:
  friend AutocastScope autocast(DType dtype);
  explicit AutocastScope(DType dtype);

  DType previous_;
};

/// Mixed precision: while the result lives, this thread's f32 products run in `dtype`, which is bf16, or f32
/// to switch that off for a region.
///
///     const auto precision = autocast(use_bf16 ? DType::bf16 : DType::f32);
///     for (const auto& [x, y] : batches) step(model, optimizer, x, y);
///
/// `matmul`, `linear`, `einsum`, `conv`, `conv_transpose` and `attention`, and so the layers made of them,
/// round their operands to bf16, sum in f32, round the result, and return it as f32. No tensor that the
/// program sees changes its dtype, so weights, gradients, norms, softmax, losses and reductions stay f32.
///
/// A product's gradient has the precision that the product had, wherever `grad` was called. An optimizer's
/// rules never follow the policy. `jit` keeps a trace for each policy that it is called under.
[[nodiscard]] AutocastScope autocast(DType dtype = DType::bf16);

/// The dtype in which this thread multiplies tensors of `dtype`. Only f32 is ever changed.
DType product_dtype(DType dtype = DType::f32);

}  // namespace weft
