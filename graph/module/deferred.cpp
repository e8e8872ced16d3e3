#include <weft/graph/compiler/simplify.h>
#include <weft/graph/module/deferred.h>

#include <unordered_map>

namespace weft::detail {
namespace {

struct DeferredBuffer final : Buffer {
  std::shared_ptr<const Closure> recipe;
  size_t output = 0;
  std::string path;

  void* data() const override {
    fail("abstract: \"", path,
         "\" has a shape and a dtype but no elements yet; fill the model with load before ",
         "computing with it");
  }
};

const DeferredBuffer* deferred_buffer_of(const Tensor& tensor) {
  return dynamic_cast<const DeferredBuffer*>(impl_of(tensor).buffer.get());
}

/// The part of `recipe` that `outputs` depend on. The captures that it drops may be deferred themselves.
Closure prune(const Closure& recipe, std::vector<ValueId> outputs) {
  Graph wanted = recipe.graph;
  wanted.outputs = std::move(outputs);
  Closure pruned{.graph = remove_dead_code(wanted)};

  std::vector<bool> is_read(pruned.graph.values.size());
  for (const Node& node : pruned.graph.nodes) {
    for (const ValueId input : node.inputs) is_read[input] = true;
  }
  for (size_t position = 0; const ValueId input : std::exchange(pruned.graph.inputs, {})) {
    const Tensor& capture = recipe.captures[position++];
    if (!is_read[input]) continue;
    pruned.graph.inputs.push_back(input);
    pruned.captures.push_back(capture);
  }
  return pruned;
}

}  // namespace

Tensor defer(std::shared_ptr<const Closure> recipe, size_t output, Device device, std::string path) {
  const TensorType type = recipe->graph.values[recipe->graph.outputs[output]];
  auto buffer = std::make_shared<DeferredBuffer>();
  buffer->recipe = std::move(recipe);
  buffer->output = output;
  buffer->path = std::move(path);
  return TensorAccess::make({type, device, std::move(buffer)});
}

bool is_deferred(const Tensor& tensor) { return deferred_buffer_of(tensor) != nullptr; }

std::vector<Tensor> compute_deferred(std::span<const Leaf* const> leaves) {
  struct Request {
    const Closure* recipe;
    std::vector<size_t> positions;  // in `leaves`
    std::vector<ValueId> outputs;
  };
  std::vector<Request> requests;
  std::unordered_map<const Closure*, size_t> request_of;
  for (size_t position = 0; position < leaves.size(); ++position) {
    const DeferredBuffer& buffer = *deferred_buffer_of(leaves[position]->stored());
    const auto [known, is_new] = request_of.try_emplace(buffer.recipe.get(), requests.size());
    if (is_new) requests.push_back({.recipe = known->first});
    Request& request = requests[known->second];
    request.positions.push_back(position);
    request.outputs.push_back(buffer.recipe->graph.outputs[buffer.output]);
  }

  std::vector<Tensor> values(leaves.size());
  for (Request& request : requests) {
    const DeviceScope scope(leaves[request.positions.front()]->stored().device());
    auto [graph, captures] = prune(*request.recipe, std::move(request.outputs));
    // As one call it is fused and planned, so an initializer's intermediate results are not all held at once.
    Tensors results = apply_op(def_of(Op::call), captures, CallAttrs{Subgraph(std::move(graph))});
    for (size_t i = 0; i < results.size(); ++i) values[request.positions[i]] = std::move(results[i]);
  }
  return values;
}

}  // namespace weft::detail
