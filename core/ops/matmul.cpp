#include <weft/core/autocast.h>
#include <weft/core/ops/common.h>

#include <algorithm>

namespace weft {

using namespace detail;

namespace {

TensorTypes infer_matmul(std::string_view name, TypeSpan inputs, const Attrs& attrs) {
  const auto [transpose_a, transpose_b] = std::get<MatmulAttrs>(attrs);
  const Shape& a = inputs[0].shape;
  const Shape& b = inputs[1].shape;
  const Shape batch = broadcast_shapes(name, a.slice(0, -2), b.slice(0, -2));
  return {{batch.followed_by({a[transpose_a ? -1 : -2], b[transpose_b ? -2 : -1]}), inputs[0].dtype}};
}

Tensor product(const Tensor& a, bool transpose_a, const Tensor& b, bool transpose_b) {
  return emit(Op::matmul, {a, b}, MatmulAttrs{transpose_a, transpose_b});
}

// Each cotangent is computed in its operand's own orientation, so that none has to be transposed in memory.
Tensors matmul_vjp(const VjpArgs& args) {
  const auto& attrs = std::get<MatmulAttrs>(args.attrs);
  const Tensor& a = args.inputs[0];
  const Tensor& b = args.inputs[1];
  const Tensor& g = args.cotangent();
  const auto of_a = [&] {
    return attrs.transpose_a ? product(b, attrs.transpose_b, g, true)
                             : product(g, false, b, !attrs.transpose_b);
  };
  const auto of_b = [&] {
    // A matrix that the whole batch shares gets one tall product, not one per example and then a sum.
    const bool is_shared = b.rank() == 2 && !attrs.transpose_a;
    const Tensor a_rows = is_shared ? flatten(a, 0, -2) : a;
    const Tensor g_rows = is_shared ? flatten(g, 0, -2) : g;
    return attrs.transpose_b ? product(g_rows, true, a_rows, attrs.transpose_a)
                             : product(a_rows, !attrs.transpose_a, g_rows, false);
  };
  // The bias comes first, so that its sum joins the loop that makes the cotangent, before a product ends that
  // loop.
  const bool has_bias = args.inputs.size() > 2;
  const auto of_bias = [&] { return sum(g, resolve_axes("matmul", Axes::all(), g.shape().slice(0, -1))); };
  const Tensor bias = has_bias ? if_wanted(args, 2, of_bias) : Tensor();
  Tensors cotangents{if_wanted(args, 0, of_a), if_wanted(args, 1, of_b)};
  if (has_bias) cotangents.push_back(bias);
  return cotangents;
}

constexpr std::array kOps{
    OpDef{.id = Op::matmul,
          .name = "matmul",
          .kind = OpKind::library,
          .infer = infer_matmul,
          .vjp = matmul_vjp},
};

}  // namespace

std::span<const OpDef> detail::matmul_ops() { return kOps; }

Tensor matmul(const Tensor& a, const Tensor& b) {
  if (a.rank() == 0 || b.rank() == 0) {
    fail("matmul: got shapes ", a.shape(), " and ", b.shape(), "; both need an axis (use * for a scalar)");
  }
  const int64_t rows_of_b = b.shape(b.rank() == 1 ? 0 : -2);
  if (a.shape(-1) != rows_of_b) {
    fail("matmul: cannot multiply shapes ", a.shape(), " and ", b.shape(), ": the first has ", a.shape(-1),
         " columns and the second ", rows_of_b, " rows; they must be equal, as in [m, k] and [k, n]");
  }
  for (int axis = -std::min(a.rank(), b.rank()); axis < -2; ++axis) {
    if (a.shape(axis) != b.shape(axis) && a.shape(axis) != 1 && b.shape(axis) != 1) {
      fail("matmul: cannot multiply shapes ", a.shape(), " and ", b.shape(), ": axis ", axis, " has sizes ",
           a.shape(axis), " and ", b.shape(axis), "; leading axes must be equal or 1");
    }
  }
  const DType dtype = promote(a.dtype(), b.dtype());
  if (dtype == DType::bool_) fail("matmul: got two bool tensors; cast one to a number first");

  const DType working = product_dtype(dtype);
  Tensor result = cast(product(cast(a.rank() == 1 ? expand_dims(a, 0) : a, working), false,
                               cast(b.rank() == 1 ? expand_dims(b, 1) : b, working), false),
                       dtype);
  if (a.rank() == 1) result = squeeze(result, -2);
  return b.rank() == 1 ? squeeze(result, -1) : result;
}

Tensor linear(const Tensor& x, const Tensor& weight, const Tensor& bias) {
  if (weight.rank() != 2) fail("linear: the weight has shape ", weight.shape(), ", but must be [out, in]");
  if (x.rank() == 0 || x.shape(-1) != weight.shape(1)) {
    fail("linear: the input has shape ", x.shape(), ", but the weight ", weight.shape(),
         " ([out, in]) needs its last axis to be ", weight.shape(1));
  }
  if (x.dtype() != weight.dtype()) {
    fail("linear: the input is ", type_of(x), " but the weight is ", type_of(weight), "; cast the input to ",
         weight.dtype());
  }
  if (x.dtype() == DType::bool_) fail("linear: got bool tensors; cast them to a number first");
  const TensorType bias_type{{weight.shape(0)}, weight.dtype()};
  if (bias.defined() && type_of(bias) != bias_type) {
    fail("linear: the bias is ", type_of(bias), ", but the weight ", type_of(weight), " needs ", bias_type);
  }

  if (x.rank() == 1) return squeeze(linear(expand_dims(x, 0), weight, bias), 0);
  const DType working = product_dtype(x.dtype());
  Tensors inputs{cast(x, working), cast(weight, working)};
  if (bias.defined()) inputs.push_back(cast(bias, working));
  return cast(apply_op(def_of(Op::matmul), span_of(inputs), MatmulAttrs{.transpose_b = true}).front(),
              x.dtype());
}

}  // namespace weft
