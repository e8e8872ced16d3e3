#include <weft/backends/cuda/cudnn/attention_graph.h>

#include <limits>

namespace weft::detail::cuda::cudnn {

namespace {

constexpr int kHeads = 1;
constexpr int kRows = 2;
constexpr int kColumns = 3;

View swap_last_axes(const View& view) { return view.transposed({0, 1, kColumns, kRows}); }

/// An f32 temporary of the first input's shape.
Value apply(OperationGraph& graph, cudnnPointwiseMode_t mode, const std::vector<Value>& inputs) {
  return graph.pointwise(mode, inputs, graph.temporary({inputs[0].layout.shape, DType::f32}));
}

Value multiply_matrices(OperationGraph& graph, const Value& a, const Value& b, DType dtype = DType::f32) {
  return graph.matmul(a, b,
                      graph.temporary({a.layout.shape.with(kColumns, b.layout.shape[kColumns]), dtype}));
}

Value reduce_rows(OperationGraph& graph, cudnnReduceTensorOp_t how, const Value& x) {
  return graph.reduce(how, x, graph.temporary({x.layout.shape.with(kColumns, 1), DType::f32}));
}

Value scores_of(OperationGraph& graph, const AttentionViews& views, const Value& query, const Value& keys,
                const Value& scale) {
  const Value scores = apply(graph, CUDNN_POINTWISE_MUL, {multiply_matrices(graph, query, keys), scale});
  return views.bias ? apply(graph, CUDNN_POINTWISE_ADD, {scores, graph.operand(*views.bias)}) : scores;
}

Value hide_later_keys(OperationGraph& graph, const Value& scores) {
  const Shape& shape = scores.layout.shape;
  const auto shift = [&](const Value& positions, cudnnPointwiseMode_t mode, int64_t amount) {
    return graph.pointwise(mode, {positions, graph.constant(static_cast<int32_t>(amount))},
                           graph.temporary({shape, DType::i32}), DType::i32);
  };
  Value last_seen = graph.positions(scores, kRows);
  const Value key = graph.positions(scores, kColumns);
  if (shape[kRows] != shape[kColumns]) {
    last_seen =
        shift(shift(last_seen, CUDNN_POINTWISE_ADD, shape[kColumns]), CUDNN_POINTWISE_SUB, shape[kRows]);
  }
  const Value is_seen = graph.pointwise(CUDNN_POINTWISE_CMP_GE, {last_seen, key},
                                        graph.temporary({shape, DType::bool_}), DType::bool_);
  const Value hidden = graph.constant(-std::numeric_limits<float>::infinity());
  return apply(graph, CUDNN_POINTWISE_BINARY_SELECT, {scores, hidden, is_seen});
}

/// `to` is `weights` transposed times `x`, added up over the query heads that share a key head.
void add_key_side_product(OperationGraph& graph, const Value& weights, const Value& x, const View& to) {
  const Value transposed = graph.transpose(weights, to.dtype);
  if (to.shape[kHeads] == x.layout.shape[kHeads]) {
    graph.matmul(transposed, x, graph.operand(to));
  } else {
    const Value per_head = multiply_matrices(graph, transposed, x, to.dtype);
    graph.reduce(CUDNN_REDUCE_TENSOR_ADD, per_head, graph.operand(to));
  }
}

}  // namespace

void add_attention(OperationGraph& graph, const AttentionViews& views) {
  const Value query = graph.operand(views.query);
  const Value keys = graph.operand(swap_last_axes(views.key));
  Value scores = scores_of(graph, views, query, keys, graph.operand(views.scale));
  if (views.causal) scores = hide_later_keys(graph, scores);

  const Value largest = reduce_rows(graph, CUDNN_REDUCE_TENSOR_MAX, scores);
  const Value unnormalized =
      apply(graph, CUDNN_POINTWISE_EXP, {apply(graph, CUDNN_POINTWISE_SUB, {scores, largest})});
  const Value total = reduce_rows(graph, CUDNN_REDUCE_TENSOR_ADD, unnormalized);
  const Value log_total = apply(graph, CUDNN_POINTWISE_LOG, {total});
  graph.pointwise(CUDNN_POINTWISE_ADD, {largest, log_total}, graph.operand(views.statistic));
  const Value weights = graph.pointwise(CUDNN_POINTWISE_DIV, {unnormalized, total},
                                        graph.temporary({scores.layout.shape, views.out.dtype}));
  const Value values = graph.operand(views.value);
  graph.matmul(weights, values, graph.operand(views.out));
}

void add_attention_backward(OperationGraph& graph, const AttentionViews& views,
                            const AttentionGradientViews& gradients) {
  const Value query = graph.operand(views.query);
  const Value keys = graph.operand(swap_last_axes(views.key));
  const Value values = graph.operand(swap_last_axes(views.value));
  const Value scale = graph.operand(views.scale);
  const Value cotangent = graph.operand(gradients.cotangent);

  // The pattern has a factor for dropout here.
  const Value products = apply(graph, CUDNN_POINTWISE_MUL, {cotangent, graph.operand(views.out)});
  const Value sums = reduce_rows(graph, CUDNN_REDUCE_TENSOR_ADD, products);
  const Value one = graph.constant(1.0F);
  const Value row_sums = graph.pointwise(CUDNN_POINTWISE_MUL, {sums, one}, graph.operand(gradients.row_sums));

  const Value scores = scores_of(graph, views, query, keys, scale);
  Value log_weights = apply(graph, CUDNN_POINTWISE_SUB, {scores, graph.operand(views.statistic)});
  if (views.causal) log_weights = hide_later_keys(graph, log_weights);
  const Value weights = apply(graph, CUDNN_POINTWISE_EXP, {log_weights});
  add_key_side_product(graph, weights, cotangent, gradients.value);

  const Value centered =
      apply(graph, CUDNN_POINTWISE_SUB, {multiply_matrices(graph, cotangent, values), row_sums});
  const Value of_scores = apply(graph, CUDNN_POINTWISE_MUL, {centered, weights});
  const Value of_products = apply(graph, CUDNN_POINTWISE_MUL, {of_scores, scale});
  add_key_side_product(graph, of_products, query, gradients.key);

  const Value key_rows = graph.transpose(keys, DType::f32);
  const Value of_query =
      graph.matmul(of_products, key_rows, graph.operand(gradients.query_sums.value_or(gradients.query)));
  if (gradients.query_sums)
    graph.pointwise(CUDNN_POINTWISE_IDENTITY, {of_query}, graph.operand(gradients.query));
}

}  // namespace weft::detail::cuda::cudnn
