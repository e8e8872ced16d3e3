#pragma once

#include <weft/backends/cpu/kernels/rows.h>
#include <weft/core/dtype.h>

#include <cstdint>
#include <optional>

namespace weft::detail::cpu {

/// loss = lse - (1 - smoothing) logits[label] - smoothing mean(logits), along each row.
/// Every label must be `ignore_index` or lie in [0, width).
struct CrossEntropy {
  Rows rows;
  DType label_dtype = DType::i32;  ///< i32 or i64
  std::optional<int64_t> ignore_index;
  float smoothing = 0;
};

/// Writes loss[count] and the logits' log-sum-exp, lse[count]. Both are 0 for an ignored row.
void cross_entropy_forward(const CrossEntropy& entropy, const float* logits, const void* labels, float* loss,
                           float* lse);

/// `g` is the cotangent of the loss, [count]. An ignored row gets zeros.
void cross_entropy_backward(const CrossEntropy& entropy, const float* g, const float* logits,
                            const void* labels, const float* lse, float* dlogits);

}  // namespace weft::detail::cpu
