#include <weft/core/ops/common.h>
#include <weft/distributed/agreement.h>
#include <weft/distributed/collectives.h>

namespace weft::distributed {

using namespace detail;

namespace {

Combine combine_of(Reduce reduce) {
  switch (reduce) {
    case Reduce::sum: return Combine::sum;
    case Reduce::mean: return Combine::mean;
    case Reduce::max: return Combine::max;
    case Reduce::min: break;
  }
  return Combine::min;
}

/// `x` in the dtype of its reduction.
Tensor to_reduced_dtype(const Tensor& x, Reduce reduce) {
  if (reduce == Reduce::mean) return to_floating(x);
  return reduce == Reduce::sum && x.dtype() == DType::bool_ ? cast(x, DType::i32) : x;
}

Tensor communicate(Op op, const Tensor& x, const Group& group, Combine combine, int root = 0) {
  return group.size() == 1 ? x : emit(op, {x}, CollectiveAttrs{group.rank(), group.size(), combine, root});
}

}  // namespace

Tensor all_reduce(const Tensor& x, const Group& group, Reduce reduce) {
  require_defined("all_reduce", "the input", x);
  return communicate(Op::all_reduce, to_reduced_dtype(x, reduce), group, combine_of(reduce));
}

Tensor broadcast(const Tensor& x, const Group& group, int root) {
  require_defined("broadcast", "the input", x);
  require_rank("broadcast", root, group);
  return communicate(Op::broadcast_from, x, group, Combine::none, root);
}

Tensor all_gather(const Tensor& x, const Group& group) {
  require_defined("all_gather", "the input", x);
  return communicate(Op::all_gather, x.rank() == 0 ? reshape(x, {1}) : x, group, Combine::none);
}

Tensor reduce_scatter(const Tensor& x, const Group& group, Reduce reduce) {
  require_defined("reduce_scatter", "the input", x);
  if (x.rank() == 0 || x.shape(0) % group.size() != 0) {
    fail("reduce_scatter: cannot cut shape ", x.shape(), " into ", group.size(),
         " equal parts along axis 0; pad that axis to a multiple of ", group.size());
  }
  return communicate(Op::reduce_scatter, to_reduced_dtype(x, reduce), group, combine_of(reduce));
}

void barrier(const Group& group) {
  if (group.size() > 1) apply_op(def_of(Op::barrier), {}, CollectiveAttrs{group.rank(), group.size()});
}

}  // namespace weft::distributed
