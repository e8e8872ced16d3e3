#include <weft/backends/cpu/kernels/blocks.h>
#include <weft/backends/cpu/kernels/matrix_product.h>
#include <weft/backends/cpu/linalg/column_major.h>
#include <weft/backends/cpu/linalg/lapack.h>
#include <weft/backends/cpu/linalg/qr.h>

#include <atomic>
#include <span>

// LAPACK's blocked algorithm with its outer loops written out, so that threads can share them. The columns
// are cut into panels. Each panel's reflections form one block reflector I - V T V^T (Schreiber and Van Loan,
// 1989), which acts on every strip of other columns separately.
namespace weft::detail::cpu {
namespace {

constexpr int kPanel = 64;
constexpr int kStrip = 2 * kPanel;

/// Like `parallel_for`, but tasks begin in order. Put the long ones first.
void parallel_for_in_order(int tasks, FunctionRef<void(int task)> body) {
  std::atomic<int> next = 0;
  parallel_for(std::min(tasks, thread_count()), [&](int64_t /*thread*/) {
    for (int task = next++; task < tasks; task = next++) body(task);
  });
}

int panels_in(int columns) { return static_cast<int>(ceil_div(columns, kPanel)); }
int strips_in(int columns) { return static_cast<int>(ceil_div(columns, kStrip)); }

/// Part of a column-major matrix.
template <class T>
struct Block {
  T* data;
  int rows;
  int columns;
  int stride;
};

template <class T>
Block<T> block_of(const ColumnMajor<T>& matrix, int top, int left, int right) {
  return {matrix.at(top, left), matrix.rows() - top, right - left, matrix.stride()};
}

/// With every one and zero written out.
template <class T>
struct Reflector {
  Block<T> v;
  Block<T> t;
};

enum class Transposed : bool { no, yes };

/// Multiplies `x` from the left by the reflector or its transpose.
void reflect(const Reflector<double>& h, Transposed transposed, Block<double> x) {
  const ColumnMajor<double> work(x.columns, h.v.columns);
  Lapack<double>::get().larfb(LAPACK_COL_MAJOR, 'L', transposed == Transposed::yes ? 'T' : 'N', 'F', 'C',
                              x.rows, x.columns, h.v.columns, h.v.data, h.v.stride, h.t.data, h.t.stride,
                              x.data, x.stride, work.at(), work.stride());
}

/// The same in Weft's own products, which make the whole factorization a third faster. They are row-major, so
/// they see every matrix transposed, and compute x^T -= x^T V T^T V^T.
void reflect(const Reflector<float>& h, Transposed transposed, Block<float> x) {
  const auto rows_of = [](Block<float> block) {
    return MatrixView{.data = block.data, .row_stride = block.stride};
  };
  const auto multiply = [&](Block<float> a, MatrixView b, Block<float> c, bool accumulates) {
    const MatrixProduct product{
        .m = c.columns, .n = c.rows, .k = a.rows, .a = rows_of(a), .b = b, .c = c.data, .c_stride = c.stride};
    Blocking blocking = choose_blocking(product);
    blocking.accumulates = accumulates;
    multiply_by_tiles(product, blocking);
  };

  const ColumnMajor<float> work(h.v.columns, 2 * x.columns);
  const Block<float> along_v = block_of(work, 0, 0, x.columns);
  const Block<float> weights = block_of(work, 0, x.columns, work.columns());
  multiply(x, rows_of(h.v).transposed(), along_v, false);
  multiply(along_v, transposed == Transposed::yes ? rows_of(h.t).transposed() : rows_of(h.t), weights, false);
  for (int j = x.columns; j < work.columns(); ++j) {
    for (float& weight : std::span(work.at(0, j), work.rows())) weight = -weight;
  }
  multiply(weights, rows_of(h.v), x, true);
}

template <class T>
class Householder {
 public:
  Householder(int m, int n, const T* a)
      : k_(std::min(m, n)), a_(m, n, a), t_(std::min(k_, kPanel), k_), corners_(t_.rows(), k_) {
    factor_panel(0);
    for (int panel = 0; panel < panels_in(k_) && end_of(panel) < n; ++panel) {
      const auto update = [&](int left, int width) {
        reflect(reflector_of(panel), Transposed::yes,
                block_of(a_, panel * kPanel, left, std::min(left + width, n)));
      };
      const int next = end_of(panel);
      const int rest = std::min(next + kPanel, n);
      parallel_for_in_order(1 + strips_in(n - rest), [&](int task) {
        if (task > 0) return update(rest + (task - 1) * kStrip, kStrip);
        // This makes the next panel final, so it is factored while other threads update the rest.
        update(next, kPanel);
        if (next < k_) factor_panel(panel + 1);
      });
    }
  }

  void store_r(T* r) const {
    a_.store_upper(k_, r);
    for (int64_t j = 0; j < k_; ++j) {
      const int64_t top = j - j % kPanel;
      for (int64_t i = top; i <= j; ++i) r[i * a_.columns() + j] = *corners_.at(i - top, j);
    }
  }

  void store_q(T* q) const {
    const ColumnMajor<T> product(a_.rows(), k_);
    parallel_for_in_order(strips_in(k_), [&](int task) {
      const int left = (strips_in(k_) - 1 - task) * kStrip;
      const int right = std::min(left + kStrip, k_);
      for (int column = left; column < right; ++column) {
        std::fill_n(product.at(0, column), product.rows(), T{0});
        *product.at(column, column) = 1;
      }
      // A reflector touches only rows in which the identity's earlier columns are zero.
      for (int panel = panels_in(right) - 1; panel >= 0; --panel) {
        const int corner = panel * kPanel;
        reflect(reflector_of(panel), Transposed::no,
                block_of(product, corner, std::max(left, corner), right));
      }
    });
    product.store(q);
  }

 private:
  int end_of(int panel) const { return std::min((panel + 1) * kPanel, k_); }

  Reflector<T> reflector_of(int panel) const {
    const int corner = panel * kPanel;
    return {block_of(a_, corner, corner, end_of(panel)), block_of(t_, 0, corner, end_of(panel))};
  }

  void factor_panel(int panel) const {
    const auto [v, t] = reflector_of(panel);
    Lapack<T>::get().geqrt3(LAPACK_COL_MAJOR, v.rows, v.columns, v.data, v.stride, t.data, t.stride);
    const int64_t corner = int64_t{panel} * kPanel;
    for (int64_t j = 0; j < v.columns; ++j) {
      T* column = a_.at(corner, corner + j);
      std::copy_n(column, j + 1, corners_.at(0, corner + j));
      std::fill_n(column, j, T{0});
      column[j] = 1;
      std::fill_n(t_.at(j + 1, corner + j), v.columns - j - 1, T{0});
    }
  }

  int k_;
  ColumnMajor<T> a_;        // each panel's V, with r above it
  ColumnMajor<T> t_;        // each panel's T, side by side
  ColumnMajor<T> corners_;  // likewise, the triangles of r whose place V's ones and zeros take
};

}  // namespace

template <class T>
void householder_qr(int m, int n, const T* a, T* q, T* r) {
  const Householder<T> factors(m, n, a);
  factors.store_r(r);
  factors.store_q(q);
}

template void householder_qr(int m, int n, const float* a, float* q, float* r);
template void householder_qr(int m, int n, const double* a, double* q, double* r);

}  // namespace weft::detail::cpu
