#pragma once

#include <cstdint>
#include <string>
#include <string_view>

namespace weft::detail {

/// Writes a drawing in Graphviz's language. Labels may hold any text.
class DotWriter {
 public:
  using Id = int64_t;
  enum class Look : uint8_t { input, output, temporary, op, loop };

  Id add_node(Look look, std::string_view label);
  void add_edge(Id from, Id to, std::string_view label = "");

  /// The nodes that are added until `close_cluster` share a frame. Returns the node that holds its title.
  Id open_cluster(std::string_view title);
  void close_cluster();
  /// A dashed edge to the title of a cluster.
  void add_reference(Id from, Id cluster);

  std::string finish() const;

 private:
  std::string nodes_;
  std::string edges_;  // written last: an edge inside a cluster would pull both its ends into it
  Id next_ = 0;
};

}  // namespace weft::detail
