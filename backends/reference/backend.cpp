#include <weft/backends/reference/backend.h>
#include <weft/backends/reference/interpret.h>
#include <weft/backends/reference/kernels.h>
#include <weft/graph/compiler/draw.h>
#include <weft/graph/compiler/lower.h>
#include <weft/graph/compiler/simplify.h>

#include <utility>

namespace weft::detail::reference {
namespace {

class Interpreter final : public Executable {
 public:
  explicit Interpreter(Closure lowered) : lowered_(std::move(lowered)) {}

  void run(std::span<void* const> addresses, void* /*arena*/) const override {
    const Graph& graph = lowered_.graph;
    const size_t passed = graph.inputs.size() - lowered_.captures.size();
    std::vector<Array> inputs;
    inputs.reserve(graph.inputs.size());
    for (size_t i = 0; i < graph.inputs.size(); ++i) {
      inputs.emplace_back(graph.values[graph.inputs[i]],
                          i < passed ? addresses[i] : data_of("jit", lowered_.captures[i - passed]));
    }
    // An output may have the address of a donated input, which must stay intact while anything can fail.
    const std::vector<Array> outputs = interpret(graph, std::move(inputs));
    for (size_t i = 0; i < outputs.size(); ++i) outputs[i].copy_to(addresses[passed + i]);
  }

  int64_t arena_bytes() const override { return 0; }
  int64_t kernel_count() const override { return std::ssize(lowered_.graph.nodes); }
  std::string describe() const override { return to_string(lowered_.graph); }
  std::string draw() const override { return to_dot(lowered_.graph); }

 private:
  Closure lowered_;
};

class ReferenceBackend final : public HostBackend {
 public:
  Closure lower(const Graph& graph) override {
    return detail::lower(merge_extensions(graph), Device::reference(),
                         [](const OpDef&, TypeSpan) { return false; });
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
