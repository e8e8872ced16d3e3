#include <weft/core/ops/common.h>

namespace weft {

using namespace detail;

namespace {

constexpr std::array kOps{
    OpDef{.id = Op::argsort,
          .name = "argsort",
          .kind = OpKind::library,
          .blocks_gradient = true,
          .infer = [](std::string_view /*name*/, TypeSpan inputs, const Attrs& attrs) -> TensorTypes {
            return {{inputs[0].shape.with(-1, std::get<SortAttrs>(attrs).count), DType::i64}};
          }},
};

Tensor leading_positions(const Tensor& x, int axis, int64_t count, SortOrder order) {
  const Tensor positions =
      emit(Op::argsort, {swapaxes(x, axis, -1)}, SortAttrs{count, order == SortOrder::descending});
  return swapaxes(positions, axis, -1);
}

Tensor first_position(std::string_view op, const Tensor& x, int axis, bool keepdims, SortOrder order) {
  if (x.shape(resolve_axis(op, axis, x.shape())) == 0) {
    fail(op, ": axis ", axis, " of shape ", x.shape(), " is empty; it needs at least one element");
  }
  const Tensor position = leading_positions(x, axis, 1, order);
  return keepdims ? position : squeeze(position, axis);
}

}  // namespace

std::span<const OpDef> detail::sorting_ops() { return kOps; }

Tensor sort(const Tensor& x, int axis, SortOrder order) {
  resolve_axis("sort", axis, x.shape());
  return take_along_axis(x, argsort(x, axis, order), axis);
}

Tensor argsort(const Tensor& x, int axis, SortOrder order) {
  return leading_positions(x, axis, x.shape(resolve_axis("argsort", axis, x.shape())), order);
}

TopKResult top_k(const Tensor& x, int64_t k, int axis) {
  const int64_t size = x.shape(resolve_axis("top_k", axis, x.shape()));
  if (k < 0 || k > size) {
    fail("top_k: k is ", k, ", but axis ", axis, " of shape ", x.shape(), " allows 0 to ", size);
  }
  const Tensor indices = leading_positions(x, axis, k, SortOrder::descending);
  return {take_along_axis(x, indices, axis), indices};
}

Tensor argmax(const Tensor& x) { return argmax(flatten(x), 0); }

Tensor argmax(const Tensor& x, int axis, bool keepdims) {
  return first_position("argmax", x, axis, keepdims, SortOrder::descending);
}

Tensor argmin(const Tensor& x) { return argmin(flatten(x), 0); }

Tensor argmin(const Tensor& x, int axis, bool keepdims) {
  // NaN sorts as the largest, so it comes first only in descending order.
  return is_floating(x.dtype()) ? first_position("argmin", -x, axis, keepdims, SortOrder::descending)
                                : first_position("argmin", x, axis, keepdims, SortOrder::ascending);
}

}  // namespace weft
