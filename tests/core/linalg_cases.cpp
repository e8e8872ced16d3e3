#include "core/linalg_cases.h"

#include <weft/core/ops/linalg.h>

namespace weft::test {
namespace {

using In = const TensorList&;
using linalg::GramOf;

/// Random matrices near diag(1, 2, ...). Their eigenvalues and singular values lie well apart and away from
/// zero, so rounding changes no result by much.
Tensor well_conditioned(const Tensor& x) {
  const Tensor rows = expand_dims(arange(x.shape(-2)), 1);
  return x / 16 + cast(where(rows == arange(x.shape(-1)), rows + 1, 0), x.dtype());
}

/// The factors of each matrix in one row.
Tensor side_by_side(TensorList factors) {
  for (Tensor& factor : factors) factor = flatten(factor, 1);
  return concatenate(factors, 1);
}

/// The signs of the diagonal, as [..., 1, columns]. Vectors times these are the same whatever their signs
/// were.
Tensor signs_of(const Tensor& vectors) {
  const Tensor on_diagonal = expand_dims(arange(vectors.shape(-2)), 1) == arange(vectors.shape(-1));
  return sign(sum(where(on_diagonal, vectors, 0), -2, true));
}

Tensor eigh_row(In x) {
  const auto [values, vectors] = linalg::eigh(well_conditioned(x[0]));
  return side_by_side({values, vectors * signs_of(vectors)});
}

Tensor qr_row(In x) {
  const auto [q, r] = linalg::qr(well_conditioned(x[0]));
  return side_by_side({q, r});
}

Tensor svd_row(In x) {
  const auto [u, s, vh] = linalg::svd(well_conditioned(x[0]));
  return side_by_side({u * signs_of(u), s, vh * swapaxes(signs_of(u), -1, -2)});
}

template <bool Lower, bool UnitDiagonal>
Tensor triangular_solve_row(In x) {
  return linalg::triangular_solve(well_conditioned(x[0]), x[1], {Lower, UnitDiagonal});
}

}  // namespace

std::vector<OpCase> linalg_cases() {
  constexpr std::span<const DType> kFloats = kFloatDTypes;
  const std::vector<InputSpec> system{{"233"}, {"23n"}};
  return {
      {"eigh", kFloats, {{"m33"}}, eigh_row},
      {"eigenvalues", kFloats, {{"m22"}}, [](In x) { return linalg::eigh(x[0]).eigenvalues; }},
      {"square qr", kFloats, {{"m33"}}, qr_row},
      {"tall qr", kFloats, {{"1n2"}}, qr_row},
      {"wide qr", kFloats, {{"12n"}}, qr_row},
      {"tall svd", kFloats, {{"m32"}}, svd_row},
      {"wide svd", kFloats, {{"m23"}}, svd_row},
      {"singular values", kFloats, {{"2n"}}, [](In x) { return linalg::svd(x[0]).s; }},
      {"cholesky", kFloats, {{"m33"}}, [](In x) { return linalg::cholesky(well_conditioned(x[0])); }},
      {"solve", kFloats, system, [](In x) { return linalg::solve(flip(well_conditioned(x[0]), 1), x[1]); }},
      {"solve for one vector",
       kFloats,
       {{"m22"}, {"2"}},
       [](In x) { return linalg::solve(well_conditioned(x[0]), x[1]); }},
      {"lower triangular_solve", kFloats, system, triangular_solve_row<true, false>},
      {"upper unit triangular_solve", kFloats, system, triangular_solve_row<false, true>},
      {"gram of columns",
       kFloats,
       {{"mn", Content::coarse}},
       [](In x) { return linalg::gram(x[0]); },
       kBitExact},
      {"gram of rows",
       kFloats,
       {{"2mn", Content::coarse}},
       [](In x) { return linalg::gram(x[0], GramOf::rows); },
       kBitExact},
  };
}

}  // namespace weft::test
