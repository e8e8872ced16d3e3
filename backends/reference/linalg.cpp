#include <weft/backends/reference/linalg.h>

#include <algorithm>
#include <cmath>
#include <limits>
#include <numeric>

// The textbook algorithms, in double: Golub and Van Loan, "Matrix Computations". Where there is no answer
// they divide by zero or take the root of a negative number, which is noticed at the end.
namespace weft::detail::reference {
namespace {

constexpr double kEpsilon = std::numeric_limits<double>::epsilon();
/// Jacobi's methods converge quadratically, and need about ten.
constexpr int kMostSweeps = 60;

struct Matrix {
  int64_t rows;
  int64_t columns;
  std::vector<double> elements = std::vector<double>(rows * columns);

  double& operator()(int64_t i, int64_t j) { return elements[i * columns + j]; }
  double operator()(int64_t i, int64_t j) const { return elements[i * columns + j]; }
  bool is_finite() const {
    return std::ranges::all_of(elements, [](double x) { return std::isfinite(x); });
  }
};

using Matrices = std::vector<Matrix>;

Matrix tabulate(int64_t rows, int64_t columns, const auto& element) {
  Matrix result{rows, columns};
  for (int64_t i = 0; i < rows; ++i) {
    for (int64_t j = 0; j < columns; ++j) result(i, j) = element(i, j);
  }
  return result;
}

Matrix identity(int64_t rows, int64_t columns) {
  return tabulate(rows, columns, [](int64_t i, int64_t j) { return i == j ? 1.0 : 0.0; });
}

Matrix transposed(const Matrix& a) {
  return tabulate(a.columns, a.rows, [&](int64_t i, int64_t j) { return a(j, i); });
}

Matrix with_columns(const Matrix& a, const Positions& order) {
  return tabulate(a.rows, a.columns, [&](int64_t i, int64_t j) { return a(i, order[j]); });
}

Positions order_of(const Matrix& row, const auto& comes_first) {
  Positions order(row.columns);
  std::iota(order.begin(), order.end(), 0);
  std::ranges::stable_sort(order, comes_first, [&](int64_t j) { return row(0, j); });
  return order;
}

/// The length of a column from row `first` down.
double length(const Matrix& a, int64_t column, int64_t first = 0) {
  double total = 0;
  for (int64_t i = first; i < a.rows; ++i) total = std::hypot(total, a(i, column));
  return total;
}

/// The rotation of two coordinates that makes [[pp, pq], [pq, qq]] diagonal.
struct Rotation {
  double cosine;
  double sine;

  static Rotation diagonalizing(double pp, double pq, double qq) {
    const double angle = std::atan(2 * pq / (qq - pp)) / 2;
    return {std::cos(angle), std::sin(angle)};
  }
  void apply(double& p, double& q) const {
    const double turned = cosine * p - sine * q;
    q = sine * p + cosine * q;
    p = turned;
  }
  void apply_to_columns(Matrix& a, int64_t p, int64_t q) const {
    for (int64_t i = 0; i < a.rows; ++i) apply(a(i, p), a(i, q));
  }
};

/// Visits all pairs p < q over and over, until `rotate` has left each of them alone.
void sweep(int64_t size, const auto& rotate) {
  bool has_rotated = true;
  for (int count = 0; has_rotated && count < kMostSweeps; ++count) {
    has_rotated = false;
    for (int64_t p = 0; p < size; ++p) {
      for (int64_t q = p + 1; q < size; ++q) has_rotated = rotate(p, q) || has_rotated;
    }
  }
}

Matrices eigh(Matrix a) {
  Matrix vectors = identity(a.rows, a.rows);
  sweep(a.rows, [&](int64_t p, int64_t q) {
    if (std::abs(a(p, q)) <= kEpsilon * std::min(std::abs(a(p, p)), std::abs(a(q, q)))) return false;
    const auto rotation = Rotation::diagonalizing(a(p, p), a(p, q), a(q, q));
    rotation.apply_to_columns(a, p, q);
    for (int64_t j = 0; j < a.columns; ++j) rotation.apply(a(p, j), a(q, j));
    a(p, q) = a(q, p) = 0;
    rotation.apply_to_columns(vectors, p, q);
    return true;
  });
  const Matrix values = tabulate(1, a.rows, [&](int64_t /*i*/, int64_t j) { return a(j, j); });
  const Positions order = order_of(values, std::less());
  return {with_columns(values, order), with_columns(vectors, order)};
}

/// x = (I - tau v v^T) x, where v is column `k` of `reflectors`.
void reflect(const Matrix& reflectors, int64_t k, double tau, Matrix& x) {
  for (int64_t j = k; j < x.columns; ++j) {
    double along = 0;
    for (int64_t i = k; i < x.rows; ++i) along += reflectors(i, k) * x(i, j);
    for (int64_t i = k; i < x.rows; ++i) x(i, j) -= tau * along * reflectors(i, k);
  }
}

Matrices qr(Matrix a) {
  const int64_t count = std::min(a.rows, a.columns);
  Matrix reflectors = identity(a.rows, count);
  std::vector<double> taus(count);
  for (int64_t k = 0; k < count; ++k) {
    if (length(a, k, k + 1) == 0) continue;  // as in LAPACK, which decides the signs
    const double diagonal = -std::copysign(length(a, k, k), a(k, k));
    for (int64_t i = k + 1; i < a.rows; ++i) reflectors(i, k) = a(i, k) / (a(k, k) - diagonal);
    taus[k] = (diagonal - a(k, k)) / diagonal;
    reflect(reflectors, k, taus[k], a);
  }
  Matrix q = identity(a.rows, count);
  for (int64_t k = count - 1; k >= 0; --k) reflect(reflectors, k, taus[k], q);
  return {q, tabulate(count, a.columns, [&](int64_t i, int64_t j) { return j >= i ? a(i, j) : 0; })};
}

/// Rotates the columns until they are orthogonal, which leaves u diag(s).
Matrices svd(Matrix a) {
  if (a.rows < a.columns) {
    const Matrices factors = svd(transposed(a));
    return {transposed(factors[2]), factors[1], transposed(factors[0])};
  }
  Matrix v = identity(a.columns, a.columns);
  sweep(a.columns, [&](int64_t p, int64_t q) {
    const double length_p = length(a, p);
    const double length_q = length(a, q);
    if (std::min(length_p, length_q) <= kEpsilon * kEpsilon * std::max(length_p, length_q)) return false;
    double cosine = 0;
    for (int64_t i = 0; i < a.rows; ++i) cosine += a(i, p) / length_p * (a(i, q) / length_q);
    if (std::abs(cosine) <= 4 * kEpsilon) return false;
    const auto rotation = Rotation::diagonalizing(length_p / length_q, cosine, length_q / length_p);
    rotation.apply_to_columns(a, p, q);
    rotation.apply_to_columns(v, p, q);
    return true;
  });
  const Matrix values = tabulate(1, a.columns, [&](int64_t /*i*/, int64_t j) { return length(a, j); });
  const Positions order = order_of(values, std::greater());
  // Unlike dividing by s, this also finds vectors for the singular values that are zero.
  const Matrices unit = qr(with_columns(a, order));
  const auto signed_column = [&](int64_t i, int64_t j) {
    return unit[1](j, j) < 0 ? -unit[0](i, j) : unit[0](i, j);
  };
  return {tabulate(a.rows, a.columns, signed_column), with_columns(values, order),
          transposed(with_columns(v, order))};
}

Matrix cholesky(const Matrix& a) {
  Matrix l{a.rows, a.rows};
  for (int64_t i = 0; i < a.rows; ++i) {
    for (int64_t j = 0; j <= i; ++j) {
      double rest = a(i, j);
      for (int64_t k = 0; k < j; ++k) rest -= l(i, k) * l(j, k);
      l(i, j) = rest / (i == j ? std::sqrt(rest) : l(j, j));  // on the diagonal, 0 gives NaN too
    }
  }
  return l;
}

Matrix substitute(const Matrix& a, Matrix x, bool lower) {
  for (int64_t turn = 0; turn < a.rows; ++turn) {
    const int64_t i = lower ? turn : a.rows - 1 - turn;
    for (int64_t j = 0; j < x.columns; ++j) {
      for (int64_t k = lower ? 0 : i + 1; k < (lower ? i : a.rows); ++k) x(i, j) -= a(i, k) * x(k, j);
      x(i, j) /= a(i, i);
    }
  }
  return x;
}

Matrix solve(Matrix a, Matrix b) {
  for (int64_t k = 0; k < a.rows; ++k) {
    int64_t pivot = k;
    for (int64_t i = k + 1; i < a.rows; ++i) {
      if (std::abs(a(i, k)) > std::abs(a(pivot, k))) pivot = i;
    }
    for (Matrix* side : {&a, &b}) {
      for (int64_t j = 0; j < side->columns; ++j) std::swap((*side)(k, j), (*side)(pivot, j));
    }
    for (int64_t i = k + 1; i < a.rows; ++i) {
      const double factor = a(i, k) / a(k, k);
      for (Matrix* side : {&a, &b}) {
        for (int64_t j = 0; j < side->columns; ++j) (*side)(i, j) -= factor * (*side)(k, j);
      }
    }
  }
  return substitute(a, b, false);
}

Matrix matrix_at(const Array& x, int64_t index) {
  const int64_t rows = x.shape()[-2];
  const int64_t columns = x.shape()[-1];
  return tabulate(rows, columns,
                  [&](int64_t i, int64_t j) { return x.get<double>((index * rows + i) * columns + j); });
}

/// The matrix that `op` takes `a` to stand for.
Matrix as_read_by(Op op, const Attrs& attrs, const Matrix& a) {
  const auto* triangle = std::get_if<TriangleAttrs>(&attrs);
  return tabulate(a.rows, a.columns, [&](int64_t i, int64_t j) {
    if (op == Op::eigh || op == Op::cholesky) return a(std::max(i, j), std::min(i, j));
    if (triangle == nullptr) return a(i, j);
    if (i == j) return triangle->unit_diagonal ? 1.0 : a(i, j);
    return (i > j) == triangle->lower ? a(i, j) : 0.0;
  });
}

Matrices compute(Op op, const Attrs& attrs, const Matrices& in) {
  switch (op) {
    case Op::eigh: return eigh(in[0]);
    case Op::qr: return qr(in[0]);
    case Op::svd: return svd(in[0]);
    case Op::cholesky: return {cholesky(in[0])};
    case Op::solve: return {solve(in[0], in[1])};
    default: return {substitute(in[0], in[1], std::get<TriangleAttrs>(attrs).lower)};
  }
}

}  // namespace

std::vector<Array> linear_algebra(Op op, const Attrs& attrs, Operands operands, TypeSpan types) {
  std::vector<Array> outputs(types.begin(), types.end());
  const int64_t count = operands[0]->shape().slice(0, -2).elements();
  for (int64_t index = 0; index < count; ++index) {
    Matrices inputs{as_read_by(op, attrs, matrix_at(*operands[0], index))};
    if (operands.size() > 1) inputs.push_back(matrix_at(*operands[1], index));
    const bool is_finite = std::ranges::all_of(inputs, &Matrix::is_finite);
    const Matrices results = is_finite ? compute(op, attrs, inputs) : Matrices();
    const bool has_answer = is_finite && std::ranges::all_of(results, &Matrix::is_finite);
    for (size_t i = 0; i < outputs.size(); ++i) {
      const int64_t size = outputs[i].size() / count;
      for (int64_t k = 0; k < size; ++k)
        outputs[i].set(index * size + k, has_answer ? results[i].elements[k] : std::nan(""));
    }
  }
  return outputs;
}

}  // namespace weft::detail::reference
