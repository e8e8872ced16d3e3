#include <weft/backends/reference/backend.h>
#include <weft/backends/reference/kernels.h>
#include <weft/graph/compiler/lower.h>

#include <utility>

namespace weft::detail::reference {
namespace {

/// Runs a primitive that has one output.
Array run_primitive(const Node& node, Operands in, const TensorType& type) {
  const Op op = node.op->id;
  const Attrs& attrs = node.attrs;
  if (node.op->kind == OpKind::elementwise) return elementwise(op, in, type);
  if (node.op->kind == OpKind::reduction) return reduce(op, *in[0], type);
  switch (op) {
    case Op::identity:
    case Op::stop_gradient:
    case Op::reshape: return {type, in[0]->data()};
    case Op::broadcast: return broadcast(*in[0], type.shape);
    case Op::transpose: return transpose(*in[0], std::get<AxesAttrs>(attrs).axes, type);
    case Op::slice: return slice(*in[0], std::get<WindowAttrs>(attrs));
    case Op::iota: return iota(type);
    case Op::concatenate: return concatenate(in, std::get<PartsAttrs>(attrs).axis, type);
    case Op::update_slice: return update_slice(*in[0], *in[1], std::get<WindowAttrs>(attrs));
    case Op::matmul: return matmul(in, std::get<MatmulAttrs>(attrs), type);
    case Op::gather: return gather(*in[0], *in[1], std::get<IndexAttrs>(attrs).kind);
    case Op::scatter_add: return scatter_add(*in[0], *in[1], *in[2], std::get<IndexAttrs>(attrs).kind);
    case Op::cumsum: return cumsum(*in[0]);
    case Op::argsort: return argsort(*in[0], std::get<SortAttrs>(attrs), type);
    default: fail_no_kernel(op, type.dtype);
  }
}

/// One run of a graph: its values, each kept until its last use.
class Evaluation {
 public:
  explicit Evaluation(const Graph& graph)
      : graph_(graph), values_(graph.values.size()), uses_left_(graph.values.size()) {
    for (const Node& node : graph.nodes) {
      for (const ValueId id : node.inputs) ++uses_left(id);
    }
    for (const ValueId id : graph.outputs) ++uses_left(id);
  }

  void load(ValueId id, const void* elements) { value(id) = Array(type(id), elements); }
  void store(ValueId id, void* destination) { value(id).copy_to(destination); }

  void run(const Node& node) {
    std::vector<const Array*> operands;
    for (const ValueId id : node.inputs) operands.push_back(&value(id));

    ValueId output = node.first_output;
    if (node.op->id == Op::split) {
      for (Array& part : split(*operands[0], std::get<PartsAttrs>(node.attrs)))
        value(output++) = std::move(part);
    } else {
      value(output) = run_primitive(node, operands, type(output));
    }

    for (const ValueId id : node.inputs) {
      if (--uses_left(id) == 0) value(id) = {};
    }
  }

 private:
  const TensorType& type(ValueId id) const { return graph_.values[static_cast<size_t>(id)]; }
  Array& value(ValueId id) { return values_[static_cast<size_t>(id)]; }
  int64_t& uses_left(ValueId id) { return uses_left_[static_cast<size_t>(id)]; }

  const Graph& graph_;
  std::vector<Array> values_;
  std::vector<int64_t> uses_left_;
};

class Interpreter final : public Executable {
 public:
  explicit Interpreter(Closure lowered) : lowered_(std::move(lowered)) {}

  void run(std::span<void* const> addresses, void* /*arena*/) const override {
    const Graph& graph = lowered_.graph;
    const size_t passed = graph.inputs.size() - lowered_.captures.size();
    Evaluation evaluation(graph);
    for (size_t i = 0; i < graph.inputs.size(); ++i) {
      evaluation.load(graph.inputs[i],
                      i < passed ? addresses[i] : data_of("jit", lowered_.captures[i - passed]));
    }
    for (const Node& node : graph.nodes) evaluation.run(node);
    // An output may have the address of a donated input, which must stay intact while anything can fail.
    for (size_t i = 0; i < graph.outputs.size(); ++i)
      evaluation.store(graph.outputs[i], addresses[passed + i]);
  }

  int64_t arena_bytes() const override { return 0; }
  int64_t kernel_count() const override { return std::ssize(lowered_.graph.nodes); }
  std::string describe() const override { return to_string(lowered_.graph); }

 private:
  Closure lowered_;
};

class ReferenceBackend final : public HostBackend {
 public:
  Closure lower(const Graph& graph) override {
    return detail::lower(graph, Device::reference(), [](const OpDef&, TypeSpan) { return false; });
  }

  std::shared_ptr<const Executable> compile(const Closure& lowered,
                                            const CompileOptions& /*options*/) override {
    return std::make_shared<Interpreter>(lowered);
  }
};

}  // namespace

void fail_no_kernel(Op op, DType dtype) {
  fail(def_of(op).name, ": the reference back end has no kernel for it on ", dtype);
}

Backend& backend() {
  static ReferenceBackend instance;
  return instance;
}

}  // namespace weft::detail::reference
