#include <weft/core/hash.h>
#include <weft/core/ir/attrs.h>
#include <weft/core/ir/graph.h>

#include <boost/pfr/core.hpp>
#include <boost/pfr/core_name.hpp>

#include <array>
#include <limits>

namespace weft::detail {
namespace {

template <class Field>
void hash_field(Hasher& hasher, const Field& field) {
  if constexpr (std::same_as<Field, Subgraph>) {
    hasher.add(field.hash());
  } else if constexpr (std::ranges::range<Field>) {
    hasher.add_all(field);
  } else {
    hasher.add(field);
  }
}

std::string_view noun_of(IndexKind kind) {
  static constexpr std::array kNouns{"index", "id", "label", "slot"};
  return kNouns.at(static_cast<size_t>(kind));
}

template <class Field>
std::string describe_field(const Field& field) {
  if constexpr (std::same_as<Field, Subgraph>) {
    return to_string(field);
  } else if constexpr (std::same_as<Field, std::string>) {
    return concat('"', field, '"');
  } else if constexpr (std::ranges::range<Field>) {
    return concat('[', join(field), ']');
  } else if constexpr (std::same_as<Field, IndexKind>) {
    return std::string(noun_of(field));
  } else {
    return concat(field);
  }
}

/// Calls `use(name, field)` for each field of the struct that `attrs` holds.
template <class Variant, class Use>
void for_each_attribute(Variant& attrs, const Use& use) {
  std::visit(
      [&]<class T>(T& fields) {
        if constexpr (!std::is_empty_v<T>) boost::pfr::for_each_field_with_name(fields, use);
      },
      attrs);
}

/// Whether any node can throw `ValueError`. Indexing by the result of `argsort` cannot, and knowing that lets
/// the variables around a branch that sorts be updated in place.
bool any_node_can_fail(const Graph& graph) {
  constexpr int64_t kUnknown = std::numeric_limits<int64_t>::max();
  std::vector<int64_t> bounds(graph.values.size(), kUnknown);  // all of a value's elements are in [0, bound)
  for (const Node& node : graph.nodes) {
    if (node.op->id == Op::argsort) bounds[node.first_output] = graph.values[node.inputs[0]].shape[-1];
    if (node.op->kind == OpKind::view && !node.inputs.empty())
      bounds[node.first_output] = bounds[node.inputs[0]];
    const bool is_in_range =
        node.op->id == Op::gather && bounds[node.inputs[1]] <= graph.values[node.inputs[0]].shape[1];
    if (!is_in_range && can_fail(*node.op, node.attrs)) return true;
  }
  return false;
}

}  // namespace

struct Subgraph::Shared {
  Shared(Graph contents, std::optional<Subgraph> extended)
      : graph(std::move(contents)),
        base(std::move(extended)),
        hash(hash_of(graph)),
        can_fail(any_node_can_fail(graph)) {
    for (const Node& node : graph.nodes) has_effect = has_effect || detail::has_effect(*node.op, node.attrs);
  }

  Graph graph;
  std::optional<Subgraph> base;
  uint64_t hash;
  bool can_fail;
  bool has_effect = false;
};

Subgraph::Subgraph(Graph graph) : shared_(std::make_shared<const Shared>(std::move(graph), std::nullopt)) {}

Subgraph::Subgraph(Graph graph, const Subgraph& base)
    : shared_(std::make_shared<const Shared>(std::move(graph), base)) {}

const Graph& Subgraph::graph() const { return shared_->graph; }

const Subgraph* Subgraph::base() const { return shared_->base ? &*shared_->base : nullptr; }

bool Subgraph::has_effect() const { return shared_->has_effect; }

bool Subgraph::can_fail() const { return shared_->can_fail; }

uint64_t Subgraph::hash() const { return shared_->hash; }

bool Subgraph::operator==(const Subgraph& other) const {
  return shared_ == other.shared_ || (hash() == other.hash() && graph() == other.graph());
}

std::string to_string(const Subgraph& subgraph) { return concat('@', subgraph.hash() % 1'000'000); }

std::string to_string(Combine combine) {
  static constexpr std::array kNames{"none", "sum", "mean", "max", "min"};
  return kNames.at(static_cast<size_t>(combine));
}

std::vector<Subgraph> subgraphs_of(const Attrs& attrs) {
  std::vector<Subgraph> subgraphs;
  for_each_attribute(attrs, [&]<class Field>(std::string_view /*name*/, const Field& field) {
    if constexpr (std::same_as<Field, Subgraph>) subgraphs.push_back(field);
  });
  return subgraphs;
}

Attrs with_subgraphs(Attrs attrs, std::span<const Subgraph> subgraphs) {
  auto next = subgraphs.begin();
  for_each_attribute(attrs, [&]<class Field>(std::string_view /*name*/, Field& field) {
    if constexpr (std::same_as<Field, Subgraph>) field = *next++;
  });
  return attrs;
}

uint64_t hash_of(const Attrs& attrs) {
  Hasher hasher;
  for_each_attribute(attrs, [&](std::string_view /*name*/, const auto& field) { hash_field(hasher, field); });
  return hasher.value();
}

std::string describe(const Attrs& attrs) {
  std::vector<std::string> fields;
  for_each_attribute(attrs, [&](std::string_view name, const auto& field) {
    fields.push_back(concat(name, '=', describe_field(field)));
  });
  return fields.empty() ? "" : concat('{', join(fields), '}');
}

void fail_index(IndexKind kind, int64_t index, int64_t size) {
  const std::string start = concat(noun_of(kind), ' ', index, " is out of range for ");
  switch (kind) {
    case IndexKind::embedding_id:
      throw IndexError(concat("embedding: ", start, "a table of ", size, " rows; use 0 to ", size - 1));
    case IndexKind::label:
      throw IndexError(
          concat("cross_entropy: ", start, size, " classes; use 0 to ", size - 1, " or ignore_index"));
    case IndexKind::cache_slot:
      throw IndexError(concat("KeyValueCache: ", start, "a capacity of ", size,
                              "; reset() it, or make one with a larger capacity"));
    case IndexKind::position: break;
  }
  throw IndexError(concat("indexing: ", start, "an axis of size ", size,
                          size == 0 ? ", which has no entries" : concat("; use ", -size, " to ", size - 1)));
}

}  // namespace weft::detail
