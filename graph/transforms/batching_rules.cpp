#include <weft/core/ops.h>
#include <weft/core/ops/control.h>
#include <weft/graph/transforms/batching.h>

#include <algorithm>

// Most ops treat their leading axes alike, and need only their attributes moved on by one axis.
namespace weft::detail {
namespace {

Shape after_lanes(int64_t first, const Shape& rest) { return Shape{first}.followed_by(rest); }

Shape next_axes(const Shape& axes) {
  Shape moved;
  for (const int64_t axis : axes) moved.push_back(axis + 1);
  return moved;
}

class Rule {
 public:
  Rule(const Graph& graph, const Node& node, const Batch& inputs) : graph_(graph), node_(node), in_(inputs) {}

  Tensors run() const {
    if (node_.op->kind == OpKind::elementwise) return apply(aligned_inputs(in_.tensors.size()));
    if (node_.op->kind == OpKind::effect) return apply(in_.tensors);
    if (node_.op->kind == OpKind::reduction)
      return apply(in_.tensors, AxesAttrs{next_axes(attrs<AxesAttrs>().axes)});
    if (node_.op->is_pointwise) return apply(in_.all_lifted());
    switch (node_.op->id) {
      case Op::identity:
      case Op::stop_gradient:
      case Op::check_indices:
      case Op::all_reduce:
      case Op::broadcast_from:
      case Op::cumsum:
      case Op::argsort:
      case Op::eigh:
      case Op::qr:
      case Op::svd:
      case Op::cholesky:
      case Op::solve:
      case Op::triangular_solve:
      case Op::gram:
      case Op::softmax:
      case Op::softmax_backward: return apply(in_.all_lifted());
      case Op::all_gather:
      case Op::reduce_scatter: return {swapaxes(apply({swapaxes(in_.tensors[0], 0, 1)}).front(), 0, 1)};
      case Op::reshape: return {reshape(in_.tensors[0], output_shape())};
      case Op::broadcast: return {broadcast_to(aligned(0), output_shape())};
      case Op::transpose:
        return apply(in_.tensors, AxesAttrs{after_lanes(0, next_axes(attrs<AxesAttrs>().axes))});
      case Op::slice:
      case Op::update_slice: return windowed();
      case Op::split:
      case Op::concatenate:
        return apply(in_.all_lifted(), PartsAttrs{attrs<PartsAttrs>().axis + 1, attrs<PartsAttrs>().sizes});
      case Op::matmul: return {matmul()};
      case Op::conv:
      case Op::conv_data_gradient:
      case Op::conv_weight_gradient: return {convolution()};
      case Op::max_pool:
      case Op::max_pool_backward:
      case Op::avg_pool:
      case Op::avg_pool_backward: return {with_lanes_in_batch(in_.tensors.size())};
      case Op::gather: return {in_.varies[0] ? with_lanes_in_outer_axis() : gather_from_shared()};
      case Op::scatter:
      case Op::scatter_add: return {with_lanes_in_outer_axis()};
      case Op::norm: return with_shared({1, 2, 3});
      case Op::norm_backward: return attrs<NormAttrs>().affine_gradients ? decomposed() : with_shared({2, 3});
      case Op::cross_entropy: return with_shared({2});
      case Op::cross_entropy_backward: return with_shared({3});
      case Op::attention: return attention(0);
      case Op::attention_backward: return attention(3);
      default: return decomposed();
    }
  }

 private:
  template <class T>
  const T& attrs() const {
    return std::get<T>(node_.attrs);
  }

  Tensors apply(const Tensors& inputs, const Attrs& attrs) const {
    return apply_op(*node_.op, span_of(inputs), attrs);
  }
  Tensors apply(const Tensors& inputs) const { return apply(inputs, node_.attrs); }

  Shape output_shape(int position = 0) const {
    return after_lanes(in_.lanes, graph_.values[node_.first_output + position].shape);
  }

  /// An input with axes of size 1 after the lanes, so that it broadcasts to the output as it did in one lane.
  Tensor aligned(size_t position) const {
    Tensor x = in_.tensors[position];
    while (in_.varies[position] && x.rank() < output_shape().rank()) x = expand_dims(x, 1);
    return x;
  }

  Tensors aligned_inputs(size_t count) const {
    Tensors inputs;
    for (size_t i = 0; i < count; ++i) inputs.push_back(aligned(i));
    return inputs;
  }

  Tensors windowed() const {
    const auto& [start, step, shape] = attrs<WindowAttrs>();
    return apply(in_.all_lifted(),
                 WindowAttrs{after_lanes(0, start), after_lanes(1, step), after_lanes(in_.lanes, shape)});
  }

  Tensor matmul() const {
    if (in_.tensors.size() > 2 && in_.varies[2]) return apply(aligned_inputs(2)).front() + aligned(2);
    return apply(aligned_inputs(in_.tensors.size())).front();
  }

  /// Lanes become more of the batch, which is the first axis of the first `count` inputs.
  Tensor with_lanes_in_batch(size_t count) const {
    Tensors inputs = in_.tensors;
    for (size_t i = 0; i < count; ++i) inputs[i] = flatten(in_.lifted(i), 0, 1);
    return reshape(apply(inputs).front(), output_shape());
  }

  /// Lanes that have weights of their own, or want their gradients, become more groups.
  Tensor convolution() const {
    const bool gives_weight = node_.op->id == Op::conv_weight_gradient;
    if (!gives_weight && std::count(in_.varies.begin() + 1, in_.varies.end(), true) == 0)
      return with_lanes_in_batch(1);
    if (in_.lanes == 0) return broadcast_to(sum(in_.tensors[0]), output_shape());

    Tensors inputs = in_.all_lifted();
    for (size_t i = 0; i < inputs.size(); ++i) {
      const bool is_image = i == 0 || gives_weight;
      inputs[i] = is_image ? flatten(moveaxis(inputs[i], 0, -2), -2) : flatten(inputs[i], 0, 1);
    }
    ConvAttrs grouped = attrs<ConvAttrs>();
    grouped.groups *= in_.lanes;
    const Tensor result = apply(inputs, grouped).front();
    if (gives_weight) return reshape(result, output_shape());
    return moveaxis(unflatten(result, -1, {in_.lanes, output_shape()[-1]}), -2, 0);
  }

  /// Each lane's indices become more indices into the one table, which is not copied.
  Tensor gather_from_shared() const {
    const Tensor& indices = in_.tensors[1];
    const Tensor picked = apply({in_.tensors[0], flatten(swapaxes(indices, 0, 1), 1, 2)}).front();
    return swapaxes(unflatten(picked, 1, {in_.lanes, indices.shape(2)}), 0, 1);
  }

  Tensor with_lanes_in_outer_axis() const {
    Tensors inputs = in_.all_lifted();
    inputs[1] = broadcast_to(inputs[1], inputs[1].shape().with(1, inputs[0].shape(1)));
    for (Tensor& input : inputs) input = flatten(input, 0, 1);
    if (!in_.varies[1] && in_.tensors[1].shape(0) == 1) inputs[1] = in_.tensors[1];
    return reshape(apply(inputs).front(), output_shape());
  }

  /// For a composite that takes any leading axes on all inputs but the `shared` ones.
  Tensors with_shared(std::initializer_list<size_t> shared) const {
    Flags wanted(in_.tensors.size(), true);
    for (const size_t position : shared) {
      if (in_.varies[position]) return decomposed();
      wanted[position] = false;
    }
    return apply(in_.lifted(wanted));
  }

  /// Lanes become more of attention's batch. Its own inputs start at `first`.
  Tensors attention(size_t first) const {
    const size_t scale = first + 3;
    if (in_.varies[scale]) return decomposed();
    const int64_t batch = output_shape()[1];
    Tensors inputs = in_.tensors;
    for (size_t i = 0; i < inputs.size(); ++i) {
      const bool is_mask_of_all = i > scale && !in_.varies[i] && inputs[i].shape(0) == 1;
      if (i == scale || is_mask_of_all) continue;
      const Tensor lifted = in_.lifted(i);
      inputs[i] = flatten(broadcast_to(lifted, lifted.shape().with(1, batch)), 0, 1);
    }
    Tensors outputs = apply(inputs);
    for (int i = 0; i < node_.output_count; ++i) outputs[i] = reshape(outputs[i], output_shape(i));
    return outputs;
  }

  Tensors decomposed() const {
    if (node_.op->decomposition == nullptr) fail("vmap: ", node_.op->name, " has no batching rule");
    const auto define = [&](TensorSpan inputs) { return decompose(*node_.op, inputs, node_.attrs); };
    const auto [graph, captures] =
        trace_graph(span_of(graph_.types_of(span_of(node_.inputs))), in_.tensors[0].device(), define);
    return evaluate_batched(graph, in_.followed_by({joined({captures}), Flags(captures.size()), in_.lanes}))
        .all_lifted();
  }

  const Graph& graph_;
  const Node& node_;
  const Batch& in_;
};

}  // namespace

Tensors batch_plain_node(const Graph& graph, const Node& node, const Batch& inputs) {
  return Rule(graph, node, inputs).run();
}

}  // namespace weft::detail
