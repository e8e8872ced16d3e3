#pragma once

#include <complex>

#define LAPACK_COMPLEX_CPP
#define HAVE_LAPACK_CONFIG_H
#include <lapacke.h>

namespace weft::detail::cpu {

/// The routines that Weft uses, for `float` or `double`. Each runs on the thread that calls it.
template <class T>
struct Lapack {
  template <class Single, class Double>
  using Routine = std::conditional_t<std::is_same_v<T, float>, Single, Double>*;

  Routine<decltype(LAPACKE_ssyevd), decltype(LAPACKE_dsyevd)> syevd;
  Routine<decltype(LAPACKE_sgesdd), decltype(LAPACKE_dgesdd)> gesdd;
  Routine<decltype(LAPACKE_sgeqrt3_work), decltype(LAPACKE_dgeqrt3_work)> geqrt3;
  Routine<decltype(LAPACKE_slarfb_work), decltype(LAPACKE_dlarfb_work)> larfb;
  Routine<decltype(LAPACKE_spotrf_work), decltype(LAPACKE_dpotrf_work)> potrf;
  Routine<decltype(LAPACKE_sgesv_work), decltype(LAPACKE_dgesv_work)> gesv;
  Routine<decltype(LAPACKE_strtrs_work), decltype(LAPACKE_dtrtrs_work)> trtrs;

  /// The first call loads OpenBLAS, so programs that factor no matrix never pay for it.
  static const Lapack& get();
};

}  // namespace weft::detail::cpu
