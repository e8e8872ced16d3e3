#include <weft/backends/cpu/linalg/column_major.h>
#include <weft/backends/cpu/linalg/lapack.h>
#include <weft/backends/cpu/linalg/qr.h>

#include <atomic>

// LAPACK's blocked algorithm with its outer loops written out, so that threads can share them. The columns
// are cut into panels. Each panel's reflections form one block reflector I - V T V^T (Schreiber and Van Loan,
// 1989), which acts on every other panel separately.
namespace weft::detail::cpu {
namespace {

constexpr int kPanel = 96;

/// Like `parallel_for`, but tasks begin in order. Put the long ones first.
void parallel_for_in_order(int tasks, FunctionRef<void(int task)> body) {
  std::atomic<int> next = 0;
  parallel_for(std::min(tasks, thread_count()), [&](int64_t /*thread*/) {
    for (int task = next++; task < tasks; task = next++) body(task);
  });
}

int panels_in(int columns) { return (columns + kPanel - 1) / kPanel; }

template <class T>
class Householder {
 public:
  Householder(int m, int n, const T* a) : k_(std::min(m, n)), a_(m, n, a), t_(std::min(k_, kPanel), k_) {
    factor_panel(0);
    for (int panel = 0; panel < panels_in(k_); ++panel) {
      const int first = panel * kPanel + width_of(panel);
      parallel_for_in_order(panels_in(n - first), [&](int task) {
        reflect(panel, 'T', a_, first + task * kPanel);
        // The next panel is now final, and is factored while other threads update the rest.
        if (task == 0 && first < k_) factor_panel(panel + 1);
      });
    }
  }

  void store_r(T* r) const { a_.store_upper(k_, r); }

  void store_q(T* q) const {
    const ColumnMajor<T> product(a_.rows(), k_);
    parallel_for_in_order(panels_in(k_), [&](int task) {
      const int panel = panels_in(k_) - 1 - task;
      const int first = panel * kPanel;
      for (int column = first; column < first + width_of(panel); ++column) {
        std::fill_n(product.at(0, column), product.rows(), T{0});
        *product.at(column, column) = 1;
      }
      // Later reflectors touch only rows in which these columns of the identity are zero.
      for (int reflector = panel; reflector >= 0; --reflector) reflect(reflector, 'N', product, first);
    });
    product.store(q);
  }

 private:
  int width_of(int panel) const { return std::min(kPanel, k_ - panel * kPanel); }

  void factor_panel(int panel) const {
    const int corner = panel * kPanel;
    lapack_.geqrt3(LAPACK_COL_MAJOR, a_.rows() - corner, width_of(panel), a_.at(corner, corner), a_.stride(),
                   t_.at(0, corner), t_.stride());
  }

  /// Applies a panel's reflector, or with 'T' its transpose, to the panel of `x` that starts at `column`.
  void reflect(int panel, char transpose, const ColumnMajor<T>& x, int column) const {
    const int corner = panel * kPanel;
    const ColumnMajor<T> work(std::min(kPanel, x.columns() - column), width_of(panel));
    lapack_.larfb(LAPACK_COL_MAJOR, 'L', transpose, 'F', 'C', a_.rows() - corner, work.rows(),
                  width_of(panel), a_.at(corner, corner), a_.stride(), t_.at(0, corner), t_.stride(),
                  x.at(corner, column), x.stride(), work.at(), work.stride());
  }

  const Lapack<T>& lapack_ = Lapack<T>::get();
  int k_;
  ColumnMajor<T> a_;  // r, with each panel's V below the diagonal
  ColumnMajor<T> t_;  // each panel's T, side by side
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
