#include <weft/core/ops/linalg.h>

#include <filesystem>
#include <fstream>

#include "core/execution.h"

// Gradients, batching and agreement on small matrices are checked with the table of ops, in tests/core.
namespace weft::test {
namespace {

using namespace linalg;
using In = const TensorList&;

Tensor transposed(const Tensor& x) { return swapaxes(x, -1, -2); }

void expect_orthonormal_columns(const Tensor& q) {
  const Tensor products = matmul(transposed(q), q);
  EXPECT_THAT(products, IsClose(broadcast_to(eye(q.shape(-1), q.dtype()), products.shape())));
}

TEST_ON_EACH_DEVICE(Linalg, GivesHandCalculatedAnswers) {
  const double half_root = std::sqrt(0.5);
  const auto [values, vectors] = eigh(make(f32, {2, 2}, {2, 1, 1, 2}));
  EXPECT_THAT(values, IsTensor(f32, {2}, {1, 3}));
  EXPECT_THAT(vectors * sign(vectors[0]), HasValues({half_root, half_root, -half_root, half_root}));

  const auto [q, r] = qr(make(f32, {2, 2}, {3, 1, 4, 2}));
  EXPECT_THAT(q, HasValues({-0.6, -0.8, -0.8, 0.6}));
  EXPECT_THAT(r, HasValues({-5, -2.2, 0, 0.4}));

  EXPECT_THAT(svd(make(f32, {2, 3}, {3, 2, 2, 2, 3, -2})).s, HasValues({5, 3}));
  EXPECT_THAT(cholesky(make(f32, {2, 2}, {4, 2, 2, 10})), HasValues({2, 0, 1, 3}));
  EXPECT_THAT(solve(make(i32, {2, 2}, {0, 2, 4, 1}), make(i32, {6, 7})), IsTensor(f32, {2}, {1, 3}));

  const Tensor a = make(f32, {2, 2}, {2, 3, 5, 4});
  const Tensor b = make(f32, {4, 18});
  EXPECT_THAT(triangular_solve(a, b), HasValues({2, 2}));
  EXPECT_THAT(triangular_solve(a, b, {.lower = false}), HasValues({-4.75, 4.5}));
  EXPECT_THAT(triangular_solve(a, b, {.unit_diagonal = true}), HasValues({4, -2}));
  EXPECT_THAT(gram(a), HasValues({29, 26, 26, 25}));
  EXPECT_THAT(gram(a, GramOf::rows), HasValues({13, 22, 22, 41}));
}

TEST_ON_EACH_DEVICE(Linalg, ReadsTheDiagonalOfAnyMatrices) {
  EXPECT_THAT(diagonal(reshape(arange(12), {2, 2, 3})), IsTensor(i32, {2, 2}, {0, 4, 6, 10}));
  EXPECT_THAT(diagonal(reshape(arange(10), {5, 2})), IsTensor(i32, {2}, {0, 3}));
  EXPECT_THAT(trace(make(f32, {2, 2}, {1, kNan, kInf, 4})), IsTensor(f32, {}, {5}));
  EXPECT_THAT(trace(zeros({2, 0, 3})), IsTensor(f32, {2}, {0, 0}));
  EXPECT_ERROR(trace(ones({3})), "trace", "[3]", "matrices");
}

TEST_ON_EACH_DEVICE(Linalg, TheNormHasAGradientAtZero) {
  const Tensor x = make(f32, {2, 2}, {3, -4, 0, 0});
  EXPECT_THAT(norm(x), IsTensor(f32, {}, {5}));
  EXPECT_THAT(norm(x, 0, true), IsTensor(f32, {1, 2}, {3, 4}));
  EXPECT_THAT(norm(make(f16, {300, 400})), IsTensor(f16, {}, {500}));  // the squares exceed f16
  EXPECT_THAT(norm(make(f32, {1, kNan})), HasValues({kNan}));
  EXPECT_THAT(gradient_of([](In in) { return sum(norm(in[0], 1)); })({x})[0], HasValues({0.6, -0.8, 0, 0}));
}

void expect_factors_multiply_back(const Tensor& a) {
  SCOPED_TRACE(to_string(a.shape()));
  const auto [q, r] = qr(a);
  expect_orthonormal_columns(q);
  EXPECT_THAT(r, IsExactly(triu(r)));
  EXPECT_THAT(matmul(q, r), IsClose(a));

  const auto [u, s, vh] = svd(a);
  expect_orthonormal_columns(u);
  expect_orthonormal_columns(transposed(vh));
  EXPECT_THAT(s, IsExactly(sort(abs(s), -1, SortOrder::descending)));
  EXPECT_THAT(matmul(u * expand_dims(s, -2), vh), IsClose(a));

  const Tensor symmetric = gram(a);
  const auto [values, vectors] = eigh(symmetric);
  expect_orthonormal_columns(vectors);
  EXPECT_THAT(values, IsExactly(sort(values)));
  EXPECT_THAT(matmul(vectors * expand_dims(values, -2), transposed(vectors)), IsClose(symmetric));

  const Tensor definite = symmetric + eye(a.shape(-1), a.dtype());
  const Tensor lower = cholesky(definite);
  EXPECT_THAT(lower, IsExactly(tril(lower)));
  EXPECT_THAT(gram(lower, GramOf::rows), IsClose(definite));
  EXPECT_THAT(matmul(definite, solve(definite, transposed(a))), IsClose(transposed(a)));
  EXPECT_THAT(matmul(lower, triangular_solve(lower, transposed(a))), IsClose(transposed(a)));
}

TEST_ON_EACH_DEVICE(Linalg, FactorsOfAnyRankMultiplyBack) {
  Inputs source;
  for (const DType dtype : {f32, f64}) {
    for (const Shape& shape : {Shape{1, 1}, Shape{2, 3, 7, 4}, Shape{5, 9}})
      expect_factors_multiply_back(source.normal(shape, dtype) / 4);
    expect_factors_multiply_back(zeros({4, 3}, dtype));
    expect_factors_multiply_back(ones({6, 5}, dtype) / 4);
    expect_factors_multiply_back(eye(3, dtype));
  }
}

TEST(Linalg, FactorsOfMatricesOfSeveralPanelsMultiplyBack) {
  Inputs source;
  for (const Shape& shape : {Shape{200, 200}, Shape{230, 100}, Shape{2, 100, 210}})
    expect_factors_multiply_back(source.normal(shape) / 32);
}

TEST(Linalg, QrOfSeveralStripsIsThatOfTheReference) {
  Inputs source;
  for (const DType dtype : {f32, f64}) {
    for (const Shape& shape : {Shape{500, 330}, Shape{65, 400}, Shape{64, 129}, Shape{300, 1}}) {
      SCOPED_TRACE(to_string(shape));
      const Tensor a = source.normal(shape, dtype) / 32;
      const auto [q, r] = qr(a);
      const auto expected = qr(to(a, Device::reference()));
      EXPECT_THAT(q, IsClose(expected.q));
      EXPECT_THAT(r, IsClose(expected.r));
    }
  }
}

TEST(Linalg, ResultsDoNotDependOnTheThreadCount) {
  Inputs source;
  const Tensor large = source.normal({300, 300});
  const Tensor batch = source.normal({7, 40, 40});
  const auto results_with = [&](int count) {
    const ScopedThreadCount threads(count);
    return TensorList{qr(large).q,  gram(large), gram(large, GramOf::rows), eigh(batch).eigenvectors,
                      svd(batch).u, qr(batch).r};
  };
  const TensorList alone = results_with(1);
  const TensorList shared = results_with(3);
  for (size_t i = 0; i < alone.size(); ++i) EXPECT_THAT(shared[i], IsExactly(alone[i])) << i;
}

TEST(Linalg, GramOfSeveralStripsIsTheProductAndExactlySymmetric) {
  Inputs source;
  const Tensor x = source.normal({2, 150, 401}) / 16;
  for (const Tensor& vectors : {x, transposed(x)}) {
    const Tensor expected = matmul(transposed(vectors), vectors);
    EXPECT_THAT(gram(vectors), IsClose(expected));
    EXPECT_THAT(gram(transposed(vectors), GramOf::rows), IsClose(expected));
    EXPECT_THAT(gram(vectors), IsExactly(transposed(gram(vectors))));
  }
}

/// Expects NaN throughout the result for `bad`, and the usual one for its neighbour in the batch.
void expect_nan_alone(Tensor (*f)(const Tensor&), const std::vector<double>& bad) {
  const Tensor good = make(f32, {2, 2}, {2, 1, 1, 3});
  const Tensor results = f(stack({make(f32, {2, 2}, bad), good}));
  EXPECT_TRUE(all(isnan(results[0])).item<bool>()) << results;
  EXPECT_THAT(results[1], IsExactly(f(good)));
  EXPECT_TRUE(all(isfinite(results[1])).item<bool>());
}

TEST_ON_EACH_DEVICE(Linalg, AMatrixWithNoAnswerGivesNanAndSparesItsBatch) {
  using X = const Tensor&;
  const auto solved = [](X a) { return solve(a, ones({2})); };
  const auto substituted = [](X a) { return triangular_solve(a, ones({2})); };
  expect_nan_alone(cholesky, {1, 2, 2, 1});
  expect_nan_alone(cholesky, {1, 1, 1, 1});
  expect_nan_alone(solved, {1, 2, 2, 4});
  expect_nan_alone(substituted, {1, 0, 1, 0});
  for (const double bad : {kNan, kInf}) {
    for (const auto f : {+[](X a) { return eigh(a).eigenvalues; }, +[](X a) { return qr(a).r; },
                         +[](X a) { return svd(a).u; }, cholesky, +solved, +substituted})
      expect_nan_alone(f, {1, 0, 0, bad});
  }
}

TEST_ON_EACH_DEVICE(Linalg, TriangularSolveIgnoresWhatItDoesNotRead) {
  const Tensor b = make(f32, {1, 5});
  EXPECT_THAT(triangular_solve(make(f32, {2, 2}, {kNan, kNan, 3, 0}), b, {.unit_diagonal = true}),
              HasValues({1, 2}));
  EXPECT_THAT(triangular_solve(make(f32, {2, 2}, {1, 1, kInf, 5}), b, {.lower = false}), HasValues({0, 1}));
}

TEST_ON_EACH_DEVICE(Linalg, ExtremeScalesNeitherOverflowNorVanish) {
  for (const double scale : {1e-30, 1e30}) {
    const Tensor a = make(f32, {2, 2}, {2, 1, 1, 2}) * scale;
    EXPECT_THAT(eigh(a).eigenvalues / scale, HasValues({1, 3}));
    EXPECT_THAT(svd(a).s / scale, HasValues({3, 1}));
    expect_orthonormal_columns(qr(a).q);
  }
}

TEST(Linalg, RepeatedValuesHaveAGradientIfTheVectorsAreUnused) {
  const Tensor twice_identity = 2 * eye(2);
  for (const Expression& loss : {Expression([](In x) { return sum(square(eigh(x[0]).eigenvalues)); }),
                                 Expression([](In x) { return sum(square(svd(x[0]).s)); })}) {
    const Expression gradient = [&](In x) { return gradient_of(loss)(x).front(); };
    EXPECT_TRUE(always_gives(gradient, {twice_identity}, HasValues({4, 0, 0, 4})));
  }
}

TEST(Linalg, TheGradientOfALogDeterminantIsTheSymmetricInverse) {
  const Expression log_determinant = [](In x) { return 2 * sum(log(sum(cholesky(x[0]) * eye(2), -1))); };
  const Expression gradient = [&](In x) { return gradient_of(log_determinant)(x).front(); };
  EXPECT_TRUE(always_gives(gradient, {make(f32, {2, 2}, {2, 1, 1, 1})}, HasValues({1, -1, -1, 2})));
}

TEST(Linalg, ErrorsNameTheFunctionAndTheShapes) {
  EXPECT_ERROR(eigh(ones({2, 3})), "eigh", "[2, 3]", "square");
  EXPECT_ERROR(cholesky(ones({3})), "cholesky", "[3]", "square");
  EXPECT_ERROR(qr(ones({3})), "qr", "[3]", "matrices");
  EXPECT_ERROR(svd(ones({})), "svd", "matrices");
  EXPECT_ERROR(gram(ones({3})), "gram", "[3]");
  EXPECT_ERROR(solve(eye(2), ones({3, 2})), "solve", "[3, 2]", "[..., 2, columns]");
  EXPECT_ERROR(triangular_solve(ones({2, 2, 2}), ones({3, 2, 1})), "triangular_solve", "[2]", "[3]");
}

int64_t running_threads() {
  return std::distance(std::filesystem::directory_iterator("/proc/self/task"), {});
}

bool is_openblas_loaded() {
  std::ifstream maps("/proc/self/maps");
  return std::string(std::istreambuf_iterator<char>(maps), {}).find("libopenblas") != std::string::npos;
}

[[noreturn]] void report_what_a_factorization_starts() {
  set_thread_count(1);
  const Tensor a = gram(Inputs().normal({300, 300}));
  const int64_t before = running_threads();
  std::cerr << "loaded early: " << is_openblas_loaded();
  eigh(a);
  std::cerr << ", loaded: " << is_openblas_loaded() << ", new threads: " << running_threads() - before;
  std::_Exit(0);
}

TEST(Linalg, OpenBlasIsLoadedOnFirstUseAndStartsNoThread) {
  GTEST_FLAG_SET(death_test_style, "threadsafe");  // a new process, in which nothing has been loaded
  EXPECT_EXIT(report_what_a_factorization_starts(), ::testing::ExitedWithCode(0),
              "loaded early: 0, loaded: 1, new threads: 0");
}

}  // namespace
}  // namespace weft::test
