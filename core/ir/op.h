#pragma once

#include <weft/core/ir/attrs.h>
#include <weft/core/tensor_impl.h>

#include <boost/container/small_vector.hpp>

#include <cstdint>
#include <initializer_list>
#include <span>
#include <string_view>

namespace weft::detail {

template <class T, size_t InlineCapacity>
using SmallVector = boost::container::small_vector<T, InlineCapacity>;

using Tensors = SmallVector<Tensor, 4>;
using TensorTypes = SmallVector<TensorType, 2>;
using TensorSpan = std::span<const Tensor>;
using TypeSpan = std::span<const TensorType>;

template <class Vector>
auto span_of(const Vector& vector) {
  return std::span(vector.data(), vector.size());
}

/// Every op of the IR. Promotion and argument checks happen earlier, in the public functions.
enum class Op : uint8_t {
  // Elementwise. Inputs broadcast as in NumPy and share a dtype unless noted. Integers wrap. bf16 and f16
  // are computed in f32 and rounded after every op.
  cast,     // CastAttrs; as convert_element
  bitcast,  // CastAttrs; between 32-bit dtypes
  negative,
  abs,
  floor,  // from floor to divide: floats only
  ceil,
  round,  // ties to even
  sqrt,
  exp,
  expm1,
  log,
  log1p,
  tanh,
  erf,
  sin,
  cos,
  pow,
  atan2,  // y, x
  divide,
  add,  // from add to remainder: not bool
  subtract,
  multiply,
  floor_divide,  // as NumPy; an integer divided by 0 is 0
  remainder,     // as NumPy: with the sign of the divisor; an integer modulo 0 is 0
  maximum,       // NaN if either is
  minimum,
  equal,  // comparisons give bool
  less,
  less_equal,
  bitwise_and,  // integers and bool
  bitwise_or,
  bitwise_xor,
  left_shift,   // integers; a count outside [0, bits) shifts everything out
  right_shift,  // signed dtypes keep their sign
  where,        // (bool condition, if true, if false)
  threefry,     // u32 (key0, key1, counter0, counter1): word 0 of Threefry-2x32 with 20 rounds

  // Views: the same elements at other positions.
  identity,
  stop_gradient,
  reshape,    // ShapeAttrs
  broadcast,  // ShapeAttrs
  transpose,  // AxesAttrs: output axis i is input axis axes[i]
  slice,      // WindowAttrs
  split,      // PartsAttrs; one output per part
  iota,       // IotaAttrs; no inputs: 0, 1, ... as i32, u32 or i64

  // Copies.
  concatenate,   // PartsAttrs
  update_slice,  // WindowAttrs; (base, update of the window's shape)

  // Reductions over AxesAttrs (ascending), which stay in the output with size 1. f32, f64, i32, u32 or i64.
  reduce_sum,
  reduce_prod,
  reduce_max,  // NaN if any is; never over an empty axis
  reduce_min,

  // Ops for which each back end has a kernel of its own.
  matmul,  // MatmulAttrs; (a [..., m, k], b [..., k, n], optional bias [n]) once transposed. Leading axes
           // broadcast. Not bool; bf16 and f16 accumulate in f32.
  gather,  // IndexAttrs; (x [outer, n, inner], i32 or i64 indices [outer or 1, m, inner or 1]) gives
           // out[o, j, i] = x[o, indices[o, j, i], i]. Every index is checked, even if the output is empty.
  scatter_add,  // IndexAttrs; (x, indices as for gather, updates [outer, m, inner]), added in order of j.
                // The dtypes of reductions.
  scatter,  // as scatter_add, for any dtype, but the last update replaces the element. Its indices have been
            // through check_indices, so it cannot fail halfway through changing a variable in place.
  check_indices,  // BoundAttrs; gives back its i32 or i64 indices once they are known to fit an axis of that
                  // size
  cumsum,         // along the last axis; the dtypes of reductions
  argsort,        // SortAttrs; i64 positions along the last axis. Stable both ways; NaN is the largest.

  // Convolutions: ConvAttrs, floats, and 1 to 3 spatial axes. x is [batch, size..., in], y is [batch,
  // size..., out] and the weight is [out, in / groups, window...]. The window is not flipped. bf16 and f16
  // accumulate in f32.
  conv,                  // (x, weight, optional bias [out]) gives y
  conv_data_gradient,    // (y's cotangent, weight, optional bias [in]) gives x's: a transposed convolution
  conv_weight_gradient,  // (y's cotangent, x) gives the weight's

  // Linear algebra on the last two axes, in f32 or f64, with k = min(m, n). Inputs have equal leading axes.
  // None throws: a matrix that is not finite, or has no answer, gives NaN throughout its own results.
  eigh,  // (a [n, n], lower triangle read) gives ascending eigenvalues [n], eigenvectors as columns [n, n]
  qr,    // (a [m, n]) gives q [m, k], r [k, n], with the signs of LAPACK's Householder reflections
  svd,   // (a [m, n]) gives u [m, k], descending s [k], vh [k, n]
  cholesky,          // (a [n, n], lower triangle read) gives the lower factor, with zeros above
  solve,             // (a [n, n], b [n, r]) gives x with a x = b, by LU with partial pivoting
  triangular_solve,  // TriangleAttrs; as solve, reading one triangle of a

  // Effects: MessageAttrs, and no outputs.
  print,      // writes the message and its inputs to standard error
  check_nan,  // throws a ValueError with the message if its input holds a NaN

  // Collectives: CollectiveAttrs. Every rank runs the same ones in the same order, on inputs of one type.
  all_reduce,      // gives the ranks' inputs combined
  broadcast_from,  // gives the root's input
  all_gather,      // gives the ranks' inputs joined along axis 0
  reduce_scatter,  // gives this rank's equal part, along axis 0, of what all_reduce would
  barrier,         // no inputs or outputs
  await,           // only in a plan, where the others merely start: ends the one with the same operands

  // Control flow.
  cond,        // CondAttrs; (bool of shape [], the branches' inputs)
  while_loop,  // WhileAttrs; (carries, constants) gives the carries
  scan,        // ScanAttrs; (carries, sequences, constants) gives the carries and the stacked entries

  // Composites: each has a definition in other ops, and a back end may claim it instead.
  sigmoid,
  softplus,
  gelu,              // GeluAttrs
  gelu_backward,     // GeluAttrs; (cotangent, x)
  random_bits,       // ShapeAttrs; (key)
  random_uniform,    // ShapeAttrs; (key, low, high)
  random_normal,     // ShapeAttrs; (key, erf of the lower bound / sqrt 2, the same of the upper)
  softmax,           // SoftmaxAttrs; along the last axis
  softmax_backward,  // SoftmaxAttrs; (cotangent, softmax's output)
  norm,              // NormAttrs; (x [..., width], weight [width], bias [width], eps)
  norm_backward,     // NormAttrs; (cotangent, x, weight, eps) gives dx, then dweight and dbias
  cross_entropy,     // CrossEntropyAttrs; (logits [..., classes], labels, smoothing) gives loss, logsumexp
  cross_entropy_backward,  // CrossEntropyAttrs; (cotangent, logits, labels, smoothing, logsumexp)
  attention,               // AttentionAttrs; (q, k, v, scale, optional rank-4 mask) gives out, and its
                           // logsumexp as two terms, [batch, heads, 2, queries]
  attention_backward,      // AttentionAttrs; (cotangent, out, logsumexp, attention's inputs) gives dq, dk, dv
  gram,                    // GramAttrs; (x [..., m, n]) gives the symmetric x^T x or x x^T
  max_pool,                // PoolAttrs; (x [batch, size..., channels]). Padding is never chosen; NaN always.
  max_pool_backward,       // PoolAttrs; (cotangent, x). Each window's goes to its first largest element.
  avg_pool,                // PoolAttrs; as max_pool. Padding counts as zeros.
  avg_pool_backward,       // PoolAttrs; (cotangent)
  batch_norm,  // BatchNormAttrs; (x [..., channels], weight, bias, eps) gives the result, and then each
               // channel's mean and biased variance. All but x and the result are at least f32.
  batch_norm_backward,  // BatchNormAttrs; (cotangent, x, weight, bias, eps, mean, variance) gives dx,
                        // dweight and dbias
  custom_gradient,      // CustomGradientAttrs; (results, arguments, constants) gives the results
  call,                 // CallAttrs; the body's inputs give the body's outputs
};

inline constexpr size_t kOpCount = static_cast<size_t>(Op::call) + 1;

enum class OpKind : uint8_t {
  elementwise,
  view,
  copy,
  reduction,
  library,
  effect,
  collective,
  control,
  composite,
};

/// What a gradient rule is given.
struct VjpArgs {
  TensorSpan inputs;
  TensorSpan outputs;
  TensorSpan cotangents;         // one per output; undefined where the loss does not depend on it
  std::span<const bool> wanted;  // one per input; a rule may skip the others
  const Attrs& attrs;

  const Tensor& output() const { return outputs[0]; }
  const Tensor& cotangent() const { return cotangents[0]; }
};

/// All that Weft knows of one op, apart from its kernels.
struct OpDef {
  Op id;
  std::string_view name;
  OpKind kind;
  /// Whether it can throw `ValueError` when it runs.
  bool checks_values = false;
  /// Whether its outputs are constant, or constant in steps, so that no gradient flows through it.
  bool blocks_gradient = false;
  /// Whether its output is its input's elements in the same order, so that the two can share memory.
  bool keeps_layout = false;
  /// Whether its output is its first input with some elements changed, which a kernel can do in place.
  bool updates_first_input = false;
  /// For a composite: whether each output element depends only on the input elements at its own position.
  bool is_pointwise = false;

  TensorTypes (*infer)(std::string_view name, TypeSpan inputs, const Attrs& attrs);
  /// The inputs' cotangents, written in ops so that they can be differentiated again. Missing or undefined
  /// ones are zero; one with a broadcast shape is summed back. A composite with no rule, or whose rule
  /// returns nothing at all, is differentiated through its decomposition.
  Tensors (*vjp)(const VjpArgs& args) = nullptr;
  /// A composite's definition. Call it through `decompose`.
  Tensors (*decomposition)(TensorSpan inputs, const Attrs& attrs) = nullptr;
};

const OpDef& def_of(Op op);

/// Whether a node must run even if nothing uses its outputs, or can throw `ValueError`. Both look into
/// subgraphs.
bool has_effect(const OpDef& op, const Attrs& attrs);
bool can_fail(const OpDef& op, const Attrs& attrs);

/// The spans one after another.
Tensors joined(std::initializer_list<TensorSpan> parts);
TensorTypes types_of(TensorSpan tensors);

/// The types of the op's outputs. Throws if its inputs do not fit together.
TensorTypes infer_types(const OpDef& op, TensorSpan inputs, const Attrs& attrs);

/// The device that `inputs` share, or the default one if there are none. Throws in the name of `op` if they
/// differ.
Device device_of(std::string_view op, TensorSpan inputs);

/// Runs the op now, or records it if a trace is open. Its inputs must share a device.
Tensors apply_op(const OpDef& op, TensorSpan inputs, const Attrs& attrs = {});

/// `apply_op` for an op with one output.
Tensor emit(Op op, std::initializer_list<Tensor> inputs, const Attrs& attrs = {});

/// Applies a composite's definition. On bf16 or f16 inputs that is the same composite in f32.
Tensors decompose(const OpDef& op, TensorSpan inputs, const Attrs& attrs);

}  // namespace weft::detail
