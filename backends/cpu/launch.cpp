#include <weft/backends/cpu/control_flow.h>
#include <weft/backends/cpu/images.h>
#include <weft/backends/cpu/indexing.h>
#include <weft/backends/cpu/kernels/attention.h>
#include <weft/backends/cpu/kernels/cross_entropy.h>
#include <weft/backends/cpu/kernels/matmul.h>
#include <weft/backends/cpu/kernels/norm.h>
#include <weft/backends/cpu/kernels/softmax.h>
#include <weft/backends/cpu/launch.h>
#include <weft/backends/cpu/linalg/linalg.h>
#include <weft/backends/cpu/loops/loop.h>
#include <weft/backends/cpu/ordering.h>
#include <weft/core/ops/effects.h>
#include <weft/graph/compiler/overlap.h>

#include <algorithm>

// Matches each op's operands, as core/ir/op.h lists them, to its kernel's.
namespace weft::detail::cpu {
namespace {

constexpr size_t kAttentionMask = 4;
constexpr size_t kSavedForAttentionBackward = 3;  // the inputs that come before attention's own

Rows rows_of(const View& view) { return {view.shape.slice(0, -1).elements(), view.shape[-1]}; }

/// Rows or columns are contiguous, and neither overlap nor run backwards.
bool is_plain_matrix(const View& view) {
  const auto lies_along = [&](int inner, int outer) {
    return view.is_contiguous(inner) && (view.shape[outer] <= 1 || view.strides[outer] >= view.shape[inner]);
  };
  return (lies_along(-1, -2) || lies_along(-2, -1)) && std::ranges::min(view.strides) >= 0;
}

Launch prepare_loop(const Step& step) {
  return [loop = Loop(step), is_copy = step.is_dense_copy()](Operands x) {
    if (!is_copy || x.at(0) != x.at(1)) loop(x.data());
  };
}

Launch prepare_matmul(const Step& step) {
  const auto [transpose_a, transpose_b] = std::get<MatmulAttrs>(step.attrs);
  const Shape& shape = step.outputs[0].shape;
  const Shape batch = shape.slice(0, -2);
  const auto strides_of = [&](const View& matrices, bool transposed) {
    const Shape strides = matrices.broadcast(batch.followed_by(matrices.shape.slice(-2))).strides;
    return MatrixStrides{strides.slice(0, -2), strides[transposed ? -1 : -2], strides[transposed ? -2 : -1]};
  };
  const Matmul product{.dtype = step.outputs[0].dtype,
                       .batch = batch,
                       .m = shape[-2],
                       .n = shape[-1],
                       .k = step.inputs[0].shape[transpose_a ? -2 : -1],
                       .a = strides_of(step.inputs[0], transpose_a),
                       .b = strides_of(step.inputs[1], transpose_b)};
  const size_t result = step.inputs.size();
  return [multiply = MatmulKernel(product, result > 2), result](Operands x) {
    multiply(x.at<void>(0), x.at<void>(1), result > 2 ? x.at<void>(2) : nullptr, x.at<void>(result));
  };
}

Launch prepare_softmax(const Step& step) {
  const auto kernel = std::get<SoftmaxAttrs>(step.attrs).logarithm ? log_softmax_forward : softmax_forward;
  return [kernel, rows = rows_of(step.inputs[0])](Operands x) { kernel(rows, x.at(0), x.at(1)); };
}

Launch prepare_softmax_backward(const Step& step) {
  const auto kernel = std::get<SoftmaxAttrs>(step.attrs).logarithm ? log_softmax_backward : softmax_backward;
  return [kernel, rows = rows_of(step.inputs[0])](Operands x) { kernel(rows, x.at(0), x.at(1), x.at(2)); };
}

Launch prepare_norm(const Step& step) {
  return [rows = rows_of(step.inputs[0]), attrs = std::get<NormAttrs>(step.attrs)](Operands x) {
    norm_forward({rows, attrs.centered, *x.at(3)}, x.at(0), x.at(1), x.at(2), x.at(4));
  };
}

Launch prepare_norm_backward(const Step& step) {
  return [rows = rows_of(step.inputs[0]), attrs = std::get<NormAttrs>(step.attrs)](Operands x) {
    const auto if_wanted = [&](size_t position) { return attrs.affine_gradients ? x.at(position) : nullptr; };
    norm_backward({rows, attrs.centered, *x.at(3)}, x.at(0), x.at(1), x.at(2), x.at(4), if_wanted(5),
                  if_wanted(6));
  };
}

/// Both passes have the logits, the labels and the smoothing in a row, from `first` on.
auto cross_entropy_reader(const Step& step, size_t first) {
  const CrossEntropy fixed{rows_of(step.inputs[first]), step.inputs[first + 1].dtype,
                           std::get<CrossEntropyAttrs>(step.attrs).ignore_index};
  return [fixed, first](Operands x) {
    CrossEntropy entropy = fixed;
    entropy.smoothing = *x.at(first + 2);
    return entropy;
  };
}

Launch prepare_cross_entropy(const Step& step) {
  return [read = cross_entropy_reader(step, 0)](Operands x) {
    const CrossEntropy entropy = read(x);
    for (int64_t row = 0; row < entropy.rows.count; ++row) {
      const int64_t label = read_index(x.at<void>(1), entropy.label_dtype, row);
      if (label != entropy.ignore_index) checked_index(IndexKind::label, label, entropy.rows.width);
    }
    cross_entropy_forward(entropy, x.at(0), x.at<void>(1), x.at(3), x.at(4));
  };
}

// The forward pass, whose logsumexp this reads, has checked the labels.
Launch prepare_cross_entropy_backward(const Step& step) {
  return [read = cross_entropy_reader(step, 1)](Operands x) {
    cross_entropy_backward(read(x), x.at(0), x.at(1), x.at<void>(2), x.at(4), x.at(5));
  };
}

HeadStrides head_strides(const View& view) { return {view.strides[0], view.strides[1], view.strides[2]}; }

/// Both passes end their inputs with q, k, v, the scale and perhaps a mask, from `first` on.
auto attention_reader(const Step& step, size_t first) {
  const auto inputs = std::span(step.inputs).subspan(first);
  const Shape& query = inputs[0].shape;
  const Shape& value = inputs[2].shape;
  Attention fixed{.batch = query[0],
                  .queries = query[1],
                  .keys = value[1],
                  .heads = query[2],
                  .key_heads = value[2],
                  .key_width = query[3],
                  .value_width = value[3],
                  .q = head_strides(inputs[0]),
                  .k = head_strides(inputs[1]),
                  .v = head_strides(inputs[2]),
                  .causal = std::get<AttentionAttrs>(step.attrs).causal};
  if (inputs.size() > kAttentionMask) {
    const View mask = inputs[kAttentionMask].broadcast({fixed.batch, fixed.heads, fixed.queries, fixed.keys});
    fixed.mask_kind = mask.dtype == DType::bool_ ? MaskKind::boolean : MaskKind::additive;
    fixed.mask = {mask.strides[0], mask.strides[1], mask.strides[2], mask.strides[3]};
  }
  return [fixed, first](Operands x) {
    Attention attention = fixed;
    attention.scale = *x.at(first + 3);
    const void* mask = fixed.mask_kind != MaskKind::none ? x.at<void>(first + kAttentionMask) : nullptr;
    return std::pair(attention, AttentionInputs{x.at(first), x.at(first + 1), x.at(first + 2), mask});
  };
}

Launch prepare_attention(const Step& step) {
  return
      [read = attention_reader(step, 0), dtype = step.inputs[0].dtype, out = step.inputs.size()](Operands x) {
        const auto [attention, inputs] = read(x);
        if (dtype == DType::f32) return attention_forward(attention, inputs, x.at(out), x.at(out + 1));
        attend_few_queries(attention, {dtype, inputs.q, inputs.k, inputs.v, inputs.mask}, x.at<void>(out),
                           x.at(out + 1));
      };
}

Launch prepare_attention_backward(const Step& step) {
  return [read = attention_reader(step, kSavedForAttentionBackward), g = head_strides(step.inputs[0]),
          dq = step.inputs.size()](Operands x) {
    const auto [attention, inputs] = read(x);
    attention_backward(attention, inputs,
                       {x.at(0), g, x.at(1), x.at(2), x.at(dq), x.at(dq + 1), x.at(dq + 2)});
  };
}

Launch prepare_effect(const Step& step) {
  TensorTypes types;
  for (const View& input : step.inputs) types.push_back(input.type());
  return [op = step.op->id, attrs = step.attrs, types](Operands x) {
    const std::vector<const void*> elements(x.data(), x.data() + types.size());
    perform_effect(op, attrs, span_of(types), elements);
  };
}

Launch prepare_collective(const Step& step) {
  return [collective = collective_of(step), has_operands = !step.inputs.empty()](Operands x) {
    void* output = has_operands ? x.at<void>(1) : nullptr;
    if (collective.op == Op::await) return communicator().wait(output);
    communicator().start(collective, has_operands ? x.at<void>(0) : nullptr, output);
  };
}

bool attention_accepts(size_t position, const View& view) {
  return std::ranges::min(view.strides) >= 0 && (position == kAttentionMask || view.is_contiguous(-1));
}

}  // namespace

bool claims(const OpDef& op, TypeSpan inputs) {
  // Widening a whole cache of keys and values for each new token would take longer than attending to it.
  if (op.id == Op::attention && has_few_queries(inputs[0].shape[1], inputs[1].shape[1]))
    return widen_half(inputs[0].dtype) == DType::f32;
  switch (op.id) {
    case Op::call: return true;
    case Op::gram:
    case Op::softmax:
    case Op::softmax_backward:
    case Op::norm:
    case Op::norm_backward:
    case Op::batch_norm:
    case Op::batch_norm_backward:
    case Op::max_pool:
    case Op::max_pool_backward:
    case Op::avg_pool:
    case Op::avg_pool_backward:
    case Op::cross_entropy:
    case Op::cross_entropy_backward:
    case Op::attention:
    case Op::attention_backward:
      return std::ranges::all_of(inputs, [](const TensorType& type) {
        return type.dtype == DType::f32 || !is_floating(type.dtype);
      });
    default: return false;
  }
}

bool accepts(const OpDef& op, size_t position, const View& view) {
  switch (op.id) {
    case Op::matmul: return position < 2 && is_plain_matrix(view);
    case Op::gram: return is_plain_matrix(view);
    case Op::gather:
    case Op::scatter:
    case Op::scatter_add: return position == 1;
    case Op::attention: return attention_accepts(position, view);
    case Op::attention_backward:
      if (position >= kSavedForAttentionBackward)
        return attention_accepts(position - kSavedForAttentionBackward, view);
      return position == 0 && attention_accepts(position, view);
    default: return false;
  }
}

int64_t workspace_bytes(const Step& step) {
  return std::holds_alternative<ConvAttrs>(step.attrs) ? convolution_workspace_bytes(step) : 0;
}

Launch prepare(const Step& step) {
  if (step.kernel) return prepare_loop(step);
  if (is_collective(step)) return prepare_collective(step);
  switch (step.op->id) {
    case Op::matmul: return prepare_matmul(step);
    case Op::conv:
    case Op::conv_data_gradient:
    case Op::conv_weight_gradient: return prepare_convolution(step);
    case Op::max_pool:
    case Op::max_pool_backward:
    case Op::avg_pool:
    case Op::avg_pool_backward: return prepare_pooling(step);
    case Op::batch_norm: return prepare_batch_norm(step);
    case Op::batch_norm_backward: return prepare_batch_norm_backward(step);
    case Op::eigh:
    case Op::qr:
    case Op::svd:
    case Op::cholesky:
    case Op::solve:
    case Op::triangular_solve: return prepare_linear_algebra(step);
    case Op::gram: return prepare_gram(step);
    case Op::gather: return prepare_gather(step);
    case Op::scatter_add: return prepare_scatter_add(step);
    case Op::scatter: return prepare_scatter(step);
    case Op::check_indices: return prepare_check_indices(step);
    case Op::print:
    case Op::check_nan: return prepare_effect(step);
    case Op::cond: return prepare_cond(step);
    case Op::while_loop: return prepare_while(step);
    case Op::scan: return prepare_scan(step);
    case Op::cumsum: return prepare_cumsum(step);
    case Op::argsort: return prepare_argsort(step);
    case Op::softmax: return prepare_softmax(step);
    case Op::softmax_backward: return prepare_softmax_backward(step);
    case Op::norm: return prepare_norm(step);
    case Op::norm_backward: return prepare_norm_backward(step);
    case Op::cross_entropy: return prepare_cross_entropy(step);
    case Op::cross_entropy_backward: return prepare_cross_entropy_backward(step);
    case Op::attention: return prepare_attention(step);
    case Op::attention_backward: return prepare_attention_backward(step);
    default: fail("cpu: there is no kernel for ", step.op->name);
  }
}

}  // namespace weft::detail::cpu
