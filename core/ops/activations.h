#pragma once

#include <weft/core/tensor.h>

// These follow PyTorch, in their values and in the gradient that they give at a kink.
namespace weft {

/// max(x, 0).
Tensor relu(const Tensor& x);
/// x above 0, and negative_slope * x below.
Tensor leaky_relu(const Tensor& x, double negative_slope = 0.01);
/// x above 0, and alpha * (exp(x) - 1) below.
Tensor elu(const Tensor& x, double alpha = 1.0);

/// x * Phi(x), with the exact normal distribution function.
Tensor gelu(const Tensor& x);
/// The tanh approximation of `gelu`, as in GPT-2.
Tensor gelu_tanh(const Tensor& x);

/// 1 / (1 + exp(-x)).
Tensor sigmoid(const Tensor& x);
/// log(sigmoid(x)), without overflow.
Tensor log_sigmoid(const Tensor& x);
/// x * sigmoid(x).
Tensor silu(const Tensor& x);
/// log(1 + exp(x)), without overflow.
Tensor softplus(const Tensor& x);
/// x * tanh(softplus(x)).
Tensor mish(const Tensor& x);

/// exp(x) / sum(exp(x)) along `axis`.
/// A row that is all -inf gives NaN; `attention` handles fully masked rows.
Tensor softmax(const Tensor& x, int axis = -1);
/// x - logsumexp(x) along `axis`.
Tensor log_softmax(const Tensor& x, int axis = -1);

}  // namespace weft
