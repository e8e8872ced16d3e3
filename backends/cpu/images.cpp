#include <weft/backends/cpu/convolution/convolution.h>
#include <weft/backends/cpu/images.h>
#include <weft/backends/cpu/kernels/batch_norm.h>
#include <weft/backends/cpu/kernels/pooling.h>

// Matches each op's operands, as core/ir/op.h lists them, to its kernel's.
namespace weft::detail::cpu {
namespace {

/// `attrs` is a `ConvAttrs` or a `PoolAttrs`.
Sliding sliding_of(const auto& attrs, const Shape& y) {
  Sliding sliding{.batch = y[0], .rank = attrs.size.rank()};
  for (int i = 0; i < sliding.rank; ++i) {
    sliding.axes.at(i) = {.size = attrs.size[i],
                          .places = y[i + 1],
                          .window = attrs.window[i],
                          .stride = attrs.stride[i],
                          .pad = attrs.pad_before[i]};
  }
  return sliding;
}

ConvolutionKernel kernel_of(const Step& step) {
  using Pass = Convolution::Pass;
  const auto& attrs = std::get<ConvAttrs>(step.attrs);
  const Pass pass = step.op->id == Op::conv                 ? Pass::forward
                    : step.op->id == Op::conv_data_gradient ? Pass::data_gradient
                                                            : Pass::weight_gradient;
  const View& y = pass == Pass::forward ? step.outputs[0] : step.inputs[0];
  const View& weight = pass == Pass::weight_gradient ? step.outputs[0] : step.inputs[1];
  Convolution conv{.pass = pass,
                   .dtype = y.dtype,
                   .sliding = sliding_of(attrs, y.shape),
                   .in = weight.shape[1] * attrs.groups,
                   .out = weight.shape[0],
                   .groups = attrs.groups};
  for (int i = 0; i < conv.sliding.rank; ++i) conv.sliding.axes[i].dilation = attrs.dilation[i];
  return choose_kernel(conv, step.inputs.size() > 2);
}

/// Both passes have x, the weight, the bias and eps in a row, from `first` on.
auto batch_norm_reader(const Step& step, size_t first) {
  const Shape& shape = step.inputs[first].shape;
  return [rows = Rows{shape.slice(0, -1).elements(), shape[-1]},
          relu = std::get<BatchNormAttrs>(step.attrs).relu, first](Operands x) {
    return BatchNorm{rows, relu, *x.at(first + 3), x.at(first + 1), x.at(first + 2)};
  };
}

}  // namespace

int64_t convolution_workspace_bytes(const Step& step) { return kernel_of(step).workspace_bytes; }

Launch prepare_convolution(const Step& step) {
  const ConvolutionKernel kernel = kernel_of(step);
  const bool has_workspace = step.outputs.size() > 1;
  if (kernel.workspace_bytes > (has_workspace ? step.outputs[1].shape[0] : 0))
    fail(step.op->name, ": a setting of the CPU back end changed while compiling; call again");
  return [run = kernel.run, result = step.inputs.size(), has_workspace](Operands x) {
    run({.first = x.at<void>(0),
         .second = x.at<void>(1),
         .bias = result > 2 ? x.at<void>(2) : nullptr,
         .result = x.at<void>(result),
         .workspace = has_workspace ? x.at<std::byte>(result + 1) : nullptr});
  };
}

Launch prepare_pooling(const Step& step) {
  const Op op = step.op->id;
  const Shape& y = (op == Op::max_pool || op == Op::avg_pool ? step.outputs : step.inputs)[0].shape;
  const Pooling pooling{sliding_of(std::get<PoolAttrs>(step.attrs), y), y[-1]};
  if (op == Op::max_pool_backward)
    return [pooling](Operands x) { max_pool_backward(pooling, x.at(0), x.at(1), x.at(2)); };
  const auto kernel = op == Op::max_pool   ? max_pool_forward
                      : op == Op::avg_pool ? avg_pool_forward
                                           : avg_pool_backward;
  return [pooling, kernel](Operands x) { kernel(pooling, x.at(0), x.at(1)); };
}

Launch prepare_batch_norm(const Step& step) {
  return [read = batch_norm_reader(step, 0)](Operands x) {
    batch_norm_forward(read(x), x.at(0), x.at(4), x.at(5), x.at(6));
  };
}

Launch prepare_batch_norm_backward(const Step& step) {
  return [read = batch_norm_reader(step, 1)](Operands x) {
    batch_norm_backward(read(x), x.at(0), x.at(1), x.at(5), x.at(6), {x.at(7), x.at(8), x.at(9)});
  };
}

}  // namespace weft::detail::cpu
