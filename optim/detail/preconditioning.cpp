#include <weft/core/ops.h>
#include <weft/core/ops/linalg.h>
#include <weft/optim/detail/preconditioning.h>
#include <weft/optim/detail/running_average.h>

#include <algorithm>
#include <cmath>
#include <limits>

namespace weft::detail {
namespace {

Shape merged(const Shape& shape, int64_t longest) {
  Shape result;
  for (const int64_t size : shape) {
    if (result.rank() > 0 && result[-1] * size <= longest) {
      result[-1] *= size;
    } else {
      result.push_back(size);
    }
  }
  return result;
}

/// `x` as [before, axis, after], which moves nothing.
Tensor around(const Tensor& x, int axis) {
  return reshape(x,
                 {x.shape().slice(0, axis).elements(), x.shape(axis), x.shape().slice(axis + 1).elements()});
}

Tensor gram_along(const Tensor& x, int axis) {
  if (axis == x.rank() - 1) return linalg::gram(squeeze(around(x, axis), 2), linalg::GramOf::columns);
  return linalg::gram(flatten(swapaxes(around(x, axis), 0, 1), 1), linalg::GramOf::rows);
}

}  // namespace

PreconditionedAxes::PreconditionedAxes(const Shape& parameter, const AxisPolicy& policy)
    : shape_(policy.merge ? merged(parameter, policy.longest) : parameter) {
  if (parameter.elements() == 0 || (parameter.rank() == 1 && !policy.vectors)) return;
  for (int axis = 0; axis < shape_.rank(); ++axis) {
    if (shape_[axis] > 1 && shape_[axis] <= policy.longest) axes_.push_back(axis);
  }
}

std::vector<Tensor> PreconditionedAxes::identities(DType dtype) const {
  std::vector<Tensor> matrices;
  matrices.reserve(axes_.size());
  for (const int axis : axes_) matrices.push_back(eye(shape_[axis], dtype));
  return matrices;
}

std::vector<Tensor> PreconditionedAxes::zero_matrices(DType dtype) const {
  std::vector<Tensor> matrices;
  matrices.reserve(axes_.size());
  for (const int axis : axes_) matrices.push_back(zeros({shape_[axis], shape_[axis]}, dtype));
  return matrices;
}

void PreconditionedAxes::accumulate_grams(std::vector<Tensor>& grams, const Tensor& x,
                                          const optim::Hyper& decay, const Tensor& count) const {
  for (size_t i = 0; i < axes_.size(); ++i) grams[i] = blend(grams[i], gram_along(x, axes_[i]), decay, count);
}

Tensor PreconditionedAxes::project(Tensor x, const std::vector<Tensor>& bases) const {
  for (size_t i = 0; i < axes_.size(); ++i) {
    const bool is_last = axes_[i] == shape_.rank() - 1;
    x = is_last ? matmul(x, bases[i]) : reshape(matmul(transpose(bases[i]), around(x, axes_[i])), shape_);
  }
  return x;
}

Tensor PreconditionedAxes::project_back(const Tensor& x, std::vector<Tensor> bases) const {
  for (Tensor& basis : bases) basis = transpose(basis);
  return project(x, bases);
}

double PreconditionedAxes::operations(double products, double cubes) const {
  double total = 0;
  for (const int axis : axes_) {
    const auto n = static_cast<double>(shape_[axis]);
    total += products * 2 * n * static_cast<double>(shape_.elements()) + cubes * n * n * n;
  }
  return total;
}

Tensor is_multiple(const Tensor& count, int64_t period) {
  return remainder(count, std::min<int64_t>(period, std::numeric_limits<int32_t>::max())) == 0;
}

Tensor with_finite_squares(const Tensor& grad) {
  if (grad.size() == 0) return grad;
  const double largest_norm = grad.dtype() == DType::f64 ? 1e150 : 1e18;
  const double limit = largest_norm / std::sqrt(static_cast<double>(grad.size()));
  return grad * (limit / maximum(max(abs(grad)), limit));
}

Tensor with_unit_norm(const Tensor& x) {
  if (x.size() == 0) return x;
  const Tensor peak = max(abs(x));
  const Tensor scaled = x / where(peak == 0, 1, peak);
  return scaled * rsqrt(maximum(sum(square(scaled)), 1));  // the sum is at least 1 unless it is 0
}

}  // namespace weft::detail
