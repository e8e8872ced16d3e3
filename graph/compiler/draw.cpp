#include <weft/graph/compiler/dot_writer.h>
#include <weft/graph/compiler/draw.h>
#include <weft/graph/compiler/kernel_info.h>

#include <unordered_map>

namespace weft::detail {
namespace {

using Id = DotWriter::Id;
using Look = DotWriter::Look;

/// The bodies that a drawing refers to, each of which gets a cluster after the top level is drawn.
template <class Body>
class Bodies {
 public:
  /// Bodies with one `key` are the same.
  void refer(Id from, const Subgraph& subgraph, uint64_t key, const Body& body) {
    references_.push_back({from, to_string(subgraph), key, &body});
  }

  /// `draw_body` may refer to more bodies.
  void draw(DotWriter& writer, FunctionRef<void(const Body&)> draw_body) {
    std::unordered_map<uint64_t, Id> clusters;
    for (size_t next = 0; next < references_.size();) {
      const auto [from, name, key, body] = references_[next++];
      const auto [cluster, is_new] = clusters.try_emplace(key);
      if (is_new) {
        cluster->second = writer.open_cluster(name);
        draw_body(*body);
        writer.close_cluster();
      }
      writer.add_reference(from, cluster->second);
    }
  }

 private:
  struct Reference {
    Id from;
    std::string name;
    uint64_t key;
    const Body* body;
  };

  std::vector<Reference> references_;
};

void draw_graph(const Graph& graph, DotWriter& writer, Bodies<Graph>& bodies) {
  struct Source {
    Id id = 0;
    bool has_siblings = false;
  };
  std::vector<Source> sources(graph.values.size());
  const auto value_line = [&](ValueId value) { return concat("\n%", value, ": ", graph.values[value]); };
  const auto use = [&](ValueId value, Id user) {
    writer.add_edge(sources[value].id, user, sources[value].has_siblings ? concat('%', value) : "");
  };

  for (size_t position = 0; const ValueId input : graph.inputs) {
    sources[input] = {writer.add_node(Look::input, concat("input ", position++, value_line(input)))};
  }
  for (const Node& node : graph.nodes) {
    std::string label = concat(node.op->name, describe(node.attrs));
    for (const ValueId output : node.outputs()) label += value_line(output);
    const Id id = writer.add_node(Look::op, label);
    for (const ValueId input : node.inputs) use(input, id);
    for (const ValueId output : node.outputs()) sources[output] = {id, node.output_count > 1};
    for (const Subgraph& body : subgraphs_of(node.attrs)) bodies.refer(id, body, body.hash(), body.graph());
  }
  for (size_t position = 0; const ValueId output : graph.outputs) {
    use(output, writer.add_node(Look::output, concat("output ", position++)));
  }
}

Id draw_buffer(const Plan& plan, BufferId id, DotWriter& writer) {
  const BufferInfo& buffer = plan.program.buffers[id];
  const auto add = [&](Look look, std::string_view place, int64_t number) {
    return writer.add_node(look, concat('b', id, ": ", buffer.bytes, " bytes\n", place, ' ', number));
  };
  if (buffer.role == BufferInfo::Role::input) return add(Look::input, "input", buffer.position);
  if (buffer.role == BufferInfo::Role::output) return add(Look::output, "output", buffer.position);
  return add(Look::temporary, "arena at", plan.offsets[id]);
}

void draw_plan(const Plan& plan, DotWriter& writer, Bodies<Plan>& bodies) {
  std::unordered_map<BufferId, Id> buffers;  // only those that some step uses
  const auto buffer_of = [&](const View& view) {
    const auto [known, is_new] = buffers.try_emplace(view.buffer);
    if (is_new) {
      known->second = view.buffer == kCountingBuffer ? writer.add_node(Look::temporary, "0, 1, 2, ...")
                                                     : draw_buffer(plan, view.buffer, writer);
    }
    return known->second;
  };

  for (size_t position = 0; const Step& step : plan.program.steps) {
    const Id id =
        step.kernel ? writer.add_node(Look::loop, concat(position, ": ", info_of(step).name))
                    : writer.add_node(Look::op, concat(position, ": ", step.op->name, describe(step.attrs)));
    for (const View& view : step.inputs) writer.add_edge(buffer_of(view), id, to_string(view.type()));
    for (const View& view : step.outputs) writer.add_edge(id, buffer_of(view), to_string(view.type()));
    const std::vector<Subgraph> subgraphs = subgraphs_of(step.attrs);
    for (size_t i = 0; i < step.bodies.size(); ++i) {
      bodies.refer(id, subgraphs[i], reinterpret_cast<uintptr_t>(step.bodies[i].get()), *step.bodies[i]);
    }
    ++position;
  }
}

template <class Body>
std::string draw_with_bodies(const Body& top, void (*draw_one)(const Body&, DotWriter&, Bodies<Body>&)) {
  DotWriter writer;
  Bodies<Body> bodies;
  draw_one(top, writer, bodies);
  bodies.draw(writer, [&](const Body& body) { draw_one(body, writer, bodies); });
  return writer.finish();
}

}  // namespace

std::string to_dot(const Graph& graph) { return draw_with_bodies(graph, draw_graph); }

std::string to_dot(const Plan& plan) { return draw_with_bodies(plan, draw_plan); }

}  // namespace weft::detail
