#pragma once

#include <weft/core/tensor.h>

namespace weft {

/// The loss of each example, from `logits` [..., classes] and integer `labels` [...], in at least f32.
///
/// It is 0 where the label is `ignore_index`; any other label outside [0, classes) throws `IndexError`.
/// `label_smoothing` of the target's weight is spread evenly over all classes.
Tensor softmax_cross_entropy(const Tensor& logits, const Tensor& labels, int64_t ignore_index = -100,
                             double label_smoothing = 0);

}  // namespace weft
