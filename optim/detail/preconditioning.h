#pragma once

#include <weft/core/tensor.h>
#include <weft/optim/hyper.h>

#include <vector>

// What SOAP, Shampoo and Muon share: a square matrix for each axis of a gradient, and care about its scale.
namespace weft::detail {

/// Which axes of a parameter get a preconditioner.
struct AxisPolicy {
  int64_t longest;
  /// Whether a parameter with one axis gets one.
  bool vectors = false;
  /// Whether neighbouring axes are first merged, from the left, into ones of at most `longest`.
  bool merge = false;
};

/// A parameter as a preconditioner sees it. Lists of matrices hold one for each preconditioned axis.
class PreconditionedAxes {
 public:
  PreconditionedAxes(const Shape& parameter, const AxisPolicy& policy);

  /// The parameter's shape after any merging, which is that of every `x` below.
  const Shape& shape() const { return shape_; }
  const std::vector<int>& axes() const { return axes_; }

  std::vector<Tensor> identities(DType dtype) const;
  std::vector<Tensor> zero_matrices(DType dtype) const;

  /// Moves each of `grams` toward the dot products of the slices of `x` along its axis.
  /// For a matrix those are x x^T and x^T x.
  void accumulate_grams(std::vector<Tensor>& grams, const Tensor& x, const optim::Hyper& decay,
                        const Tensor& count) const;

  /// The coordinates of `x` along the columns of `bases`. For a matrix, left^T x right.
  Tensor project(Tensor x, const std::vector<Tensor>& bases) const;
  /// For a matrix, left x right^T.
  Tensor project_back(const Tensor& x, std::vector<Tensor> bases) const;

  /// The arithmetic of `products` calls of `project`, and of `cubes` times n^3 for each axis of length n.
  double operations(double products, double cubes) const;

 private:
  Shape shape_;
  std::vector<int> axes_;
};

/// Whether the step `count` is a multiple of `period`, as 0 is.
Tensor is_multiple(const Tensor& count, int64_t period);

/// `grad`, scaled down if need be so that the sum of its squares is finite.
Tensor with_finite_squares(const Tensor& grad);

/// `x` scaled to a Frobenius norm of 1, unless it is all zeros. No square overflows or vanishes on the way.
Tensor with_unit_norm(const Tensor& x);

}  // namespace weft::detail
