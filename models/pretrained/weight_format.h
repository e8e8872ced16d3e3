#pragma once

#include <weft/graph/module/filter.h>
#include <weft/graph/module/leaves.h>

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

// Where transformers' files keep each of a model's weights. In a pattern, a segment `*` stands for a layer's
// number.
namespace weft::detail {

/// How a stored tensor holds a weight.
struct WeightLayout {
  /// A matrix is stored as [in, out].
  bool transposed = false;
  /// The tensor joins `parts` weights along their output features, and this is number `part` of them.
  int64_t part = 0;
  int64_t parts = 1;
};

/// What lies at or under `path` in the model is stored at or under `name`:
/// {"layers.*.attention.query", "encoder.layer.*.attention.self.query"}.
struct WeightName {
  std::string path;
  std::string name;
  WeightLayout layout;
};

/// The leaves of `model` that files may hold: all but random streams and caches.
std::vector<Leaf> weights_of(TreeRef model);

struct WeightFormat {
  /// A weight is saved under the first that fits its path. Others that fit name copies, as of a tied weight,
  /// that a file may have as well or instead.
  std::vector<WeightName> names;
  /// Such as "bert.". A name is found whether or not it starts with this.
  std::string prefix;
  /// Patterns, without the prefix, for stored tensors that are not weights and not worth reporting.
  std::vector<std::string> ignored;
  /// The weights that start at random if the files lack them. Any other that they lack is an error.
  Filter optional = !everything;
  /// Those of them that start at random in any case.
  Filter replaced = !everything;

  /// The entries of `names` that fit any path of `leaf`, with their patterns filled in. Every `Param` must
  /// have one; other leaves that have none are not stored.
  std::vector<WeightName> names_of(const Leaf& leaf) const;
  /// What all spellings of `name` have in common: no prefix, and weight and bias for gamma and beta.
  std::string canonical(std::string_view name) const;
  bool ignores(std::string_view name) const;
  /// The format of a model that has this one as its field `field`, stored under the prefix.
  WeightFormat inside(std::string_view field) const;
};

}  // namespace weft::detail
