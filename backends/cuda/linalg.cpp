#include <weft/backends/cuda/linalg.h>
#include <weft/backends/cuda/solvers.h>

#include <algorithm>
#include <limits>

namespace weft::detail::cuda {
namespace {

using Exprs = std::span<const Expr>;

constexpr TriangleAttrs kLower{.lower = true, .unit_diagonal = false};
constexpr TriangleAttrs kUpper{.lower = false, .unit_diagonal = false};

View transposed(const View& view) { return view.transposed({0, 2, 1}); }

/// `value` if its place is in the triangle, or there is none, and otherwise 0.
Expr within(const std::optional<TriangleAttrs>& triangle, Expr row, Expr column, Expr value) {
  if (!triangle) return value;
  const auto [less, more] = triangle->lower ? std::pair(column, row) : std::pair(row, column);
  return (triangle->unit_diagonal ? less.below(more) : less.at_most(more)).select(value, value.constant(0));
}

Expr is_finite(Expr value) { return value.abs().below(std::numeric_limits<double>::infinity()); }

/// Moves a step's matrices to and from the solvers' layout, and turns the results of any that fail into NaN.
class Factorization {
 public:
  Factorization(const Step& step, const Target& target)
      : recipe_(step, target), count_(step.inputs[0].shape.slice(0, -2).elements()) {}

  Recipe& recipe() { return recipe_; }
  Launch finish() { return recipe_.finish(); }

  View scratch(int64_t columns, int64_t rows) {
    return recipe_.scratch({{count_, columns, rows}, recipe_.input(0).dtype});
  }
  /// A new number for each matrix, which fails it unless it is 0.
  View status() { return statuses_.emplace_back(recipe_.scratch({{count_, 1, 1}, DType::i32})); }

  /// A column-major copy of an input. Solvers may never return from NaN or infinity, so those become 0 and
  /// fail their matrix.
  View load(size_t input, std::optional<TriangleAttrs> triangle = {}) {
    const View given = recipe_.input(input);
    const View from = *given.reshaped({count_, given.shape[-2], given.shape[-1]});
    const View copy = scratch(from.shape[2], from.shape[1]);
    require_finite(from, triangle);
    recipe_.map(with_places(from), {transposed(copy)}, [&](Exprs v) {
      return std::vector{within(triangle, v[1], v[2], is_finite(v[0]).select(v[0], v[0].constant(0)))};
    });
    return copy;
  }

  void require_finite(const View& matrices, std::optional<TriangleAttrs> triangle = {}) {
    recipe_.map_and_sum(matrices.shape, with_places(matrices), {status()}, [&](Exprs v) {
      const Expr is_bad = ~is_finite(within(triangle, v[1], v[2], v[0]));
      return std::vector{is_bad & is_bad.constant(1)};
    });
  }

  /// `from` is [batch, rows, columns].
  void deliver(const View& from, size_t output, std::optional<TriangleAttrs> triangle = {}) {
    std::vector<View> inputs = with_places(from);
    inputs.insert(inputs.end(), statuses_.begin(), statuses_.end());
    recipe_.map(inputs, {*recipe_.output(output).reshaped(from.shape)}, [&](Exprs v) {
      Expr result = within(triangle, v[1], v[2], v[0]);
      for (const Expr status : v.subspan(3))
        result = status.equals(0).select(result, result.constant(std::numeric_limits<double>::quiet_NaN()));
      return std::vector{result};
    });
  }

 private:
  /// Followed by each element's row and column.
  static std::vector<View> with_places(const View& matrices) {
    return {matrices, counting_view({matrices.shape[1], 1}), counting_view({matrices.shape[2]})};
  }

  Recipe recipe_;
  int64_t count_;
  std::vector<View> statuses_;
};

void eigh(Factorization& f) {
  const View a = f.load(0, kLower);
  const View values = f.scratch(1, a.shape[1]);
  add_eigh(f.recipe(), a, values, f.status());
  f.deliver(values, 0);
  f.deliver(transposed(a), 1);
}

void qr(Factorization& f) {
  const View a = f.load(0);
  const int64_t k = std::min(a.shape[1], a.shape[2]);
  const View factors = f.scratch(1, k);
  add_householder_qr(f.recipe(), a, factors, f.status());
  f.deliver(transposed(a).part(1, 0, k), 1, kUpper);
  add_q_from_reflections(f.recipe(), a, factors, f.status());
  f.deliver(transposed(a).part(2, 0, k), 0);
}

void svd(Factorization& f) {
  const View a = f.load(0);
  const int64_t k = std::min(a.shape[1], a.shape[2]);
  const View u = f.scratch(k, a.shape[2]);
  const View values = f.scratch(1, k);
  const View v = f.scratch(k, a.shape[1]);
  add_svd(f.recipe(), a, u, values, v, f.status());
  f.deliver(transposed(u), 0);
  f.deliver(values, 1);
  f.deliver(v, 2);
}

void cholesky(Factorization& f) {
  const View a = f.load(0, kLower);
  add_cholesky(f.recipe(), a, f.status());
  f.deliver(transposed(a), 0, kLower);
}

void solve(Factorization& f, std::optional<TriangleAttrs> triangle) {
  const View a = f.load(0, triangle);
  const View b = f.load(1);
  triangle ? add_triangular_solve(f.recipe(), a, b, *triangle) : add_solve(f.recipe(), a, b, f.status());
  f.require_finite(b);  // a zero on a triangle's diagonal shows only here
  f.deliver(transposed(b), 0);
}

}  // namespace

Launch prepare_linalg(const Step& step, const Target& target) {
  if (step.outputs[0].shape.elements() == 0) return {};
  Factorization f(step, target);
  switch (step.op->id) {
    case Op::eigh: eigh(f); break;
    case Op::qr: qr(f); break;
    case Op::svd: svd(f); break;
    case Op::cholesky: cholesky(f); break;
    case Op::solve: solve(f, std::nullopt); break;
    default: solve(f, std::get<TriangleAttrs>(step.attrs));
  }
  return f.finish();
}

}  // namespace weft::detail::cuda
