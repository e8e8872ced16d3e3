#pragma once

#include <weft/core/tensor.h>

// These normalize channels-last activations, in at least f32, and return the dtype of `x`.
// `weight` and `bias` have one entry per channel, or are left undefined.
namespace weft {

/// The normalized `x`, and the batch's statistics.
struct BatchNormResult {
  Tensor output;
  Tensor mean;      // [channels], at least f32
  Tensor variance;  // likewise; the biased one
};

/// (x - mean) / sqrt(variance + eps) * weight + bias, with each channel's statistics over all other axes.
/// Under `jit`, a `relu` of the output becomes part of the same kernels, forward and backward.
///
/// Only the positions where `mask` is non-zero count, and the output is 0 at the others. The mask has the
/// shape of `x` without the channels, or size 1 along some of those axes.
BatchNormResult batch_norm(const Tensor& x, const Tensor& weight = {}, const Tensor& bias = {},
                           double eps = 1e-5, const Tensor& mask = {});

/// The same with statistics that are given, such as running ones.
Tensor frozen_batch_norm(const Tensor& x, const Tensor& mean, const Tensor& variance,
                         const Tensor& weight = {}, const Tensor& bias = {}, double eps = 1e-5,
                         const Tensor& mask = {});

/// The same for `x` [batch, ..., channels], with statistics for each example and each of `groups` runs of
/// channels.
Tensor group_norm(const Tensor& x, int64_t groups, const Tensor& weight = {}, const Tensor& bias = {},
                  double eps = 1e-5);

}  // namespace weft
