#include <weft/core/hash.h>
#include <weft/core/ir/attrs.h>
#include <weft/core/ir/graph.h>

#include <boost/pfr/core.hpp>
#include <boost/pfr/core_name.hpp>

#include <array>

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
  static constexpr std::array kNouns{"index", "id", "label"};
  return kNouns.at(static_cast<size_t>(kind));
}

template <class Field>
std::string describe_field(const Field& field) {
  if constexpr (std::same_as<Field, Subgraph>) {
    return concat('@', field.hash() % 1'000'000);
  } else if constexpr (std::ranges::range<Field>) {
    return concat('[', join(field), ']');
  } else if constexpr (std::same_as<Field, IndexKind>) {
    return std::string(noun_of(field));
  } else {
    return concat(field);
  }
}

/// Calls `use(name, field)` for each field of the struct that `attrs` holds.
template <class Use>
void for_each_attribute(const Attrs& attrs, const Use& use) {
  std::visit(
      [&]<class T>(const T& fields) {
        if constexpr (!std::is_empty_v<T>) boost::pfr::for_each_field_with_name(fields, use);
      },
      attrs);
}

}  // namespace

Subgraph::Subgraph(Graph graph)
    : graph_(std::make_shared<const Graph>(std::move(graph))), hash_(hash_of(*graph_)) {}

bool Subgraph::operator==(const Subgraph& other) const {
  return graph_ == other.graph_ || (hash_ == other.hash_ && *graph_ == *other.graph_);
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
    case IndexKind::position: break;
  }
  throw IndexError(concat("indexing: ", start, "an axis of size ", size,
                          size == 0 ? ", which has no entries" : concat("; use ", -size, " to ", size - 1)));
}

}  // namespace weft::detail
