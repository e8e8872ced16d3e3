#include <weft/core/ops/common.h>

// Indexing by tensors. Every form is reshaped to three axes, [outer, indexed, inner], so that a back end
// needs only one gather and one scatter.
namespace weft {

using namespace detail;

namespace {

Tensor scatter_add_3d(const Tensor& x, const Tensor& indices, const Tensor& updates, const Attrs& attrs) {
  const DType wide = accumulator_dtype(x.dtype());
  return cast(emit(Op::scatter_add, {cast(x, wide), indices, cast(updates, wide)}, attrs), x.dtype());
}

/// Only the last update of an element counts, so the others get no gradient.
Tensors scatter_vjp(const VjpArgs& a) {
  const Tensor& indices = a.inputs[1];
  const Tensor& updates = a.inputs[2];
  const auto kept = [&] { return emit(Op::scatter, {a.cotangent(), indices, zeros_like(updates)}, a.attrs); };
  const auto written = [&] {
    const Tensor turn =
        broadcast_to(expand_dims(iota(updates.shape(1), DType::i64, updates.device()), 1), updates.shape());
    const Tensor last_turn = emit(Op::scatter, {zeros_like(a.inputs[0], DType::i64), indices, turn}, a.attrs);
    return where(emit(Op::gather, {last_turn, indices}, a.attrs) == turn,
                 emit(Op::gather, {a.cotangent(), indices}, a.attrs), 0);
  };
  return {if_wanted(a, 0, kept), Tensor(), if_wanted(a, 2, written)};
}

constexpr std::array kOps{
    OpDef{.id = Op::scatter,
          .name = "scatter",
          .kind = OpKind::library,
          .updates_first_input = true,
          .infer = infer_like_first,
          .vjp = scatter_vjp},
    OpDef{.id = Op::check_indices,
          .name = "check_indices",
          .kind = OpKind::library,
          .checks_values = true,
          .blocks_gradient = true,
          .infer = infer_like_first},
    OpDef{.id = Op::gather,
          .name = "gather",
          .kind = OpKind::library,
          .checks_values = true,
          .infer = [](std::string_view /*name*/, TypeSpan inputs, const Attrs& /*attrs*/) -> TensorTypes {
            return {{inputs[0].shape.with(1, inputs[1].shape[1]), inputs[0].dtype}};
          },
          .vjp = [](const VjpArgs& a) -> Tensors {
            return {scatter_add_3d(zeros_like(a.inputs[0]), a.inputs[1], a.cotangent(), a.attrs)};
          }},
    OpDef{.id = Op::scatter_add,
          .name = "scatter_add",
          .kind = OpKind::library,
          .checks_values = true,
          .updates_first_input = true,
          .infer = infer_like_first,
          .vjp = [](const VjpArgs& a) -> Tensors {
            const auto picked = [&] { return emit(Op::gather, {a.cotangent(), a.inputs[1]}, a.attrs); };
            return {a.cotangent(), Tensor(), if_wanted(a, 2, picked)};
          }},
};

Tensor around_axis(const Tensor& x, int axis) {
  const Shape& shape = x.shape();
  return reshape(x, {shape.slice(0, axis).elements(), shape[axis], shape.slice(axis + 1).elements()});
}

/// A request to index one axis of a tensor, in the form that the ops take.
struct Lookup {
  int axis;
  Tensor indices;      // three axes
  Shape source_shape;  // of the indexed tensor, once broadcast
  Shape picked_shape;  // of the entries that the indices name
  IndexAttrs attrs;

  Tensor gather(const Tensor& x) const {
    const Tensor source = around_axis(broadcast_to(x, source_shape), axis);
    return reshape(emit(Op::gather, {source, indices}, attrs), picked_shape);
  }

  Tensor scatter(const Tensor& x, Operand updates) const {
    const Tensor target = around_axis(x, axis);
    const Tensor checked = emit(Op::check_indices, {indices}, BoundAttrs{attrs.kind, x.shape(axis)});
    return reshape(emit(Op::scatter, {target, checked, updates_for("scatter", x, updates)}, attrs),
                   x.shape());
  }

  Tensor updates_for(std::string_view op, const Tensor& x, Operand updates) const {
    const Shape shape{x.shape().slice(0, axis).elements(), indices.shape(1),
                      x.shape().slice(axis + 1).elements()};
    return reshape(to_update(op, x, updates, picked_shape), shape);
  }

  Tensor scatter_add(std::string_view op, const Tensor& x, Operand updates) const {
    if (x.dtype() == DType::bool_) fail(op, ": cannot add into ", type_of(x), "; cast it to a number first");
    if (x.shape() != source_shape) {
      fail(op, ": the indices reach a shape of ", source_shape, ", but the tensor has ", x.shape(),
           "; their other axes must be equal to its, or 1");
    }
    return reshape(scatter_add_3d(around_axis(x, axis), indices, updates_for(op, x, updates), attrs),
                   x.shape());
  }
};

Lookup whole_entries(std::string_view op, const Tensor& x, const Tensor& indices, int axis,
                     IndexKind kind = IndexKind::position) {
  const Shape& shape = x.shape();
  const int position = resolve_axis(op, axis, shape);
  return {.axis = position,
          .indices = reshape(to_indices(op, "the indices", indices), {1, indices.size(), 1}),
          .source_shape = shape,
          .picked_shape =
              shape.slice(0, position).followed_by(indices.shape()).followed_by(shape.slice(position + 1)),
          .attrs = {kind}};
}

Lookup single_elements(std::string_view op, const Tensor& x, const Tensor& indices, int axis) {
  const int position = resolve_axis(op, axis, x.shape());
  if (indices.rank() != x.rank()) {
    fail(op, ": the indices have shape ", indices.shape(), ", but need as many axes as the tensor's ",
         x.shape());
  }
  const Shape picked = broadcast_shapes(op, x.shape().with(position, 1), indices.shape());
  return {.axis = position,
          .indices = around_axis(broadcast_to(to_indices(op, "the indices", indices), picked), position),
          .source_shape = picked.with(position, x.shape(position)),
          .picked_shape = picked};
}

/// Column minus row, for the last two axes of `x`.
Tensor diagonal_numbers(std::string_view op, const Tensor& x) {
  if (x.rank() < 2) fail(op, ": got shape ", x.shape(), ", but needs at least two axes");
  return iota(x.shape(-1), DType::i64, x.device()) -
         expand_dims(iota(x.shape(-2), DType::i64, x.device()), 1);
}

}  // namespace

std::span<const OpDef> detail::gather_ops() { return kOps; }

Tensor Tensor::operator[](const Tensor& indices) const { return take(*this, indices, 0); }

Tensor take(const Tensor& x, const Tensor& indices, int axis) {
  return whole_entries("take", x, indices, axis).gather(x);
}

Tensor take_along_axis(const Tensor& x, const Tensor& indices, int axis) {
  return single_elements("take_along_axis", x, indices, axis).gather(x);
}

Tensor scatter_add(const Tensor& x, const Tensor& indices, Operand updates, int axis) {
  return whole_entries("scatter_add", x, indices, axis).scatter_add("scatter_add", x, updates);
}

Tensor scatter(const Tensor& x, const Tensor& indices, Operand updates, int axis) {
  return whole_entries("scatter", x, indices, axis).scatter(x, updates);
}

Tensor scatter_add_along_axis(const Tensor& x, const Tensor& indices, Operand updates, int axis) {
  constexpr std::string_view kName = "scatter_add_along_axis";
  return single_elements(kName, x, indices, axis).scatter_add(kName, x, updates);
}

Tensor embedding(const Tensor& table, const Tensor& ids) {
  if (table.rank() != 2)
    fail("embedding: the table has shape ", table.shape(), ", but must be [count, width]");
  return whole_entries("embedding", table, ids, 0, IndexKind::embedding_id).gather(table);
}

Tensor one_hot(const Tensor& indices, int64_t classes, DType dtype) {
  if (classes < 0) fail("one_hot: got ", classes, " classes, but needs 0 or more");
  const Tensor column = expand_dims(to_indices("one_hot", "the indices", indices), -1);
  const DType counter = std::in_range<int32_t>(classes) ? column.dtype() : DType::i64;
  return cast(column == iota(classes, counter, indices.device()), dtype);
}

Tensor tril(const Tensor& x, int64_t diagonal) {
  return where(diagonal_numbers("tril", x) <= diagonal, x, false);
}

Tensor triu(const Tensor& x, int64_t diagonal) {
  return where(diagonal_numbers("triu", x) >= diagonal, x, false);
}

}  // namespace weft
