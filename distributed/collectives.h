#pragma once

#include <weft/core/tensor.h>
#include <weft/distributed/group.h>
#include <weft/graph/module/reflect.h>

#include <concepts>
#include <cstdint>

// Operations that all ranks of a group take part in, eagerly or inside `jit`. Every rank must call the same
// ones in the same order, on tensors of the same shape and dtype; if they do not, all get an `Error` that
// says what each one called. None is ever dropped, merged or reordered, even if its result goes unused.
//
// Gradients are those of the sum of all ranks' losses, so the backward pass communicates too.
namespace weft {
namespace detail {
void broadcast_tree(TreeRef tree, const distributed::Group& group, int root);
}  // namespace detail

namespace distributed {

/// How the ranks' elements become one. A sum of bools is an i32 count, and a mean of integers is f32. `max`
/// and `min` give NaN if any rank has one.
enum class Reduce : uint8_t { sum, mean, max, min };

/// The ranks' `x` combined, element by element. Every rank gets the same bits.
[[nodiscard]] Tensor all_reduce(const Tensor& x, const Group& group, Reduce reduce = Reduce::sum);

/// The `x` of rank `root`. The others' give only the shape and dtype.
[[nodiscard]] Tensor broadcast(const Tensor& x, const Group& group, int root = 0);

/// The ranks' `x` joined along axis 0, in order of rank. Scalars give one entry per rank.
[[nodiscard]] Tensor all_gather(const Tensor& x, const Group& group);

/// This rank's part of `all_reduce(x)`, which is cut into `group.size()` equal parts along axis 0.
[[nodiscard]] Tensor reduce_scatter(const Tensor& x, const Group& group, Reduce reduce = Reduce::sum);

/// Goes on when every rank has reached it.
void barrier(const Group& group);

/// Gives every variable and tensor in `tree` the value that it has on rank `root`. Call it outside `jit`.
///
/// If the ranks' trees differ in a path, shape, dtype, tie or plain field, every rank gets an `Error` that
/// names the first difference, and nothing is changed.
template <class Tree>
  requires(!std::convertible_to<Tree, Tensor> && !std::is_const_v<std::remove_reference_t<Tree>>)
void broadcast(Tree&& tree, const Group& group, int root = 0) {
  detail::broadcast_tree(detail::tree_ref(tree), group, root);
}

}  // namespace distributed
}  // namespace weft
