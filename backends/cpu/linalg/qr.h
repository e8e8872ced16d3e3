#pragma once

namespace weft::detail::cpu {

/// a[m, n] = q[m, k] r[k, n], all row-major and not empty, for `float` or `double`.
/// All threads share the work, and the result does not depend on how many there are.
template <class T>
void householder_qr(int m, int n, const T* a, T* q, T* r);

}  // namespace weft::detail::cpu
