#include <weft/core/ops/common.h>

#include <algorithm>

namespace weft {

using namespace detail;

namespace {

TensorTypes infer_reduction(std::string_view /*name*/, TypeSpan inputs, const Attrs& attrs) {
  TensorType type = inputs[0];
  for (const int64_t axis : std::get<AxesAttrs>(attrs).axes) type.shape[static_cast<int>(axis)] = 1;
  return {type};
}

Tensors extremum_vjp(const VjpArgs& a) {
  const Tensor is_extreme = cast(a.inputs[0] == a.output(), a.output().dtype());
  return {is_extreme * (a.cotangent() / emit(Op::reduce_sum, {is_extreme}, a.attrs))};
}

// The derivative is the product of the other elements. Dividing the whole product by each element would fail
// at zeros, so those are set aside: one other zero contributes itself, and two or more make the result flat.
Tensors prod_vjp(const VjpArgs& a) {
  const Tensor& x = a.inputs[0];
  const auto sum_of_others = [&](const Tensor& terms) {
    return emit(Op::reduce_sum, {terms}, a.attrs) - terms;
  };
  const Tensor is_zero = x == 0;
  const Tensor nonzero = where(is_zero, 1, x);
  const Tensor other_zeros = sum_of_others(cast(is_zero, DType::i32));
  const Tensor lone_zero = where(other_zeros == 1, sum_of_others(where(is_zero, x, 0)), 0);
  const Tensor other_nonzeros = emit(Op::reduce_prod, {nonzero}, a.attrs) / nonzero;
  return {a.cotangent() * other_nonzeros * where(other_zeros == 0, 1, lone_zero)};
}

constexpr OpDef reduction(Op id, std::string_view name, VjpRule vjp) {
  return {.id = id, .name = name, .kind = OpKind::reduction, .infer = infer_reduction, .vjp = vjp};
}

constexpr std::array kOps{
    reduction(Op::reduce_sum, "reduce_sum",
              [](const VjpArgs& a) -> Tensors { return {broadcast_to(a.cotangent(), a.inputs[0].shape())}; }),
    reduction(Op::reduce_prod, "reduce_prod", prod_vjp),
    reduction(Op::reduce_max, "reduce_max", extremum_vjp),
    reduction(Op::reduce_min, "reduce_min", extremum_vjp),
    OpDef{.id = Op::cumsum,
          .name = "cumsum",
          .kind = OpKind::library,
          .infer = infer_like_first,
          .vjp = [](const VjpArgs& a) -> Tensors { return {flip(cumsum(flip(a.cotangent(), -1), -1), -1)}; }},
};

/// The axes that one call reduces over.
class Reducer {
 public:
  Reducer(std::string_view name, const Shape& shape, const Axes& axes, bool keepdims) {
    const std::vector<int> chosen = resolve_axes(name, axes, shape);
    for (int axis = 0; axis < shape.rank(); ++axis) {
      const bool is_reduced = std::ranges::count(chosen, axis) != 0;
      if (is_reduced) {
        axes_.push_back(axis);
        count_ *= shape[axis];
      }
      if (!is_reduced || keepdims) result_shape_.push_back(is_reduced ? 1 : shape[axis]);
    }
  }

  /// How many elements go into each result.
  int64_t count() const { return count_; }

  /// Reduces in the accumulator's dtype, keeping the axes.
  Tensor apply(Op op, const Tensor& x) const {
    const Tensor wide = cast(x, accumulator_dtype(x.dtype()));
    return count_ == 1 ? wide : emit(op, {wide}, AxesAttrs{axes_});
  }

  Tensor mean(const Tensor& x) const { return apply(Op::reduce_sum, x) / count_; }

  Tensor finish(const Tensor& kept, DType dtype) const { return reshape(cast(kept, dtype), result_shape_); }

 private:
  Shape axes_;
  Shape result_shape_;
  int64_t count_ = 1;
};

DType total_dtype(DType dtype) { return size_of(dtype) == 1 ? DType::i64 : dtype; }

Tensor total(std::string_view name, Op op, const Tensor& x, const Axes& axes, bool keepdims) {
  const Reducer reducer(name, x.shape(), axes, keepdims);
  const DType dtype = total_dtype(x.dtype());
  return reducer.finish(reducer.apply(op, cast(x, dtype)), dtype);
}

Tensor extremum(std::string_view name, Op op, const Tensor& x, const Axes& axes, bool keepdims) {
  const Reducer reducer(name, x.shape(), axes, keepdims);
  if (reducer.count() == 0) {
    fail(name, ": shape ", x.shape(),
         " is empty along the reduced axes; it needs at least one element there");
  }
  return reducer.finish(reducer.apply(op, x), x.dtype());
}

Tensor truth(std::string_view name, Op op, bool if_empty, const Tensor& x, const Axes& axes, bool keepdims) {
  const Reducer reducer(name, x.shape(), axes, keepdims);
  const Tensor flags = cast(x, DType::bool_);
  if (reducer.count() > 0) return reducer.finish(reducer.apply(op, flags), DType::bool_);
  return reducer.finish(full_like(reducer.apply(Op::reduce_sum, flags), if_empty), DType::bool_);
}

Tensor variance(const Reducer& reducer, const Tensor& x, int correction) {
  const Tensor wide = to_wide_floating(x);
  const Tensor squares = reducer.apply(Op::reduce_sum, square(wide - reducer.mean(wide)));
  return squares / std::max<int64_t>(reducer.count() - correction, 0);
}

}  // namespace

std::span<const OpDef> detail::reduction_ops() { return kOps; }

Tensor sum(const Tensor& x, const Axes& axes, bool keepdims) {
  return total("sum", Op::reduce_sum, x, axes, keepdims);
}

Tensor prod(const Tensor& x, const Axes& axes, bool keepdims) {
  return total("prod", Op::reduce_prod, x, axes, keepdims);
}

Tensor max(const Tensor& x, const Axes& axes, bool keepdims) {
  return extremum("max", Op::reduce_max, x, axes, keepdims);
}

Tensor min(const Tensor& x, const Axes& axes, bool keepdims) {
  return extremum("min", Op::reduce_min, x, axes, keepdims);
}

Tensor any(const Tensor& x, const Axes& axes, bool keepdims) {
  return truth("any", Op::reduce_max, false, x, axes, keepdims);
}

Tensor all(const Tensor& x, const Axes& axes, bool keepdims) {
  return truth("all", Op::reduce_min, true, x, axes, keepdims);
}

Tensor mean(const Tensor& x, const Axes& axes, bool keepdims) {
  const Reducer reducer("mean", x.shape(), axes, keepdims);
  return reducer.finish(reducer.mean(to_wide_floating(x)), floating_dtype(x.dtype()));
}

Tensor var(const Tensor& x, const Axes& axes, bool keepdims, int correction) {
  const Reducer reducer("var", x.shape(), axes, keepdims);
  return reducer.finish(variance(reducer, x, correction), floating_dtype(x.dtype()));
}

Tensor stddev(const Tensor& x, const Axes& axes, bool keepdims, int correction) {
  const Reducer reducer("stddev", x.shape(), axes, keepdims);
  return reducer.finish(sqrt(variance(reducer, x, correction)), floating_dtype(x.dtype()));
}

Tensor logsumexp(const Tensor& x, const Axes& axes, bool keepdims) {
  const Reducer reducer("logsumexp", x.shape(), axes, keepdims);
  const Tensor wide = to_wide_floating(x);
  Tensor shift = wide_scalar(0, wide);
  if (reducer.count() > 0) {
    const Tensor largest = reducer.apply(Op::reduce_max, stop_gradient(wide));
    shift = where(isfinite(largest), largest, shift);
  }
  return reducer.finish(log(reducer.apply(Op::reduce_sum, exp(wide - shift))) + shift,
                        floating_dtype(x.dtype()));
}

Tensor cumsum(const Tensor& x, int axis) {
  resolve_axis("cumsum", axis, x.shape());
  const DType dtype = total_dtype(x.dtype());
  const Tensor sums = emit(Op::cumsum, {swapaxes(cast(x, accumulator_dtype(dtype)), axis, -1)});
  return cast(swapaxes(sums, axis, -1), dtype);
}

}  // namespace weft
