#pragma once

#include <weft/core/ops/activations.h>
#include <weft/core/ops/math.h>

// The same functions as `weft::relu` and the rest, so either name works and using both namespaces is safe.
namespace weft::nn {

using weft::elu;
using weft::gelu;
using weft::gelu_tanh;
using weft::leaky_relu;
using weft::log_sigmoid;
using weft::log_softmax;
using weft::mish;
using weft::relu;
using weft::sigmoid;
using weft::silu;
using weft::softmax;
using weft::softplus;
using weft::tanh;

}  // namespace weft::nn
