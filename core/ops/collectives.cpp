#include <weft/core/ops/common.h>

// The functions that emit these ops take a group, and are in distributed/. Gradients are those of the sum of
// all ranks' losses. Each rule emits the same ops on every rank, so that their gradients match too.
namespace weft::detail {
namespace {

const CollectiveAttrs& attrs_of(const Attrs& attrs) { return std::get<CollectiveAttrs>(attrs); }

Tensor among_same_ranks(const VjpArgs& a, Op op, const Tensor& x, Combine combine = Combine::none) {
  return emit(op, {x}, CollectiveAttrs{attrs_of(a.attrs).rank, attrs_of(a.attrs).ranks, combine});
}

/// Ranks that tie for a maximum or a minimum share its cotangent equally.
Tensor share_among_winners(const VjpArgs& a, const Tensor& extreme, const Tensor& cotangent) {
  const Tensor wins = a.inputs[0] == extreme;
  const Tensor winners = among_same_ranks(a, Op::all_reduce, cast(wins, DType::i32), Combine::sum);
  return where(wins, cotangent / maximum(winners, 1), 0);
}

bool is_linear(Combine combine) { return combine == Combine::sum || combine == Combine::mean; }

Tensors all_reduce_vjp(const VjpArgs& a) {
  const Combine combine = attrs_of(a.attrs).combine;
  if (is_linear(combine)) return {among_same_ranks(a, Op::all_reduce, a.cotangent(), combine)};
  const Tensor total = among_same_ranks(a, Op::all_reduce, a.cotangent(), Combine::sum);
  return {share_among_winners(a, a.output(), total)};
}

Tensors broadcast_vjp(const VjpArgs& a) {
  const CollectiveAttrs& attrs = attrs_of(a.attrs);
  const Tensor total = among_same_ranks(a, Op::all_reduce, a.cotangent(), Combine::sum);
  return {
      where(scalar_tensor("broadcast", attrs.rank == attrs.root, DType::bool_, total.device()), total, 0)};
}

Tensors all_gather_vjp(const VjpArgs& a) {
  return {among_same_ranks(a, Op::reduce_scatter, a.cotangent(), Combine::sum)};
}

Tensors reduce_scatter_vjp(const VjpArgs& a) {
  const CollectiveAttrs& attrs = attrs_of(a.attrs);
  const Tensor whole = among_same_ranks(a, Op::all_gather, a.cotangent());
  if (is_linear(attrs.combine)) return {attrs.combine == Combine::mean ? whole / attrs.ranks : whole};
  return {share_among_winners(a, among_same_ranks(a, Op::all_gather, a.output()), whole)};
}

TensorTypes with_rows(const TensorType& type, int64_t rows) {
  return {{Shape{rows}.followed_by(type.shape.slice(1)), type.dtype}};
}

TensorTypes infer_all_gather(std::string_view /*name*/, TypeSpan inputs, const Attrs& attrs) {
  return with_rows(inputs[0], inputs[0].shape[0] * attrs_of(attrs).ranks);
}

TensorTypes infer_reduce_scatter(std::string_view /*name*/, TypeSpan inputs, const Attrs& attrs) {
  return with_rows(inputs[0], inputs[0].shape[0] / attrs_of(attrs).ranks);
}

TensorTypes infer_nothing(std::string_view /*name*/, TypeSpan /*inputs*/, const Attrs& /*attrs*/) {
  return {};
}

constexpr OpDef collective(Op id, std::string_view name, decltype(OpDef::infer) infer,
                           VjpRule vjp = nullptr) {
  return {.id = id,
          .name = name,
          .kind = OpKind::collective,
          .blocks_gradient = vjp == nullptr,
          .infer = infer,
          .vjp = vjp};
}

constexpr std::array kOps{
    collective(Op::all_reduce, "all_reduce", infer_like_first, all_reduce_vjp),
    collective(Op::broadcast_from, "broadcast_from", infer_like_first, broadcast_vjp),
    collective(Op::all_gather, "all_gather", infer_all_gather, all_gather_vjp),
    collective(Op::reduce_scatter, "reduce_scatter", infer_reduce_scatter, reduce_scatter_vjp),
    collective(Op::barrier, "barrier", infer_nothing),
    collective(Op::await, "await", infer_nothing),
};

}  // namespace

std::span<const OpDef> collective_ops() { return kOps; }

}  // namespace weft::detail
