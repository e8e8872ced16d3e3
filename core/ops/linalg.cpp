#include <weft/core/ops/common.h>
#include <weft/core/ops/linalg.h>

#include <algorithm>

namespace weft {

using namespace detail;

namespace {

// Shapes ----------------------------------------------------------------------------------------------

/// The type of a result that has `sizes` for each of `matrices`.
TensorType per_matrix(const TensorType& matrices, const Shape& sizes) {
  return {matrices.shape.slice(0, -2).followed_by(sizes), matrices.dtype};
}

TensorTypes infer_eigh(std::string_view /*name*/, TypeSpan inputs, const Attrs& /*attrs*/) {
  return {per_matrix(inputs[0], {inputs[0].shape[-1]}), inputs[0]};
}

TensorTypes infer_qr(std::string_view /*name*/, TypeSpan inputs, const Attrs& /*attrs*/) {
  const Shape& shape = inputs[0].shape;
  const int64_t k = std::min(shape[-2], shape[-1]);
  return {per_matrix(inputs[0], {shape[-2], k}), per_matrix(inputs[0], {k, shape[-1]})};
}

TensorTypes infer_svd(std::string_view name, TypeSpan inputs, const Attrs& attrs) {
  const TensorTypes factors = infer_qr(name, inputs, attrs);
  return {factors[0], per_matrix(inputs[0], {factors[0].shape[-1]}), factors[1]};
}

TensorTypes infer_solve(std::string_view /*name*/, TypeSpan inputs, const Attrs& /*attrs*/) {
  return {inputs[1]};
}

TensorTypes infer_gram(std::string_view /*name*/, TypeSpan inputs, const Attrs& attrs) {
  const int64_t size = inputs[0].shape[std::get<GramAttrs>(attrs).of_columns ? -1 : -2];
  return {per_matrix(inputs[0], {size, size})};
}

// Gradients -------------------------------------------------------------------------------------------
// Giles, "Collected matrix derivative results" (2008); Murray, "Differentiation of the Cholesky
// decomposition" (2016); Townsend, "Differentiating the singular value decomposition" (2016); Liao and
// others, "Differentiable programming tensor networks" (2019).

Tensor transposed(const Tensor& x) { return swapaxes(x, -1, -2); }
Tensor skew(const Tensor& x) { return x - transposed(x); }

/// True on the diagonal of a square matrix as wide as `x`.
Tensor diagonal_mask(const Tensor& x) {
  const Tensor positions = iota(x.shape(-1), DType::i32, x.device());
  return expand_dims(positions, 1) == positions;
}

Tensor diagonal_matrix(const Tensor& values) {
  return where(diagonal_mask(values), expand_dims(values, -2), 0);
}

Tensor with_halved_diagonal(const Tensor& x) { return where(diagonal_mask(x), x / 2, x); }

/// values[j] - values[i] at [i, j], and 1 on the diagonal.
Tensor gaps(const Tensor& values) {
  return where(diagonal_mask(values), 1, expand_dims(values, -2) - expand_dims(values, -1));
}

/// The cotangent of a lower triangle, from that of the symmetric matrix which it stands for.
Tensor folded_down(const Tensor& cotangent) {
  return with_halved_diagonal(tril(cotangent + transposed(cotangent)));
}

/// x upper^-T
Tensor divided_by_transpose(const Tensor& x, const Tensor& upper) {
  return transposed(linalg::triangular_solve(upper, transposed(x), {.lower = false}));
}

Tensor cotangent_or_zeros(const VjpArgs& args, size_t output) {
  return args.cotangents[output].defined() ? args.cotangents[output] : zeros_like(args.outputs[output]);
}

// Vectors that the loss does not use are left out, so repeated values still have a finite gradient.
Tensors eigh_vjp(const VjpArgs& args) {
  const Tensor& vectors = args.outputs[1];
  Tensor inner = diagonal_matrix(cotangent_or_zeros(args, 0));
  if (args.cotangents[1].defined())
    inner += skew(matmul(transposed(vectors), args.cotangents[1])) / (2 * gaps(args.outputs[0]));
  return {folded_down(matmul(matmul(vectors, inner), transposed(vectors)))};
}

Tensors svd_vjp(const VjpArgs& args) {
  const Tensor& u = args.outputs[0];
  const Tensor& s = args.outputs[1];
  const Tensor& vh = args.outputs[2];
  const Tensor of_values = diagonal_matrix(cotangent_or_zeros(args, 1));
  if (!args.cotangents[0].defined() && !args.cotangents[2].defined())
    return {matmul(matmul(u, of_values), vh)};

  const Tensor gu = cotangent_or_zeros(args, 0);
  const Tensor gvh = cotangent_or_zeros(args, 2);
  const Tensor within_u = matmul(transposed(u), gu);
  const Tensor within_vh = matmul(gvh, transposed(vh));
  const Tensor s_across = expand_dims(s, -2);
  const Tensor s_down = expand_dims(s, -1);
  const Tensor of_vectors = (skew(within_u) * s_across - s_down * skew(within_vh)) / gaps(square(s));
  Tensor left = matmul(u, of_values + of_vectors);
  // The vectors of the longer side can also turn out of the space that they span.
  if (u.shape(-2) > s.shape(-1)) left += (gu - matmul(u, within_u)) / s_across;
  Tensor cotangent = matmul(left, vh);
  if (vh.shape(-1) > s.shape(-1)) cotangent += matmul(u, (gvh - matmul(within_vh, vh)) / s_down);
  return {cotangent};
}

Tensors qr_vjp(const VjpArgs& args) {
  const Tensor& q = args.outputs[0];
  const Tensor& r = args.outputs[1];
  const Tensor gq = cotangent_or_zeros(args, 0);
  const Tensor gr = cotangent_or_zeros(args, 1);
  const Tensor inner = matmul(gr, transposed(r)) - matmul(transposed(q), gq);
  const int64_t k = r.shape(-2);
  if (k == r.shape(-1)) {
    const Tensor upper = with_halved_diagonal(triu(inner));
    return {divided_by_transpose(gq + matmul(q, upper + transposed(upper)), r)};
  }
  // In a wide matrix the first k columns alone decide q.
  const std::vector<Tensor> parts = split_sizes(r, {k, r.shape(-1) - k}, -1);
  const Tensor through_q = divided_by_transpose(matmul(q, tril(-skew(inner))), parts[0]);
  return {matmul(q, gr) + concatenate({through_q, zeros_like(parts[1])}, -1)};
}

Tensors cholesky_vjp(const VjpArgs& args) {
  const Tensor upper = transposed(args.output());
  const Tensor inner = with_halved_diagonal(tril(matmul(upper, args.cotangent())));
  return {folded_down(divided_by_transpose(linalg::triangular_solve(upper, inner, {.lower = false}), upper))};
}

Tensors solve_vjp(const VjpArgs& args) {
  const Tensor of_b = linalg::solve(transposed(args.inputs[0]), args.cotangent());
  return {if_wanted(args, 0, [&] { return -matmul(of_b, transposed(args.output())); }), of_b};
}

Tensors triangular_solve_vjp(const VjpArgs& args) {
  const auto& triangle = std::get<TriangleAttrs>(args.attrs);
  const Tensor of_b = linalg::triangular_solve(transposed(args.inputs[0]), args.cotangent(),
                                               {!triangle.lower, triangle.unit_diagonal});
  const auto of_a = [&] {
    const Tensor whole = -matmul(of_b, transposed(args.output()));
    const int64_t offset = triangle.unit_diagonal ? 1 : 0;
    return triangle.lower ? tril(whole, -offset) : triu(whole, offset);
  };
  return {if_wanted(args, 0, of_a), of_b};
}

Tensors gram_vjp(const VjpArgs& args) {
  const Tensor both = args.cotangent() + transposed(args.cotangent());
  const Tensor& x = args.inputs[0];
  return {std::get<GramAttrs>(args.attrs).of_columns ? matmul(x, both) : matmul(both, x)};
}

Tensors define_gram(TensorSpan inputs, const Attrs& attrs) {
  const bool of_columns = std::get<GramAttrs>(attrs).of_columns;
  return {emit(Op::matmul, {inputs[0], inputs[0]}, MatmulAttrs{of_columns, !of_columns})};
}

constexpr OpDef routine(Op id, std::string_view name, decltype(OpDef::infer) infer, VjpRule vjp) {
  return {.id = id, .name = name, .kind = OpKind::library, .infer = infer, .vjp = vjp};
}

constexpr std::array kOps{
    routine(Op::eigh, "eigh", infer_eigh, eigh_vjp),
    routine(Op::qr, "qr", infer_qr, qr_vjp),
    routine(Op::svd, "svd", infer_svd, svd_vjp),
    routine(Op::cholesky, "cholesky", infer_like_first, cholesky_vjp),
    routine(Op::solve, "solve", infer_solve, solve_vjp),
    routine(Op::triangular_solve, "triangular_solve", infer_solve, triangular_solve_vjp),
    OpDef{.id = Op::gram,
          .name = "gram",
          .kind = OpKind::composite,
          .infer = infer_gram,
          .vjp = gram_vjp,
          .decomposition = define_gram},
};

// Arguments -------------------------------------------------------------------------------------------

void require_matrices(std::string_view who, const Tensor& a) {
  if (a.rank() < 2) fail(who, ": got shape ", a.shape(), ", but needs matrices, [..., m, n]");
}

void require_square(Op op, const Tensor& a) {
  if (a.rank() < 2 || a.shape(-1) != a.shape(-2))
    fail(def_of(op).name, ": got shape ", a.shape(), ", but needs square matrices, [..., n, n]");
}

/// Applies `op` in f32 or f64, and gives its results as `dtype`.
Tensors apply_widened(Op op, Tensors inputs, DType dtype, const Attrs& attrs = {}) {
  for (Tensor& input : inputs) input = cast(input, widen_half(dtype));
  Tensors results = apply_op(def_of(op), span_of(inputs), attrs);
  for (Tensor& result : results) result = cast(result, dtype);
  return results;
}

Tensors factor(Op op, const Tensor& a) {
  require_matrices(def_of(op).name, a);
  return apply_widened(op, {a}, floating_dtype(a.dtype()));
}

// Reading both triangles makes the gradient symmetric, so a step along it keeps the matrix so.
Tensors factor_symmetric(Op op, const Tensor& a) {
  require_square(op, a);
  const Tensor half = to_wide_floating(a) / 2;
  return apply_widened(op, {half + transposed(half)}, floating_dtype(a.dtype()));
}

Tensor solve_with(Op op, const Tensor& a, const Tensor& b, const Attrs& attrs = {}) {
  const std::string_view name = def_of(op).name;
  require_square(op, a);
  if (b.rank() == 0 || b.shape(b.rank() == 1 ? 0 : -2) != a.shape(-1)) {
    fail(name, ": b has shape ", b.shape(), ", but a of shape ", a.shape(), " needs [..., ", a.shape(-1),
         ", columns] or [", a.shape(-1), "]");
  }
  if (b.rank() == 1) return squeeze(solve_with(op, a, expand_dims(b, 1), attrs), -1);
  const Shape batch = broadcast_shapes(name, a.shape().slice(0, -2), b.shape().slice(0, -2));
  const auto batched = [&](const Tensor& x) {
    return broadcast_to(x, batch.followed_by(x.shape().slice(-2)));
  };
  const DType dtype = floating_dtype(promote(a.dtype(), b.dtype()));
  return apply_widened(op, {batched(a), batched(b)}, dtype, attrs).front();
}

}  // namespace

std::span<const OpDef> detail::linalg_ops() { return kOps; }

linalg::EighResult linalg::eigh(const Tensor& a) {
  const Tensors results = factor_symmetric(Op::eigh, a);
  return {results[0], results[1]};
}

linalg::QrResult linalg::qr(const Tensor& a) {
  const Tensors results = factor(Op::qr, a);
  return {results[0], results[1]};
}

linalg::SvdResult linalg::svd(const Tensor& a) {
  const Tensors results = factor(Op::svd, a);
  return {results[0], results[1], results[2]};
}

Tensor linalg::cholesky(const Tensor& a) { return factor_symmetric(Op::cholesky, a).front(); }

Tensor linalg::solve(const Tensor& a, const Tensor& b) { return solve_with(Op::solve, a, b); }

Tensor linalg::triangular_solve(const Tensor& a, const Tensor& b, const TriangularSolveOptions& options) {
  return solve_with(Op::triangular_solve, a, b, TriangleAttrs{options.lower, options.unit_diagonal});
}

Tensor linalg::gram(const Tensor& x, GramOf vectors) {
  require_matrices("gram", x);
  return emit(Op::gram, {to_floating(x)}, GramAttrs{vectors == GramOf::columns});
}

Tensor linalg::diagonal(const Tensor& a) {
  require_matrices("diagonal", a);
  const int64_t stride = a.shape(-1) + 1;
  return slice(flatten(a, -2, -1), -1, {.stop = std::min(a.shape(-2), a.shape(-1)) * stride, .step = stride});
}

Tensor linalg::trace(const Tensor& a) {
  require_matrices("trace", a);
  return sum(diagonal(a), -1);
}

Tensor linalg::norm(const Tensor& x, const Axes& axes, bool keepdims) {
  const Tensor squares = sum(square(to_wide_floating(x)), axes, keepdims);
  const Tensor is_zero = squares == 0;
  return cast(where(is_zero, 0, sqrt(where(is_zero, 1, squares))), floating_dtype(x.dtype()));
}

}  // namespace weft
