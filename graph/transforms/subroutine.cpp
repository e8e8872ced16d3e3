#include <weft/core/ir/trace.h>
#include <weft/graph/transforms/subroutine.h>
#include <weft/graph/transforms/supervise.h>

#include <algorithm>

namespace weft::detail {

struct Subroutine::Specialization {
  TensorTypes types;
  Attrs call;
  std::vector<Tensor> captures;
};

Subroutine::Subroutine(Body body) : body_(std::move(body)) {}

Subroutine::~Subroutine() = default;

std::vector<Tensor> Subroutine::operator()(std::span<const Tensor> inputs) {
  auto fitting = std::ranges::find_if(specializations_, [&](const Specialization& known) {
    return std::ranges::equal(known.types, inputs, {}, {}, type_of);
  });
  if (fitting == specializations_.end()) {
    const ReadOnlyVariables read_only("a rule that is traced once and reused");
    Trace trace(Trace::Kind::body);
    TensorTypes types;
    std::vector<Tensor> stand_ins;
    for (const Tensor& input : inputs)
      stand_ins.push_back(trace.add_input(types.emplace_back(type_of(input)), input.device()));
    Closure closure = trace.finish(body_(stand_ins));
    fitting = specializations_.insert(
        fitting,
        {std::move(types), CallAttrs{Subgraph(std::move(closure.graph))}, std::move(closure.captures)});
  }

  std::vector<Tensor> operands(inputs.begin(), inputs.end());
  operands.insert(operands.end(), fitting->captures.begin(), fitting->captures.end());
  const Tensors results = apply_op(def_of(Op::call), operands, fitting->call);
  return {results.begin(), results.end()};
}

}  // namespace weft::detail
