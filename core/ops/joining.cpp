#include <weft/core/ops/common.h>

#include <algorithm>

// Concatenating and splitting, each the other's gradient.
namespace weft {

using namespace detail;

namespace {

/// Each of `sizes` is that of an axis.
int64_t total_size(std::string_view op, const std::vector<int64_t>& sizes) {
  int64_t total = 0;
  for (const int64_t size : sizes) check_sizes(op, {total += size});
  return total;
}

TensorTypes infer_concatenate(std::string_view name, TypeSpan inputs, const Attrs& attrs) {
  const auto& [axis, sizes] = std::get<PartsAttrs>(attrs);
  return {{inputs[0].shape.with(axis, total_size(name, sizes)), inputs[0].dtype}};
}

TensorTypes infer_split(std::string_view /*name*/, TypeSpan inputs, const Attrs& attrs) {
  const auto& [axis, sizes] = std::get<PartsAttrs>(attrs);
  TensorTypes parts;
  for (const int64_t size : sizes) parts.push_back({inputs[0].shape.with(axis, size), inputs[0].dtype});
  return parts;
}

Tensors split_vjp(const VjpArgs& a) {
  Tensors parts;
  for (size_t i = 0; i < a.outputs.size(); ++i) {
    parts.push_back(a.cotangents[i].defined() ? a.cotangents[i] : zeros_like(a.outputs[i]));
  }
  return apply_op(def_of(Op::concatenate), span_of(parts), a.attrs);
}

constexpr std::array kOps{
    OpDef{.id = Op::concatenate,
          .name = "concatenate",
          .kind = OpKind::copy,
          .infer = infer_concatenate,
          .vjp = [](const VjpArgs& a) { return apply_op(def_of(Op::split), a.cotangents, a.attrs); }},
    OpDef{.id = Op::split, .name = "split", .kind = OpKind::view, .infer = infer_split, .vjp = split_vjp},
};

}  // namespace

std::span<const OpDef> detail::joining_ops() { return kOps; }

Tensor concatenate(const std::vector<Tensor>& parts, int axis) {
  if (parts.empty()) fail("concatenate: got no tensors; pass at least one");
  const Shape& first = parts.front().shape();
  PartsAttrs attrs{.axis = resolve_axis("concatenate", axis, first)};
  DType dtype = parts.front().dtype();
  for (const Tensor& part : parts) {
    if (part.rank() != first.rank() || part.shape().with(axis, 0) != first.with(axis, 0)) {
      fail("concatenate: cannot join shapes ", first, " and ", part.shape(), " along axis ", axis,
           "; all other axes must be equal");
    }
    attrs.sizes.push_back(part.shape(axis));
    dtype = promote(dtype, part.dtype());
  }
  if (parts.size() == 1) return parts.front();

  Tensors promoted;
  for (const Tensor& part : parts) promoted.push_back(cast(part, dtype));
  return apply_op(def_of(Op::concatenate), span_of(promoted), attrs).front();
}

Tensor stack(const std::vector<Tensor>& parts, int axis) {
  if (parts.empty()) fail("stack: got no tensors; pass at least one");
  std::vector<Tensor> expanded;
  for (const Tensor& part : parts) {
    if (part.shape() != parts.front().shape()) {
      fail("stack: got shapes ", parts.front().shape(), " and ", part.shape(), "; all must be equal");
    }
    expanded.push_back(expand_dims(part, axis));
  }
  return concatenate(expanded, axis);
}

std::vector<Tensor> split(const Tensor& x, int64_t count, int axis) {
  const int64_t size = x.shape(resolve_axis("split", axis, x.shape()));
  if (count <= 0 || size % count != 0) {
    fail("split: cannot divide axis ", axis, " of shape ", x.shape(), " into ", count,
         " equal parts; choose a count that divides ", size, ", or use split_sizes");
  }
  return split_sizes(x, std::vector<int64_t>(count, size / count), axis);
}

std::vector<Tensor> split_sizes(const Tensor& x, const std::vector<int64_t>& sizes, int axis) {
  const int position = resolve_axis("split_sizes", axis, x.shape());
  const int64_t total = x.shape(position);
  const bool each_fits = std::ranges::all_of(sizes, [&](int64_t size) { return size >= 0 && size <= total; });
  if (sizes.empty() || !each_fits || total_size("split_sizes", sizes) != total) {
    fail("split_sizes: cannot divide axis ", axis, " of shape ", x.shape(), " into [", join(sizes),
         "]; the sizes must be 0 or more and add up to ", total);
  }
  const Tensors parts = apply_op(def_of(Op::split), std::span(&x, 1), PartsAttrs{position, sizes});
  return {parts.begin(), parts.end()};
}

}  // namespace weft
