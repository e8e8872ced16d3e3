#include <weft/core/backend.h>
#include <weft/core/hash.h>
#include <weft/core/ir/eager.h>
#include <weft/core/lru_cache.h>

#include <algorithm>

namespace weft::detail {
namespace {

constexpr size_t kCachedOpsPerThread = 1024;

struct CompiledOp {
  const OpDef* op;
  Attrs attrs;
  Device device;
  uint32_t settings;
  TensorTypes inputs;
  TensorTypes outputs;
  std::shared_ptr<const Executable> executable;
};

CompiledOp compile_op(const OpDef& op, TensorSpan inputs, const Attrs& attrs, Device device) {
  const TensorTypes outputs = infer_types(op, inputs, attrs);
  Graph graph;
  for (const Tensor& input : inputs) graph.inputs.push_back(graph.add_value(type_of(input)));
  const auto results = graph.add_node(op, graph.inputs, attrs, span_of(outputs)).outputs();
  graph.outputs.assign(results.begin(), results.end());
  Backend& backend = backend_of(device);
  return {&op,
          attrs,
          device,
          settings_version(),
          graph.types_of(graph.inputs),
          outputs,
          backend.compile(backend.lower(graph), {})};
}

const CompiledOp& find_or_compile(const OpDef& op, TensorSpan inputs, const Attrs& attrs, Device device) {
  thread_local LruCache<CompiledOp> cache(kCachedOpsPerThread);
  Hasher hasher;
  hasher.add(op.id);
  hasher.add(hash_of(attrs));
  for (const Tensor& input : inputs) hasher.add(type_of(input));
  const CompiledOp* found = cache.find(hasher.value(), [&](const CompiledOp& entry) {
    return entry.op == &op && entry.device == device && entry.settings == settings_version() &&
           entry.attrs == attrs && std::ranges::equal(entry.inputs, inputs, {}, {}, type_of);
  });
  return found != nullptr ? *found : cache.insert(hasher.value(), compile_op(op, inputs, attrs, device));
}

}  // namespace

Tensors run_eagerly(const OpDef& op, TensorSpan inputs, const Attrs& attrs) {
  const Device device = device_of(op.name, inputs);
  SmallVector<void*, 8> addresses;
  for (const Tensor& input : inputs) addresses.push_back(data_of(op.name, input));
  if (op.keeps_layout) {
    return {TensorAccess::make({infer_types(op, inputs, attrs).front(), device, impl_of(inputs[0]).buffer})};
  }

  const CompiledOp& compiled = find_or_compile(op, inputs, attrs, device);
  Tensors outputs;
  for (const TensorType& type : compiled.outputs) {
    outputs.push_back(allocate_tensor(type, device));
    addresses.push_back(data_of(op.name, outputs.back()));
  }
  const int64_t arena_bytes = compiled.executable->arena_bytes();
  const auto arena = arena_bytes > 0 ? backend_of(device).allocate(arena_bytes) : nullptr;
  compiled.executable->run(span_of(addresses), arena ? arena->data() : nullptr);
  return outputs;
}

}  // namespace weft::detail
