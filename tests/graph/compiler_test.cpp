#include <weft/graph/compiler/simplify.h>
#include <weft/graph/transforms/jit.h>
#include <weft/optim/optimizer.h>
#include <weft/optim/optimizers.h>

#include "graph/models.h"
#include "support/matchers.h"

namespace weft::test {
namespace {

using detail::Graph;
using detail::Op;
using testing::AllOf;
using testing::HasSubstr;
using testing::Not;

using Function = Tensor (*)(const Tensor&);

Compiled compile(Function f, const Shape& shape, const JitOptions& options = {}) {
  return jit(f, options).trace(ones(shape)).lower().compile();
}

TEST(Fusion, AnElementwiseChainIsOneKernelWithNoTemporaries) {
  const Function chain = [](const Tensor& x) { return tanh(x * 2 + 1) * exp(-x); };

  EXPECT_EQ(compile(chain, {8, 100}).kernels(), 1);
  EXPECT_EQ(compile(chain, {8, 100}).arena_bytes(), 0);
  EXPECT_EQ(compile(chain, {8, 100}, {.optimize = false}).kernels(), 6);
}

TEST(Fusion, ViewsAndAFinalReductionJoinTheLoop) {
  EXPECT_EQ(compile([](const Tensor& x) { return x + transpose(x, {1, 0}) * x[0]; }, {8, 8}).kernels(), 1);
  EXPECT_EQ(compile([](const Tensor& x) { return sum(x * x + 1, {1}); }, {8, 100}).kernels(), 1);
}

TEST(Fusion, AdamwIsOneLoopPerTensorAndWorksInPlace) {
  const auto compile_for = [](size_t count) {
    std::vector<Param> model;
    while (model.size() < count) model.emplace_back(ones({64, 64}));
    const Optimizer optimizer(model, optim::adamw());
    return jit([&](const State& grads) { optimizer.update(model, grads); })
        .trace(state(model))
        .lower()
        .compile();
  };

  EXPECT_EQ(compile_for(5).kernels() - compile_for(1).kernels(), 4);
  EXPECT_LT(compile_for(5).arena_bytes(), 64 * 64 * 4);
}

TEST(Planning, ALongChainNeedsRoomForTwoValues) {
  const Function chain = [](const Tensor& x) {
    Tensor y = x;
    for (int layer = 0; layer < 100; ++layer) y = tanh(matmul(y, x));
    return y;
  };
  constexpr int64_t kBytes = 32 * 32 * 4;

  EXPECT_LE(compile(chain, {32, 32}).arena_bytes(), 2 * kBytes);
  EXPECT_LE(compile(chain, {32, 32}).peak_bytes(), 4 * kBytes);
}

TEST(Stages, EachPrintsAndNoneRuns) {
  const Param w(ones({2, 2}));
  const auto f = jit([&] {
    static_cast<void>(sin(w.value()));
    w.assign(tanh(matmul(w.value(), w.value())));
  });

  const Traced traced = f.trace();

  EXPECT_THAT(to_string(traced), AllOf(HasSubstr("f32[2, 2] = tanh("), HasSubstr("sin(")));
  EXPECT_THAT(to_string(traced.lower()), AllOf(HasSubstr("matmul"), Not(HasSubstr("sin("))));
  EXPECT_THAT(to_string(traced.lower().compile()), AllOf(HasSubstr("loop0"), HasSubstr("arena: 64 bytes")));
  EXPECT_THAT(w.value(), HasValues({1, 1, 1, 1}));
  EXPECT_EQ(f.stats().traces, 0);
}

/// A graph of f32 values, whose one input has shape [6].
struct Sketch {
  Graph graph{.values = {{{6}}}, .inputs = {0}};

  detail::ValueId add(Op op, const std::vector<detail::ValueId>& operands, const Shape& shape = {6}) {
    const detail::TensorType type{shape};
    const detail::Attrs attrs = op == Op::reshape ? detail::ShapeAttrs{shape} : detail::Attrs();
    graph.outputs = {graph.add_node(def_of(op), operands, attrs, {&type, 1}).first_output};
    return graph.outputs[0];
  }
};

TEST(Simplify, SharesEqualNodesAndDropsDeadOnesAndMarkers) {
  Sketch given;
  given.add(Op::sin, {0});
  given.add(Op::add, {given.add(Op::exp, {0}), given.add(Op::exp, {given.add(Op::stop_gradient, {0})})});
  Sketch expected;
  const detail::ValueId shared = expected.add(Op::exp, {0});
  expected.add(Op::add, {shared, shared});

  EXPECT_EQ(to_string(simplify(given.graph)), to_string(expected.graph));
}

TEST(Simplify, JoinsChainsOfReshapes) {
  Sketch given;
  const detail::ValueId twice = given.add(Op::reshape, {given.add(Op::reshape, {0}, {2, 3})}, {3, 2});
  Sketch expected;
  expected.add(Op::reshape, {0}, {3, 2});
  EXPECT_EQ(to_string(simplify(given.graph)), to_string(expected.graph));

  given.add(Op::reshape, {twice}, {6});
  EXPECT_TRUE(simplify(given.graph).nodes.empty());
}

TEST(Verify, RefusesBrokenGraphs) {
  Sketch sound;
  sound.add(Op::exp, {0});
  const auto verify_after = [&](void (*edit)(Graph&)) {
    Graph graph = sound.graph;
    edit(graph);
    verify(graph);
  };

  verify(sound.graph);
  EXPECT_ERROR(verify_after([](Graph& g) { g.nodes[0].inputs[0] = 1; }), "%1 is used before");
  EXPECT_ERROR(verify_after([](Graph& g) { g.outputs[0] = 9; }), "%9 is used before");
  EXPECT_ERROR(verify_after([](Graph& g) { g.nodes[0].first_output = 0; }), "%0 is defined twice");
  EXPECT_ERROR(verify_after([](Graph& g) { g.values[1].shape = {7}; }), "exp gives f32[6]", "f32[7]");
}

}  // namespace
}  // namespace weft::test
