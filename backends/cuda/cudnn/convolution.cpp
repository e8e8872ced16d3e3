#include <weft/backends/cuda/convolution.h>
#include <weft/backends/cuda/cudnn/engines.h>
#include <weft/backends/cuda/recipe.h>
#include <weft/core/error.h>

namespace weft::detail::cuda {

namespace {

using namespace cudnn;

constexpr size_t kBiasPosition = 2;

/// The axes of [first, middle..., last] as [first, last, middle...].
View last_axis_second(const View& view) {
  Shape axes{0, view.shape.rank() - 1};
  for (int axis = 1; axis < view.shape.rank() - 1; ++axis) axes.push_back(axis);
  return view.transposed(axes);
}

/// The axes of [first, second, rest...] as [first, rest..., second].
View second_axis_last(const View& view) {
  Shape axes{0};
  for (int axis = 2; axis < view.shape.rank(); ++axis) axes.push_back(axis);
  axes.push_back(1);
  return view.transposed(axes);
}

/// The same convolution in the form that most engines support.
ConvAttrs simplified(ConvAttrs attrs) {
  for (int axis = 0; axis < attrs.size.rank(); ++axis) {
    // With a stride, some of the padding at the end may never be reached.
    const int64_t reach = (attrs.window[axis] - 1) * attrs.dilation[axis] + 1;
    const int64_t slack = attrs.pad_before[axis] + attrs.size[axis] - reach;
    const int64_t even = slack + attrs.pad_before[axis];
    if (even >= 0 && even / attrs.stride[axis] == (slack + attrs.pad_after[axis]) / attrs.stride[axis]) {
      attrs.pad_after[axis] = attrs.pad_before[axis];
    }
  }
  if (attrs.size.rank() == 1) {
    for (Shape* factors : {&attrs.size, &attrs.window, &attrs.stride, &attrs.dilation})
      *factors = {1, (*factors)[0]};
    for (Shape* padding : {&attrs.pad_before, &attrs.pad_after}) *padding = {0, (*padding)[0]};
  }
  return attrs;
}

/// One of the three ops. Its tensors, the weight too, all have their channels last, as the fast engines want.
class Convolution {
 public:
  Convolution(const Step& step, const Target& target)
      : step_(step),
        op_(step.op->id),
        attrs_(simplified(std::get<ConvAttrs>(step.attrs))),
        recipe_(step, target) {}

  Launch prepare() {
    if (step_.outputs[0].shape.elements() == 0) return {};
    std::optional<View> bias;
    if (step_.inputs.size() > kBiasPosition) bias = recipe_.input(kBiasPosition);

    if (step_.inputs[0].shape.elements() == 0 || step_.inputs[1].shape.elements() == 0) {
      bias ? recipe_.copy(*bias, recipe_.output(0)) : recipe_.fill(recipe_.output(0), 0);
      return recipe_.finish();
    }

    const bool gives_weight = op_ == Op::conv_weight_gradient;
    const View first = readable(recipe_.input(0));
    const View second = readable(gives_weight ? recipe_.input(1) : second_axis_last(recipe_.input(1)));
    const View output = gives_weight ? second_axis_last(recipe_.output(0)) : recipe_.output(0);
    const View result = is_usable(output) ? output : recipe_.scratch(output.type());
    const bool is_fused = bias && add_with_fused_bias(first, second, *bias, result);
    if (!is_fused) add_plain(first, second, result);
    if (bias && !is_fused) {
      recipe_.map({result, *bias}, {output},
                  [](std::span<const Expr> v) { return std::vector{v[0] + v[1]}; });
    } else if (result != output) {
      recipe_.copy(result, output);
    }
    return recipe_.finish();
  }

 private:
  bool is_usable(const View& view) const {
    return view.is_dense() && recipe_.target().alignment_of(view) >= kVectorBytes;
  }

  View readable(const View& view) {
    if (is_usable(view)) return view;
    const View copy = recipe_.scratch(view.type());
    recipe_.copy(view, copy);
    return copy;
  }

  /// A dense view as cuDNN describes it: with its channels second, and at least two spatial axes.
  static View described(const View& view) {
    const Shape& shape = view.shape;
    return last_axis_second(
        *view.reshaped(shape.rank() == 3 ? Shape{shape[0], 1, shape[1], shape[2]} : shape));
  }

  EngineRules rules() const {
    const CudaOptions& options = recipe_.target().options;
    return {.allows_tensor_cores = step_.outputs[0].dtype != DType::f32 || options.tf32,
            .deterministic = options.deterministic,
            .workspace_bytes = options.workspace_bytes,
            // Timings vary, and with them the winner and its rounding.
            .tune = options.tune && !options.deterministic};
  }

  bool add(const OperationGraph& graph, const EngineRules& engine_rules) {
    std::optional<Launch> launch = prepare_graph(graph, engine_rules);
    if (launch) recipe_.add(std::move(*launch), graph.operands());
    return launch.has_value();
  }

  /// Only the forward engines on tensor cores add a bias at no cost, and only if they need not pad the
  /// channels.
  bool add_with_fused_bias(const View& x, const View& weight, const View& bias, const View& y) {
    EngineRules engine_rules = rules();
    engine_rules.only_first_rate = true;
    const auto fills_vectors = [](const View& view) {
      return view.shape[-1] * size_of(view.dtype) % kVectorBytes == 0;
    };
    if (op_ != Op::conv || attrs_.groups != 1 || y.dtype == DType::f64 || !engine_rules.allows_tensor_cores ||
        !fills_vectors(x) || !fills_vectors(y)) {
      return false;
    }

    Shape bias_shape = y.shape;
    for (int axis = 0; axis < y.shape.rank() - 1; ++axis) bias_shape[axis] = 1;
    OperationGraph graph(recipe_.target());
    const Value input = graph.operand(described(x));
    const Value filter = graph.operand(described(weight));
    const Value shift = graph.operand(described(*readable(bias).reshaped(bias_shape)));
    const Value sums = graph.temporary(described(View::dense(0, {y.shape, DType::f32})));
    graph.convolution(op_, attrs_, input, filter, sums);
    graph.pointwise(CUDNN_POINTWISE_ADD, {sums, shift}, graph.operand(described(y)));
    return add(graph, engine_rules);
  }

  void add_plain(const View& first, const View& second, const View& result) {
    OperationGraph graph(recipe_.target());
    const Value a = graph.operand(described(first));
    const Value b = graph.operand(described(second));
    const Value to = graph.operand(described(result));
    switch (op_) {
      case Op::conv: graph.convolution(op_, attrs_, a, b, to); break;
      case Op::conv_data_gradient: graph.convolution(op_, attrs_, to, b, a); break;
      default: graph.convolution(op_, attrs_, b, to, a);
    }
    if (add(graph, rules())) return;
    const CudaOptions& options = recipe_.target().options;
    fail(step_.op->name, ": cuDNN has no ", options.deterministic ? "deterministic " : "", "engine for ",
         step_.inputs[0].type(), " and ", step_.inputs[1].type(), " within ", options.workspace_bytes,
         " bytes of workspace; raise CudaOptions::workspace_bytes, or use a smaller batch");
  }

  const Step& step_;
  Op op_;
  ConvAttrs attrs_;
  Recipe recipe_;
};

}  // namespace

Launch prepare_convolution(const Step& step, const Target& target) {
  return Convolution(step, target).prepare();
}

}  // namespace weft::detail::cuda
