#include <weft/backends/cuda/convolution.h>
#include <weft/backends/cuda/cudnn/engines.h>
#include <weft/backends/cuda/recipe.h>
#include <weft/core/error.h>

#include <algorithm>

namespace weft::detail::cuda {
namespace {

using namespace cudnn;

constexpr size_t kBiasPosition = 2;

View move_axis(const View& view, int from, int to) {
  std::vector<int64_t> axes;
  for (int axis = 0; axis < view.shape.rank(); ++axis) {
    if (axis != from) axes.push_back(axis);
  }
  axes.insert(axes.begin() + to, from);
  return view.transposed(axes);
}

/// A dense view as cuDNN describes it: with its channels second, and at least two spatial axes.
View described(const View& view) {
  const Shape& shape = view.shape;
  const View image = *view.reshaped(shape.rank() == 3 ? Shape{shape[0], 1, shape[1], shape[2]} : shape);
  return move_axis(image, image.shape.rank() - 1, 1);
}

ConvAttrs described(ConvAttrs attrs) {
  if (attrs.size.rank() > 1) return attrs;
  for (Shape* factors : {&attrs.size, &attrs.window, &attrs.stride, &attrs.dilation})
    *factors = {1, (*factors)[0]};
  for (Shape* padding : {&attrs.pad_before, &attrs.pad_after}) *padding = {0, (*padding)[0]};
  return attrs;
}

/// One of the three ops, each of which gives one of x, the weight and y from the other two. All three have
/// their channels last, as the fast engines want.
class Convolution {
 public:
  Convolution(const Step& step, const Target& target)
      : step_(step), op_(step.op->id), attrs_(std::get<ConvAttrs>(step.attrs)), recipe_(step, target) {
    const bool gives_weight = op_ == Op::conv_weight_gradient;
    x_ = op_ == Op::conv_data_gradient ? recipe_.output(0) : recipe_.input(gives_weight ? 1 : 0);
    y_ = op_ == Op::conv ? recipe_.output(0) : recipe_.input(0);
    weight_ = move_axis(gives_weight ? recipe_.output(0) : recipe_.input(1), 1, x_.shape.rank() - 1);
    if (step.inputs.size() > kBiasPosition) bias_ = recipe_.input(kBiasPosition);
  }

  Launch prepare() {
    const View output = result();
    if (output.shape.elements() == 0) return {};
    if (step_.inputs[0].shape.elements() == 0 || step_.inputs[1].shape.elements() == 0) {
      bias_ ? recipe_.copy(*bias_, output) : recipe_.fill(output, 0);
      return recipe_.finish();
    }

    if (is_better_run_forward()) turn_forward();
    const View unpadded_x = even_out_padding();
    for (View* tensor : {&x_, &weight_, &y_}) *tensor = usable(*tensor, tensor != &result());
    if (bias_ && add_with_fused_bias(*bias_)) {
      bias_.reset();
    } else {
      add_plain();
    }

    const View sums = op_ == Op::conv_data_gradient && x_.shape != output.shape ? unpadded_x : result();
    if (bias_) {
      recipe_.map({sums, *bias_}, {output}, [](std::span<const Expr> v) { return std::vector{v[0] + v[1]}; });
    } else if (sums != output) {
      recipe_.copy(sums, output);
    }
    return recipe_.finish();
  }

 private:
  View& result() {
    if (op_ == Op::conv_weight_gradient) return weight_;
    return op_ == Op::conv ? y_ : x_;
  }

  int axes() const { return attrs_.size.rank(); }
  /// From a window's first element to its last.
  int64_t reach(int axis) const { return (attrs_.window[axis] - 1) * attrs_.dilation[axis]; }

  /// With the tensor cores' engines ruled out, the heuristics' next choice for a data gradient can be several
  /// times slower than their choice for the forward convolution that equals it.
  bool is_better_run_forward() const {
    if (op_ != Op::conv_data_gradient || attrs_.groups != 1 || rules().allows_tensor_cores) return false;
    for (int axis = 0; axis < axes(); ++axis) {
      if (attrs_.stride[axis] != 1 || std::max(attrs_.pad_before[axis], attrs_.pad_after[axis]) > reach(axis))
        return false;
    }
    return true;
  }

  /// x's gradient is y's convolved with the weight transposed, and with its window flipped.
  void turn_forward() {
    op_ = Op::conv;
    std::swap(x_, y_);
    std::swap(weight_.shape[0], weight_.shape[-1]);
    std::swap(weight_.strides[0], weight_.strides[-1]);
    for (int axis = 0; axis < axes(); ++axis) {
      weight_.offset += (attrs_.window[axis] - 1) * weight_.strides[axis + 1];
      weight_.strides[axis + 1] *= -1;
      attrs_.size[axis] = x_.shape[axis + 1];
      attrs_.pad_before[axis] = reach(axis) - attrs_.pad_before[axis];
      attrs_.pad_after[axis] = reach(axis) - attrs_.pad_after[axis];
    }
  }

  /// Some of cuDNN 9.19's engines accept padding that differs between an axis's ends, and then give wrong
  /// results. So the difference becomes part of a copy of x. Returns where the original lies in that.
  View even_out_padding() {
    const Shape size = attrs_.size;
    Shape starts;
    for (int axis = 0; axis < axes(); ++axis) {
      int64_t& before = attrs_.pad_before[axis];
      int64_t& after = attrs_.pad_after[axis];
      // With a stride, the last window may stop short of the end.
      const int64_t travel = size[axis] + 2 * before - 1 - reach(axis);
      if (travel >= 0 && travel / attrs_.stride[axis] + 1 == y_.shape[axis + 1]) after = before;
      const int64_t shared = std::min(before, after);
      starts.push_back(before - shared);
      attrs_.size[axis] += before + after - 2 * shared;
      before = after = shared;
    }
    if (attrs_.size == size) return x_;

    const View padded =
        recipe_.scratch({Shape{x_.shape[0]}.followed_by(attrs_.size).followed_by({x_.shape[-1]}), x_.dtype});
    View inner = padded;
    for (int axis = 0; axis < axes(); ++axis) inner = inner.part(axis + 1, starts[axis], size[axis]);
    if (op_ != Op::conv_data_gradient) {
      recipe_.fill(padded, 0);
      recipe_.copy(x_, inner);
    }
    x_ = padded;
    return inner;
  }

  /// `view` if it is dense and aligned, or else scratch memory to take its place.
  View usable(const View& view, bool is_read) {
    if (view.is_dense() && recipe_.target().alignment_of(view) >= kVectorBytes) return view;
    const View scratch = recipe_.scratch(view.type());
    if (is_read) recipe_.copy(view, scratch);
    return scratch;
  }

  EngineRules rules() const {
    const CudaOptions& options = recipe_.target().options;
    return {.allows_tensor_cores = y_.dtype != DType::f32 || options.tf32,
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

  /// Only forward engines on tensor cores add a bias at no cost, and only if they need not pad the channels.
  bool add_with_fused_bias(const View& bias) {
    EngineRules engine_rules = rules();
    engine_rules.only_first_rate = true;
    const auto fills_vectors = [](const View& view) {
      return view.shape[-1] * size_of(view.dtype) % kVectorBytes == 0;
    };
    if (op_ != Op::conv || attrs_.groups != 1 || y_.dtype == DType::f64 ||
        !engine_rules.allows_tensor_cores || !fills_vectors(x_) || !fills_vectors(y_)) {
      return false;
    }

    Shape bias_shape = y_.shape;
    for (int axis = 0; axis <= axes(); ++axis) bias_shape[axis] = 1;
    OperationGraph graph(recipe_.target());
    const Value x = graph.operand(described(x_));
    const Value weight = graph.operand(described(weight_));
    const Value shift = graph.operand(described(*usable(bias, true).reshaped(bias_shape)));
    const Value sums = graph.temporary(described(View::dense(0, {y_.shape, DType::f32})));
    graph.convolution(op_, described(attrs_), x, weight, sums);
    graph.pointwise(CUDNN_POINTWISE_ADD, {sums, shift}, graph.operand(described(y_)));
    return add(graph, engine_rules);
  }

  /// The parts are alike, so either all of them have an engine or none has.
  bool add_in_parts(int64_t images, const EngineRules& engine_rules) {
    for (int64_t first = 0; first < x_.shape[0]; first += images) {
      OperationGraph graph(recipe_.target());
      const Value x = graph.operand(described(x_.part(0, first, images)));
      const Value weight = graph.operand(described(weight_));
      const Value y = graph.operand(described(y_.part(0, first, images)));
      graph.convolution(op_, described(attrs_), x, weight, y);
      if (!add(graph, engine_rules)) return false;
    }
    return true;
  }

  /// An engine that fits the cap can be several times slower than the best one on part of the batch at a
  /// time.
  bool add_on_best_engine() {
    EngineRules engine_rules = rules();
    if (op_ == Op::conv_weight_gradient || engine_rules.tune) return false;
    engine_rules.only_the_best = true;
    for (int64_t images = x_.shape[0];; images /= 2) {
      if (add_in_parts(images, engine_rules)) return true;
      const auto halves_align = [&](const View& view) {
        return images / 2 * view.shape.slice(1).elements() * size_of(view.dtype) % kVectorBytes == 0;
      };
      if (images % 2 != 0 || !halves_align(x_) || !halves_align(y_)) return false;
    }
  }

  void add_plain() {
    if (add_on_best_engine() || add_in_parts(x_.shape[0], rules())) return;
    const CudaOptions& options = recipe_.target().options;
    fail(step_.op->name, ": cuDNN has no ", options.deterministic ? "deterministic " : "", "engine for ",
         step_.inputs[0].type(), " and ", step_.inputs[1].type(), " within ", options.workspace_bytes,
         " bytes of workspace; raise CudaOptions::workspace_bytes, or use a smaller batch");
  }

  const Step& step_;
  Op op_;
  ConvAttrs attrs_;
  Recipe recipe_;
  View x_, weight_, y_;
  std::optional<View> bias_;  // until it has been added
};

}  // namespace

Launch prepare_convolution(const Step& step, const Target& target) {
  return Convolution(step, target).prepare();
}

}  // namespace weft::detail::cuda
