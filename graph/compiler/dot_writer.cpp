#include <weft/core/text.h>
#include <weft/graph/compiler/dot_writer.h>

#include <array>

namespace weft::detail {
namespace {

constexpr size_t kMaxLabelBytes = 1000;  // Graphviz refuses very long strings, and nobody would read them

std::string quoted(std::string_view text) {
  std::string result = "\"";
  for (size_t length = 0; const char c : text) {
    const auto byte = static_cast<unsigned char>(c);
    const bool continues_character = (byte & 0xC0) == 0x80;
    if (++length > kMaxLabelBytes && !continues_character) return result + "...\"";
    switch (c) {
      case '"': result += "\\\""; break;
      case '\\': result += "\\\\"; break;
      case '\n': result += "\\n"; break;
      case '&': result += "&amp;"; break;  // Graphviz reads HTML entities in plain labels too
      default: result += byte < ' ' ? ' ' : c;
    }
  }
  return result + '"';
}

}  // namespace

DotWriter::Id DotWriter::add_node(Look look, std::string_view label) {
  static constexpr std::array kLooks{
      R"(style="filled,rounded", fillcolor=lightblue)", R"(style="filled,rounded", fillcolor=palegreen)",
      R"(style="filled,rounded", fillcolor=gray95)", "fillcolor=white", "fillcolor=lightyellow"};
  nodes_ +=
      concat("  n", next_, " [label=", quoted(label), ", ", kLooks.at(static_cast<size_t>(look)), "];\n");
  return next_++;
}

void DotWriter::add_edge(Id from, Id to, std::string_view label) {
  edges_ +=
      concat("  n", from, " -> n", to, label.empty() ? "" : concat(" [label=", quoted(label), ']'), ";\n");
}

DotWriter::Id DotWriter::open_cluster(std::string_view title) {
  nodes_ += concat("  subgraph cluster", next_, " {\n  color=gray50;\n  n", next_, " [label=", quoted(title),
                   ", shape=plaintext, style=solid];\n");
  return next_++;
}

void DotWriter::close_cluster() { nodes_ += "  }\n"; }

void DotWriter::add_reference(Id from, Id cluster) {
  edges_ += concat("  n", from, " -> n", cluster, " [style=dashed];\n");
}

std::string DotWriter::finish() const {
  return concat("digraph {\n  node [shape=box, style=filled, fontname=Helvetica, fontsize=11];\n",
                "  edge [fontname=Helvetica, fontsize=9];\n", nodes_, edges_, "}\n");
}

}  // namespace weft::detail
