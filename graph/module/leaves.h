#pragma once

#include <weft/graph/module/filter.h>
#include <weft/graph/module/state.h>
#include <weft/graph/module/tree.h>

#include <string>
#include <vector>

namespace weft::detail {

/// A variable with all that are tied to it, or a plain tensor field. It points into the tree that it is from.
struct Leaf {
  struct Site {
    std::string path;
    const Variable* variable = nullptr;  // null for a plain tensor field
  };

  std::vector<Site> sites;  // more than one if it is tied
  const Tensor* field = nullptr;

  const std::string& path() const { return sites.front().path; }
  const Variable* variable() const { return sites.front().variable; }
  Tensor value() const { return field != nullptr ? *field : variable()->value(); }
  /// What is stored, for its type and device: unlike `value`, no transform sees this and it never throws.
  const Tensor& stored() const;
  bool is_chosen_by(const Filter& filter) const;
  /// Adds `value` to `state` under all of this leaf's paths.
  void add_to(State& state, Tensor value) const;
};

/// Every leaf, in the order that a walk first meets it. Undefined tensor fields are passed over.
std::vector<Leaf> leaves_of(TreeRef tree);

/// The `Param`s that `filter` chooses. Throws in the name of `op` if there are none, or one is not a float.
std::vector<Leaf> trainable_leaves(std::string_view op, TreeRef tree, const Filter& filter);

/// Whether two tensors of one type hold the same elements, bit for bit.
bool have_same_bytes(const Tensor& a, const Tensor& b);

/// The first few of `paths`, for an error message.
std::string list_paths(const std::vector<std::string>& paths);

}  // namespace weft::detail
