#pragma once

#include <weft/graph/module/module.h>
#include <weft/graph/module/variable.h>

#include <optional>

// Both normalize the last axis, in at least f32, and return the dtype of their input.
namespace weft::nn {

struct LayerNormOptions {
  /// Added to the variance.
  double eps = 1e-5;
  /// Whether to learn a scale, which starts at 1, and a shift, which starts at 0.
  bool weight = true;
  bool bias = true;
  /// Of the parameters.
  DType dtype = DType::f32;
};

/// (x - mean(x)) / sqrt(var(x) + eps) * weight + bias (Ba et al., 2016).
class LayerNorm {
 public:
  LayerNorm(int64_t width, const LayerNormOptions& options = {});

  Tensor operator()(const Tensor& x) const;

  std::optional<Param> weight;  // [width]
  std::optional<Param> bias;    // [width]

  WEFT_MODULE(LayerNorm, weight, bias, width, eps)

 private:
  int64_t width;
  double eps;
};

struct RMSNormOptions {
  /// Defaults to PyTorch's: the machine epsilon of f32, or of f64 for f64 input.
  std::optional<double> eps;
  /// Whether to learn a scale, which starts at 1.
  bool weight = true;
  /// Of the parameters.
  DType dtype = DType::f32;
};

/// x / sqrt(mean(x * x) + eps) * weight (Zhang and Sennrich, 2019).
class RMSNorm {
 public:
  RMSNorm(int64_t width, const RMSNormOptions& options = {});

  Tensor operator()(const Tensor& x) const;

  std::optional<Param> weight;  // [width]

  WEFT_MODULE(RMSNorm, weight, width, eps)

 private:
  int64_t width;
  std::optional<double> eps;
};

}  // namespace weft::nn
