#include <weft/core/ir/trace.h>
#include <weft/core/ops/batch_norm.h>
#include <weft/core/ops/common.h>
#include <weft/core/ops/norm_parts.h>

// The definitions write `x - mean` and the like afresh for each pass over the data: a value that two passes
// shared would be stored between them.
namespace weft {

using namespace detail;

namespace {

int64_t count_rows(const Tensor& x) { return x.shape().slice(0, -1).elements(); }

Tensor sum_rows(const Tensor& x) {
  return sum(x, resolve_axes("batch_norm", Axes::all(), x.shape().slice(0, -1)));
}

/// Adding up distances from the first row keeps a large common offset out of the sum's rounding error.
Tensor mean_of_rows(const Tensor& x) {
  if (count_rows(x) == 0) return sum_rows(x) / 0;
  Tensor first = x;
  while (first.rank() > 1) first = first[{0}];
  return first + sum_rows(x - first) / count_rows(x);
}

Tensor normalize(const Tensor& x, const Tensor& mean, const Tensor& scale, const Tensor& bias) {
  return (x - mean) * scale + bias;
}

Tensors define_batch_norm(TensorSpan inputs, const Attrs& attrs) {
  const Tensor& x = inputs[0];
  const Tensor mean = mean_of_rows(x);
  const Tensor variance = sum_rows(square(x - mean)) / count_rows(x);
  const Tensor y = normalize(x, mean, inputs[1] * rsqrt(variance + inputs[3]), inputs[2]);
  return {std::get<BatchNormAttrs>(attrs).relu ? relu(y) : y, mean, variance};
}

Tensors define_batch_norm_backward(TensorSpan inputs, const Attrs& attrs) {
  const Tensor& x = inputs[1];
  const Tensor& mean = inputs[5];
  const Tensor inverse_deviation = rsqrt(inputs[6] + inputs[4]);
  const Tensor scale = inputs[2] * inverse_deviation;
  const auto cotangent = [&] {
    if (!std::get<BatchNormAttrs>(attrs).relu) return inputs[0];
    return where(normalize(x, mean, scale, inputs[3]) <= 0, 0, inputs[0]);
  };
  const Tensor dbias = sum_rows(cotangent());
  const Tensor dweight = sum_rows((x - mean) * inverse_deviation * cotangent());
  const Tensor offset = dbias / count_rows(x);
  const Tensor slope = dweight * inverse_deviation / count_rows(x);
  const Tensor centered = cotangent() - offset;
  return {(centered - (x - mean) * slope) * scale, dweight, dbias};
}

Tensors batch_norm_vjp(const VjpArgs& a) {
  const Tensor& x = a.inputs[0];
  const Tensor& mean = a.outputs[1];
  Tensors cotangents(3);
  if (a.cotangent().defined()) {
    const Tensors inputs = joined({a.cotangents.first(1), a.inputs, a.outputs.subspan(1)});
    cotangents = apply_op(def_of(Op::batch_norm_backward), span_of(inputs), a.attrs);
  }
  const auto add_to_dx = [&](const Tensor& total) {
    const Tensor share = broadcast_to(cast(total / count_rows(x), x.dtype()), x.shape());
    cotangents[0] = cotangents[0].defined() ? cotangents[0] + share : share;
  };
  if (a.wanted[0] && a.cotangents[1].defined()) add_to_dx(a.cotangents[1]);
  if (a.wanted[0] && a.cotangents[2].defined()) add_to_dx(2 * (x - mean) * a.cotangents[2]);
  return cotangents;
}

constexpr std::array kOps{
    OpDef{.id = Op::batch_norm,
          .name = "batch_norm",
          .kind = OpKind::composite,
          .infer = [](std::string_view /*name*/, TypeSpan inputs, const Attrs& /*attrs*/) -> TensorTypes {
            return {inputs[0], inputs[1], inputs[1]};
          },
          .vjp = batch_norm_vjp,
          .decomposition = define_batch_norm},
    OpDef{.id = Op::batch_norm_backward,
          .name = "batch_norm_backward",
          .kind = OpKind::composite,
          .infer = [](std::string_view /*name*/, TypeSpan inputs, const Attrs& /*attrs*/) -> TensorTypes {
            return {inputs[1], inputs[2], inputs[2]};
          },
          .decomposition = define_batch_norm_backward},
};

void check_input(std::string_view op, const Tensor& x, double eps) {
  require_floating(op, "an input", x);
  if (x.rank() < 2) fail(op, ": the input has shape ", x.shape(), ", but must be [batch, ..., channels]");
  require_nonnegative(op, "eps", eps);
}

/// `mask` as bools with the shape of `x`, but one channel.
Tensor row_mask(std::string_view op, const Tensor& mask, const Tensor& x) {
  const Shape rows = x.shape().slice(0, -1);
  if (mask.rank() != rows.rank() || !broadcasts_to(mask.shape(), rows)) {
    fail(op, ": the input has shape ", x.shape(), " but the mask has shape ", mask.shape(), "; it must be ",
         rows, ", the input's without the channels");
  }
  return expand_dims(broadcast_to(cast(mask, DType::bool_), rows), -1);
}

/// Masked rows are replaced, not multiplied by 0, so that they may hold anything, NaN included.
BatchNormResult masked_batch_norm(const Tensor& x, const Tensor& weight, const Tensor& bias, double eps,
                                  const Tensor& is_real) {
  const Tensor wide = to_wide_floating(x);
  const Tensor count = cast(maximum(sum(is_real), 1), wide.dtype());
  const Tensor rough_mean = stop_gradient(sum_rows(where(is_real, wide, 0)) / count);
  const Tensor mean = rough_mean + sum_rows(where(is_real, wide - rough_mean, 0)) / count;
  const Tensor deviations = where(is_real, wide - mean, 0);
  const Tensor variance = sum_rows(square(deviations)) / count;
  const Tensor y = deviations * (weight * rsqrt(variance + eps)) + bias;
  return {cast(where(is_real, y, 0), x.dtype()), mean, variance};
}

}  // namespace

std::span<const OpDef> detail::batch_norm_ops() { return kOps; }

Tensor detail::rectified_batch_norm(const Tensor& x) {
  const Trace* trace = Trace::current();
  const auto value = trace != nullptr && !impl_of(x).buffer ? trace->find(x) : std::nullopt;
  if (!value) return {};
  const std::vector<Node>& nodes = trace->graph().nodes;
  const auto maker = std::ranges::lower_bound(
      nodes, *value + 1, {}, [](const Node& node) { return node.first_output + node.output_count; });
  if (maker == nodes.end() || maker->first_output != *value || maker->op->id != Op::batch_norm) return {};
  Tensors inputs;
  for (const ValueId input : maker->inputs) inputs.push_back(trace->tensor(input));
  return apply_op(def_of(Op::batch_norm), span_of(inputs), BatchNormAttrs{.relu = true}).front();
}

BatchNormResult batch_norm(const Tensor& x, const Tensor& weight, const Tensor& bias, double eps,
                           const Tensor& mask) {
  constexpr std::string_view kName = "batch_norm";
  check_input(kName, x, eps);
  const Tensor scale = affine_part(kName, "weight", weight, 1, x);
  const Tensor shift = affine_part(kName, "bias", bias, 0, x);
  if (mask.defined()) return masked_batch_norm(x, scale, shift, eps, row_mask(kName, mask, x));
  const std::array inputs{x, scale, shift, wide_scalar(eps, x)};
  const Tensors outputs = apply_op(def_of(Op::batch_norm), inputs, BatchNormAttrs{});
  return {outputs[0], outputs[1], outputs[2]};
}

Tensor frozen_batch_norm(const Tensor& x, const Tensor& mean, const Tensor& variance, const Tensor& weight,
                         const Tensor& bias, double eps, const Tensor& mask) {
  constexpr std::string_view kName = "frozen_batch_norm";
  check_input(kName, x, eps);
  require_defined(kName, "the mean", mean);
  require_defined(kName, "the variance", variance);
  const Tensor center = affine_part(kName, "mean", mean, 0, x);
  const Tensor inverse_deviation = rsqrt(affine_part(kName, "variance", variance, 1, x) + eps);
  const Tensor scale = affine_part(kName, "weight", weight, 1, x) * inverse_deviation;
  const Tensor shift = affine_part(kName, "bias", bias, 0, x);
  if (!mask.defined()) return cast(normalize(x, center, scale, shift), x.dtype());
  const Tensor is_real = row_mask(kName, mask, x);
  return cast(where(is_real, normalize(where(is_real, x, 0), center, scale, shift), 0), x.dtype());
}

Tensor group_norm(const Tensor& x, int64_t groups, const Tensor& weight, const Tensor& bias, double eps) {
  constexpr std::string_view kName = "group_norm";
  check_input(kName, x, eps);
  const int64_t channels = x.shape(-1);
  if (channels % require_size(kName, "groups", groups) != 0) {
    fail(kName, ": cannot divide the ", channels, " channels of shape ", x.shape(), " into ", groups,
         " groups; choose a count that divides ", channels);
  }
  const Shape by_group{groups, channels / groups};
  const Tensor scale = reshape(affine_part(kName, "weight", weight, 1, x), by_group);
  const Tensor shift = reshape(affine_part(kName, "bias", bias, 0, x), by_group);
  const Tensor grouped = to_wide_floating(
      reshape(x, Shape{x.shape(0), x.shape().slice(1, -1).elements()}.followed_by(by_group)));
  // Positions are added up first, which reads whole rows of channels. The result is small.
  const auto group_mean = [](const Tensor& terms) { return mean(mean(terms, 1, true), 3, true); };
  const Tensor rough_mean = stop_gradient(group_mean(grouped));
  const Tensor deviations = grouped - (rough_mean + group_mean(grouped - rough_mean));
  const Tensor y = deviations * (scale * rsqrt(group_mean(square(deviations)) + eps)) + shift;
  return reshape(cast(y, x.dtype()), x.shape());
}

}  // namespace weft
