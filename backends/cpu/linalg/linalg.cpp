#include <weft/backends/cpu/kernels/blocks.h>
#include <weft/backends/cpu/linalg/column_major.h>
#include <weft/backends/cpu/linalg/lapack.h>
#include <weft/backends/cpu/linalg/linalg.h>
#include <weft/backends/cpu/linalg/qr.h>

#include <cmath>
#include <limits>

namespace weft::detail::cpu {
namespace {

/// LAPACK counts in 32 bits, and its working memory is a few times the size of the matrix.
constexpr int64_t kMostElements = int64_t{1} << 29;

/// One matrix's share of each operand, row-major: the inputs and then the outputs.
template <class T>
using Parts = SmallVector<std::span<T>, 4>;

struct Problem {
  Op op;
  int m;  // the first input is [m, n]
  int n;
  /// The part of the first input that is read, if not all.
  std::optional<TriangleAttrs> triangle;
  size_t inputs;
};

template <class T>
bool is_finite(std::span<T> elements) {
  int finite = 1;  // no early exit, so that the loop is vectorised
  for (const T element : elements) finite &= std::abs(element) <= std::numeric_limits<T>::max() ? 1 : 0;
  return finite != 0;
}

template <class T>
bool has_finite_inputs(const Problem& p, const Parts<T>& x) {
  if (p.inputs > 1 && !is_finite(x[1])) return false;
  if (!p.triangle) return is_finite(x[0]);
  const int diagonal = p.triangle->unit_diagonal ? 0 : 1;
  for (int64_t i = 0; i < p.m; ++i) {
    const std::span<T> row = x[0].subspan(i * p.n, p.n);
    if (!is_finite(p.triangle->lower ? row.first(i + diagonal) : row.subspan(i + 1 - diagonal))) return false;
  }
  return true;
}

// Each of these gives LAPACK's status, which is 0 if there is an answer.

template <class T>
int eigh(const Problem& p, const Parts<T>& x) {
  const ColumnMajor<T> a(p.n, p.n, x[0].data());
  const int status = Lapack<T>::get().syevd(LAPACK_COL_MAJOR, 'V', 'L', p.n, a.at(), a.stride(), x[1].data());
  a.store(x[2].data());
  return status;
}

// In column-major order the memory holds a^T = vh^T diag(s) u^T, so nothing has to be transposed.
template <class T>
int svd(const Problem& p, const Parts<T>& x) {
  const HostBlock copy(static_cast<int64_t>(x[0].size_bytes()));
  std::ranges::copy(x[0], copy.data<T>());
  return Lapack<T>::get().gesdd(LAPACK_COL_MAJOR, 'S', p.n, p.m, copy.data<T>(), p.n, x[2].data(),
                                x[3].data(), p.n, x[1].data(), std::min(p.m, p.n));
}

// Likewise, a row-major lower triangle is a column-major upper one.
template <class T>
int cholesky(const Problem& p, const Parts<T>& x) {
  std::ranges::fill(x[1], T{0});
  for (int64_t i = 0; i < p.n; ++i) std::copy_n(&x[0][i * p.n], i + 1, &x[1][i * p.n]);
  return Lapack<T>::get().potrf(LAPACK_COL_MAJOR, 'U', p.n, x[1].data(), p.n);
}

template <class T>
int solve(const Problem& p, const Parts<T>& x) {
  const ColumnMajor<T> a(p.n, p.n, x[0].data());
  const ColumnMajor<T> b(p.n, static_cast<int>(x[1].size() / p.n), x[1].data());
  const HostBlock pivots(p.n * static_cast<int64_t>(sizeof(int)));
  const int status = Lapack<T>::get().gesv(LAPACK_COL_MAJOR, p.n, b.columns(), a.at(), a.stride(),
                                           pivots.data<int>(), b.at(), b.stride());
  b.store(x[2].data());
  return status;
}

template <class T>
int triangular_solve(const Problem& p, const Parts<T>& x) {
  const ColumnMajor<T> b(p.n, static_cast<int>(x[1].size() / p.n), x[1].data());
  const int status = Lapack<T>::get().trtrs(LAPACK_COL_MAJOR, p.triangle->lower ? 'U' : 'L', 'T',
                                            p.triangle->unit_diagonal ? 'U' : 'N', p.n, b.columns(),
                                            x[0].data(), p.n, b.at(), b.stride());
  b.store(x[2].data());
  return status;
}

template <class T>
int compute(const Problem& p, const Parts<T>& x) {
  switch (p.op) {
    case Op::eigh: return eigh(p, x);
    case Op::qr: householder_qr(p.m, p.n, x[0].data(), x[1].data(), x[2].data()); return 0;
    case Op::svd: return svd(p, x);
    case Op::cholesky: return cholesky(p, x);
    case Op::solve: return solve(p, x);
    default: return triangular_solve(p, x);
  }
}

template <class T>
void compute_or_fill_with_nan(const Problem& p, const Parts<T>& x) {
  const auto outputs = span_of(x).subspan(p.inputs);
  if (has_finite_inputs(p, x)) {
    const int status = compute(p, x);
    if (status == LAPACK_WORK_MEMORY_ERROR)
      fail(def_of(p.op).name, ": out of working memory for a matrix of shape ", Shape{p.m, p.n});
    if (status == 0 && std::ranges::all_of(outputs, is_finite<T>)) return;
  }
  for (const std::span<T> output : outputs) std::ranges::fill(output, std::numeric_limits<T>::quiet_NaN());
}

template <class T>
Launch prepare_batch(const Problem& problem, int64_t count, const std::vector<int64_t>& sizes) {
  Lapack<T>::get();  // a missing library is reported while compiling, before anything has changed
  const int64_t grain = ceil_div(kTaskWork, (std::ranges::max(sizes) + 256) * (problem.n + 16));
  return [problem, count, sizes, grain](Operands x) {
    parallel_for_ranges(count, grain, [&](int64_t first, int64_t last) {
      for (int64_t index = first; index < last; ++index) {
        Parts<T> parts;
        for (size_t i = 0; i < sizes.size(); ++i) parts.emplace_back(x.at<T>(i) + index * sizes[i], sizes[i]);
        compute_or_fill_with_nan(problem, parts);
      }
    });
  };
}

std::optional<TriangleAttrs> triangle_read_by(const Step& step) {
  if (step.op->id == Op::triangular_solve) return std::get<TriangleAttrs>(step.attrs);
  if (step.op->id != Op::eigh && step.op->id != Op::cholesky) return std::nullopt;
  return TriangleAttrs{.lower = true, .unit_diagonal = false};
}

}  // namespace

Launch prepare_linear_algebra(const Step& step) {
  if (step.outputs[0].shape.elements() == 0) return [](Operands /*x*/) {};
  const View& a = step.inputs[0];
  const int64_t count = a.shape.slice(0, -2).elements();
  std::vector<int64_t> sizes;
  sizes.reserve(step.inputs.size() + step.outputs.size());
  for (const View& view : step.inputs) sizes.push_back(view.shape.elements() / count);
  for (const View& view : step.outputs) sizes.push_back(view.shape.elements() / count);
  if (std::ranges::max(sizes) > kMostElements) {
    fail(step.op->name, ": got a matrix of ", std::ranges::max(sizes), " elements, but LAPACK takes at most ",
         kMostElements);
  }
  const Problem problem{step.op->id, static_cast<int>(a.shape[-2]), static_cast<int>(a.shape[-1]),
                        triangle_read_by(step), step.inputs.size()};
  return a.dtype == DType::f32 ? prepare_batch<float>(problem, count, sizes)
                               : prepare_batch<double>(problem, count, sizes);
}

}  // namespace weft::detail::cpu
