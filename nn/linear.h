#pragma once

#include <weft/graph/module/rngs.h>
#include <weft/nn/initializers.h>

#include <optional>

namespace weft::nn {

struct LinearOptions {
  /// Whether to learn a bias.
  bool bias = true;
  /// Both default to PyTorch's: uniform within 1 / sqrt(in_features) of 0.
  Initializer weight_init;
  Initializer bias_init;
  /// Of the parameters.
  DType dtype = DType::f32;
};

/// x weight^T + bias, from [..., in_features] to [..., out_features].
class Linear {
 public:
  Linear(int64_t in_features, int64_t out_features, const Rngs& rngs, const LinearOptions& options = {});

  Tensor operator()(const Tensor& x) const;

  int64_t in_features() const { return weight.value().shape(-1); }
  int64_t out_features() const { return weight.value().shape(-2); }

  Param weight;               // [out_features, in_features]
  std::optional<Param> bias;  // [out_features]

  WEFT_MODULE(Linear, weight, bias)
};

}  // namespace weft::nn
