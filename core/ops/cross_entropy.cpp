#include <weft/core/ops/common.h>

namespace weft {

using namespace detail;

namespace {

Tensor is_ignored(const Tensor& labels, const Attrs& attrs) {
  return cast(labels, DType::i64) == std::get<CrossEntropyAttrs>(attrs).ignore_index;
}

Tensors define_cross_entropy(TensorSpan inputs, const Attrs& attrs) {
  const Tensor& logits = inputs[0];
  const Tensor& labels = inputs[1];
  const Tensor& smoothing = inputs[2];
  const Tensor ignored = is_ignored(labels, attrs);
  const Tensor rows = reshape(logits, {labels.size(), logits.shape(-1), 1});
  const Tensor columns = reshape(where(ignored, 0, labels), {labels.size(), 1, 1});
  const Tensor picked =
      reshape(emit(Op::gather, {rows, columns}, IndexAttrs{IndexKind::label}), labels.shape());
  // Without smoothing, a logit of -inf for some other class must not turn the loss into 0 * inf.
  const Tensor spread = where(smoothing == 0, 0, smoothing * mean(logits, -1));
  const Tensor log_total = logsumexp(logits, -1);
  return {where(ignored, 0, log_total - (1 - smoothing) * picked - spread), log_total};
}

// The saved logsumexp is for fused kernels. Leaving it unused makes this a function of the logits alone,
// which is what a second derivative needs.
Tensors define_cross_entropy_backward(TensorSpan inputs, const Attrs& attrs) {
  const Tensor& logits = inputs[1];
  const Tensor& labels = inputs[2];
  const Tensor& smoothing = inputs[3];
  const int64_t classes = logits.shape(-1);
  const Tensor target = (1 - smoothing) * one_hot(labels, classes, logits.dtype()) + smoothing / classes;
  const Tensor gradient = expand_dims(inputs[0], -1) * (softmax(logits) - target);
  return {where(expand_dims(is_ignored(labels, attrs), -1), 0, gradient)};
}

constexpr std::array kOps{
    OpDef{.id = Op::cross_entropy,
          .name = "cross_entropy",
          .kind = OpKind::composite,
          .checks_values = true,
          .infer = [](std::string_view /*name*/, TypeSpan inputs, const Attrs& /*attrs*/) -> TensorTypes {
            const TensorType per_example{inputs[1].shape, widen_half(inputs[0].dtype)};
            return {per_example, per_example};
          },
          .vjp = [](const VjpArgs& a) -> Tensors {
            return {emit(Op::cross_entropy_backward,
                         {a.cotangent(), a.inputs[0], a.inputs[1], a.inputs[2], a.outputs[1]}, a.attrs)};
          },
          .decomposition = define_cross_entropy},
    OpDef{.id = Op::cross_entropy_backward,
          .name = "cross_entropy_backward",
          .kind = OpKind::composite,
          .infer = [](std::string_view /*name*/, TypeSpan inputs, const Attrs& /*attrs*/) -> TensorTypes {
            return {inputs[1]};
          },
          .decomposition = define_cross_entropy_backward},
};

}  // namespace

std::span<const OpDef> detail::cross_entropy_ops() { return kOps; }

Tensor softmax_cross_entropy(const Tensor& logits, const Tensor& labels, int64_t ignore_index,
                             double label_smoothing) {
  constexpr std::string_view kName = "cross_entropy";
  require_floating(kName, "logits", logits);
  if (logits.rank() == 0 || logits.shape(-1) == 0) {
    fail(kName, ": the logits have shape ", logits.shape(),
         ", but need a last axis with one entry per class");
  }
  const Tensor classes = to_indices(kName, "the labels", labels);
  if (labels.shape() != logits.shape().slice(0, -1)) {
    fail(kName, ": the labels have shape ", labels.shape(), ", but logits of shape ", logits.shape(),
         " ([..., classes]) need ", logits.shape().slice(0, -1));
  }
  require_fraction(kName, "label_smoothing", label_smoothing);
  return emit(Op::cross_entropy, {logits, classes, wide_scalar(label_smoothing, logits)},
              CrossEntropyAttrs{ignore_index});
}

}  // namespace weft
